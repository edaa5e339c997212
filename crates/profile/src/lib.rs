//! The one model of named samples. The symbolizer fills it, `samples.bin` stores it, and every report reads it.
//!
//! A recording is a stream of [`Entry`]s, which a [`Builder`] makes, in chunks. A [`Profile`] is one of its events in
//! memory, and a [`Selection`] is the part of that which passes a [`Filter`]. The other modules are queries over those.

mod builder;
pub mod call_tree;
pub mod calls;
mod census;
mod chunk;
mod command;
pub mod dates;
pub mod escape;
pub mod file;
mod filter;
pub mod flame_graph;
mod generated_names;
pub mod growth;
pub mod heat_map;
pub mod hot_path;
mod java_frames;
mod kind;
mod marker;
pub mod memory;
pub mod merged;
mod merger;
mod model;
pub mod own_code;
pub mod parts;
pub mod pools;
pub mod roles;
mod selection;
mod stacks;
pub mod store;
mod tables;
pub mod totals;
pub mod waits;

pub use builder::{Builder, CodeKey};
pub use census::{Census, LiveObject};
pub use chunk::{ChunkHeader, Date, RecordedEvent};
pub use command::{HIDDEN, LAUNCHER_OPTIONS_WITH_VALUE};
pub use filter::{Filter, Offset, matching_functions};
pub use kind::{Kind, Mix};
pub use marker::{Label, Marker};
pub use model::*;
pub use selection::Selection;
pub use tables::Profile;
