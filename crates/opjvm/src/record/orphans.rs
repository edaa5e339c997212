//! Keeps the processes that a command leaves behind, as `su app -c 'java ... &'` does, in this process's family.
//!
//! That is how a JVM of another user is known to be the command's. The adopter must also collect their exit statuses.

use rustix::process::{Pid, WaitId, WaitIdOptions, WaitOptions, geteuid, getpid, set_child_subreaper, waitid, waitpid};
use wire::os::process::Process;

pub struct Orphans {
    /// The command and the profiler, whose statuses others wait for.
    own_children: Vec<Pid>,
}

impl Orphans {
    /// Call it before the command is released. A program can see who adopts it, so only root does, whose command can
    /// change its user. A container's first process gets them anyway.
    pub fn adopt() -> Option<Self> {
        (geteuid().is_root() || getpid().is_init()).then(|| set_child_subreaper(Some(getpid())))?.ok()?;
        Some(Self { own_children: children().collect() })
    }

    pub fn reap(&self) {
        let has_any_ended = waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT);
        if has_any_ended.is_ok_and(|child| child.is_some()) {
            let orphans = children().filter(|child| !self.own_children.contains(child));
            orphans.for_each(|orphan| _ = waitpid(Some(orphan), WaitOptions::NOHANG));
        }
    }
}

fn children() -> impl Iterator<Item = Pid> {
    let is_child = |process: &Process| process.stat().is_some_and(|stat| stat.ppid as u32 == std::process::id());
    Process::all().filter(is_child).filter_map(|child| Pid::from_raw(child.pid as i32))
}
