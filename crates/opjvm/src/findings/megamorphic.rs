//! The line of a hot call that dispatches through a table, and the targets that it was seen to reach.

use super::evidence::{Detector, Evidence, Scope, sums};
use super::finding::{Finding, Place};
use super::words::{percent, ratio, simple_class};
use profile::{Amount, Frame, FunctionId, Kind, LineId, LocationId, StackId};
use rustc_hash::{FxHashMap, FxHashSet};

const STUBS: [&str; 2] = ["itable stub", "vtable stub"];
/// Of the CPU time, in the stub alone.
const MIN_SHARE: f64 = 0.03;
const MIN_SAMPLES: u64 = 30;
/// C2 inlines up to two, so a call in C1's code with no more may be mended by its next compilation.
const MIN_TARGETS: usize = 3;
const NAMED_TARGETS: usize = 3;

#[derive(Default)]
pub struct Megamorphic(Vec<Finding>);

#[derive(Default)]
struct Call {
    /// In the stubs.
    amount: Amount,
    /// The part of that weight under code that will not be optimised further.
    optimised: u64,
    stacks: Vec<(StackId, u64)>,
    /// Its instructions, in each compilation. Its line can have other calls.
    locations: FxHashSet<LocationId>,
}

impl Detector for Megamorphic {
    fn wants(&self, event: &str, scope: &Scope) -> bool {
        scope.running_event() == Some(event)
    }

    fn read(&mut self, evidence @ Evidence { profile, selection, .. }: &Evidence, scope: &Scope) {
        let mut calls = FxHashMap::<(FunctionId, Option<LineId>), Call>::default();
        let is_stub = |frame: &Frame| frame.kind == Kind::Stub && STUBS.contains(&evidence.name(frame.function));
        for (stack, amount) in selection.stacks().filter(|it| profile.frames(it.0).next().is_some_and(is_stub)) {
            let caller = profile.stacks.locations(stack).nth(1).zip(profile.frames(stack).nth(1));
            let Some((location, frame)) = caller.filter(|(_, frame)| frame.kind.is_java()) else { continue };
            let call = calls.entry((frame.function, frame.line)).or_default();
            call.amount += amount;
            call.optimised += if frame.kind.tier() == Kind::C1.tier() { 0 } else { amount.weight };
            call.stacks.push((stack, amount.weight));
            call.locations.insert(location);
        }
        for ((function, line), call) in calls {
            let share = ratio(call.amount.weight, evidence.running.weight);
            if share >= MIN_SHARE && call.amount.samples >= MIN_SAMPLES {
                self.0.extend(finding(Place::new(profile, function, line), &call, share, evidence, scope));
            }
        }
    }

    fn findings(&self, _: &Scope) -> Vec<Finding> {
        self.0.clone()
    }
}

fn finding(place: Place, call: &Call, share: f64, evidence: &Evidence, scope: &Scope) -> Option<Finding> {
    let targets = targets(call, evidence);
    if targets.len() < MIN_TARGETS && 2 * call.optimised < call.amount.weight {
        return None;
    }
    let name = |&(function, _): &(FunctionId, u64)| {
        let (class, method) = evidence.name(function).rsplit_once('.').unwrap_or_default();
        // The lambdas of one class have one name, so they cannot be counted.
        match simple_class(class).split_once("$$Lambda") {
            Some((class, _)) => format!("lambdas of {class}"),
            None => format!("{}.{method}", simple_class(class)),
        }
    };
    let names: Vec<_> = targets.iter().take(NAMED_TARGETS).map(name).collect();
    let own = evidence.main_site(call.stacks.iter().copied());
    let own = own.filter(|(own, weight)| own.method != place.method && 2 * weight >= call.amount.weight);
    let mut text = format!(
        "The call in {place}{} dispatches through a table, which alone takes {} of the CPU time.",
        own.map_or(String::new(), |(own, _)| format!(", mostly under {own},")),
        percent(share),
    );
    match targets.len() - names.len() {
        _ if names.is_empty() => {}
        0 => text += &format!(" It was seen to reach {}.", names.join(", ")),
        more => text += &format!(" It was seen to reach {} and {more} more.", names.join(", ")),
    }
    let command = scope.command("report", evidence.event, &[("--callees", place.method.clone())]);
    Some(Finding { kind: "megamorphic", text, share, command, place: Some(place), period: None, waits: None })
}

/// The hottest first.
fn targets(call: &Call, evidence @ Evidence { profile, selection, .. }: &Evidence) -> Vec<(FunctionId, u64)> {
    sums(selection.stacks().flat_map(|(stack, amount)| {
        let pairs = profile.stacks.locations(stack).zip(profile.stacks.locations(stack).skip(1));
        let callees = pairs.filter(|(_, outer)| call.locations.contains(outer));
        let frames = callees.map(|(inner, _)| profile.locations[inner as usize].frames[0]);
        // Only the nameless `Interpreter` has no dot.
        let methods = frames.filter(|frame| frame.kind.is_java() && evidence.name(frame.function).contains('.'));
        methods.map(move |frame| (frame.function, amount.weight))
    }))
}
