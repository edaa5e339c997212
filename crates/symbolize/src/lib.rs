//! From a sampler's events to named stacks.
//!
//! The [`Symbolizer`] follows the events. For each sample, `walk` finds the callers, and asks `jvm` about generated
//! code and Java methods, `native` about libraries and the kernel, and `processor` about instructions.

mod code_log;
pub mod event;
mod jvm;
mod jvms;
mod live_objects;
mod native;
pub mod processor;
mod slab;
mod symbolizer;
mod tasks;
#[cfg(feature = "testing")]
pub mod testing;
mod waits;
mod walk;

pub use code_log::{CodeLog, Error as LogError, FollowedLog};
pub use jvm::LogFile;
pub use jvm::thread_names::AFTER_MAIN;
pub use native::kernel_names::CACHE_FOLDER;
pub use native::libraries::CLOCK_SLACK;
pub use symbolizer::Symbolizer;
