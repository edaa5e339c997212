//! Which generated code was at an address at a moment, from a process's code logs.

use super::catalogue::Catalogue;
use super::java_names;
use crate::profile::{Frame, Kind};
use anyhow::{Context, Result, anyhow};
use oprofile_jvmti::code::{Rule, Span, UnwindRow};
use oprofile_jvmti::format::codelog::{self, Body, Code, Compiled, Load, MethodName};
use oprofile_jvmti::format::{Fault, FaultKind};
use rustc_hash::FxHashMap;
use std::fs;
use std::path::{Path, PathBuf};

/// A sample where nothing is loaded goes to the next load there, if that is logged within so many nanoseconds.
const LATEST_LOAD: u64 = 5_000_000_000;
/// Regions are indexed by each block of this many bytes that they touch.
const BLOCK: u64 = 512;
/// Far beyond any real region. It bounds what a damaged size can add to the index.
const LARGEST_REGION: u32 = 64 << 20;
const STILL_LOADED: u64 = u64::MAX;

/// The code logs of a recording, by process.
pub struct Logs(FxHashMap<u32, Vec<PathBuf>>);

impl Logs {
    pub fn find(folder: &Path) -> Result<Self> {
        let mut logs = FxHashMap::<u32, Vec<PathBuf>>::default();
        for entry in fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))? {
            let entry = entry?;
            if let Some(pid) = entry.file_name().to_str().and_then(pid_of_log) {
                logs.entry(pid).or_default().push(entry.path());
            }
        }
        Ok(Self(logs))
    }

    /// Empty for a process without a log.
    pub fn history(&self, pid: u32) -> Result<History> {
        let mut logs = Vec::new();
        for path in self.0.get(&pid).into_iter().flatten() {
            let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            logs.push((codelog::decode(&bytes).map_or(0, |(header, _)| header.time), path, bytes));
        }
        logs.sort();
        let mut history = History::default();
        for (_, path, bytes) in logs {
            history.add_log(&bytes).or_else(|fault| excuse(fault, path))?;
        }
        Ok(history)
    }
}

/// `code-PID.log`, or `code-PID.log.N`.
fn pid_of_log(name: &str) -> Option<u32> {
    let (pid, suffix) = name.strip_prefix("code-")?.split_once(".log")?;
    let is_log = suffix.is_empty() || suffix.strip_prefix('.')?.parse::<u32>().is_ok();
    pid.parse().ok().filter(|_| is_log)
}

/// A JVM that was killed, or still writes, leaves a torn end.
fn excuse(fault: Fault, path: &Path) -> Result<()> {
    let path = path.display();
    match fault.kind {
        FaultKind::Torn | FaultKind::TornHeader => Ok(()),
        FaultKind::Version(version) if version > codelog::VERSION => {
            Err(anyhow!("{path} is a code log of version {version}, newer than this opjvm; upgrade it"))
        }
        _ => Err(anyhow!("{path} is damaged ({fault}); restore it from a copy, or record again")),
    }
}

/// A region, by its number, and an offset in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    region: u32,
    offset: u32,
}

#[derive(Default)]
pub struct History {
    methods: Vec<Method>,
    regions: Vec<Region>,
    /// The regions in each block, in the order of their loads.
    blocks: FxHashMap<u64, Vec<u32>>,
    /// When the first log was opened, and the last record written.
    began: Option<u64>,
    ended: u64,
    frames: FxHashMap<Site, Vec<u32>>,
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
}

enum Content {
    Stub(String),
    /// Each log numbers its methods from 0.
    Method {
        compiled: Compiled,
        first_method: usize,
    },
}

