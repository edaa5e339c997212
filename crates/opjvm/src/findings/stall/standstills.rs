//! Finds the times at which threads that usually move stood still before one obstacle.
//!
//! It reads the whole recording whatever times are selected, since what is usual is told by the rest.

use crate::findings::evidence::{Evidence, covered, length, merged};
use crate::findings::waits::{Obstacle, has_java, is_virtual};
use crate::findings::words::{MILLISECOND, SECOND};
use profile::{FunctionId, Profile, Sample, StackId, ThreadId, VIRTUAL_THREADS};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;
use std::ops::Range;

pub const MIN_LENGTH: u64 = 100 * MILLISECOND;
/// Each new wait begins with a sample of one tick. A longer one says that the thread has not moved since.
const MIN_STILL_SAMPLE: u64 = 40 * MILLISECOND;
/// Rounds over the parked virtual threads that are further apart cannot time a stall.
const MAX_ROUND: u64 = 250 * MILLISECOND;
/// Two samples that are this close are in a row.
const MAX_GAP: u64 = 2 * MILLISECOND;
/// A JVM that exits holds its threads where they are, for less than this.
const MAX_EXIT: u64 = SECOND;
/// A pool usually moves if it does in half of the steps of the second before or after.
const STEP: u64 = 100 * MILLISECOND;
const STEPS: u64 = SECOND / STEP;
/// So many times as many threads must wait in a standstill as do at other times.
const MIN_RISE: f64 = 4.0;

/// All standstills of one process before one obstacle in one method.
pub struct Series {
    pub pid: u32,
    pub obstacle: Obstacle,
    /// In order.
    pub standstills: Vec<Standstill>,
}

pub struct Standstill {
    pub span: Range<u64>,
    pub threads: u64,
    /// The waiters', each with its weight.
    pub stacks: Vec<(StackId, u64)>,
    /// Only parked virtual threads were seen. They cannot be told apart, so they may have been taking turns.
    pub is_anonymous: bool,
}

/// One platform thread's wait, or one sample of parked virtual threads.
struct Wait {
    thread: ThreadId,
    stack: StackId,
    span: Range<u64>,
    weight: u64,
    /// The length of its last sample, and whether there was one before that.
    last_piece: u64,
    is_confirmed: bool,
}

/// The threads of a process whose names differ only in their numbers. All virtual threads and carriers have no name.
type Pool = (u32, String);

struct Threads {
    pools: Vec<Pool>,
    /// The steps of time in which each pool ran Java code or began a wait.
    moves: FxHashMap<Pool, FxHashSet<u64>>,
}

pub fn find(evidence: &Evidence) -> Vec<Series> {
    let (profile, mut known) = (evidence.profile, FxHashMap::default());
    let is_selected = evidence.selection.filter.threads(profile);
    let are_parked: Vec<_> = profile.threads.iter().map(|it| it.tid == 0 && it.name == VIRTUAL_THREADS).collect();
    let mut keys = BTreeMap::<(Obstacle, Option<FunctionId>), usize>::new();
    let mut samples = BTreeMap::<(u32, usize), Vec<&Sample>>::new();
    for sample in profile.samples.iter().filter(|it| is_selected[it.thread as usize] && it.time.is_some()) {
        let key = *known.entry(sample.stack).or_insert_with(|| {
            let obstacle = Obstacle::of(evidence, sample.stack)?;
            // The JVM stops its threads wherever they are.
            let method = evidence.sites.method(sample.stack).filter(|_| obstacle != Obstacle::Jvm);
            let next = keys.len();
            Some(*keys.entry((obstacle, method.map(|frame| frame.function))).or_insert(next))
        });
        if let Some(key) = key {
            samples.entry((profile.threads[sample.thread as usize].pid, key)).or_default().push(sample);
        }
    }
    let obstacles: FxHashMap<_, _> = keys.into_iter().map(|((obstacle, _), key)| (key, obstacle)).collect();
    let (mut threads, mut ends) = (None, FxHashMap::<u32, u64>::default());
    for sample in &profile.samples {
        let end = ends.entry(profile.threads[sample.thread as usize].pid).or_default();
        *end = sample.time.unwrap_or(0).max(*end);
    }
    let series = samples.into_iter().filter_map(|((pid, key), samples)| {
        let waits = waits(evidence, samples, &are_parked);
        let standstills = standstills(&waits, &are_parked, &mut |thread, span| {
            let is_exit = ends[&pid].saturating_sub(span.end) < MIN_LENGTH && length(span) < MAX_EXIT;
            !is_exit && threads.get_or_insert_with(|| Threads::of(evidence, &are_parked)).usually_moves(thread, span)
        });
        is_unusual(evidence, &standstills, &waits).then(|| Series {
            pid,
            obstacle: obstacles[&key].clone(),
            standstills,
        })
    });
    series.collect()
}

/// At a store's rate, one tick is longer than [`MIN_STILL_SAMPLE`].
fn min_still_sample(evidence: &Evidence) -> u64 {
    let tick = SECOND.checked_div(evidence.profile.origin.frequency.into()).unwrap_or(0);
    MIN_STILL_SAMPLE.max(tick + tick * 3 / 4)
}

