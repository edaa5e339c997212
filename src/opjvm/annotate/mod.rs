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

#[allow(unused_imports, reason = "for reports that show instructions")]
pub use {annotator::compilations, model::*};

pub use annotator::Annotator;
pub use evidence::Evidence;
pub use source::Sources;
pub use text::{Page, why_empty};
