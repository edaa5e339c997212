//! Which lock or pool costs how much waiting, and which method holds the lock.

use super::evidence::{Detector, Evidence, Scope, merged};
use super::finding::{Finding, Place, Waiting};
use super::holders::Holders;
use super::waits::{Obstacle, working_time};
use super::words::{MILLISECOND, percent, ratio, time};
use profile::{EventType, StackId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

const MIN_WAITING: u64 = 500 * MILLISECOND;
/// On average over the whole time.
const MIN_WAITERS: f64 = 0.25;
/// Of the time of the threads that have work.
const MIN_SHARE: f64 = 0.1;
/// Of the waiting. A holder or a waiter with less is not the story.
const MIN_HOLDER_SHARE: f64 = 0.2;
const MIN_WAITER_SHARE: f64 = 0.5;

#[derive(Default)]
pub struct Contention(Vec<Contended>);

struct Contended {
    pid: u32,
    obstacle: Obstacle,
    waiting: u64,
    share: f64,
    /// When any thread waited.
    times: Vec<Range<u64>>,
    /// With its share of the waiting.
    waiter: Option<(Place, f64)>,
    holders: Holders,
}

#[derive(Default)]
struct Waits {
    by_stack: FxHashMap<StackId, u64>,
    times: Vec<Range<u64>>,
}

impl Detector for Contention {
    fn wants(&self, event: &str, _: &Scope) -> bool {
        event == EventType::WALL || event == EventType::HOLDERS && self.0.iter().any(|it| it.obstacle.class().is_some())
    }

    fn read(&mut self, evidence: &Evidence, scope: &Scope) {
        if evidence.event == EventType::WALL {
            return self.read_waits(evidence, scope);
        }
        for lock in &mut self.0 {
            if let Some(class) = lock.obstacle.class() {
                lock.holders = Holders::of(evidence, lock.pid, class, &lock.times, lock.waiting);
            }
        }
    }

    fn findings(&self, scope: &Scope) -> Vec<Finding> {
        self.0.iter().map(|contended| contended.finding(scope)).collect()
    }
}

impl Contention {
    fn read_waits(&mut self, evidence @ Evidence { profile, selection, .. }: &Evidence, scope: &Scope) {
        let obstacle = |stack| Some((stack, Obstacle::of(evidence, stack).filter(|it| *it != Obstacle::Jvm)?));
        let obstacles: FxHashMap<_, _> = selection.stacks().filter_map(|(stack, _)| obstacle(stack)).collect();
        let mut all = BTreeMap::<_, Waits>::new();
        for sample in selection.samples() {
            let Some(obstacle) = obstacles.get(&sample.stack) else { continue };
            let waits = all.entry((profile.threads[sample.thread as usize].pid, obstacle)).or_default();
            *waits.by_stack.entry(sample.stack).or_default() += sample.amount.weight;
            waits.times.extend(profile.span(&sample));
        }
        for ((pid, obstacle), Waits { by_stack, times }) in all {
            let waiting = by_stack.values().sum();
            if waiting < MIN_WAITING || ratio(waiting, scope.duration()) < MIN_WAITERS {
                continue;
            }
            let share = ratio(waiting, working_time(evidence, pid));
            if share >= MIN_SHARE {
                let waiter = evidence.main_site(by_stack).map(|(place, weight)| (place, ratio(weight, waiting)));
                let (obstacle, times, holders) = (obstacle.clone(), merged(times), Holders::default());
                self.0.push(Contended { pid, obstacle, waiting, share, times, waiter, holders });
            }
        }
    }
}

impl Contended {
    fn finding(&self, scope: &Scope) -> Finding {
        let Self { obstacle, share, holders, .. } = self;
        let mut text = format!(
            "Threads{} waited {} for {obstacle}, {:.1} at once on average and {} of their working time",
            scope.in_process(self.pid),
            time(self.waiting),
            ratio(self.waiting, scope.duration()),
            percent(*share),
        );
        let waiter = self.waiter.as_ref().filter(|(_, share)| *share >= MIN_WAITER_SHARE).map(|(place, _)| place);
        text += &waiter.map_or(".".into(), |place| format!(", mostly in {place}."));
        let holder = holders.main.as_ref().filter(|holder| holder.share >= MIN_HOLDER_SHARE);
        if let Some(holder) = holder {
            let (place, share) = (&holder.place, percent(holder.share));
            text += &format!(" For {share} of that the holder was in {place}, mostly {}.", holder.activity);
        } else if holders.handed_over >= 0.5 {
            text += &format!(" For {} of that it was being handed over.", percent(holders.handed_over));
        } else if holders.without_single_owner >= 0.5 {
            text += &format!(" For {} of that it had no single owner.", percent(holders.without_single_owner));
        }
        let command = match (obstacle.class().filter(|_| holder.is_some()), &self.waiter) {
            (Some(class), _) => scope.command("report", EventType::HOLDERS, &[("--filter", class.into())]),
            (_, Some((waiter, _))) => scope.command("report", EventType::WALL, &[("--filter", waiter.method.clone())]),
            _ => scope.command("report", EventType::WALL, &[]),
        };
        let waits = Some(Waiting { pid: self.pid, obstacle: obstacle.clone(), time: self.waiting });
        let place = holder.map(|holder| &holder.place).or(waiter).cloned();
        Finding { kind: "contention", text, share: *share, command, place, period: None, waits }
    }
}
