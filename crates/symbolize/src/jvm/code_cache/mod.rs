//! A JVM's code cache over time: which generated code was at an address at a moment, from its code logs.

mod details;
mod forget;
#[cfg(test)]
mod tests;

use super::classes::Classes;
use super::java_names::{self, JavaMethod};
use crate::code_log::Stored;
use crate::jvm::frame_kind::compiled_kind;
use crate::processor::generated::{GeneratedCode, Role};
use crate::slab::Slab;
use profile::{Builder, CodeId, CodeKey, Entry, Frame, Function, Kind, Location, LocationId};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use wire::code::{FrameLayout, Rule, Span, Tier, UnwindRow};
use wire::format::codelog::frame::LoggedFrame;
use wire::format::codelog::{Code, Compiled, Load, MethodName};

/// A sample where nothing is loaded goes to the next load there, if that is logged within so many nanoseconds.
const MAX_LOAD_DELAY: u64 = 5_000_000_000;
/// For how many nanoseconds a method may have run, in place of an earlier holder, before the date of its load.
const MAX_REUSE_DELAY: u64 = 100_000_000;
/// Regions are indexed by each block of this many bytes that they touch.
const BLOCK_SIZE: u64 = 512;
/// Far beyond any real region. It bounds what a damaged size can add to the index.
const MAX_REGION_SIZE: u32 = 64 << 20;
const INTERPRETER: &str = "Interpreter";
const CONTINUATION_ENTRY: &str = "jdk.internal.vm.Continuation.enterSpecial";
/// How that stub's name begins: on JDK 21 for each processor, and later.
const RETURN_BARRIER: [&str; 3] = ["Cont thaw return barrier", "cont return barrier", "cont_returnBarrier"];
const STILL_LOADED: u64 = u64::MAX;

/// A region, by its number, and an offset in it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Site {
    region: usize,
    offset: u32,
}

#[derive(Default)]
pub struct CodeCache {
    /// When the first log was opened.
    opened: u64,
    /// When each log was. What a log lists says nothing of the time of the one before.
    openings: Vec<u64>,
    /// The processor, as ELF's `e_machine`.
    machine: u32,
    /// By number. Each comes with the time since which its class and its log have both existed.
    methods: FxHashMap<usize, (JavaMethod, u64)>,
    /// How many have been defined: in all, and before the latest load.
    method_count: usize,
    methods_before_load: usize,
    regions: Slab<Region>,
    /// The regions in each block, in the order of their loads.
    blocks: FxHashMap<u64, Vec<u32>>,
    /// The regions of the current log that are not unloaded, by start address.
    live: FxHashMap<u64, usize>,
    /// Each log numbers its methods from 0. This is where those of the current one start.
    first_method: usize,
    /// The time of the latest record.
    ended: u64,
    continuation_entry: Option<Site>,
    /// Regions that were unloaded by then may have been forgotten.
    forgotten_until: u64,
}

struct Region {
    span: Span,
    loaded: u64,
    /// From when it may have run already.
    possible_since: u64,
    unloaded: u64,
    /// Until when a region that has been forgotten may have had its addresses.
    preceded_until: u64,
    unwind: Vec<UnwindRow>,
    content: Content,
    /// Its machine code, if the log has that.
    bytes: Option<Stored>,
    /// The code that follows those bytes.
    tail: Vec<u8>,
    layout: Option<FrameLayout>,
    /// If it has them, the compiler recorded lines only at these offsets, where a call ends or a poll begins.
    safepoints: Option<Vec<u32>>,
    /// Once a sample has needed them.
    instructions: OnceCell<Option<Box<GeneratedCode>>>,
    key: CodeKey,
    /// Those in which it was the innermost code, in all chunks.
    samples: u64,
}

impl Region {
    /// A caller's offset is that of the last byte of its call.
    fn has_line_at(&self, offset: u32) -> bool {
        self.safepoints.as_ref().is_none_or(|ends| ends.binary_search(&offset.wrapping_add(1)).is_ok())
    }

    fn read_bytes(&self) -> Option<Vec<u8>> {
        Some([&self.bytes.as_ref()?.read().ok()?[..], &self.tail].concat())
    }
}

enum Content {
    Stub(String),
    Method { compiled: Compiled, first_method: usize },
}

impl CodeCache {
    pub fn begin_log(&mut self, opened: u64, machine: u32) {
        // A new log starts by listing whatever is still there.
        self.live.drain().for_each(|(_, region)| self.regions[region].unloaded = opened);
        if self.regions.len() == 0 {
            self.opened = opened;
        }
        self.openings.push(opened);
        (self.first_method, self.machine) = (self.method_count, machine);
    }

    /// Other methods may have taken these addresses since. Stubs stay where they are.
    pub fn end_at_damage(&mut self) {
        let is_method = |region: &Region| matches!(region.content, Content::Method { .. });
        let methods: Vec<_> = self.live.extract_if(|_, region| is_method(&self.regions[*region])).collect();
        methods.into_iter().for_each(|(_, region)| self.regions[region].unloaded = self.ended);
    }

