//! Two profiles side by side: which methods' shares have changed, and which of those changes are real.

mod change;
mod comparison;
mod format;
mod html;
mod json;
mod mismatch;
mod noise;
mod tally;
#[cfg(test)]
mod tests;
mod text;

pub use comparison::Comparison;
pub use format::Format;
pub use mismatch::require_one_event;

/// The first is the default.
pub const FORMATS: &[Format] = &[text::FORMAT, json::FORMAT, html::FORMAT];

/// The format that a file's name asks for, or else the default.
pub fn format_for(file: Option<&std::path::Path>) -> anyhow::Result<&'static Format> {
    super::file_names::format_for(file, FORMATS, |format| (format.name, std::slice::from_ref(&format.suffix)))
}
