//! Copies a load event into the queue. The JVM is asked only about methods that are not known yet.

use super::batch::{Event, Header, Load, Position};
use super::known::Known;
use super::queue::{self, Queue};
use super::state::Connection;
use crate::jvm::{self, CompiledMethod, Epoch, Error, Jvm, MethodId, Nmethod, RawMethod};
use crate::output::Needs;
use parking_lot::MutexGuard;
use wire::code::{Depth, MethodKey, Origin, Span};
use wire::os::clock::monotonic_nanos;

type Guard = MutexGuard<'static, Queue>;

#[inline]
pub fn method(connection: &Connection, event: &CompiledMethod, origin: Origin) {
    let epoch = Epoch::for_event();
    post_when_current(|queue, time, needs| {
        let load = MutexGuard::unlocked(queue, || describe(&connection.jvm, needs, time, origin, event.code, true));
        let (mut positions, generation) = (std::mem::take(&mut queue.spare_positions), queue.generation);
        let mut reader = StackReader { connection, queue, epoch, unnamed: Vec::new() };
        let root = reader.read(event, needs.depth, &mut positions);
        let is_current = queue.generation == generation && queue.needs == Some(needs);
        if is_current && root.is_some() {
            // A trivial method has no position, however it was compiled.
            let can_tell = origin == Origin::Replay || event.position_count() > 0;
            let has_only_safepoints = needs.frames
                && can_tell
                && jvm::has_only_safepoints(&connection.jvm, Span::of(event.code), event.position_count());
            let header = Header { root, has_only_safepoints, ..load.header };
            queue.batch.push(Event::Load(Load { header, positions: &positions, ..load }));
        }
        positions.clear();
        queue.spare_positions = positions;
        is_current
    });
}

pub fn stub(jvm: &Jvm, name: &[u8], code: &[u8], origin: Origin) {
    // Most stubs come as the JVM starts, when a copy would cost more in new pages than it saves.
    let is_direct = origin == Origin::Replay || !jvm.is_live();
    post_when_current(|queue, time, needs| {
        let load = MutexGuard::unlocked(queue, || describe(jvm, needs, time, origin, code, false));
        let event = Event::Load(Load { name, ..load });
        if is_direct {
            return MutexGuard::unlocked(queue, || queue::deliver_now(event, needs));
        }
        (queue.needs == Some(needs)).then(|| queue.batch.push(event)).is_some()
    });
}

/// `capture` returns false if what it has read is out of date, as when an output came while the queue was unlocked.
#[inline]
fn post_when_current(mut capture: impl FnMut(&mut Guard, u64, Needs) -> bool) {
    let time = monotonic_nanos();
    queue::post(|queue| while queue.needs.is_some_and(|needs| !capture(queue, time, needs)) {});
}

/// With what only the code cache can tell, and only during the event.
#[inline]
fn describe<'a>(jvm: &Jvm, needs: Needs, time: u64, origin: Origin, code: &'a [u8], is_method: bool) -> Load<'a> {
    let span = Span::of(code);
    let nmethod = is_method.then(|| Nmethod::of(jvm, span)).flatten();
    let tier = (is_method && needs.tiers).then(|| jvm::tier_of(jvm, span)).flatten();
    let (frame, tail) = needs.frames.then(|| jvm::frame_of(jvm, code, is_method)).flatten().unzip();
    let header = Header {
        time,
        start: span.start,
        origin,
        root: None,
        depth: needs.depth,
        tier,
        nmethod,
        frame,
        has_only_safepoints: false,
    };
    Load { header, code, tail: tail.unwrap_or_default(), name: &[], positions: &[] }
}

struct StackReader<'a> {
    connection: &'a Connection,
    queue: &'a mut Guard,
    epoch: Epoch,
    /// The JVM would not name these, so their frames are left out.
    unnamed: Vec<MethodKey>,
}

impl StackReader<'_> {
    /// Returns the compiled method's slot, unless it has no name.
    #[inline]
    fn read(&mut self, event: &CompiledMethod, depth: Depth, positions: &mut Vec<Position>) -> Option<u32> {
        let root = self.look_up(event.method)?;
        let (mut last_key, mut last, mut covered) = (event.method.key(), Some(root), 0);
        for (end, stack) in event.stacks() {
            if end <= covered {
                continue;
            }
            for (id, bytecode_index) in stack {
                if id.key() != last_key {
                    (last_key, last) = (id.key(), self.look_up(id));
                }
                let Some(Known { slot, has_lines, .. }) = last else { continue };
                positions.push(Position { slot, bytecode_index, end });
                covered = end;
                if has_lines && depth == Depth::Innermost {
                    break;
                }
            }
        }
        for (end, bytecode_index) in event.fallback_locations() {
            if end > covered {
                positions.push(Position { slot: root.slot, bytecode_index, end });
                covered = end;
            }
        }
        Some(root.slot)
    }

    #[inline]
    fn look_up(&mut self, id: MethodId) -> Option<Known> {
        match self.queue.known.get(id.key()) {
            Some(known) if known.checked >= self.epoch => {
                self.queue.known.hits += 1;
                Some(known)
            }
            _ if self.unnamed.contains(&id.key()) => None,
            stale => self.ask(id, stale),
        }
    }

    fn ask(&mut self, id: MethodId, stale: Option<Known>) -> Option<Known> {
        let (Connection { jvm, names }, epoch) = (self.connection, self.epoch);
        let earlier = stale.and_then(|known| known.redefinitions);
        let keep = |read: Option<RawMethod>| {
            let Queue { known, batch, .. } = &mut *queue::lock();
            let Some(method) = read else {
                known.confirm(id.key(), earlier, epoch);
                return stale;
            };
            let inserted = known.insert(&method, epoch);
            let inserted = inserted.inspect(|&Known { slot, .. }| batch.push(Event::Method { slot, method }));
            Some(inserted.unwrap_or_else(|later| later))
        };
        let read = || names.read_method(jvm, id, epoch, earlier, keep).map_err(Error::report).ok()?;
        MutexGuard::unlocked(self.queue, read).or_else(|| {
            self.unnamed.push(id.key());
            None
        })
    }
}
