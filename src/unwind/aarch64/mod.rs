//! HotSpot's frames on AArch64.

#[allow(dead_code)]
mod instruction;
mod processor;

pub(super) use processor::Aarch64;
