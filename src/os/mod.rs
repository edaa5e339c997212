//! What only the agent needs from Linux.

#[allow(unsafe_code)]
pub mod fork;
#[allow(unsafe_code)]
pub mod imports;
#[allow(unsafe_code)]
pub mod marker;
#[allow(unsafe_code)]
pub mod own_memory;
pub mod task;
#[allow(unsafe_code)]
pub mod twin;
