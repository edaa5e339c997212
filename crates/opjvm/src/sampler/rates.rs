//! How often a recording samples, and how often it looks for what has been sampled.

use super::driver::WALL;
use std::num::NonZeroU64;
use std::time::Duration;

/// Just off 1,000, so that samples do not fall in step with timers.
pub const DEFAULT_FREQUENCY: u32 = 999;
/// Lower, since each tick looks at every thread.
const DEFAULT_WALL_FREQUENCY: u32 = 199;
const STORE_FREQUENCY: u32 = 49;
const STORE_WALL_FREQUENCY: u32 = 19;
/// Samples of memory in a second. Naming so many takes a tenth of a core.
const MAX_ALLOCATION_RATE: u64 = 4000;
const MAX_STORE_ALLOCATION_RATE: u64 = 50;
/// The same if the user has chosen the interval.
const MAX_CHOSEN_ALLOCATION_RATE: u64 = 50_000;
/// How often a wait looks at its processes and samples.
pub const TICK: Duration = Duration::from_millis(20);
/// At a store's rates, waking up would otherwise cost more than the samples do.
const SLOW_TICK: Duration = Duration::from_millis(500);

#[derive(Clone, Copy)]
pub struct Rates {
    /// `None` for each event's default.
    pub frequency: Option<u32>,
    pub alloc_interval: Option<NonZeroU64>,
    /// The defaults are then those that a program can bear for good.
    pub is_for_store: bool,
}

impl Rates {
    pub fn frequency_of(self, event: &str) -> u32 {
        self.frequency.unwrap_or(match (self.is_for_store, event == WALL) {
            (false, false) => DEFAULT_FREQUENCY,
            (false, true) => DEFAULT_WALL_FREQUENCY,
            (true, false) => STORE_FREQUENCY,
            (true, true) => STORE_WALL_FREQUENCY,
        })
    }

    pub fn max_allocation_rate(self) -> u64 {
        match self.alloc_interval {
            Some(_) => MAX_CHOSEN_ALLOCATION_RATE,
            None if self.is_for_store => MAX_STORE_ALLOCATION_RATE,
            None => MAX_ALLOCATION_RATE,
        }
    }

    /// Whether there are so few samples that they can wait longer, in smaller buffers.
    pub fn are_low(self) -> bool {
        self.is_for_store && self.alloc_interval.is_none() && self.frequency.is_none_or(|it| it <= STORE_FREQUENCY)
    }

    pub fn tick(self) -> Duration {
        if self.are_low() { SLOW_TICK } else { TICK }
    }
}
