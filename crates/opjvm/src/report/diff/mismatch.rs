//! Differences in how two recordings were made, which could pass for changes in the program.

use super::noise::MIN_CHANGE_OF_BYTES;
use anyhow::{Result, ensure};
use profile::escape::escape;
use profile::roles::compiler_threads;
use profile::{Origin, Selection};

/// A run is still warming up if the JIT compilers have this share of it.
const WARMING_UP: f64 = 0.1;
/// Runs are unlike if one is this many times as long.
const UNEQUAL: f64 = 1.25;
const CPU: &str = "cpu";
/// What perf and OProfile call CPU time, without a modifier or a unit mask.
const NAMES_OF_CPU: [&str; 6] =
    ["cpu-clock", "task-clock", "cycles", "CPU_CLK_UNHALTED", "cpu_clk_unhalted", "CPU_CYCLES"];

fn event_name(origin: &Origin) -> String {
    let is_other = |name: &&str| {
        let (name, modifiers) = name.split_once(':').unwrap_or((name, ""));
        !NAMES_OF_CPU.contains(&name) || modifiers.contains('k') && !modifiers.contains('u')
    };
    origin.chosen_event.as_deref().filter(is_other).map_or(CPU.into(), escape)
}

/// Shares of different events have nothing in common.
pub fn require_one_event(origins: [&Origin; 2]) -> Result<()> {
    let [before, after] = origins.map(event_name);
    ensure!(
        before == after,
        "the recordings are of different events, {before} and {after}; record both with one --event"
    );
    Ok(())
}

pub fn mismatches(selections: [&Selection; 2]) -> Vec<String> {
    let (profiles, mut warnings) = (selections.map(|selection| selection.profile), Vec::new());
    let [before, after] = selections.map(|selection| escape(selection.samplers()[0].0));
    if before != after {
        warnings.push(format!(
            "the samplers differ, {before} and {after}, and that alone can move shares: record both with one --profiler"
        ));
    } else if let [Some(before), Some(after)] = profiles.map(|profile| profile.event.as_ref())
        && before.name != after.name
    {
        warnings.push(format!(
            "the events differ, {} and {}, and that alone can move shares: record both on one machine, with one --event",
            before.name, after.name
        ));
    } else if profiles[0].hidden_time.is_zero() != profiles[1].hidden_time.is_zero() {
        warnings.push("only one recording could sample the kernel: record both as one user, on one machine".into());
    }
    // Only version 1 of `samples.bin` has no event.
    if profiles[0].event.is_some() != profiles[1].event.is_some() {
        warnings.push(
            "only one recording is in the oldest format, which names fewer frames: record both with one release".into(),
        );
    }
    if profiles.iter().any(|profile| profile.times.is_none()) {
        warnings.push(
            "samples without times, as OProfile's are, do not show how steady a share was, so a burst of work can pass \
             for a real change: repeat the runs, or record with another --profiler"
                .into(),
        );
    }
    warnings.extend(unequal_warm_up(selections));
    warnings.extend(unequal_lengths(selections));
    warnings
}

/// Bytes are not compared as shares, so a longer recording has more.
fn unequal_lengths(selections: [&Selection; 2]) -> Option<String> {
    let [before, after] = selections.map(|selection| selection.duration().max(1) as f64);
    let ratio = (before / after).max(after / before);
    (selections[0].profile.weighs_bytes() && ratio >= 1.0 + MIN_CHANGE_OF_BYTES).then(|| {
        format!("one recording is {ratio:.2} times as long, so their bytes compare only if both runs did the same work")
    })
}

/// A run that is ended by the clock gets less far on a busy machine. Only `--from` and `--to` leave a warm-up out.
fn unequal_warm_up(selections: [&Selection; 2]) -> Option<String> {
    let [(before, compiling_before), (after, compiling_after)] =
        selections.map(|Selection { profile, filter, .. }| {
            let (times, mut all, mut compiling) = (filter.times(profile), 0.0, 0.0);
            let is_compiler = compiler_threads(profile);
            for sample in profile.samples.iter().filter(|sample| sample.time.is_none_or(|time| times.contains(&time))) {
                all += sample.amount.weight as f64;
                if is_compiler[sample.thread as usize] {
                    compiling += sample.amount.weight as f64;
                }
            }
            (all, compiling / all)
        });
    let (ratio, compiling) = ((before / after).max(after / before), compiling_before.max(compiling_after));
    let [first, second] = selections.map(|selection| selection.profile);
    let is_cpu_time = event_name(&first.origin) == CPU && first.event.is_some() && first.event == second.event;
    (is_cpu_time && ratio >= UNEQUAL && compiling >= WARMING_UP).then(|| {
        format!(
            "one run is {ratio:.1} times as long, and the JIT compilers took {:.0}%, so a change may be only a later \
             stage of the warm-up: give both runs the same work, or leave the warm-up out with --from",
            100.0 * compiling
        )
    })
}
