//! Says why samples in compiled code have no lines, in the reports that show lines.

use profile::{Amount, Location, Profile, Selection};

/// A smaller share hardly changes which lines are hottest.
const MIN_PERCENT: f64 = 5.0;

/// `samples` are innermost locations. The share that decides is of those, and the one that is shown is of the selection.
pub fn note<'a>(selection: &Selection, samples: impl Iterator<Item = (&'a Location, Amount)>) -> Option<String> {
    let (mut all, mut missing) = (Amount::default(), Amount::default());
    for (location, amount) in samples {
        all += amount;
        if lacks_line(selection.profile, location) {
            missing += amount;
        }
    }
    (super::labels::percent(missing.weight, all.weight) >= MIN_PERCENT).then(|| {
        format!(
            "{:.1}% has no line, because the JIT recorded lines only at safepoints, as it does before an attach. Record \
             from the launch, or start the JVM with -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints",
            selection.percent(missing)
        )
    })
}

fn lacks_line(profile: &Profile, location: &Location) -> bool {
    location.code.is_some_and(|code| profile.lines_only_at_safepoints.contains(&code))
        && location.frames.iter().all(|it| it.line.is_none())
}
