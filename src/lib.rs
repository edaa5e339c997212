//! A JVMTI agent that tells native profilers what HotSpot's JIT has compiled.
//!
//! Data moves one way: `entry` -> `jvm` -> [`code::Region`] -> `output`. `docs/architecture.md` follows one event.
//! The public modules serve `opjvm`; they are not a stable interface.

mod agent;
pub mod code;
#[allow(unsafe_code)]
mod entry;
pub mod format;
mod jvm;
mod logging;
pub mod options;
pub mod os;
pub mod output;
#[cfg(test)]
mod testing;
pub mod unwind;
