//! The way from the callbacks to the outputs.
//!
//! A callback only copies its event into a batch. A file's writer fetches the batch at its next turn, and makes the
//! records for all outputs. Whoever else needs the outputs to be up to date does the same.
//!
//! `DISPATCHER` is locked first, and then either `QUEUE` or `OUTPUTS`. None is held across a call into the JVM.

use super::batch::{Batch, Event, Position};
use super::dispatcher::Dispatcher;
use super::known::KnownMethods;
use super::state::OUTPUTS;
use crate::jvm::Reported;
use crate::output::{Fanout, Needs, Output, OutputId};
use parking_lot::{Mutex, MutexGuard};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use wire::os::clock::monotonic_nanos;

pub struct Queue {
    /// `None` while no output takes events.
    pub needs: Option<Needs>,
    pub batch: Batch,
    /// A writer has been asked to fetch the batch.
    is_expected: bool,
    pub known: KnownMethods,
    /// It rises whenever slots are freed.
    pub generation: u64,
    /// Each event takes it and puts it back, so that it is not allocated again.
    pub spare_positions: Vec<Position>,
}

impl Queue {
    const fn new(generation: u64) -> Self {
        Self {
            needs: None,
            batch: Batch::new(),
            is_expected: false,
            known: KnownMethods::new(),
            generation,
            spare_positions: Vec::new(),
        }
    }

    #[cold]
    pub fn forget_classes(&mut self, tags: &[i64], with_code: bool) {
        let slots = self.known.remove_classes(tags);
        if !slots.is_empty() {
            self.generation += 1;
            self.batch.push(Event::Forget { time: monotonic_nanos(), slots, with_code });
        }
    }
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue::new(0));
/// Whoever holds it gives events to the outputs, so they keep their order.
static DISPATCHER: LazyLock<Mutex<Dispatcher>> = LazyLock::new(Mutex::default);

/// Lets `work` add to the batch, and sees to it that the outputs get that: in time, or now if a collector must.
#[inline]
pub fn post(work: impl FnOnce(&mut MutexGuard<'static, Queue>)) {
    let mut queue = QUEUE.lock();
    work(&mut queue);
    if queue.batch.is_empty() {
        return;
    }
    let is_due = queue.batch.is_full() || queue.needs.is_none_or(|needs| needs.in_callback);
    let was_expected = std::mem::replace(&mut queue.is_expected, true);
    drop(queue);
    if is_due {
        flush();
    } else if !was_expected {
        OUTPUTS.lock().ask_to_fetch(flush);
    }
}

/// Gives the event to the outputs without copying it. False if their needs are no longer these.
pub fn deliver_now(event: Event, needs: Needs) -> bool {
    let mut dispatcher = flush_and_lock();
    let is_current = QUEUE.lock().needs == Some(needs);
    is_current.then(|| dispatcher.deliver(event)).is_some()
}

/// Unlike `post`, it asks no writer to fetch the batch.
#[inline]
pub fn lock() -> MutexGuard<'static, Queue> {
    QUEUE.lock()
}

/// Gives the outputs all events so far.
pub fn flush() {
    drop(flush_and_lock());
}

/// The outputs, once they have all events so far.
pub fn outputs() -> MutexGuard<'static, Fanout> {
    flush();
    OUTPUTS.lock()
}

/// The new output gets only events that were captured for it. A replay must follow.
pub fn add(id: OutputId, output: Box<dyn Output>) {
    let mut dispatcher = DISPATCHER.lock();
    let needs = Needs::of(&*output).with(OUTPUTS.lock().needs());
    QUEUE.lock().needs = Some(needs);
    deliver_batch(&mut dispatcher);
    dispatcher.reported = Reported::default();
    OUTPUTS.lock().add(id, output);
    // Its writer has not been asked to fetch what came meanwhile.
    deliver_batch(&mut dispatcher);
}

/// The outputs have all events so far, and get no more.
pub fn remove(chosen: impl Fn(OutputId) -> bool) -> Vec<Box<dyn Output>> {
    let _dispatcher = flush_and_lock();
    let removed = OUTPUTS.lock().remove(chosen);
    update_needs();
    removed
}

/// For when the events are off, and unloaded classes would go unseen.
pub fn clear() {
    let mut dispatcher = DISPATCHER.lock();
    *dispatcher = Default::default();
    let mut queue = QUEUE.lock();
    *queue = Queue::new(queue.generation + 1);
}

/// Gives `work` the compiled methods that every output has, as of now.
pub fn with_reported<T>(work: impl FnOnce(&mut Reported) -> T) -> T {
    work(&mut flush_and_lock().reported)
}

fn flush_and_lock() -> MutexGuard<'static, Dispatcher> {
    let mut dispatcher = DISPATCHER.lock();
    if deliver_batch(&mut dispatcher) {
        // An output may have failed.
        update_needs();
    }
    dispatcher
}

/// Returns whether there was anything.
fn deliver_batch(dispatcher: &mut Dispatcher) -> bool {
    let mut queue = QUEUE.lock();
    queue.is_expected = false;
    if queue.batch.is_empty() {
        return false;
    }
    let mut batch = std::mem::replace(&mut queue.batch, std::mem::take(&mut dispatcher.spare_batch));
    drop(queue);
    // A panic must stop neither the other events nor the writer. The panic hook has logged it.
    batch.drain(|event| _ = catch_unwind(AssertUnwindSafe(|| dispatcher.deliver(event))));
    dispatcher.spare_batch = batch;
    true
}

fn update_needs() {
    let needs = OUTPUTS.lock().needs();
    QUEUE.lock().needs = needs;
}
