//! The ways to take samples, and what this machine allows of them.

mod driver;
pub mod event;
mod machine;
mod operf;
mod perf;
mod profiler;

pub use driver::{Driver, Sampler, SamplerFiles};
pub use machine::Machine;
pub use profiler::{first_line, output_of};

use crate::terminal;
use anyhow::{Result, bail};

/// Just off 1,000, so that samples do not fall in step with timers.
pub const DEFAULT_FREQUENCY: u32 = 999;

/// `auto` takes the first that works.
pub const DRIVERS: &[Driver] = &[perf::DRIVER, operf::DRIVER];

pub fn driver(name: &str) -> Option<&'static Driver> {
    DRIVERS.iter().find(|driver| driver.name == name)
}

/// Prepares the named sampler, or else the first that works. It says why it passes one over.
pub fn choose(
    named: Option<&'static Driver>,
    machine: &Machine,
    frequency: u32,
) -> Result<(&'static Driver, Box<dyn Sampler>)> {
    if let Some(driver) = named {
        return Ok((driver, (driver.prepare)(machine, frequency)?));
    }
    for driver in DRIVERS {
        match (driver.prepare)(machine, frequency) {
            Ok(sampler) => return Ok((driver, sampler)),
            Err(problem) => terminal::message(problem),
        }
    }
    bail!("no profiler works here; mend one of those above, the first if you can")
}
