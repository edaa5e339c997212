//! HotSpot's frames on AArch64.

#[cfg(feature = "cli")]
mod disassembly;
#[cfg(feature = "cli")]
mod forward;
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
mod instruction;
#[cfg(feature = "cli")]
pub mod plt;
mod processor;

pub(super) use processor::Aarch64;
