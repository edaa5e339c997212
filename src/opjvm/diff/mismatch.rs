//! Differences in how two recordings were made, which could pass for changes in the program.

use crate::escape::escape;
use crate::profile::{Origin, Profile};
use anyhow::{Result, ensure};

/// Shares of different events have nothing in common.
pub fn require_one_event(origins: [&Origin; 2]) -> Result<()> {
    let [before, after] = origins.map(|origin| match origin.chosen_event.as_deref() {
        // `cpu` stands for one of these, by the sampler and the machine.
        None | Some("cpu-clock" | "task-clock" | "cycles") => "cpu",
        Some(event) => event,
    });
    ensure!(
        before == after,
        "the recordings are of different events, {before} and {after}; record both with one --event"
    );
    Ok(())
}

pub fn mismatches(profiles: [&Profile; 2]) -> Vec<String> {
    let mut warnings = Vec::new();
    let [before, after] = profiles.map(|profile| escape(&profile.origin.profiler));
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
    // Only release 0.1.0 wrote no event.
    if profiles[0].event.is_some() != profiles[1].event.is_some() {
        warnings.push(
            "only one recording is by opjvm 0.1.0, which names fewer frames: record both with one release".into(),
        );
    }
    if profiles.iter().any(|profile| profile.times.is_none()) {
        warnings.push(
            "samples without times, as OProfile's are, do not show how steady a share was, so a burst of work can pass \
             for a real change: repeat the runs, or record with another --profiler"
                .into(),
        );
    }
    warnings
}
