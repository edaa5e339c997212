//! Copies of code events, which outlast their callbacks. They lie end to end, so that copying touches little memory.

use crate::jvm::{ClassSource, LineNumber, Nmethod, RawMethod};
use std::sync::Arc;
use wire::code::{Depth, FrameLayout, MethodKey, Origin, Tier};

/// A batch is full at this many bytes.
const MAX_SIZE: usize = 512 << 10;

/// A `time` is of the monotonic clock, and says when the callback came.
#[derive(Clone, Debug, PartialEq)]
pub enum Event<'a> {
    /// It precedes the first load that names the method, and comes again after a redefinition.
    Method {
        slot: u32,
        method: RawMethod<'a>,
    },
    /// Their classes have been unloaded. `with_code` if the JVM posts no unloads of its own.
    Forget {
        time: u64,
        slots: Box<[u32]>,
        with_code: bool,
    },
    Load(Load<'a>),
    Unload {
        time: u64,
        start: u64,
        method: MethodKey,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load<'a> {
    pub header: Header,
    pub code: &'a [u8],
    /// For the code log: the code that the event left out at its end.
    pub tail: &'a [u8],
    /// A stub's, in modified UTF-8.
    pub name: &'a [u8],
    /// A method's, stack after stack by rising `end`, each with its innermost frame first.
    pub positions: &'a [Position],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header {
    pub time: u64,
    pub start: u64,
    pub origin: Origin,
    /// The compiled method's slot, or `None` for a stub.
    pub root: Option<u32>,
    pub depth: Depth,
    pub tier: Option<Tier>,
    pub nmethod: Option<Nmethod>,
    pub frame: Option<FrameLayout>,
    /// For the code log: all of the method's positions are those of safepoints.
    pub has_only_safepoints: bool,
}

/// One frame of the inline stack of the code that ends at `end`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Position {
    pub slot: u32,
    pub bytecode_index: i32,
    pub end: u32,
}

/// An event, with lengths in the place of its slices.
enum Entry {
    Method { slot: u32, key: MethodKey, class: Arc<ClassSource>, name: u32, descriptor: u32, lines: u32 },
    Forget { time: u64, slots: Box<[u32]>, with_code: bool },
    Load { header: Header, code: u32, tail: u32, name: u32, positions: u32 },
    Unload { time: u64, start: u64, method: MethodKey },
}

#[derive(Default)]
pub struct Batch {
    entries: Vec<Entry>,
    bytes: Vec<u8>,
    lines: Vec<LineNumber>,
    positions: Vec<Position>,
}

impl Batch {
    pub const fn new() -> Self {
        Self { entries: Vec::new(), bytes: Vec::new(), lines: Vec::new(), positions: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        let Self { entries, bytes, lines, positions } = self;
        size_of_val(&entries[..]) + bytes.len() + size_of_val(&lines[..]) + size_of_val(&positions[..]) >= MAX_SIZE
    }

    #[inline]
    pub fn push(&mut self, event: Event) {
        let Self { entries, bytes, .. } = self;
        entries.push(match event {
            Event::Method { slot, method: RawMethod { key, class, name, descriptor, lines } } => {
                let (name, descriptor) = (put(bytes, name), put(bytes, descriptor));
                Entry::Method { slot, key, class, name, descriptor, lines: put(&mut self.lines, lines) }
            }
            Event::Forget { time, slots, with_code } => Entry::Forget { time, slots, with_code },
            Event::Load(Load { header, code, tail, name, positions }) => {
                let (code, tail, name) = (put(bytes, code), put(bytes, tail), put(bytes, name));
                Entry::Load { header, code, tail, name, positions: put(&mut self.positions, positions) }
            }
            Event::Unload { time, start, method } => Entry::Unload { time, start, method },
        });
    }

    /// Gives out the events in their order, and is then empty.
    pub fn drain(&mut self, mut work: impl FnMut(Event)) {
        let (bytes, all_lines, all_positions) = (&mut &self.bytes[..], &mut &self.lines[..], &mut &self.positions[..]);
        for entry in self.entries.drain(..) {
            work(match entry {
                Entry::Method { slot, key, class, name, descriptor, lines } => {
                    let (name, descriptor) = (take(bytes, name), take(bytes, descriptor));
                    let method = RawMethod { key, class, name, descriptor, lines: take(all_lines, lines) };
                    Event::Method { slot, method }
                }
                Entry::Forget { time, slots, with_code } => Event::Forget { time, slots, with_code },
                Entry::Load { header, code, tail, name, positions } => {
                    let (code, tail, name) = (take(bytes, code), take(bytes, tail), take(bytes, name));
                    Event::Load(Load { header, code, tail, name, positions: take(all_positions, positions) })
                }
                Entry::Unload { time, start, method } => Event::Unload { time, start, method },
            });
        }
        clear(&mut self.bytes);
        clear(&mut self.lines);
        clear(&mut self.positions);
    }
}

#[inline]
fn put<T: Copy>(all: &mut Vec<T>, items: &[T]) -> u32 {
    all.extend_from_slice(items);
    items.len() as u32
}

fn take<'a, T>(rest: &mut &'a [T], count: u32) -> &'a [T] {
    rest.split_off(..count as usize).expect("an entry's lengths are those that were put")
}

/// Keeps the memory, but for what one huge event has taken.
fn clear<T>(all: &mut Vec<T>) {
    all.clear();
    all.shrink_to(2 * MAX_SIZE / size_of::<T>());
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load<'a>(code: &'a [u8], name: &'a [u8], positions: &'a [Position]) -> Event<'a> {
        let (origin, depth) = (Origin::Live, Depth::Innermost);
        let header = Header {
            time: 1,
            start: 2,
            origin,
            root: None,
            depth,
            tier: None,
            nmethod: None,
            frame: None,
            has_only_safepoints: false,
        };
        Event::Load(Load { header, code, tail: &code[..1], name, positions })
    }

    #[test]
    fn events_come_out_as_they_went_in_and_only_once() {
        let positions = [1, 2, 3].map(|slot| Position { slot, bytecode_index: -1, end: slot });
        let lines = [LineNumber { start: 0, line: 7 }];
        let events = [
            Event::Method { slot: 1, method: RawMethod::example(5, 9, &lines) },
            load(b"first", b"", &positions[..2]),
            Event::Unload { time: 3, start: 2, method: MethodKey(5) },
            load(b"second", b"stub", &[]),
            Event::Forget { time: 4, slots: [1].into(), with_code: true },
            load(b"third", b"", &positions[2..]),
        ];
        let mut batch = Batch::new();
        for events in [&events[..], &events[3..]] {
            events.iter().for_each(|event| batch.push(event.clone()));
            let mut expected = events.iter();
            batch.drain(|event| assert_eq!(Some(&event), expected.next()));
            assert!(expected.next().is_none() && batch.is_empty());
        }
    }

    #[test]
    fn a_huge_event_fills_the_batch_and_its_memory_is_given_back() {
        let mut batch = Batch::new();
        batch.push(load(&vec![0; 8 * MAX_SIZE], b"", &[]));
        assert!(batch.is_full());
        batch.drain(|_| ());
        assert!(!batch.is_full() && batch.bytes.capacity() <= 2 * MAX_SIZE);
    }
}
