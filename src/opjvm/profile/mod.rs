//! The one model of named samples. The symbolizer fills it, `samples.bin` stores it, and every report reads it.

mod builder;
pub mod call_tree;
pub mod file;
mod kind;
pub mod merged;
mod model;
mod selection;
mod stacks;
mod tables;
pub mod totals;
pub mod waits;

pub use builder::Builder;
pub use kind::{Kind, Mix};
pub use model::*;
pub use selection::{Filter, Selection};
pub use tables::Profile;
