//! From a sampler's events to named stacks.

mod cfi;
mod classes;
mod code_cache;
mod code_log;
mod elf;
mod frames;
mod java_names;
mod jvm;
mod kernel;
mod kernel_names;
mod libraries;
mod library_copies;
mod symbolizer;
mod symbols;
mod tasks;
mod thread_names;
mod walk;

pub use symbolizer::Symbolizer;
