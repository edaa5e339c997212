//! A message's dictionary: the tables that pprof has too, and its attributes and stacks.

use super::proto::{self, Value};
use crate::report::dictionary::{Dictionary, GENERATED, KERNEL};
use indexmap::IndexSet;
use prost::Message;
use rustc_hash::FxBuildHasher;

pub struct Tables {
    pub shared: Dictionary,
    /// The number of each of these is one more than its place.
    attributes: IndexSet<(i32, Value), FxBuildHasher>,
    stacks: IndexSet<Vec<u8>, FxBuildHasher>,
    stack_bytes: usize,
}

impl Tables {
    /// The addresses of generated code would mean nothing to a server, and keep it from merging equal stacks.
    pub fn new() -> Self {
        let (attributes, stacks, stack_bytes) = Default::default();
        Self { shared: Dictionary::with_jit_addresses(false), attributes, stacks, stack_bytes }
    }

    /// Roughly, once they are encoded.
    pub fn size(&self) -> usize {
        self.shared.size + self.stack_bytes + 32 * self.attributes.len()
    }

    pub fn string(&mut self, text: &str) -> i32 {
        self.shared.string(text) as i32
    }

    pub fn attribute(&mut self, key: &str, value: Value) -> i32 {
        let key = self.string(key);
        self.attributes.insert_full((key, value)).0 as i32 + 1
    }

    pub fn stack(&mut self, locations: Vec<i32>) -> i32 {
        let encoded = proto::Stack { locations }.encode_to_vec();
        let length = encoded.len();
        let (index, is_new) = self.stacks.insert_full(encoded);
        self.stack_bytes += usize::from(is_new) * (length + 3);
        index as i32 + 1
    }

    pub fn into_proto(mut self) -> proto::Dictionary {
        // Placeholders such as `[sleeping]` have no mapping, and no type of frame.
        let (mut mappings, mut frame_types) = (vec![proto::Mapping::default()], vec![None]);
        for (mapping, memory_limit) in std::mem::take(&mut self.shared.mappings) {
            let frame_type = match &*mapping.name {
                GENERATED => "jvm",
                KERNEL => "kernel",
                _ => "native",
            };
            frame_types.push(Some(self.attribute("profile.frame.type", Value::Text(frame_type.into()))));
            let build_id = Some(mapping.build_id).filter(|id| !id.is_empty());
            let build_id = build_id.map(|id| self.attribute("process.executable.build_id.gnu", Value::Text(id)));
            let (filename, attributes) = (self.string(&mapping.name), Vec::from_iter(build_id));
            mappings.push(proto::Mapping { memory_limit, filename, attributes });
        }
        let line = |&(function, line): &(u32, u32)| proto::Line { function: function as i32, line: line.into() };
        let locations = self.shared.locations.into_iter().map(|location| proto::Location {
            mapping: location.mapping as i32,
            address: location.address,
            lines: location.lines.iter().map(line).collect(),
            attributes: Vec::from_iter(frame_types[location.mapping as usize]),
        });
        let functions = self.shared.functions.into_iter();
        let functions = functions.map(|it| proto::Function { name: it.name as i32, filename: it.file as i32 });
        let attributes = self.attributes.into_iter().map(|(key, value)| proto::Attribute { key, value: value.into() });
        proto::Dictionary {
            mappings,
            locations: table(locations),
            functions: table(functions),
            links: table([]),
            strings: self.shared.strings.into_iter().collect(),
            attributes: table(attributes),
            stacks: table(self.stacks),
        }
    }
}

fn table<T: Default>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    [T::default()].into_iter().chain(items).collect()
}
