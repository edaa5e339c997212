//! What the agent does between the JVM's calls and the outputs.
//!
//! `request` answers a launch or an attach, `recording` serves `opjvm record`, and `lifecycle` has the state of both.
//! They open and close files through `outputs`. Code goes from `events` through `queue` to those outputs, and all else
//! that the code log holds comes from `code_log`. `timer` and `memory` take samples, by the means in `sampling`.

mod batch;
mod capture;
mod catch_up;
pub mod code_log;
mod dispatcher;
pub mod events;
mod known;
mod lifecycle;
pub mod memory;
mod outcome;
mod outputs;
pub mod pauses;
mod queue;
mod recorder;
mod recording;
mod reply;
mod request;
mod sampling;
mod state;
pub mod timer;

pub use lifecycle::{shut_down, thread_ended, vm_started};
pub use outcome::Outcome;
pub use request::request;
pub use state::{Connection, connection};
