//! Reads operf's sample files: a count for each address of each image and thread, with no time and no stack.
//!
//! `opreport --details` prints the same counts, but as text for people. Read here, they need no OProfile installed,
//! and native and kernel functions get the same names as under perf.

use super::catalogue::Catalogue;
use super::history::{History, Logs};
use super::kernel::Kernel;
use super::library::{Libraries, MappedFile, VDSO};
use crate::profile::{Sample, Thread};
use anyhow::{Context, Result, bail, ensure};
use std::fs;
use std::path::{Path, PathBuf};

const MAGIC: &[u8] = b"DAE\n";
/// That of OProfile 1.0 and later.
const VERSION: u32 = 0x13;
/// The header is followed by the table's capacity, its number of nodes, and from `NODES` those, of which the first is
/// not used. A node is a u64 offset, a u32 count and a u32 link.
const NODE_COUNT: usize = 76;
const NODES: usize = 104;
const NODE_SIZE: usize = 16;

#[derive(Debug, PartialEq, Eq)]
enum Image {
    /// Offsets are in the file.
    File(PathBuf),
    /// Offsets count from this address.
    Anonymous(u64),
    /// Offsets count from the start of its code.
    Kernel,
    /// A module, or a kernel whose addresses were hidden.
    UnnamedKernel,
}

/// What a sample file's path says: `{root}/PROGRAM/{dep}/IMAGE/EVENT.COUNT.MASK.PID.TID.CPU`.
#[derive(Debug, PartialEq, Eq)]
struct Source {
    thread: Thread,
    image: Image,
}

impl Source {
    fn parse(path: &str) -> Option<Self> {
        let (program, rest) = path.split_once("/{dep}/").filter(|_| !path.contains("/{cg}/"))?;
        let (image, event) = rest.rsplit_once('/')?;
        let [_cpu, tid, pid, _mask, _count, _name] = event.rsplitn(6, '.').collect::<Vec<_>>()[..] else { return None };
        let (mut pid, tid) = (pid.parse().unwrap_or(0), tid.parse().unwrap_or(0));
        let image = match image.split_once('/')? {
            ("{root}", "proc/kallsyms") => Image::Kernel,
            ("{root}", "no-vmlinux") | ("{kern}", _) => Image::UnnamedKernel,
            ("{root}", path) => Image::File(Path::new("/").join(path)),
            ("{anon:[vdso]}", _) => Image::File(VDSO.into()),
            (_, range) => {
                let mut parts = range.split(".0x");
                pid = parts.next()?.parse().ok()?;
                Image::Anonymous(u64::from_str_radix(parts.next()?, 16).ok()?)
            }
        };
        Some(Self { thread: Thread { pid, tid, name: program.rsplit('/').next()?.into() }, image })
    }
}

pub fn resolve(session: &Path, logs: &Logs, mut catalogue: Catalogue) -> Result<()> {
    let (folder, mut sources) = (session.join("samples/current"), Vec::new());
    find_sources(&folder, &folder, &mut sources)
        .with_context(|| format!("cannot read {}; record again", folder.display()))?;
    sources.sort_by_cached_key(|(path, source)| (source.thread.pid, source.thread.tid, path.clone()));
    let (mut kernel, mut libraries) = (Kernel::running(), Libraries::default());
    for of_process in sources.chunk_by(|(_, a), (_, b)| a.thread.pid == b.thread.pid) {
        let pid = of_process[0].1.thread.pid;
        let mut history = logs.history(pid)?;
        for (path, source) in of_process {
            let thread = catalogue.thread(source.thread.clone())?;
            let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
            for (offset, count) in counts(&bytes, path)? {
                let stack = match &source.image {
                    Image::Anonymous(start) => generated(&mut history, start.wrapping_add(offset), &mut catalogue)?,
                    Image::File(path) => {
                        let library = libraries.get(&MappedFile { path: path.clone(), inode: None }, pid);
                        vec![library.frame(library.address_of(offset), &mut catalogue)?]
                    }
                    Image::UnnamedKernel => vec![kernel.frame(0, &mut catalogue)?],
                    Image::Kernel => {
                        let start = kernel.landmark("_stext").or(kernel.landmark("_text"));
                        vec![kernel.frame(start.map_or(0, |start| start.wrapping_add(offset)), &mut catalogue)?]
                    }
                };
                catalogue.sample(Sample { thread, time: None, count: count.into(), stack: &stack })?;
            }
        }
    }
    libraries.complain_of_missing();
    Ok(())
}

/// Outermost first.
fn generated(history: &mut History, address: u64, catalogue: &mut Catalogue) -> Result<Vec<u32>> {
    Ok(match history.longest_at(address) {
        Some(site) => history.frames(site, catalogue)?.iter().rev().copied().collect(),
        None => vec![catalogue.unknown()?],
    })
}

