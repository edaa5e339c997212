//! From a sampler's events to named stacks.

mod cfi;
mod classes;
mod code_cache;
mod code_log;
mod contents;
mod debug_file;
mod elf;
mod frame_pointers;
mod frames;
mod image;
mod java_names;
mod jdk_version;
mod jvm;
mod kept_files;
mod kernel;
mod libraries;
mod library_copies;
mod library_file;
mod native_frames;
mod outer_frames;
mod place;
mod plt;
mod root;
mod sighting;
mod symbolizer;
mod symbols;
mod tasks;
mod thread_names;
mod waits;
mod walk;

pub use code_log::{CodeLog, Error as LogError};
pub use jvm::LogFile;
pub use libraries::CLOCK_SLACK;
pub use symbolizer::Symbolizer;
pub use thread_names::AFTER_MAIN;
