//! The comparison for programs. `docs/diff.md` describes the fields.

use super::change::Shares;
use super::comparison::Comparison;
use super::format::Format;
use crate::report::json::Summary;
use serde::Serialize;
use std::io::{self, Write};

pub const FORMAT: Format = Format { name: "json", help: "Every method", suffix: ".json", file: None, write };

/// Rises when a field goes or changes its meaning.
const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    before: Summary<'a>,
    after: Summary<'a>,
    warnings: &'a [String],
    real_changes: usize,
    unit: &'static str,
    scale: f64,
    methods: Vec<Method<'a>>,
}

#[derive(Serialize)]
struct Method<'a> {
    name: &'a str,
    parameters: &'a str,
    library: &'a str,
    #[serde(rename = "self")]
    own: Judged,
    total: Judged,
}

#[derive(Serialize)]
struct Judged {
    before: f64,
    after: f64,
    noise: f64,
    verdict: &'static str,
}

fn judged(shares: Shares) -> Judged {
    Judged { before: shares.before, after: shares.after, noise: shares.noise, verdict: shares.verdict() }
}

fn write(comparison: &Comparison, top: Option<usize>, out: &mut dyn Write) -> io::Result<()> {
    let methods = comparison.changes.iter().take(top.unwrap_or(usize::MAX)).map(|change| Method {
        name: &change.function.name,
        parameters: &change.function.parameters,
        library: &change.function.library,
        own: judged(change.own),
        total: judged(change.total),
    });
    let document = Document {
        version: VERSION,
        before: Summary::of(&comparison.before),
        after: Summary::of(&comparison.after),
        warnings: &comparison.warnings,
        real_changes: comparison.changes.iter().filter(|change| change.is_real()).count(),
        unit: if comparison.is_in_bytes { "bytes" } else { "percent" },
        scale: comparison.scale,
        methods: methods.collect(),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}
