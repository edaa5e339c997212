//! The strings, mappings, functions and locations that pprof and OTLP have in common.
//!
//! Only what a sample uses is numbered, so filters hide the rest. Strings count from 0, which is the empty one. The
//! others count from 1, and 0 means none. Equal parts of several profiles get one number.

use indexmap::{IndexMap, IndexSet};
use profile::{EventType, Frame, FunctionId, Kind, LocationId, Profile};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The mapping of all that the JVM has generated. pprof looks for no file whose name is in brackets.
pub const GENERATED: &str = "[jit]";
pub const KERNEL: &str = "[kernel]";

pub struct Dictionary {
    pub strings: IndexSet<String, FxBuildHasher>,
    /// Each with the address above its last location.
    pub mappings: IndexMap<Mapping, u64, FxBuildHasher>,
    pub functions: IndexSet<Function, FxBuildHasher>,
    pub locations: IndexSet<Location, FxBuildHasher>,
    /// Roughly the bytes that all this takes in a file.
    pub size: usize,
    has_jit_addresses: bool,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Mapping {
    pub name: String,
    /// In hexadecimal, or empty.
    pub build_id: String,
}

/// Both formats have the file in the function, not in the line.
#[derive(PartialEq, Eq, Hash)]
pub struct Function {
    pub name: i64,
    pub file: i64,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Location {
    pub mapping: u32,
    pub address: u64,
    /// A function and its line, innermost first. Line 0 is unknown.
    pub lines: Vec<(u32, u32)>,
}

/// The numbers that one profile's parts have in a dictionary.
pub struct Numbering<'a> {
    profile: &'a Profile,
    /// 0 for one that has none yet.
    locations: Vec<u32>,
    functions: FxHashMap<(FunctionId, &'a str), u32>,
    /// Of each function, for its frames that have no line.
    files: Vec<&'a str>,
}

impl Dictionary {
    /// Without its addresses, generated code has one location for each line, and there are far fewer stacks.
    pub fn with_jit_addresses(has_jit_addresses: bool) -> Self {
        Self {
            strings: IndexSet::from_iter([String::new()]),
            // pprof takes the first for the program's.
            mappings: IndexMap::from_iter([(Mapping { name: GENERATED.into(), build_id: String::new() }, 0)]),
            functions: IndexSet::default(),
            locations: IndexSet::default(),
            size: 0,
            has_jit_addresses,
        }
    }

    pub fn string(&mut self, text: &str) -> i64 {
        let index = self.strings.get_index_of(text).unwrap_or_else(|| {
            self.size += text.len() + 12;
            self.strings.insert_full(text.into()).0
        });
        index as i64
    }

    fn mapping(&mut self, name: &str, build_id: &[u8], address: u64) -> u32 {
        let build_id = build_id.iter().map(|byte| format!("{byte:02x}")).collect();
        let entry = self.mappings.entry(Mapping { name: name.into(), build_id });
        let (id, limit) = (entry.index() as u32 + 1, entry.or_default());
        *limit = address.saturating_add(1).max(*limit);
        id
    }
}

impl<'a> Numbering<'a> {
    pub fn new(profile: &'a Profile) -> Self {
        let mut files = vec![""; profile.functions.len()];
        profile.lines.iter().rev().for_each(|line| files[line.function as usize] = &line.file);
        Self { profile, locations: vec![0; profile.locations.len()], functions: FxHashMap::default(), files }
    }

    pub fn location(&mut self, id: LocationId, dictionary: &mut Dictionary) -> u32 {
        if self.locations[id as usize] == 0 {
            self.locations[id as usize] = self.add_location(id, dictionary);
        }
        self.locations[id as usize]
    }

    fn add_location(&mut self, id: LocationId, dictionary: &mut Dictionary) -> u32 {
        let (profile, location) = (self.profile, &self.profile.locations[id as usize]);
        // An interpreted method has no code of its own.
        let interpreted = location.frames[0].kind.is_java().then_some((GENERATED, &[][..], 0));
        let place = location.code.map(|code| match location.frames[0].kind {
            Kind::Jvm | Kind::Native => {
                let build_id = profile.build_ids.get(&code).map_or(&[][..], Vec::as_slice);
                (&*profile.codes[code as usize].name, build_id, location.address)
            }
            // The kernel's addresses are secret, and such files are passed on.
            Kind::Kernel => (KERNEL, &[][..], 0),
            _ => (GENERATED, &[][..], if dictionary.has_jit_addresses { location.address } else { 0 }),
        });
        let (mapping, address) = place
            .or(interpreted)
            .map_or((0, 0), |(name, build_id, address)| (dictionary.mapping(name, build_id, address), address));
        let lines = location.frames.iter().rev().map(|frame| self.line(frame, dictionary)).collect();
        let (index, is_new) = dictionary.locations.insert_full(Location { mapping, address, lines });
        dictionary.size += usize::from(is_new) * (16 + 10 * location.frames.len());
        index as u32 + 1
    }

    fn line(&mut self, frame: &Frame, dictionary: &mut Dictionary) -> (u32, u32) {
        let line = frame.line.map(|line| &self.profile.lines[line as usize]);
        let (file, number) = line.map_or((self.files[frame.function as usize], 0), |line| (&line.file, line.number));
        let function = self.functions.entry((frame.function, file)).or_insert_with(|| {
            let name = dictionary.string(&name(self.profile, frame.function));
            let function = Function { name, file: dictionary.string(file) };
            dictionary.functions.insert_full(function).0 as u32 + 1
        });
        (*function, number)
    }
}

/// A method always has its parameters, so that its name is the same in a profile that lacks its overloads.
fn name(profile: &Profile, id: FunctionId) -> String {
    let function = profile.function(id);
    if function.parameters.is_empty() { profile.label(id) } else { function.name.clone() + &function.parameters }
}

/// The name and unit of the weights of an event other than memory, if the event is known.
pub fn weight_type(profile: &Profile) -> Option<(&str, &str)> {
    profile.event.as_ref().map(|EventType { name, unit }| match &**unit {
        // Go's own name for CPU time, which other tools look for.
        EventType::NANOSECONDS if profile.origin.chosen_event.is_none() => ("cpu", &**unit),
        EventType::NANOSECONDS => (&**name, &**unit),
        _ => (&**name, "count"),
    })
}

pub fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
