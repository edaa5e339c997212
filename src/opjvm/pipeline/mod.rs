//! Joins the stages: sampler -> events -> symbolizer -> `samples.bin` -> profile -> report.

mod capture;
mod join;
mod jvms;
mod launch;
mod naming;
mod output;
mod record;
mod signals;

pub use naming::load;
pub use output::write_report;
pub use record::{Request, Subject, record};