    pub fn latest_time(&self) -> u64 {
        self.ended
    }

    pub fn advance_to(&mut self, time: u64) {
        self.ended = self.ended.max(time);
    }

    /// The code is the last `size` bytes of the record.
    pub fn add_bytes(&mut self, start: u64, size: usize, record: Stored) {
        if let Some(region) = self.live.get(&start).map(|&region| &mut self.regions[region]) {
            region.bytes = (size == region.span.size as usize).then(|| record.last(size));
            region.instructions.take();
        }
    }

    /// `None` if the tail makes the region impossibly large.
    pub fn add_frame(&mut self, LoggedFrame { start, layout, tail }: LoggedFrame) -> Option<()> {
        if let Some(&number) = self.live.get(&start).filter(|&&number| self.regions[number].layout.is_none()) {
            let region = &mut self.regions[number];
            let loaded_end = region.span.end();
            let end = loaded_end.checked_add(tail.len() as u64)?;
            region.span.size = u32::try_from(end - start).ok()?;
            (region.layout, region.tail) = (Some(layout), tail.into());
            region.instructions.take();
            self.index(number, loaded_end.div_ceil(BLOCK_SIZE)..end.div_ceil(BLOCK_SIZE));
        }
        Some(())
    }

    pub fn add_safepoints(&mut self, start: u64, offsets: Vec<u32>) {
        if let Some(&region) = self.live.get(&start) {
            self.regions[region].safepoints = Some(offsets);
        }
    }

    pub fn add_method(&mut self, MethodName { class, name, descriptor, source }: MethodName, classes: &Classes) {
        let method = JavaMethod::new(class, name, descriptor, source);
        self.methods.insert(self.method_count, (method, classes.known_since(class)));
        self.method_count += 1;
    }

    fn method(&self, number: usize) -> &JavaMethod {
        &self.methods[&number].0
    }

    pub fn unload(&mut self, start: u64, time: u64) {
        if let Some(region) = self.live.remove(&start) {
            self.regions[region].unloaded = time;
        }
    }

    /// `None` if the region is impossibly large, or names a method that is no longer to be named.
    pub fn add_region(&mut self, Load { span, code, unwind }: Load, loaded: u64) -> Option<()> {
        if span.size > MAX_REGION_SIZE {
            return None;
        }
        self.methods_before_load = self.method_count;
        let possible_since = match &code {
            // The thread that makes a stub posts it at once.
            Code::Stub(_) => loaded,
            Code::Method(compiled) => {
                let method = |number| self.methods.get(&(self.first_method + number as usize));
                let has_all =
                    self.methods.len() == self.method_count || compiled.methods().all(|it| method(it).is_some());
                method(compiled.method).filter(|_| has_all)?.1
            }
        };
        let content = match code {
            Code::Stub(name) => Content::Stub(java_names::stub(name).into()),
            Code::Method(compiled) => Content::Method { compiled, first_method: self.first_method },
        };
        let (bytes, tail, layout, instructions, key) = Default::default();
        let number = self.regions.insert(Region {
            span,
            loaded,
            possible_since,
            unloaded: STILL_LOADED,
            preceded_until: self.forgotten_until,
            unwind,
            content,
            bytes,
            tail,
            layout,
            safepoints: None,
            instructions,
            key,
            samples: 0,
        });
        self.index(number, span.start / BLOCK_SIZE..span.end().div_ceil(BLOCK_SIZE));
        self.live.insert(span.start, number);
        let start = Site { region: number, offset: 0 };
        if self.compiled_method(start).is_some_and(|(name, ..)| name == CONTINUATION_ENTRY) {
            self.continuation_entry = Some(start);
        }
        Some(())
    }

    fn index(&mut self, region: usize, blocks: std::ops::Range<u64>) {
        blocks.for_each(|block| self.blocks.entry(block).or_default().push(region as u32));
    }

    /// Every region that has held the address and is not forgotten, earliest first.
    fn holders(&self, address: u64) -> impl Iterator<Item = (Site, &Region)> {
        self.blocks.get(&(address / BLOCK_SIZE)).into_iter().flatten().filter_map(move |&number| {
            let region = &self.regions[number as usize];
            let offset = address.checked_sub(region.span.start).filter(|&offset| offset < region.span.size.into())?;
            Some((Site { region: number as usize, offset: offset as u32 }, region))
        })
    }

    /// Code that ran before the first log was opened is taken to be what that log first lists.
    ///
    /// `None` also where a later holder may have run already, since a wrong name is worse than none.
    pub fn at(&self, address: u64, time: u64) -> Option<Site> {
        let time = time.max(self.opened);
        let mut holders = self.holders(address).filter(|(_, region)| time < region.unloaded).peekable();
        let first = holders.next()?;
        // On JDK 8 a dead method stays in the log if only its tail has been used again.
        let (site, region) = std::iter::from_fn(|| holders.next_if(|it| it.1.loaded <= time)).last().unwrap_or(first);
        let has_rival = holders
            .take_while(|(_, later)| later.loaded.saturating_sub(time) <= MAX_REUSE_DELAY)
            .any(|(_, later)| later.possible_since <= time);
        let is_of_later_log = self.openings.iter().any(|&opened| time < opened && opened <= region.loaded);
        (region.loaded.saturating_sub(time) <= MAX_LOAD_DELAY && !has_rival && !is_of_later_log).then_some(site)
    }

