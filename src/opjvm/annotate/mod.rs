//! Hot code with its samples: the model, and apart from it the source files and the text for people.

mod annotator;
mod evidence;
mod listing;
mod model;
mod regions;
mod source;
#[cfg(test)]
mod tests;
mod text;

pub use annotator::Annotator;
#[allow(unused_imports, reason = "for reports that show instructions")]
pub use annotator::compilations;
pub use evidence::Evidence;
#[allow(unused_imports, reason = "for reports that show instructions")]
pub use model::*;
pub use source::Sources;
pub use text::{Page, why_empty};
