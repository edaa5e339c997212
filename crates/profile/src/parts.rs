//! Splits a selection into the program's work, its idle threads and the JVM's own threads.

use crate::kind::Kind;
use crate::model::{Frame, IN_HEAP, INCOMPLETE, StackId};
use crate::own_code::is_outside_jdk;
use crate::roles::jvm_threads;
use crate::selection::Selection;
use crate::tables::Profile;

/// How the names of the methods end in which a pool's worker waits for a task, or a server for a client.
const AWAITS_WORK: [&str; 7] = [
    "ThreadPoolExecutor.getTask",
    "ForkJoinPool.awaitWork",
    "java.net.ServerSocket.accept",
    "sun.nio.ch.ServerSocketChannelImpl.accept",
    "sun.nio.ch.ServerSocketAdaptor.accept",
    "sun.nio.fs.AbstractWatchService.take",
    "java.lang.ref.ReferenceQueue.remove",
];
const SELECT: &str = "sun.nio.ch.SelectorImpl.select";

pub struct Parts<'a> {
    pub program: Selection<'a>,
    pub idle: Selection<'a>,
    pub jvm: Selection<'a>,
}

impl<'a> Parts<'a> {
    /// `is_own` is of each function. What would leave the program no sample stays with it, since that was asked for.
    /// So does all of an event in which the JVM's threads are as much to blame as any: memory, and locks' holders.
    pub fn of(selection: &Selection<'a>, is_own: &[bool]) -> Self {
        let profile = selection.profile;
        let splits = !profile.weighs_bytes() && !profile.is_of_holders();
        let mut is_jvms = if splits { jvm_threads(profile, is_own) } else { vec![false; profile.threads.len()] };
        if selection.samples().all(|sample| is_jvms[sample.thread as usize]) {
            is_jvms.fill(false);
        }
        let mut is_idle = vec![false; profile.stacks.len()];
        if splits {
            selection.stacks().for_each(|(stack, _)| is_idle[stack as usize] = awaits_work(profile, stack, is_own));
        }
        if selection.samples().all(|sample| is_jvms[sample.thread as usize] || is_idle[sample.stack as usize]) {
            is_idle.fill(false);
        }
        let others = |idle| selection.narrowed(|id| !is_jvms[id as usize], |id| is_idle[id as usize] == idle);
        Self {
            program: others(false),
            idle: others(true),
            jvm: selection.narrowed(|id| is_jvms[id as usize], |_| true),
        }
    }

    /// The program's part of `whole`, with those of the others that are wanted.
    pub fn joined(&self, whole: &Selection<'a>, has_idle: bool, has_jvm: bool) -> Selection<'a> {
        whole.narrowed(
            |id| has_jvm || !self.jvm.keeps_thread(id),
            |id| has_idle || !self.idle.has_stack(id) || has_jvm && self.jvm.has_stack(id),
        )
    }
}

/// An own method that waits at a queue is not idle, since the queue may as well be an exhausted pool of connections.
fn awaits_work(profile: &Profile, stack: StackId, is_own: &[bool]) -> bool {
    let Some(state) = profile.frames(stack).next().map(|it| it.kind).filter(|it| it.is_wait()) else { return false };
    let name = |frame: &Frame| &*profile.function(frame.function).name;
    let java = || profile.frames(stack).filter(|frame| frame.kind.is_java());
    let is_own = |frame: &Frame| is_own[frame.function as usize];
    if state != Kind::Sleep {
        // Idle workers contend for their queue's lock. One that waits for a CPU has been given work.
        return state != Kind::CpuWait
            && java().any(|frame| AWAITS_WORK[..2].iter().any(|it| name(frame).ends_with(it)));
    }
    let may_hide_own =
        java().next().is_some() && profile.frames(stack).any(|it| [INCOMPLETE, IN_HEAP].contains(&name(it)));
    // A library that selects for an own method is a client that waits for an answer.
    let is_own_event_loop = || {
        java().take_while(|frame| !is_outside_jdk(profile, frame)).any(|frame| name(frame) == SELECT)
            && java().find(|frame| is_outside_jdk(profile, frame)).is_some_and(is_own)
    };
    !may_hide_own && !java().any(is_own)
        || java().any(|frame| AWAITS_WORK.iter().any(|end| name(frame).ends_with(end)))
        || is_own_event_loop()
}
