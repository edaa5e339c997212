//! What the holders of a lock were doing while certain threads waited for it.

use super::evidence::{Evidence, heaviest, sums};
use super::finding::Place;
use super::waits::{is_idle, is_virtual, lock_class, state};
use super::words::ratio;
use profile::own_code::is_in_jdk;
use profile::{HANDED_OVER, Kind, NO_SINGLE_OWNER, StackId};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// A lock's holders may weigh so many times a finding's waiting, which leaves some waiters out.
const MAX_EXCESS: u64 = 2;

/// Each share is of the waiting.
#[derive(Default)]
pub struct Holders {
    pub main: Option<Holder>,
    pub handed_over: f64,
    pub without_single_owner: f64,
}

pub struct Holder {
    pub place: Place,
    pub share: f64,
    /// As "sleeping".
    pub activity: &'static str,
    /// It was one and the same platform thread, nearly throughout.
    pub is_one_thread: bool,
}

impl Holders {
    /// `evidence` is of the holders. `times` are in order and apart. Any thread of the process can be the holder.
    /// `waiting` is the time that is to be explained.
    pub fn of(evidence: &Evidence, pid: u32, class: &str, times: &[Range<u64>], waiting: u64) -> Self {
        let profile = evidence.profile;
        let is_in_time = |time| times.get(times.partition_point(|it| it.end < time)).is_some_and(|it| it.start < time);
        let mut held = FxHashMap::<_, u64>::default();
        for sample in profile.samples.iter().filter(|it| profile.threads[it.thread as usize].pid == pid) {
            if sample.time.is_some_and(is_in_time) {
                *held.entry((sample.stack, sample.thread)).or_default() += sample.amount.weight;
            }
        }
        held.retain(|&(stack, _), _| lock_class(profile, stack) == Some(class) && !is_idle(evidence, stack));
        let stacks = || held.iter().map(|(&(stack, _), &weight)| (stack, weight));
        let whole = held.values().sum();
        // Locks are known only by their classes. What far exceeds the waiting is another lock's, and may be any holder's.
        let foreign = u64::saturating_sub(whole, waiting.saturating_mul(MAX_EXCESS));
        let certain_share = |weight: u64| ratio(weight.saturating_sub(foreign), whole - foreign);
        let share_of = |name| {
            let is_it = |stack| profile.frames(stack).any(|frame| evidence.name(frame.function) == name);
            certain_share(stacks().filter(|&(stack, _)| is_it(stack)).map(|(_, weight)| weight).sum())
        };
        let main = evidence.main_site(stacks()).map(|(place, weight)| {
            let is_there =
                |stack| evidence.sites.method(stack).is_some_and(|it| evidence.name(it.function) == place.method);
            let there = || held.iter().filter(|((stack, _), _)| is_there(*stack));
            let activities = sums(there().map(|(&(stack, _), &weight)| (activity(evidence, stack), weight)));
            let threads = there().filter(|((stack, _), _)| !is_virtual(evidence, *stack));
            let by_one = heaviest(threads.map(|(&(_, thread), &weight)| (thread, weight))).map_or(0, |it| it.1);
            let (activity, is_one_thread) = (activities[0].0, ratio(by_one, weight) >= 0.9);
            Holder { place: place.clone(), share: certain_share(weight), activity, is_one_thread }
        });
        Self { main, handed_over: share_of(HANDED_OVER), without_single_owner: share_of(NO_SINGLE_OWNER) }
    }
}

fn activity(evidence: &Evidence, stack: StackId) -> &'static str {
    let mut names = evidence.profile.frames(stack).map(|frame| evidence.name(frame.function));
    let is_for_io = |name: &str| ["sun.nio.", "java.net.", "java.io."].iter().any(|package| name.starts_with(package));
    match state(evidence.profile, stack) {
        None => "running",
        Some(Kind::Sleep) => {
            let sleeps = |name: &str| name.starts_with("java.lang.Thread.sleep");
            match names.find(|name| sleeps(name) || is_for_io(name) || !only_passes_a_wait_on(name)) {
                Some(name) if sleeps(name) => "sleeping",
                Some(name) if is_for_io(name) => "waiting for I/O",
                _ => "waiting",
            }
        }
        Some(kind) => kind.name(),
    }
}

/// The JDK's methods do, and the native functions and placeholders in which they wait.
fn only_passes_a_wait_on(name: &str) -> bool {
    name.starts_with('[') || !name.contains('.') || is_in_jdk(name)
}
