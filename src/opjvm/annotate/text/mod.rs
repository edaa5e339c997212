//! What `opjvm annotate` prints.

mod arrows;
mod empty;
mod instructions;
mod lines;
mod page;

pub use empty::why_empty;
pub use page::Page;