    /// The best guess for a sample without a time.
    pub fn longest_at(&self, address: u64) -> Option<Site> {
        let life = |region: &Region| region.unloaded.min(self.ended).saturating_sub(region.loaded);
        self.holders(address).max_by_key(|(_, region)| life(region)).map(|(site, _)| site)
    }

    /// The start of the region that the current log has loaded there, unless it has been unloaded.
    pub fn live_at(&self, start: u64) -> Option<Site> {
        self.live.get(&start).map(|&region| Site { region, offset: 0 })
    }

    /// The start of the code through which a carrier enters a virtual thread.
    pub fn continuation_entry(&self) -> Option<Site> {
        self.continuation_entry
    }

    /// Whether it is the start of the stub that fetches a virtual thread's next frames. Its twin is for exceptions.
    pub fn is_return_barrier(&self, site: Site) -> bool {
        let Content::Stub(name) = &self.regions[site.region].content else { return false };
        let rest = RETURN_BARRIER.iter().find_map(|start| name.strip_prefix(start));
        site.offset == 0 && rest.is_some_and(|rest| !rest.to_ascii_lowercase().contains("exc"))
    }

    /// The name, the tier and the size of a compiled method. `None` for a stub.
    pub fn compiled_method(&self, site: Site) -> Option<(&str, usize, Option<Tier>, u32)> {
        let region = &self.regions[site.region];
        let Content::Method { compiled, first_method } = &region.content else { return None };
        let number = first_method + compiled.method as usize;
        Some((&self.method(number).name, number, compiled.tier, region.span.size))
    }

    pub fn rule(&self, site: Site) -> Rule {
        let rows = &self.regions[site.region].unwind;
        rows[..rows.partition_point(|row| row.offset <= site.offset)].last().map_or(Rule::Unknown, |row| row.rule)
    }

    /// `None` if the log lacks the code's bytes, or a method's frame size.
    pub fn instructions(&self, site: Site) -> Option<&GeneratedCode> {
        let region = &self.regions[site.region];
        let read = || {
            let role = match &region.content {
                Content::Stub(name) if name == INTERPRETER => Role::Interpreter,
                Content::Stub(_) => Role::Stub(region.layout.map(|layout| layout.size)),
                Content::Method { .. } => Role::Method(region.layout?),
            };
            Some(Box::new(GeneratedCode::new(region.span.start, region.read_bytes()?, role)))
        };
        region.instructions.get_or_init(read).as_deref()
    }

    pub fn innermost_method(&self, site: Site) -> Option<&str> {
        let Content::Method { compiled, first_method } = &self.regions[site.region].content else { return None };
        Some(&self.method(first_method + compiled.stack_at(site.offset).next()?.0 as usize).name)
    }

    pub fn location(&self, site: Site, builder: &mut Builder) -> LocationId {
        let region = &self.regions[site.region];
        builder.location(region.key, (0, site.offset), |builder| Location {
            code: Some(builder.code_by_key(region.key, |builder| self.add_code(region, builder))),
            address: region.span.start + u64::from(site.offset),
            frames: self.frames(region, site.offset, builder),
        })
    }

    fn add_code(&self, region: &Region, builder: &mut Builder) -> CodeId {
        let name = match &region.content {
            Content::Stub(name) => name,
            Content::Method { compiled, first_method } => &self.method(first_method + compiled.method as usize).name,
        };
        let bytes = region.read_bytes().unwrap_or_default();
        let code =
            builder.code(profile::Code { name: name.clone(), machine: self.machine, start: region.span.start, bytes });
        if region.safepoints.is_some() {
            builder.push(Entry::LinesOnlyAtSafepoints(code));
        }
        code
    }

    /// Outermost first.
    fn frames(&self, region: &Region, offset: u32, builder: &mut Builder) -> Vec<Frame> {
        match &region.content {
            Content::Stub(name) => {
                let kind = if name == INTERPRETER { Kind::Interpreter } else { Kind::Stub };
                vec![builder.frame(Function { name: name.clone(), ..Function::default() }, kind)]
            }
            Content::Method { compiled, first_method } => {
                let mut stack: Vec<_> = compiled.stack_at(offset).collect();
                // The stubs that JDK 8 and 11 leave out of a load have no recorded stack.
                stack.extend(stack.is_empty().then_some((compiled.method, 0)));
                let is_osr = compiled.tier.is_some_and(|tier| tier.is_osr);
                let frames = stack.into_iter().rev().enumerate().map(|(depth, (method, line))| {
                    let kind = compiled_kind(compiled.tier, depth > 0);
                    let line = if region.has_line_at(offset) { line } else { 0 };
                    Frame { is_osr, ..self.method(first_method + method as usize).frame(line, kind, builder) }
                });
                frames.collect()
            }
        }
    }
}
