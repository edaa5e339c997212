//! A method that is compiled over and over, and what that costs.

use super::evidence::{Detector, Evidence, Scope, heaviest};
use super::finding::{Finding, Place};
use super::words::{percent, ratio, time};
use profile::roles::compiler_threads;
use profile::{Kind, Marker};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// By one compiler. A large method that is warming up gets about half as many.
const MIN_COMPILATIONS: u64 = 20;
/// Of the CPU time.
const MIN_SHARE: f64 = 0.01;
/// Of a process, with the most code first. A code cache that is too small has all methods compiled again.
const MAX_METHODS: usize = 5;
const METHOD_HANDLES: [&str; 2] = ["java.lang.invoke.LambdaForm$", "java.lang.invoke.MethodHandle."];

#[derive(Default)]
pub struct Recompiled(Vec<Finding>);

impl Detector for Recompiled {
    fn wants(&self, event: &str, scope: &Scope) -> bool {
        scope.running_event() == Some(event) && scope.processes.iter().any(|&pid| !repeated(pid, scope).is_empty())
    }

    fn read(&mut self, evidence: &Evidence, scope: &Scope) {
        let are_compilers = compiler_threads(evidence.profile);
        for &pid in &scope.processes {
            let methods = repeated(pid, scope).into_iter();
            self.0.extend(methods.filter_map(|it| finding(pid, &it, &are_compilers, evidence, scope)));
        }
    }

    fn findings(&self, _: &Scope) -> Vec<Finding> {
        self.0.clone()
    }
}

/// The compilations of each method that has had too many. Overloads and other loaders' copies share only its name.
fn repeated<'a>(pid: u32, scope: &Scope<'a>) -> Vec<Vec<&'a Marker>> {
    let mut methods = BTreeMap::<_, Vec<_>>::new();
    for marker in scope.markers(Marker::COMPILATION, pid) {
        marker.label("method_number").into_iter().for_each(|number| methods.entry(number).or_default().push(marker));
    }
    let most = |markers: &Vec<&Marker>| heaviest(markers.iter().map(|it| (it.label("tier"), 1))).map_or(0, |it| it.1);
    // A method handle's generated code is compiled again with its caller, and has no source to mend.
    let is_generated =
        |it: &Marker| it.label("method").is_none_or(|name| METHOD_HANDLES.iter().any(|start| name.starts_with(start)));
    let mut repeated: Vec<_> =
        methods.into_values().filter(|it| most(it) >= MIN_COMPILATIONS && !is_generated(it[0])).collect();
    repeated.sort_by_cached_key(|markers| {
        Reverse(markers.iter().map(|it| it.number("bytes")).fold(0, u64::saturating_add))
    });
    repeated.truncate(MAX_METHODS);
    repeated
}

/// The JVM does not say what one compilation took, so each compiler's time is shared out by the size of the code.
fn finding(pid: u32, own: &[&Marker], are_compilers: &[bool], evidence: &Evidence, scope: &Scope) -> Option<Finding> {
    let (profile, name) = (evidence.profile, own[0].label("method")?);
    let is_by_c1 = |marker: &Marker| marker.label("tier").is_some_and(|tier| tier.starts_with(Kind::C1.tier()));
    let parts = [false, true].map(|is_c1| {
        let size =
            |sum: u64, it: &Marker| if is_by_c1(it) == is_c1 { sum.saturating_add(it.number("bytes")) } else { sum };
        ratio(own.iter().copied().fold(0, size), scope.markers(Marker::COMPILATION, pid).fold(0, size))
    });
    let is_optimised = !own.iter().all(|marker| is_by_c1(marker));
    let (mut compiling, mut slow, mut lines) = (0.0, 0, BTreeMap::<_, u64>::new());
    for sample in evidence.selection.samples().filter(|sample| profile.is_running(sample.stack)) {
        let (thread, cpu_time) = (&profile.threads[sample.thread as usize], evidence.time(sample.amount));
        let frame = profile.frames(sample.stack).find(|frame| frame.kind.is_java());
        if thread.pid == pid && are_compilers[sample.thread as usize] {
            compiling += cpu_time as f64 * parts[usize::from(thread.name.starts_with("C1 "))];
        } else if let Some(frame) = frame.filter(|it| thread.pid == pid && evidence.name(it.function) == name) {
            *lines.entry((frame.function, frame.line)).or_default() += sample.amount.weight;
            let is_slow = frame.kind == Kind::Interpreter || is_optimised && frame.kind == Kind::C1;
            slow += if is_slow { cpu_time } else { 0 };
        }
    }
    let [for_compiling, for_slow] = [compiling as u64, slow].map(|part| ratio(part, evidence.time(evidence.running)));
    let site = evidence.main_place(lines.into_iter()).map(|(place, _)| place);
    let period = scope.period(&(own.iter().map(|it| it.end).min()?..own.iter().map(|it| it.end).max()?));
    let command = match &site {
        Some(_) => scope.command("annotate", evidence.event, &[("", name.into())]),
        None => scope.command_for_markers(),
    };
    let place = site.unwrap_or_else(|| Place::of_method(name));
    let mut text = format!(
        "{place}{} was compiled {} times in {}.",
        scope.in_process(pid),
        own.len(),
        time(((period.to - period.from) * 1e9) as u64),
    );
    let costs = [
        (for_compiling, "By the size of its code, compiling it took about"),
        (for_slow, "Running it unoptimised took"),
    ];
    for (share, what) in costs.into_iter().filter(|&(share, _)| share >= MIN_SHARE / 2.0) {
        text += &format!(" {what} {} of the CPU time.", percent(share));
    }
    let share = for_compiling + for_slow;
    (share >= MIN_SHARE).then_some(Finding {
        kind: "recompiled",
        text,
        share,
        command,
        place: Some(place),
        period: Some(period),
        waits: None,
    })
}
