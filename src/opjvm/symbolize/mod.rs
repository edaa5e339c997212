//! From a sampler's events to named stacks.

mod cfi;
mod code_cache;
mod code_log;
mod elf;
mod java_names;
mod kernel;
mod libraries;
mod symbolizer;
mod symbols;
mod tasks;
mod walk;

pub use symbolizer::Symbolizer;
