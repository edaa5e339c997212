//! A JVM's code cache over time: which generated code was at an address at a moment, from its code logs.

#[cfg(test)]
mod tests;

use super::code_log::{self, CodeLog};
use super::java_names;
use crate::profile::{self, Builder, CodeId, Frame, Function, Kind, LocationId};
use oprofile_jvmti::code::{Rule, Span, UnwindRow};
use oprofile_jvmti::format::codelog::{Body, Code, Compiled, Item, Load, MethodName, Record};
use oprofile_jvmti::format::{Fault, FaultKind};
use rustc_hash::FxHashMap;
use std::path::Path;

/// A sample where nothing is loaded goes to the next load there, if that is logged within so many nanoseconds.
const MAX_LOAD_DELAY: u64 = 5_000_000_000;
/// Regions are indexed by each block of this many bytes that they touch.
const BLOCK_SIZE: u64 = 512;
/// Far beyond any real region. It bounds what a damaged size can add to the index.
const MAX_REGION_SIZE: u32 = 64 << 20;
const STILL_LOADED: u64 = u64::MAX;

/// A region, by its number, and an offset in it.
#[derive(Clone, Copy)]
pub struct Site {
    region: usize,
    offset: u32,
}

#[derive(Default)]
pub struct CodeCache {
    logs: Vec<CodeLog>,
    methods: Vec<Method>,
    regions: Vec<Region>,
    /// The regions in each block, in the order of their loads.
    blocks: FxHashMap<u64, Vec<u32>>,
    /// The regions of the current log that are not unloaded, by start address.
    live: FxHashMap<u64, usize>,
    /// Each log numbers its methods from 0. This is where those of the current one start.
    first_method: usize,
    /// The time of the latest record.
    ended: u64,
}

struct Method {
    name: String,
    descriptor: String,
    source: String,
}

struct Region {
    span: Span,
    loaded: u64,
    unloaded: u64,
    unwind: Vec<UnwindRow>,
    content: Content,
    log: usize,
    /// The offset of its machine code in the log, if that has it.
    bytes_at: Option<u64>,
    /// In the profile, once it has a sample.
    id: Option<CodeId>,
}

enum Content {
    Stub(String),
    Method { compiled: Compiled, first_method: usize },
}

