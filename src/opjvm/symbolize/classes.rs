//! A JVM's classes over time: which method an interpreted frame belongs to, and on which line it is.

use super::code_log::Stored;
use super::java_names::JavaMethod;
use crate::profile::{Builder, Kind, Location, LocationId, UNKNOWN};
use oprofile_jvmti::code::{LineNumbers, Span};
use oprofile_jvmti::format::codelog::Note;
use oprofile_jvmti::format::codelog::class::Class;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A method, by the number of its class and its place there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MethodId(u32, u32);

#[derive(Clone, Copy)]
pub struct Method {
    pub id: MethodId,
    pub bytecodes: Span,
}

#[derive(Default)]
pub struct Classes {
    /// When each log was opened, and up to when it can be trusted.
    logs: Vec<(u64, u64)>,
    /// With the number of its log. Most classes never have a sample, so names and lines stay in the file.
    notes: Vec<(Stored, usize)>,
    /// By address, and by the time from which it has that address.
    methods: BTreeMap<(u64, u64), Method>,
    locations: FxHashMap<(MethodId, Option<u16>), LocationId>,
}

impl Classes {
    pub fn begin_log(&mut self, opened: u64) {
        self.end_log(opened);
        self.logs.push((opened, u64::MAX));
    }

    /// From now on the addresses may have gone to other methods.
    pub fn end_log(&mut self, time: u64) {
        if let Some((_, ended)) = self.logs.last_mut() {
            *ended = time.min(*ended);
        }
    }

    pub fn add(&mut self, note: Note, stored: Stored) -> Option<()> {
        let class = Class::decode(note.fields)?;
        let since = class.since.max(self.logs.last()?.0);
        for (place, method) in (0..).zip(&class.methods) {
            let id = MethodId(self.notes.len() as u32, place);
            self.methods.insert((method.address, since), Method { id, bytecodes: method.bytecodes });
        }
        self.notes.push((stored, self.logs.len() - 1));
        Some(())
    }

    /// The last method to take this address before that time. The first log stands for the time before it too.
    pub fn method(&self, address: u64, time: u64) -> Option<Method> {
        let time = time.max(self.logs.first()?.0);
        let (_, method) = self.methods.range((address, 0)..=(address, time)).next_back()?;
        (time < self.logs[self.notes[method.id.0 as usize].1].1).then_some(*method)
    }

    /// As in a profile: `pkg.Cls.name`.
    pub fn name(&self, id: MethodId) -> Option<String> {
        read(&self.notes, id).map(|(method, _)| method.name)
    }

    /// Without a bytecode index the frame has no line.
    pub fn location(&mut self, id: MethodId, index: Option<u16>, builder: &mut Builder) -> LocationId {
        *self.locations.entry((id, index)).or_insert_with(|| {
            let Some((method, lines)) = read(&self.notes, id) else { return builder.marker(UNKNOWN) };
            let frames =
                vec![method.frame(index.map_or(0, |index| lines.at(index.into())), Kind::Interpreter, builder)];
            builder.add_location(Location { code: None, address: 0, frames })
        })
    }
}

/// `None` if the log cannot be read any more.
fn read(notes: &[(Stored, usize)], MethodId(class, place): MethodId) -> Option<(JavaMethod, LineNumbers)> {
    let fields = notes[class as usize].0.read().ok()?;
    let class = Class::decode(&fields)?;
    let method = class.methods.get(place as usize)?;
    // A line is of no use without its file.
    let lines = LineNumbers::new(method.lines.iter().copied().filter(|_| !class.source.is_empty()));
    Some((JavaMethod::new(class.name, &method.name, &method.descriptor, class.source), lines))
}