/// In the order of their starts.
fn waits(evidence: &Evidence, mut samples: Vec<&Sample>, are_parked: &[bool]) -> Vec<Wait> {
    samples.sort_by_key(|sample| (sample.thread, sample.time));
    let mut waits: Vec<Wait> = Vec::new();
    for sample @ &Sample { thread, stack, amount, .. } in samples {
        let span = evidence.profile.span(sample).unwrap_or_default();
        let (last_piece, weight) = (length(&span), amount.weight);
        let goes_on = |last: &&mut Wait| {
            (last.thread, last.stack, false) == (thread, stack, are_parked[thread as usize])
                && span.start <= last.span.end.saturating_add(MAX_GAP)
                // The piece after a full one can be of any length.
                && (last_piece >= min_still_sample(evidence) || last.last_piece >= Profile::FULL_PIECE)
        };
        match waits.last_mut().filter(goes_on) {
            Some(last) => {
                (last.span.end, last.last_piece, last.is_confirmed) = (span.end, last_piece, true);
                last.weight += weight;
            }
            None => waits.push(Wait { thread, stack, span, weight, last_piece, is_confirmed: false }),
        }
    }
    waits.sort_by_key(|wait| wait.span.start);
    waits
}

/// `counts` is asked about the longest wait of each.
fn standstills(
    waits: &[Wait],
    are_parked: &[bool],
    counts: &mut dyn FnMut(ThreadId, &Range<u64>) -> bool,
) -> Vec<Standstill> {
    let is_parked = |wait: &Wait| are_parked[wait.thread as usize];
    let is_still = |wait: &&Wait| if is_parked(wait) { wait.last_piece <= MAX_ROUND } else { wait.is_confirmed };
    let still: Vec<_> = waits.iter().filter(is_still).collect();
    let clusters = merged(still.iter().map(|wait| wait.span.start..wait.span.end.saturating_add(MAX_GAP)));
    let standstill = |cluster: Range<u64>| {
        let [first, last] = [cluster.start, cluster.end].map(|time| still.partition_point(|it| it.span.start < time));
        let members = &still[first..last];
        let longest = members.iter().max_by_key(|wait| (!is_parked(wait), length(&wait.span)))?;
        let is_anonymous = is_parked(longest);
        let span = if is_anonymous { cluster.start..cluster.end - MAX_GAP } else { longest.span.clone() };
        // Threads that take turns make a cluster far longer than any one wait, and one round tells nothing of a length.
        let is_one =
            if is_anonymous { length(&span) >= 2 * longest.last_piece } else { 2 * length(&span) >= length(&cluster) };
        if !is_one || length(&span) < MIN_LENGTH || !counts(longest.thread, &span) {
            return None;
        }
        let mut rounds = BTreeMap::<u64, u64>::new();
        for wait in members.iter().filter(|wait| is_parked(wait)) {
            *rounds.entry(wait.span.end).or_default() += wait.weight / wait.last_piece.max(1);
        }
        let platform: FxHashSet<_> = members.iter().filter(|wait| !is_parked(wait)).map(|wait| wait.thread).collect();
        let threads = platform.len() as u64 + rounds.into_values().max().unwrap_or(0);
        let stacks = members.iter().map(|wait| (wait.stack, wait.weight)).collect();
        Some(Standstill { span, threads, stacks, is_anonymous })
    };
    clusters.into_iter().filter_map(standstill).collect()
}

/// Threads that wait there much of the time are contended, and not stalled.
fn is_unusual(evidence: &Evidence, standstills: &[Standstill], waits: &[Wait]) -> bool {
    let whole = evidence.profile.times.as_ref().map_or(0, |it| evidence.profile.recorded_time(*it.start()..*it.end()));
    let spans: Vec<_> = standstills.iter().map(|it| it.span.clone()).collect();
    let stalled: u64 = spans.iter().map(length).sum();
    let inside =
        |wait: &Wait| wait.weight as f64 * covered(&wait.span, &spans) as f64 / length(&wait.span).max(1) as f64;
    let inside: f64 = waits.iter().map(inside).sum();
    let outside = waits.iter().map(|wait| wait.weight).sum::<u64>() as f64 - inside;
    stalled > 0 && stalled <= whole / 2 && inside / stalled as f64 >= MIN_RISE * outside / (whole - stalled) as f64
}

impl Threads {
    fn of(evidence: &Evidence, are_parked: &[bool]) -> Self {
        let (profile, mut known) = (evidence.profile, FxHashMap::default());
        let (mut are_virtual, mut moves) = (are_parked.to_vec(), FxHashSet::default());
        for sample in profile.samples.iter().filter(|sample| !are_parked[sample.thread as usize]) {
            let classify = || (has_java(profile, sample.stack), is_virtual(evidence, sample.stack));
            let (is_java, is_virtual) = *known.entry(sample.stack).or_insert_with(classify);
            are_virtual[sample.thread as usize] |= is_virtual;
            let span = profile.span(sample).filter(|span| is_java && length(span) < min_still_sample(evidence));
            moves.extend(span.map(|span| (sample.thread, span.end / STEP)));
        }
        let stem = |name: &str| name.replace(|it: char| it.is_ascii_digit(), "");
        let carriers = profile.threads.iter().zip(&are_virtual).filter(|(_, is_virtual)| **is_virtual);
        let carriers: FxHashSet<_> = carriers.map(|(thread, _)| (thread.pid, stem(&thread.name))).collect();
        let pools = profile.threads.iter().map(|thread| (thread.pid, stem(&thread.name)));
        let pools = pools.map(|pool| if carriers.contains(&pool) { (pool.0, String::new()) } else { pool }).collect();
        let mut threads = Self { pools, moves: FxHashMap::default() };
        for (thread, step) in moves {
            threads.moves.entry(threads.pools[thread as usize].clone()).or_default().insert(step);
        }
        threads
    }

    fn usually_moves(&self, thread: ThreadId, span: &Range<u64>) -> bool {
        let Some(moves) = self.moves.get(&self.pools[thread as usize]) else { return false };
        let (first, last) = (span.start / STEP, span.end / STEP);
        let is_lively = |steps: Range<u64>| steps.filter(|step| moves.contains(step)).count() as u64 >= STEPS / 2;
        is_lively(first.saturating_sub(STEPS)..first) || is_lively(last + 1..last + 1 + STEPS)
    }
}
