//! Tells the waits that hold work up from those of a thread that has none.
//!
//! A sleep, a read or a condition can be either, so none of those counts.

use super::evidence::Evidence;
use super::words::simple_class;
use profile::own_code::own_functions;
use profile::{Kind, Profile, StackId};
use rustc_hash::FxHashSet;
use std::fmt::{self, Display};

/// A thread that waits for a lock under one of these is only queueing up to wait for work.
const IDLE: [&str; 8] = [
    "ThreadPoolExecutor.getTask",
    "ForkJoinPool.awaitWork",
    "ServerSocket.accept",
    "ServerSocketChannelImpl.accept",
    "SelectorImpl.lockAndDoSelect",
    "ReferenceQueue.remove",
    "BlockingQueue.take",
    "BlockingDeque.take",
];
/// JDBC's and Commons Pool's methods that lend something out.
const LENDERS: [&str; 2] = [".getConnection", ".borrowObject"];
/// A lender that waits in one of these is making or checking what it is about to lend.
const NOT_FOR_POOL: [&str; 6] =
    ["Thread.sleep", "Future.get", "Future.join", ".makeObject", ".validateObject", ".activateObject"];
const PARKS: [&str; 2] = ["java.util.concurrent.locks.LockSupport.park", "java.lang.Object.wait"];

/// What holds a thread up.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    /// With its class, if that was recorded.
    Monitor(Option<String>),
    Lock(Option<String>),
    /// The class of a pool that has nothing to lend.
    Pool(String),
    /// The JVM itself, outside the collector's pauses.
    Jvm,
}

impl Obstacle {
    pub fn of(evidence: &Evidence, stack: StackId) -> Option<Self> {
        let profile = evidence.profile;
        let methods = || profile.frames(stack).filter(|it| it.kind.is_java()).map(|it| evidence.name(it.function));
        let class = || lock_class(profile, stack).map(String::from);
        let obstacle = match profile.frames(stack).next()?.kind {
            Kind::MonitorWait => Self::Monitor(class()),
            Kind::LockWait => Self::Lock(class()),
            Kind::JvmWait => Self::Jvm,
            Kind::Sleep => {
                let mut callers = methods().skip_while(|name| !PARKS.iter().any(|park| name.starts_with(park)));
                // A virtual thread parks for a socket too, and a driver that is connecting does not wait for a pool.
                let is_for_pool =
                    |name: &&str| !name.starts_with("sun.nio.") && !NOT_FOR_POOL.iter().any(|it| name.ends_with(it));
                let lender = |name: &str| LENDERS.iter().find_map(|it| name.strip_suffix(it)).map(String::from);
                let pool = callers.by_ref().take_while(is_for_pool).find_map(lender)?;
                pool.to_lowercase().contains("pool").then_some(Self::Pool(pool))?
            }
            _ => return None,
        };
        let is_idle = !matches!(obstacle, Self::Pool(_)) && is_idle(evidence, stack);
        (methods().next().is_some() && !is_idle).then_some(obstacle)
    }

    /// Of a monitor or a lock.
    pub fn class(&self) -> Option<&str> {
        if let Self::Monitor(class) | Self::Lock(class) = self { class.as_deref() } else { None }
    }
}

/// It follows "waited for".
impl Display for Obstacle {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Monitor(Some(class)) => write!(out, "a monitor ({})", simple_class(class)),
            Self::Monitor(None) => write!(out, "a monitor"),
            Self::Lock(Some(class)) => write!(out, "a lock ({})", simple_class(class)),
            Self::Lock(None) => write!(out, "a lock"),
            Self::Pool(class) => write!(out, "an exhausted pool ({})", simple_class(class)),
            Self::Jvm => write!(out, "the JVM"),
        }
    }
}

/// The time of one process's selected Java threads, but for their sleeps outside the program's own methods.
pub fn working_time(evidence @ Evidence { profile, selection, .. }: &Evidence, pid: u32) -> u64 {
    let is_own = own_functions(profile);
    let works = |stack| match state(profile, stack) {
        Some(Kind::Sleep) => {
            profile.frames(stack).any(|it| it.kind.is_java() && is_own[it.function as usize])
                || Obstacle::of(evidence, stack).is_some()
        }
        _ => has_java(profile, stack),
    };
    let working: FxHashSet<_> = selection.stacks().map(|(stack, _)| stack).filter(|&stack| works(stack)).collect();
    let samples =
        selection.samples().filter(|it| profile.threads[it.thread as usize].pid == pid && working.contains(&it.stack));
    samples.map(|sample| sample.amount.weight).sum()
}

pub fn is_idle(evidence: &Evidence, stack: StackId) -> bool {
    evidence.profile.frames(stack).any(|frame| IDLE.iter().any(|end| evidence.name(frame.function).ends_with(end)))
}

pub fn lock_class(profile: &Profile, stack: StackId) -> Option<&str> {
    profile.frames(stack).find(|frame| frame.kind == Kind::Lock).map(|frame| &*profile.function(frame.function).name)
}

/// The kind of wait, or `None` for a thread that runs.
pub fn state(profile: &Profile, stack: StackId) -> Option<Kind> {
    profile.frames(stack).next().map(|frame| frame.kind).filter(|kind| kind.is_wait())
}

pub fn has_java(profile: &Profile, stack: StackId) -> bool {
    profile.frames(stack).any(|frame| frame.kind.is_java())
}

/// Whether it is a virtual thread's, parked or on its carrier.
pub fn is_virtual(evidence: &Evidence, stack: StackId) -> bool {
    evidence
        .profile
        .frames(stack)
        .any(|it| evidence.name(it.function).starts_with("jdk.internal.vm.Continuation.enter"))
}