impl CodeCache {
    /// A bad log gives a warning, and costs only the names that it held.
    pub fn read<'a>(paths: impl Iterator<Item = &'a Path>, warn: &mut dyn FnMut(String)) -> Self {
        let mut warn = |path: &Path, what: &dyn std::fmt::Display| {
            let name = path.file_name().unwrap_or_default().display();
            warn(format!("{name} {what}, so some of that JVM's code has no names"));
        };
        let opened =
            paths.filter_map(|path| Some((CodeLog::open(path).map_err(|error| warn(path, &error)).ok()?, path)));
        let mut logs: Vec<_> = opened.collect();
        logs.sort_by_key(|(log, _)| log.decoder.header.time);
        let mut cache = Self::default();
        for (mut log, path) in logs {
            match cache.add_log(&mut log) {
                Err(error) => warn(path, &error),
                Ok(()) if log.is_torn() => warn(path, &"ends inside a record"),
                Ok(()) => {}
            }
            cache.logs.push(log);
        }
        cache
    }

    fn add_log(&mut self, log: &mut CodeLog) -> Result<(), code_log::Error> {
        // A new log starts by listing whatever is still there.
        self.live.drain().for_each(|(_, region)| self.regions[region].unloaded = log.decoder.header.time);
        self.first_method = self.methods.len();
        let result = log.read_new(|item, end| match item {
            Item::Record(record) => self.add_record(record),
            Item::Note(note) => {
                if let Some((start, code)) = note.code()
                    && let Some(region) = self.live.get(&start).map(|&region| &mut self.regions[region])
                {
                    region.bytes_at = (code.len() == region.span.size as usize).then(|| end - code.len() as u64);
                }
                Ok(())
            }
        });
        if result.is_err() {
            // Other methods may have taken these addresses since. Stubs stay where they are.
            let is_method = |region: &Region| matches!(region.content, Content::Method { .. });
            let methods: Vec<_> = self.live.extract_if(|_, region| is_method(&self.regions[*region])).collect();
            methods.into_iter().for_each(|(_, region)| self.regions[region].unloaded = self.ended);
        }
        result
    }

    fn add_record(&mut self, record: Record) -> Result<(), Fault> {
        self.ended = self.ended.max(record.time);
        match record.body {
            Body::Method(MethodName { class, name, descriptor, source }) => {
                let name = format!("{}.{name}", java_names::class(class));
                self.methods.push(Method { name, descriptor: descriptor.into(), source: source.into() });
            }
            Body::Load(load) if load.span.size > MAX_REGION_SIZE => {
                return Err(Fault { offset: record.offset, kind: FaultKind::Malformed });
            }
            Body::Load(load) => self.add_region(load, record.time),
            Body::Unload { start } => {
                if let Some(region) = self.live.remove(&start) {
                    self.regions[region].unloaded = record.time;
                }
            }
            Body::Close => {}
        }
        Ok(())
    }

    fn add_region(&mut self, Load { span, code, unwind }: Load, loaded: u64) {
        for block in span.start / BLOCK_SIZE..span.end().div_ceil(BLOCK_SIZE) {
            self.blocks.entry(block).or_default().push(self.regions.len() as u32);
        }
        let content = match code {
            Code::Stub(name) => Content::Stub(java_names::stub(name).into()),
            Code::Method(compiled) => Content::Method { compiled, first_method: self.first_method },
        };
        self.live.insert(span.start, self.regions.len());
        let (log, unloaded) = (self.logs.len(), STILL_LOADED);
        self.regions.push(Region { span, loaded, unloaded, unwind, content, log, bytes_at: None, id: None });
    }

    /// Every region that ever held the address, earliest first.
    fn holders(&self, address: u64) -> impl Iterator<Item = (Site, &Region)> {
        self.blocks.get(&(address / BLOCK_SIZE)).into_iter().flatten().filter_map(move |&number| {
            let region = &self.regions[number as usize];
            let offset = address.checked_sub(region.span.start).filter(|&offset| offset < region.span.size.into())?;
            Some((Site { region: number as usize, offset: offset as u32 }, region))
        })
    }

    /// Code that ran before the first log was opened is taken to be what that log first lists.
    pub fn at(&self, address: u64, time: u64) -> Option<Site> {
        let time = time.max(self.logs.first()?.decoder.header.time);
        let (site, region) = self.holders(address).find(|(_, region)| time < region.unloaded)?;
        (region.loaded.saturating_sub(time) <= MAX_LOAD_DELAY).then_some(site)
    }

    /// The best guess for a sample without a time.
    pub fn longest_at(&self, address: u64) -> Option<Site> {
        let life = |region: &Region| region.unloaded.min(self.ended).saturating_sub(region.loaded);
        self.holders(address).max_by_key(|(_, region)| life(region)).map(|(site, _)| site)
    }

    pub fn rule(&self, site: Site) -> Rule {
        let rows = &self.regions[site.region].unwind;
        rows[..rows.partition_point(|row| row.offset <= site.offset)].last().map_or(Rule::Unknown, |row| row.rule)
    }

    pub fn location(&mut self, site: Site, builder: &mut Builder) -> LocationId {
        let region = &self.regions[site.region];
        let code = region.id.unwrap_or_else(|| builder.code(self.code(region)));
        let location = builder.location(code, region.span.start + u64::from(site.offset), |builder| {
            self.frames(&region.content, site.offset, builder)
        });
        self.regions[site.region].id = Some(code);
        location
    }

    fn code(&self, region: &Region) -> profile::Code {
        let name = match &region.content {
            Content::Stub(name) => name,
            Content::Method { compiled, first_method } => &self.methods[first_method + compiled.method as usize].name,
        };
        let (log, Span { start, size }) = (&self.logs[region.log], region.span);
        let bytes = region.bytes_at.and_then(|offset| log.bytes_at(offset, size as usize).ok()).unwrap_or_default();
        profile::Code { name: name.clone(), machine: log.decoder.machine, start, bytes }
    }

    /// Outermost first.
    fn frames(&self, content: &Content, offset: u32, builder: &mut Builder) -> Vec<Frame> {
        match content {
            Content::Stub(name) => {
                let kind = if name == "Interpreter" { Kind::Interpreter } else { Kind::Stub };
                vec![builder.frame(Function { name: name.clone(), ..Function::default() }, kind)]
            }
            Content::Method { compiled, first_method } => {
                let stack: Vec<_> = compiled.stack_at(offset).collect();
                let frames = stack.into_iter().rev().enumerate().map(|(depth, (method, line))| {
                    let Method { name, descriptor, source } = &self.methods[first_method + method as usize];
                    let (name, parameters) = (name.clone(), java_names::parameters(descriptor));
                    let kind = Kind::compiled(compiled.tier, depth > 0);
                    let frame = builder.frame(Function { name, parameters, library: String::new() }, kind);
                    let is_osr = compiled.tier.is_some_and(|tier| tier.is_osr);
                    Frame { line: builder.line(frame.function, source, line), is_osr, ..frame }
                });
                frames.collect()
            }
        }
    }
}
