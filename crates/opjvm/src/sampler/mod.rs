//! The ways to take samples, and what this machine allows of them.

mod coverage;
mod cpu_time;
mod cpus;
mod driver;
mod import;
pub mod input;
mod jvm_ring;
mod kernel;
mod machine;
mod maps;
mod memory;
mod operf;
mod perf;
mod perf_event;
mod perf_records;
mod processes;
mod profiler;
mod rates;
mod rings;
mod set;
mod timed_threads;
mod timer;
mod weights;

use driver::Sampler;
pub use driver::{CPU, Driver, SamplerFiles, Settings, WALL};
pub use import::open_input;
pub use machine::Machine;
pub use perf::other_processor;
pub use processes::{SampledProcess, sampled_times};
pub use profiler::{first_line, output_of};
pub use rates::{DEFAULT_FREQUENCY, Rates, TICK};
pub use set::{NumberedEvent, Samplers, default_sampler, event_names};

use crate::problem::Problem;
use anyhow::{Result, bail, ensure};

/// `auto` takes the first that suits the machine. The timer also stands by for the kernel.
pub const DRIVERS: &[Driver] = &[kernel::DRIVER, timer::DRIVER, perf::DRIVER, operf::DRIVER];

pub fn driver(name: &str) -> Option<&'static Driver> {
    DRIVERS.iter().find(|driver| driver.name == name)
}

/// Prepares the named sampler, or else the first that works. `pass_over` learns why each before that does not.
fn choose(
    named: Option<&'static Driver>,
    suits: impl Fn(&Driver) -> bool,
    machine: &Machine,
    settings: &Settings,
    pass_over: &mut dyn FnMut(Problem),
) -> Result<(&'static Driver, Box<dyn Sampler>)> {
    let event = &settings.event;
    if memory::knows(event) {
        return Ok((&memory::DRIVER, (memory::DRIVER.prepare)(machine, settings)?));
    }
    if let Some(driver) = named.or_else(|| driver(timer::DRIVER.name).filter(|_| event == WALL)) {
        ensure!(suits(driver), "the {} sampler has no raw data: leave out --keep-raw", driver.name);
        return Ok((driver, (driver.prepare)(machine, settings)?));
    }
    let mut problems = Vec::new();
    for driver in DRIVERS.iter().filter(|driver| suits(driver) && (driver.may_know)(event)) {
        match (driver.prepare)(machine, settings) {
            Ok(sampler) => {
                problems.into_iter().for_each(pass_over);
                return Ok((driver, sampler));
            }
            Err(problem) => problems.push(problem),
        }
    }
    if event == CPU {
        problems.into_iter().for_each(pass_over);
        bail!("no profiler works here; mend one of those above, the first if you can");
    }
    // The others fail for the same cause as the first, or are not installed.
    match problems.into_iter().next().filter(|_| kernel::knows(event)) {
        Some(problem) => Err(problem.into()),
        None => bail!(
            "there is no event {event} here; give {}, or an event that `perf list` or `ophelp` shows (--profiler perf \
             or operf says why that refuses it)",
            kernel::known_events()
        ),
    }
}