fn find_sources(top: &Path, folder: &Path, sources: &mut Vec<(PathBuf, Source)>) -> Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type()?.is_dir() {
            find_sources(top, &path, sources)?;
        } else if let Some(source) = Source::parse(&path.strip_prefix(top)?.to_string_lossy()) {
            sources.push((path, source));
        }
    }
    Ok(())
}

fn counts(bytes: &[u8], path: &Path) -> Result<Vec<(u64, u32)>> {
    let field = |offset| Some(u32::from_ne_bytes(*bytes.get(offset..)?.first_chunk()?));
    let damaged = || format!("{} is damaged; restore it from a copy, or record again", path.display());
    ensure!(bytes.starts_with(MAGIC), damaged());
    if let Some(version) = field(MAGIC.len()).filter(|&version| version != VERSION) {
        bail!(
            "{} is in version {version} of OProfile's format, not {VERSION}; record with --profiler perf",
            path.display()
        );
    }
    let nodes = field(NODE_COUNT).and_then(|count| bytes.get(NODES..)?.get(..count as usize * NODE_SIZE));
    let node =
        |node: &[u8]| Some((u64::from_ne_bytes(*node.first_chunk()?), u32::from_ne_bytes(*node[8..].first_chunk()?)));
    let nodes = nodes.with_context(damaged)?.chunks_exact(NODE_SIZE).skip(1);
    Ok(nodes.filter_map(node).filter(|&(_, count)| count > 0).collect())
}

#[cfg(test)]
mod tests {
    use super::super::testing::{Collected, Log};
    use super::*;

    const ANONYMOUS: &str = "{root}/jdk/bin/java/{dep}/{anon:anon}/7.0x1000.0x2fff/CPU_CLK_UNHALTED.1000000.0.7.9.all";

    /// The header and the table's description, as OProfile's structures lay them out, and an unused node at each end.
    fn sample_file(counts: &[(u64, u32)]) -> Vec<u8> {
        let nodes = counts.len() as u32 + 1;
        let mut bytes =
            [MAGIC, &0x13u32.to_ne_bytes(), &[0; 64], &(nodes + 1).to_ne_bytes(), &nodes.to_ne_bytes(), &[0; 24]]
                .concat();
        for (offset, count) in [&[(1, 1)], counts, &[(1, 1)]].concat() {
            bytes.extend([&offset.to_ne_bytes()[..], &count.to_ne_bytes(), &[0; 4]].concat());
        }
        bytes
    }

    fn samples(file: &[u8]) -> Result<Vec<String>> {
        let (folder, mut sink) = (tempfile::tempdir()?, Collected::default());
        let path = folder.path().join("samples/current").join(ANONYMOUS);
        fs::create_dir_all(path.parent().unwrap())?;
        fs::write(path, file)?;
        fs::write(folder.path().join("code-7.log"), Log::opened(1).inlining(1, 0x1100, "Hot").0)?;
        resolve(folder.path(), &Logs::find(folder.path())?, Catalogue::new(&mut sink))?;
        Ok(sink.samples)
    }

    #[test]
    fn counts_are_named_from_the_log() {
        let expected = ["9;demo.Hot.outer 2", "9;demo.Hot.outer;demo.Hot.mix 90", "9;[unknown] 1"];
        assert_eq!(samples(&sample_file(&[(0x107, 2), (0x108, 90), (0x110, 1)])).unwrap(), expected);
    }

    #[test]
    fn a_short_file_or_another_version_is_refused() {
        let mut file = sample_file(&[(0x107, 2)]);
        for length in [0, 6, 78, 130] {
            assert!(samples(&file[..length]).unwrap_err().to_string().contains("is damaged; restore it"));
        }
        file[4..8].copy_from_slice(&20u32.to_ne_bytes());
        assert!(samples(&file).unwrap_err().to_string().contains("is in version 20 of OProfile's format"));
    }

    #[test]
    fn paths_name_the_image() {
        let image = |image| Source::parse(&format!("{{root}}/java/{{dep}}/{image}/E.1.0.7.9.all")).map(|it| it.image);
        assert_eq!(image("{root}/lib/libc.so.6"), Some(Image::File("/lib/libc.so.6".into())));
        assert_eq!(image("{anon:[vdso]}/7.0x1.0x2"), Some(Image::File(VDSO.into())));
        assert_eq!(image("{root}/proc/kallsyms"), Some(Image::Kernel));
        assert_eq!(image("{kern}/no-vmlinux"), Some(Image::UnnamedKernel));
        assert_eq!(image("{root}/a/{cg}/{root}/b"), None);
    }
}
