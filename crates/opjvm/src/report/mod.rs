//! Reports: each format is a pure writer over a selection of a profile.

pub mod annotate;
mod calendar;
pub mod caveats;
mod dictionary;
pub mod diff;
mod empty;
mod file_names;
mod firefox;
mod folded;
mod format;
pub mod heading;
pub mod html;
mod jfr;
pub mod json;
mod json_sites;
pub mod labels;
mod missing_lines;
pub mod otlp;
mod pprof;
mod sites;
mod svg;
#[cfg(test)]
pub mod tests;
mod text;
mod text_calls;
mod text_findings;
mod text_own;

pub use empty::{unmatched_method, why_empty};
pub use format::{Export, Format, Report, Tables, Writer};

/// The first is the default.
pub const FORMATS: &[Format] = &[
    text::FORMAT,
    html::FORMAT,
    folded::FORMAT,
    svg::FORMAT,
    firefox::FORMAT,
    pprof::FORMAT,
    jfr::FORMAT,
    otlp::FORMAT,
    json::FORMAT,
];

/// What `record` writes when it ends.
pub const AFTER_RECORDING: [&Format; 3] = [&text::FORMAT, &svg::FORMAT, PAGE];
pub const PAGE: &Format = &html::FORMAT;

/// The format that a file's name asks for, or else the default.
pub fn format_for(file: Option<&std::path::Path>) -> anyhow::Result<&'static Format> {
    file_names::format_for(file, FORMATS, |format| (format.name, format.suffixes))
}
