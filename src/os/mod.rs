//! What the agent needs from Linux: safely made files, clocks, `/proc` and the dynamic loader.

pub mod clock;
#[allow(unsafe_code)]
pub mod fork;
#[doc(hidden)]
pub mod libraries;
#[doc(hidden)]
pub mod library_memory;
#[allow(unsafe_code)]
pub mod marker;
pub mod place;
pub mod process;
#[allow(unsafe_code)]
pub mod twin;
