//! The process's one session with the collector. It outlives the output, which `stop` and attach close and reopen.

use super::collector::Collector;
use parking_lot::Mutex;
use std::path::Path;

/// Names the collector library. VTune sets it for the program that it launches.
pub const COLLECTOR_VARIABLE: &str =
    if cfg!(target_pointer_width = "64") { "INTEL_JIT_PROFILER64" } else { "INTEL_JIT_PROFILER32" };

/// Lower ids are left to any other JIT in the process, for which `iJIT_GetNewMethodID` counts from 1.
const FIRST_ID: u32 = 1000;

static STATE: Mutex<State> = Mutex::new(State::Unconnected);

enum State {
    Unconnected,
    /// The collector is asked once, as Intel's own loader does.
    NotSampling,
    Sampling(Session),
}

pub struct Session {
    pub collector: Collector,
    pub ids: Ids,
}

/// Hands out method ids. None is reused, because VTune would join unrelated code into one method.
pub struct Ids {
    next: u32,
}

impl Ids {
    /// The first of `count` new ids in a row, or `None` once they have run out.
    pub fn take(&mut self, count: usize) -> Option<u32> {
        let after = self.next.checked_add(count.try_into().ok()?)?;
        Some(std::mem::replace(&mut self.next, after))
    }
}

pub enum ConnectError {
    NoCollector,
    NotSampling,
    /// What is wrong with the library.
    Unusable(String),
}

/// Loads the collector, unless that has been done.
pub fn connect() -> Result<(), ConnectError> {
    let mut state = STATE.lock();
    if let State::Unconnected = *state {
        let path =
            std::env::var_os(COLLECTOR_VARIABLE).filter(|path| !path.is_empty()).ok_or(ConnectError::NoCollector)?;
        *state = match Collector::start(Path::new(&path)).map_err(ConnectError::Unusable)? {
            Some(collector) => State::Sampling(Session { collector, ids: Ids { next: FIRST_ID } }),
            None => State::NotSampling,
        };
    }
    if let State::Sampling(_) = *state { Ok(()) } else { Err(ConnectError::NotSampling) }
}

/// Does the work if the collector is sampling.
pub fn with<T>(work: impl FnOnce(&mut Session) -> T) -> Option<T> {
    if let State::Sampling(session) = &mut *STATE.lock() { Some(work(session)) } else { None }
}

/// Sends the one shutdown event, if a collector is sampling. The collector cannot be used afterwards.
pub fn shut_down() {
    let last = std::mem::replace(&mut *STATE.lock(), State::NotSampling);
    if let State::Sampling(session) = last {
        session.collector.shut_down();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_run_out_and_do_not_wrap() {
        let mut ids = Ids { next: u32::MAX - 5 };
        assert_eq!([3, 3, 2, 1].map(|count| ids.take(count)), [Some(u32::MAX - 5), None, Some(u32::MAX - 2), None]);
    }
}
