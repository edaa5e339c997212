//! Which CPUs a program may run on. The kernel is asked, since a container's list in `/sys` can name others.

use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};
use std::collections::BTreeSet;
use wire::os::processes::numbers_in;

/// Those of any of a process's threads, as things stand. A command begins with this process's.
pub fn of_process(pid: u32) -> BTreeSet<u32> {
    let threads = numbers_in(&format!("/proc/{pid}/task")).into_iter().flatten();
    let sets = threads.filter_map(|tid| sched_getaffinity(Some(Pid::from_raw(tid as i32)?)).ok());
    sets.flat_map(members).collect()
}

/// Those that a command can move itself to, as with `taskset`.
pub fn within_reach() -> BTreeSet<u32> {
    let widen = || {
        let mut all = CpuSet::new();
        (0..CpuSet::MAX_CPU).for_each(|cpu| all.set(cpu));
        _ = sched_setaffinity(None, &all);
        sched_getaffinity(None).into_iter().flat_map(members).collect()
    };
    std::thread::Builder::new().spawn(widen).ok().and_then(|thread| thread.join().ok()).unwrap_or_default()
}

fn members(set: CpuSet) -> impl Iterator<Item = u32> {
    (0..CpuSet::MAX_CPU).filter(move |&cpu| set.is_set(cpu)).map(|cpu| cpu as u32)
}
