//! The page, with a red and blue flame graph.

use super::change::{Change, Shares};
use super::comparison::Comparison;
use super::format::Format;
use crate::report::html::{self, Changes, MethodVerdict, Verdicts};
use profile::own_code::own_functions;
use profile::parts::Parts;
use std::io::{self, Write};

pub const FORMAT: Format = Format {
    name: "html",
    help: "A red and blue flame graph with a table of all methods, in AFTER/diff.html",
    suffix: ".html",
    file: Some(("diff.html", "open it in a browser")),
    write,
};

fn write(comparison: &Comparison, top: Option<usize>, out: &mut dyn Write) -> io::Result<()> {
    let (totals, verdicts) = (comparison.totals(), verdicts_of_each_choice(comparison));
    let changes = Changes { totals, verdicts, top, is_by_total: comparison.is_by_total };
    html::write_comparison([&comparison.before, &comparison.after], changes, comparison.warnings.clone(), out)
}

/// The page can leave out the idle threads and the JVM's, so each choice that changes anything has its own verdicts.
pub(super) fn verdicts_of_each_choice(comparison: &Comparison) -> Vec<Verdicts> {
    let sides = [&comparison.before, &comparison.after];
    let parts = sides.map(|side| Parts::of(side, &own_functions(side.profile)));
    let (are_idle, are_jvms) =
        (parts.iter().any(|it| it.idle.total.samples > 0), parts.iter().any(|it| it.jvm.total.samples > 0));
    let mut all = vec![verdicts(comparison, true, true)];
    for (has_idle, has_jvm) in [(true, false), (false, true), (false, false)] {
        if (has_idle || are_idle) && (has_jvm || are_jvms) {
            let [before, after] = [0, 1].map(|side| parts[side].joined(sides[side], has_idle, has_jvm));
            all.push(verdicts(&Comparison::new(before, after, false), has_idle, has_jvm));
        }
    }
    all
}

fn verdicts(comparison: &Comparison, has_idle: bool, has_jvm: bool) -> Verdicts {
    let real = |shares: Shares| shares.is_real.then(|| shares.noise.copysign(shares.difference()));
    let verdict =
        |it: &Change| MethodVerdict { function: it.function.clone(), own: real(it.own), total: real(it.total) };
    let methods = comparison.changes.iter().filter(|it| it.is_real()).map(verdict).collect();
    Verdicts { has_idle, has_jvm, no_real_change: comparison.no_real_change(), methods }
}