impl History {
    /// Logs come in the order of their opening. What precedes a fault is kept.
    pub fn add_log(&mut self, log: &[u8]) -> Result<(), Fault> {
        let (header, records) = codelog::decode(log)?;
        self.began.get_or_insert(header.time);
        // A new log starts by listing whatever is still there.
        self.regions.iter_mut().for_each(|region| region.unloaded = region.unloaded.min(header.time));
        let (first_method, mut live) = (self.methods.len(), FxHashMap::default());
        for record in records {
            let record = record?;
            self.ended = self.ended.max(record.time);
            match record.body {
                Body::Method(MethodName { class, name, descriptor, source }) => {
                    let name = format!("{}.{name}", java_names::class(class));
                    self.methods.push(Method { name, descriptor: descriptor.into(), source: source.into() });
                }
                Body::Load(load) if load.span.size > LARGEST_REGION => {
                    return Err(Fault { offset: record.offset, kind: FaultKind::Malformed });
                }
                Body::Load(load) => {
                    live.insert(load.span.start, self.regions.len());
                    self.add_region(load, record.time, first_method);
                }
                Body::Unload { start } => {
                    if let Some(region) = live.remove(&start) {
                        self.regions[region].unloaded = record.time;
                    }
                }
                Body::Close => {}
            }
        }
        Ok(())
    }

    fn add_region(&mut self, Load { span, code, unwind }: Load, loaded: u64, first_method: usize) {
        for block in span.start / BLOCK..span.end().div_ceil(BLOCK) {
            self.blocks.entry(block).or_default().push(self.regions.len() as u32);
        }
        let content = match code {
            Code::Stub(name) => Content::Stub(java_names::stub(name).into()),
            Code::Method(compiled) => Content::Method { compiled, first_method },
        };
        self.regions.push(Region { span, loaded, unloaded: STILL_LOADED, unwind, content });
    }

    /// Every region that ever held the address, earliest first.
    fn holders(&self, address: u64) -> impl Iterator<Item = (Site, &Region)> {
        self.blocks.get(&(address / BLOCK)).into_iter().flatten().filter_map(move |&number| {
            let region = &self.regions[number as usize];
            let offset = address.checked_sub(region.span.start).filter(|&offset| offset < region.span.size.into())?;
            Some((Site { region: number, offset: offset as u32 }, region))
        })
    }

    /// Code that ran before the log was opened is taken to be what the log first lists.
    pub fn at(&self, address: u64, time: u64) -> Option<Site> {
        let time = time.max(self.began?);
        let (site, region) = self.holders(address).find(|(_, region)| time < region.unloaded)?;
        (region.loaded.saturating_sub(time) <= LATEST_LOAD).then_some(site)
    }

    /// The best guess for a sample without a time.
    pub fn longest_at(&self, address: u64) -> Option<Site> {
        let life = |region: &Region| region.unloaded.min(self.ended).saturating_sub(region.loaded);
        self.holders(address).max_by_key(|(_, region)| life(region)).map(|(site, _)| site)
    }

    pub fn rule(&self, site: Site) -> Rule {
        let rows = &self.regions[site.region as usize].unwind;
        rows[..rows.partition_point(|row| row.offset <= site.offset)].last().map_or(Rule::Unknown, |row| row.rule)
    }

    /// Innermost first, and never empty.
    pub fn frames(&mut self, site: Site, catalogue: &mut Catalogue) -> Result<&[u32]> {
        if !self.frames.contains_key(&site) {
            self.frames.insert(site, self.uncached_frames(site, catalogue)?);
        }
        Ok(&self.frames[&site])
    }

    pub fn uncached_frames(&self, site: Site, catalogue: &mut Catalogue) -> Result<Vec<u32>> {
        let mut frames = Vec::new();
        match &self.regions[site.region as usize].content {
            Content::Stub(name) => {
                let kind = if name == "Interpreter" { Kind::Interpreter } else { Kind::Stub };
                frames.push(catalogue.function(kind, name, "")?);
            }
            Content::Method { compiled, first_method } => {
                let mut stack = compiled.stack_at(site.offset).peekable();
                while let Some((method, line)) = stack.next() {
                    let Method { name, descriptor, source } = &self.methods[first_method + method as usize];
                    let kind = if stack.peek().is_some() { Kind::Inlined } else { Kind::Compiled }(compiled.tier);
                    let (name, parameters, file) = (name.clone(), java_names::parameters(descriptor), source.clone());
                    frames.push(catalogue.frame(Frame { kind, name, parameters, file, line })?);
                }
            }
        }
        Ok(frames)
    }
}
