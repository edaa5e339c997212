//! Hot code with its samples: the model in `model`, and apart from it the source files and the text for people.

mod annotator;
mod evidence;
mod listing;
mod model;
mod regions;

pub use annotator::{Annotator, compilations};
pub use evidence::Evidence;
pub use model::*;
