//! Loads the agent into a running JVM, which may be another user's or a container's, with no JDK tools.
//!
//! `readiness` decides whether a signal is safe, `listener` says where the JVM listens, `trigger` gives the signal its
//! meaning, and `socket` speaks HotSpot's protocol. `files` is the only way into the JVM's file system, `stage` puts the
//! library there, and `mirror` brings the outputs out. `program` reads which packages are the program's own.

mod files;
mod flags;
mod libjvm;
mod listener;
pub mod mirror;
#[allow(unsafe_code)]
mod peer;
mod perfdata;
mod process;
mod program;
mod readiness;
mod scripts;
mod socket;
mod stage;
mod target;
mod trigger;
mod words;

pub use flags::Flags;
pub use peer::{Peer, peer_of};
pub use program::{OwnPackages, Program};
pub use target::{NoReply, Target};
