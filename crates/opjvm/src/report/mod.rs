//! Reports: each format is a pure writer over a selection of a profile.

pub mod annotate;
pub mod caveats;
pub mod diff;
mod empty;
mod firefox;
mod folded;
mod format;
pub mod heading;
pub mod html;
pub mod json;
mod json_sites;
pub mod labels;
mod missing_lines;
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
pub use format::{Format, Report, Tables};

/// The first is the default.
pub const FORMATS: &[Format] =
    &[text::FORMAT, html::FORMAT, folded::FORMAT, svg::FORMAT, firefox::FORMAT, pprof::FORMAT, json::FORMAT];

/// What `record` writes when it ends.
pub const AFTER_RECORDING: [&Format; 3] = [&text::FORMAT, &svg::FORMAT, &html::FORMAT];

/// The format that a file's name asks for, or else the default.
pub fn format_for(file: Option<&std::path::Path>) -> &'static Format {
    let name = file.unwrap_or("".as_ref()).to_string_lossy().to_lowercase();
    FORMATS.iter().find(|format| format.suffixes.iter().any(|suffix| name.ends_with(suffix))).unwrap_or(&FORMATS[0])
}
