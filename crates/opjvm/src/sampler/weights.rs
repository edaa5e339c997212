//! Corrects the weights of the timer's samples by each thread's exact CPU time.
//!
//! The kernel's ticks are a fair sample only of threads that run independently of them. On a busy machine a thread
//! often gets its CPU at one tick and leaves it before the next, and a periodic one can fall into step with them.
//! To weigh a sample by all the time since the last would favour whatever follows short bursts of work. So the
//! difference is spread over a thread's next samples.

use rustc_hash::FxHashMap;

/// A sample takes this fraction of what its thread is owed, or has had too much.
const SPREAD: i64 = 8;
/// It then weighs at most so many times as much. The rest has had too few samples to say where it was spent.
const MAX_FACTOR: i64 = 3;

/// All times are in nanoseconds.
#[derive(Default)]
pub struct Weights {
    threads: FxHashMap<u32, Account>,
    /// What the threads that have ended are owed. Most brief threads have no sample, and the others' first stand for them.
    owed_to_ended: i64,
}

struct Account {
    /// The thread's CPU time, as far as samples stand for it. `None` if some have been lost since.
    weighed: Option<i64>,
    has_sample: bool,
}

impl Weights {
    /// The thread has got a timer, or has a new start as a Java thread.
    pub fn start(&mut self, tid: u32, cpu_time: u64) {
        self.threads.insert(tid, Account { weighed: Some(cpu_time as i64), has_sample: false });
    }

    /// The thread is no longer a Java thread. Any later sample of it keeps its weight.
    pub fn end(&mut self, tid: u32, cpu_time: Option<u64>) {
        if let Some((weighed, cpu_time)) = self.threads.remove(&tid).and_then(|it| it.weighed).zip(cpu_time) {
            self.owed_to_ended = self.owed_to_ended.saturating_add((cpu_time as i64).saturating_sub(weighed));
        }
    }

    /// The time of samples that were lost must not go to later ones.
    pub fn forget_debts(&mut self) {
        self.threads.values_mut().for_each(|account| account.weighed = None);
        self.owed_to_ended = 0;
    }

    /// `ticked` is what the ticks say that the sample stands for, and `cpu_time` the thread's total by then.
    pub fn weigh(&mut self, tid: u32, ticked: u64, cpu_time: u64) -> u64 {
        let Some(account) = self.threads.get_mut(&tid) else { return ticked };
        let (ticked, cpu_time) = (ticked as i64, cpu_time as i64);
        let mut owed = account.weighed.map_or(0, |weighed| cpu_time.saturating_sub(weighed).saturating_sub(ticked));
        let debt = if std::mem::replace(&mut account.has_sample, true) { &mut owed } else { &mut self.owed_to_ended };
        *debt = (*debt).clamp(-SPREAD * ticked, (MAX_FACTOR - 1) * SPREAD * ticked);
        let correction = *debt / SPREAD;
        *debt -= correction;
        account.weighed = Some(cpu_time.saturating_sub(owed));
        (ticked + correction).max(1) as u64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: u64 = 4000;

    /// The average weight of a thread that uses so much time for each tick that finds it.
    fn average_weight(real: u64) -> u64 {
        let mut weights = Weights::default();
        weights.start(1, 500);
        (1..=1000).map(|count| weights.weigh(1, TICK, 500 + count * real)).skip(500).sum::<u64>() / 500
    }

    #[test]
    fn a_thread_s_samples_come_to_its_real_time_up_to_a_bound() {
        assert_eq!([TICK, 6000, 400, 40_000].map(average_weight), [TICK, 6000, 400, 3 * TICK]);
    }

    #[test]
    fn the_sampled_among_brief_threads_stand_for_all() {
        let mut weights = Weights::default();
        let run = |tid: u32| {
            weights.start(tid, 100);
            let weight = if tid.is_multiple_of(12) { weights.weigh(tid, TICK, 300) } else { 0 };
            weights.end(tid, Some(600));
            weight
        };
        assert_eq!((0..12_000).map(run).skip(6000).sum::<u64>() / 6000, 500);
    }

    #[test]
    fn lost_time_goes_to_no_later_sample() {
        let mut weights = Weights::default();
        weights.start(1, 0);
        weights.forget_debts();
        assert_eq!([100, 101].map(|ticks| weights.weigh(1, TICK, ticks * TICK)), [TICK; 2]);
    }
}
