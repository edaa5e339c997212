//! A hot method that stays in the interpreter, with its bytecode size against the JIT's limit.

use super::evidence::{Detector, Evidence, Scope};
use super::finding::Finding;
use super::words::{MILLISECOND, SECOND, percent, ratio, time};
use crate::report::labels::grouped;
use profile::{Amount, Frame, FunctionId, Kind, LineId, Marker, Profile};
use rustc_hash::{FxHashMap, FxHashSet};

/// HotSpot's `HugeMethodLimit`, which only a debug build can change.
const LIMIT: u32 = 8000;
const LIFTS_LIMIT: &str = "-XX:-DontCompileHugeMethods";
/// Of the CPU time.
const MIN_SHARE: f64 = 0.05;
/// The CPU time in the interpreter, and the time that it is spread over, that a method over the limit must have.
const MIN_TIMES_IF_HUGE: (u64, u64) = (300 * MILLISECOND, 500 * MILLISECOND);
/// Any other may only be waiting for its turn with a busy compiler.
const MIN_TIMES: (u64, u64) = (SECOND, 2 * SECOND);

#[derive(Default)]
pub struct NotCompiled(Vec<Finding>);

/// A method's own samples in the interpreter.
#[derive(Default)]
struct Interpreted {
    amount: Amount,
    by_line: FxHashMap<Option<LineId>, u64>,
    /// Of the first and of the last.
    times: Option<(u64, u64)>,
}

impl Detector for NotCompiled {
    fn wants(&self, event: &str, scope: &Scope) -> bool {
        scope.running_event() == Some(event)
    }

    fn read(&mut self, evidence @ Evidence { profile, selection, .. }: &Evidence, scope: &Scope) {
        let mut methods = FxHashMap::<(u32, FunctionId), Interpreted>::default();
        for sample in selection.samples() {
            // The frames after the first are Kotlin's inline functions, whose bytecodes are the method's.
            let frame = profile.sampled_location(sample.stack).map(|id| profile.locations[id as usize].frames[0]);
            let Some((frame, now)) = frame.filter(|it| it.kind == Kind::Interpreter).zip(sample.time) else { continue };
            let method = methods.entry((profile.threads[sample.thread as usize].pid, frame.function)).or_default();
            method.amount += sample.amount;
            *method.by_line.entry(frame.line).or_default() += sample.amount.weight;
            method.times = Some(method.times.map_or((now, now), |(first, last)| (first.min(now), last.max(now))));
        }
        methods.retain(|_, method| ratio(method.amount.weight, evidence.running.weight) >= MIN_SHARE);
        if !methods.is_empty() {
            let compiled = compiled_functions(profile);
            methods.retain(|(_, function), _| !compiled.contains(function));
            let is_limited = has_limit(profile, &compiled);
            self.0.extend(methods.iter().filter_map(|(&key, it)| finding(key, it, is_limited, evidence, scope)));
        }
    }

    fn findings(&self, _: &Scope) -> Vec<Finding> {
        self.0.clone()
    }
}

fn finding(
    (pid, function): (u32, FunctionId),
    method: &Interpreted,
    is_limited: bool,
    evidence @ Evidence { profile, .. }: &Evidence,
    scope: &Scope,
) -> Option<Finding> {
    let (size, (first, last)) = (*profile.bytecode_sizes.get(&function)?, method.times?);
    let is_huge = size > LIMIT && is_limited;
    let ((min_time, min_spread), cpu_time) =
        (if is_huge { MIN_TIMES_IF_HUGE } else { MIN_TIMES }, evidence.time(method.amount));
    let has_code = compilations(profile, pid).any(|it| it.label("method") == Some(evidence.name(function)));
    if cpu_time < min_time || last - first < min_spread || has_code || !has_jit(profile, pid) {
        return None;
    }
    let (place, _) = evidence.main_place(method.by_line.iter().map(|(&line, &weight)| ((function, line), weight)))?;
    let (share, bytes, limit) =
        (ratio(method.amount.weight, evidence.running.weight), grouped(size.into()), grouped(LIMIT.into()));
    let cause = if is_huge {
        format!(
            "Its {bytes} bytes of bytecode are over the JIT's limit of {limit}: split it, or run with {LIFTS_LIMIT}."
        )
    } else {
        format!("Its {bytes} bytes of bytecode are no obstacle; -XX:+PrintCompilation may say what is.")
    };
    let (process, cpu_time, part) = (scope.in_process(pid), time(cpu_time), percent(share));
    let text = format!("{place}{process} stayed in the interpreter for {cpu_time}, {part} of the CPU time. {cause}");
    let command = scope.command("report", evidence.event, &[("--filter", place.method.clone())]);
    Some(Finding { kind: "not-compiled", text, share, command, place: Some(place), period: None, waits: None })
}

/// A native method's wrapper is made even under `-Xint`, so it does not count.
fn is_compiled(frame: &Frame) -> bool {
    frame.kind.is_java() && !matches!(frame.kind, Kind::Interpreter | Kind::OtherJava | Kind::InlinedInOther)
}

/// Of the whole recording: a method that is compiled at any time has been warming up.
fn compiled_functions(profile: &Profile) -> FxHashSet<FunctionId> {
    let frames = profile.locations.iter().flat_map(|location| &location.frames);
    frames.filter(|frame| is_compiled(frame)).map(|frame| frame.function).collect()
}

fn compilations(profile: &Profile, pid: u32) -> impl Iterator<Item = &Marker> {
    profile.markers.iter().filter(move |marker| marker.pid == pid && marker.kind == Marker::COMPILATION)
}

/// Under `-Xint` nothing is compiled, and no method is to blame for that.
fn has_jit(profile: &Profile, pid: u32) -> bool {
    let mut samples = profile.samples.iter().filter(|sample| profile.threads[sample.thread as usize].pid == pid);
    compilations(profile, pid).any(|marker| marker.label("tier") != Some(Kind::OtherJava.tier()))
        || samples.any(|sample| profile.frames(sample.stack).any(is_compiled))
}

fn has_limit(profile: &Profile, compiled: &FxHashSet<FunctionId>) -> bool {
    !profile.origin.command.iter().any(|word| word == LIFTS_LIMIT)
        && !profile.bytecode_sizes.iter().any(|(function, &size)| size > LIMIT && compiled.contains(function))
}
