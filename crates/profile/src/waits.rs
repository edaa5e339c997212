//! What the program's own methods spend their time on: running or waiting, and in which calls.

use crate::kind::Kind;
use crate::model::{Amount, Frame, FunctionId, LineId, StackId};
use crate::own_code::{is_generated, is_outside_jdk};
use crate::selection::Selection;
use crate::tables::Profile;
use crate::totals::sum_by_key;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// So many of the innermost methods outside the JDK tell what a library waits for. The last alone is often a helper.
const LIBRARY_CALLS: usize = 2;

/// Samples that have the same nearest own method and state. Those that have asked to wait are also told apart by where.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Activity {
    /// `None` if the stack has none of the program's own.
    pub method: Option<FunctionId>,
    /// `running`, or the kind of wait. A placeholder if that stands for a lock's holder.
    pub state: String,
    pub line: Option<LineId>,
    /// The class of the lock that is wanted, or under `holders` of the one that is held.
    pub lock: Option<FunctionId>,
    /// Outermost first: what the method called, and then the library's methods that wait.
    pub calls: Vec<FunctionId>,
}

pub struct ActivityRow {
    pub activity: Activity,
    pub amount: Amount,
    /// Where it has not asked to wait: what the method calls for most of this time.
    pub main_callee: Option<FunctionId>,
    /// The outermost own method that leads to most of this time and to little else, such as an endpoint.
    pub entry: Option<FunctionId>,
}

/// Largest first.
pub fn states(selection: &Selection) -> Vec<(String, Amount)> {
    sum_by_key(selection.stacks().map(|(stack, amount)| (state(selection.profile, stack), amount)))
}

/// Largest first. `is_own` is of each function. Only the first `top` get a callee and an entry, which take a table each.
pub fn activities(selection: &Selection, is_own: &[bool], top: usize) -> Vec<ActivityRow> {
    type Weights = FxHashMap<FunctionId, u64>;
    let profile = selection.profile;
    // Only the nameless `Interpreter` has no dot.
    let is_shown: Vec<_> =
        profile.functions.iter().map(|it| it.name.contains('.') && !is_generated(&it.name)).collect();
    // The frames inside the nearest own method, and the own ones from that on.
    let split = |stack| {
        let is_own = |frame: &Frame| is_own[frame.function as usize];
        let mut frames =
            profile.frames(stack).copied().filter(|it| it.kind.is_java() && is_shown[it.function as usize]).peekable();
        let called = Vec::from_iter(std::iter::from_fn(|| frames.next_if(|it| !is_own(it))));
        (called, Vec::from_iter(frames.filter(is_own)))
    };
    // Each method's total, its greatest height above the nearest own one, and the last stack that has counted for it.
    let [mut totals, mut heights] = [(); 2].map(|()| vec![0; is_shown.len()]);
    let mut last_seen_in = vec![0; is_shown.len()];
    let mut sums = FxHashMap::<Activity, (Amount, Vec<(StackId, u64)>)>::default();
    for (stack, amount) in selection.stacks() {
        let (called, own) = split(stack);
        let (sum, stacks) = sums.entry(activity(profile, stack, &called, own.first())).or_default();
        *sum += amount;
        stacks.push((stack, amount.weight));
        for (height, function) in (0..).zip(own.iter().map(|it| it.function as usize)) {
            if std::mem::replace(&mut last_seen_in[function], stack) != stack {
                heights[function] = heights[function].max(height);
                totals[function] += amount.weight;
            }
        }
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by(|one, other| (Reverse(one.1.0.weight), &one.0).cmp(&(Reverse(other.1.0.weight), &other.0)));
    last_seen_in.fill(0);
    let rows = sums.into_iter().enumerate().map(|(place, (activity, (amount, stacks)))| {
        let (mut callees, mut entries) = (Weights::default(), Weights::default());
        for (stack, weight) in stacks.into_iter().filter(|_| place < top) {
            let (called, own) = split(stack);
            if let Some(callee) = called.last().filter(|_| !own.is_empty() && !asks_to_wait(profile, stack)) {
                *callees.entry(callee.function).or_default() += weight;
            }
            let is_new = |it: &&Frame| std::mem::replace(&mut last_seen_in[it.function as usize], stack) != stack;
            own.iter().filter(is_new).for_each(|it| *entries.entry(it.function).or_default() += weight);
        }
        let most = |weights: Weights| weights.into_iter().filter(move |&(_, weight)| weight > amount.weight / 2);
        let entries =
            most(entries).filter(|&(id, weight)| Some(id) != activity.method && weight > totals[id as usize] / 2);
        let entry = entries.map(|(id, _)| id).max_by_key(|&id| (heights[id as usize], id));
        ActivityRow { main_callee: most(callees).next().map(|(id, _)| id), entry, activity, amount }
    });
    rows.collect()
}

/// `called` are the Java frames inside `own`, innermost first.
fn activity(profile: &Profile, stack: StackId, called: &[Frame], own: Option<&Frame>) -> Activity {
    let (is_waiting, mut calls) = (asks_to_wait(profile, stack), Vec::new());
    if is_waiting {
        let name = |id: &mut FunctionId| &profile.function(*id).name;
        calls.extend(called.iter().filter(|it| is_outside_jdk(profile, it)).map(|it| it.function));
        calls.dedup_by_key(name);
        calls.truncate(LIBRARY_CALLS);
        calls.extend(called.last().filter(|_| own.is_some()).map(|it| it.function));
        calls.dedup_by_key(name);
        calls.reverse();
    }
    Activity {
        method: own.map(|frame| frame.function),
        state: state(profile, stack),
        line: own.filter(|_| is_waiting).and_then(|frame| frame.line),
        lock: profile.frames(stack).filter(|frame| frame.kind == Kind::Lock).last().map(|frame| frame.function),
        calls,
    }
}

/// Any other wait can befall a thread anywhere.
fn asks_to_wait(profile: &Profile, stack: StackId) -> bool {
    profile.frames(stack).next().is_some_and(|it| matches!(it.kind, Kind::Sleep | Kind::MonitorWait | Kind::LockWait))
}

fn state(profile: &Profile, stack: StackId) -> String {
    match profile.frames(stack).next() {
        Some(frame) if frame.kind.is_wait() => frame.kind.name().into(),
        Some(frame) if profile.lacks_holder(stack) => profile.label(frame.function),
        _ => "running".into(),
    }
}
