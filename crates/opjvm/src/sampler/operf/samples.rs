//! Reads operf's sample files: a count for each address of each image and thread, with no time and no stack.
//!
//! `opreport --details` prints the same counts, but as text for people. Read here, they need no OProfile installed,
//! and native and kernel functions get the same names as under perf.

use anyhow::{Context, Result, ensure};
use profile::{Amount, EventType};
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use symbolize::event::{Event, FileVersion, MappedFile, Position, Sample, Task, VDSO};

const MAGIC: &[u8] = b"DAE\n";
/// That of OProfile 1.0 and later.
const VERSION: u32 = 0x13;
const IS_KERNEL_AT: usize = 24;
/// In the header: when the image was last modified, as operf found it at the end of the recording.
const MODIFIED_AT: usize = 40;
/// The header is followed by the table's capacity, its number of nodes, and the nodes, of which the first is not
/// used. A node is a u64 offset, a u32 count and a u32 link.
const NODE_COUNT_AT: usize = 76;
const NODES_AT: usize = 104;
const NODE_SIZE: usize = 16;
/// Sixteen million addresses with samples, in one image and thread.
const MAX_FILE_SIZE: u64 = 512 << 20;
const MAX_NUMBER_SIZE: u64 = 64;

#[derive(Debug, PartialEq, Eq)]
pub enum Image {
    /// Offsets are in the file.
    File(PathBuf),
    /// Offsets count from its start.
    Anonymous(Range<u64>),
    /// Offsets count from the start of its code.
    Kernel,
    /// A module, or a kernel whose addresses were hidden.
    UnnamedKernel,
}

/// What a sample file's path says: `{root}/PROGRAM/{dep}/IMAGE/EVENT.PERIOD.MASK.PID.TID.CPU`.
pub struct SampleFile {
    /// Without `--separate-thread` its ids are 0, but for the process of generated code.
    pub task: Task,
    pub program: String,
    pub image: Image,
    pub event: String,
    pub mask: String,
    period: u32,
}

impl SampleFile {
    fn parse(path: &str) -> Option<Self> {
        let (program, rest) = path.split_once("/{dep}/").filter(|_| !path.contains("/{cg}/"))?;
        let (image, name) = rest.rsplit_once('/')?;
        let [_cpu, tid, pid, mask, period, event] = name.rsplitn(6, '.').collect::<Vec<_>>()[..] else { return None };
        let mut task = Task { pid: pid.parse().unwrap_or(0), tid: tid.parse().unwrap_or(0) };
        let image = match image.split_once('/')? {
            ("{root}", "proc/kallsyms") => Image::Kernel,
            ("{root}", "no-vmlinux") | ("{kern}", _) => Image::UnnamedKernel,
            ("{root}", path) => Image::File(Path::new("/").join(path)),
            ("{anon:[vdso]}", _) => Image::File(VDSO.into()),
            (_, range) => {
                let mut parts = range.split(".0x");
                task.pid = parts.next()?.parse().ok()?;
                let mut address = || u64::from_str_radix(parts.next()?, 16).ok();
                Image::Anonymous(address()?..address()?.checked_add(1)?)
            }
        };
        let (program, period) = (program.trim_start_matches("{root}").into(), period.parse().unwrap_or(1).max(1));
        Some(Self { task, program, image, event: event.into(), mask: mask.into(), period })
    }

    pub fn read(&self, path: &Path, each: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
        let damaged = || format!("{} is damaged; restore it from a copy, or record again", path.display());
        ensure!(path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_FILE_SIZE), damaged());
        let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let version =
            u32::from_ne_bytes(field(&bytes, MAGIC.len()).filter(|_| bytes.starts_with(MAGIC)).with_context(damaged)?);
        ensure!(
            version == VERSION,
            "{} is in version {version} of OProfile's format, not {VERSION}; record with --profiler perf",
            path.display()
        );
        let count = field(&bytes, NODE_COUNT_AT).map(u32::from_ne_bytes);
        let nodes =
            count.and_then(|count| bytes.get(NODES_AT..)?.get(..count as usize * NODE_SIZE)).with_context(damaged)?;
        let modified = field(&bytes, MODIFIED_AT).map(u64::from_ne_bytes).filter(|&time| time != 0);
        let version = modified.map_or(FileVersion::Unknown, FileVersion::Modified);
        let is_kernel = field(&bytes, IS_KERNEL_AT).is_some_and(|flag: [u8; 4]| flag != [0; 4]);
        each(Event::Name { task: self.task, name: self.program.rsplit('/').next().unwrap_or_default().into() })?;
        let node = |node| Some((u64::from_ne_bytes(field(node, 0)?), u64::from(u32::from_ne_bytes(field(node, 8)?))));
        for (offset, samples) in nodes.chunks_exact(NODE_SIZE).skip(1).filter_map(node).filter(|node| node.1 > 0) {
            let position = match &self.image {
                Image::Anonymous(range) => Position::Generated(range.start.wrapping_add(offset)),
                // With `--vmlinux`, the offset is not one in that file.
                Image::File(_) if is_kernel => Position::Kernel(None),
                Image::File(path) => {
                    Position::File(MappedFile { path: path.clone(), version: version.clone() }, offset)
                }
                Image::Kernel => Position::Kernel(Some(offset)),
                Image::UnnamedKernel => Position::Kernel(None),
            };
            let amount = Amount { samples, weight: samples * u64::from(self.period) };
            each(Event::Sample(Box::new(Sample::new(self.task, None, amount, position))))?;
        }
        Ok(())
    }
}

pub fn read(session: &Path, each: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
    let folder = session.join("samples/current");
    let (files, _) = find(&folder).with_context(|| format!("cannot read {}; record again", folder.display()))?;
    read_files(&folder, &files, each)
}

/// The sample files by process and thread, and whether there are others for a call graph.
pub fn find(folder: &Path) -> Result<(Vec<(PathBuf, SampleFile)>, bool)> {
    let mut files = Vec::new();
    let has_call_graph = find_files(folder, folder, &mut files)?;
    files.sort_by_cached_key(|(path, file)| (file.task.pid, file.task.tid, path.clone()));
    Ok((files, has_call_graph))
}

/// They are of one event.
pub fn read_files(
    folder: &Path,
    files: &[(PathBuf, SampleFile)],
    each: &mut dyn FnMut(Event) -> Result<()>,
) -> Result<()> {
    if let Some((_, first)) = files.first() {
        each(Event::Type(EventType { name: first.event.clone(), unit: EventType::EVENTS.into() }))?;
    }
    for of_process in files.chunk_by(|(_, a), (_, b)| a.task.pid == b.task.pid) {
        of_process.iter().try_for_each(|(path, file)| file.read(path, each))?;
        of_process.iter().try_for_each(|(_, file)| each(Event::Exit(file.task)))?;
    }
    each(Event::Lost(lost_samples(&folder.join("stats"))))
}

/// operf writes a file for each cause of loss that occurred.
fn lost_samples(statistics: &Path) -> u64 {
    let files = fs::read_dir(statistics).into_iter().flatten().flatten();
    let losses = files.filter(|file| file.file_name().as_encoded_bytes().starts_with(b"lost_"));
    // A pipe would be waited for, and a device never end.
    let is_number =
        |file: &fs::DirEntry| file.path().metadata().is_ok_and(|it| it.is_file() && it.len() <= MAX_NUMBER_SIZE);
    losses
        .filter(is_number)
        .filter_map(|file| fs::read_to_string(file.path()).ok()?.trim().parse().ok())
        .fold(0, u64::saturating_add)
}

fn find_files(top: &Path, folder: &Path, files: &mut Vec<(PathBuf, SampleFile)>) -> Result<bool> {
    let mut has_call_graph = false;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = entry.path();
        if entry.file_name() == "{cg}" {
            has_call_graph = true;
        } else if entry.file_type()?.is_dir() {
            has_call_graph |= find_files(top, &path, files)?;
        } else if let Some(file) = SampleFile::parse(&path.strip_prefix(top)?.to_string_lossy()) {
            files.push((path, file));
        }
    }
    Ok(has_call_graph)
}

fn field<const N: usize>(bytes: &[u8], offset: usize) -> Option<[u8; N]> {
    bytes.get(offset..)?.first_chunk().copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ANONYMOUS: &str = "{root}/jdk/bin/java/{dep}/{anon:anon}/7.0x1000.0x2fff/CPU_CLK_UNHALTED.1000.0.7.9.all";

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

    fn events(file: &[u8]) -> Result<Vec<String>> {
        let (folder, mut events) = (tempfile::tempdir()?, Vec::new());
        let statistics = [("stats/lost_kernel", "2"), ("stats/lost_no_mapping", "3"), ("stats/total_samples", "99")];
        for (name, bytes) in
            statistics.map(|(name, text)| (name, text.as_bytes())).into_iter().chain([(ANONYMOUS, file)])
        {
            let path = folder.path().join("samples/current").join(name);
            fs::create_dir_all(path.parent().unwrap())?;
            fs::write(path, bytes)?;
        }
        read(folder.path(), &mut |event| {
            events.push(match event {
                Event::Type(event) => event.name,
                Event::Name { task, name } => format!("{} is {name}", task.tid),
                Event::Sample(sample) => match (sample.position, sample.amount) {
                    (Position::Generated(at), Amount { samples, weight }) => format!("{samples}/{weight} at {at:x}"),
                    _ => "elsewhere".into(),
                },
                Event::Lost(count) => format!("{count} lost"),
                _ => return Ok(()),
            });
            Ok(())
        })?;
        Ok(events)
    }

    #[test]
    fn counts_come_with_their_addresses_weights_and_losses() {
        let expected = ["CPU_CLK_UNHALTED", "9 is java", "2/2000 at 1107", "90/90000 at 1108", "5 lost"];
        assert_eq!(events(&sample_file(&[(0x107, 2), (0x108, 90), (0x110, 0)])).unwrap(), expected);
    }

    #[test]
    fn a_short_file_or_another_version_is_refused() {
        let mut file = sample_file(&[(0x107, 2)]);
        for length in [0, 6, 78, 130] {
            assert!(events(&file[..length]).unwrap_err().to_string().contains("is damaged; restore it"));
        }
        file[4..8].copy_from_slice(&20u32.to_ne_bytes());
        assert!(events(&file).unwrap_err().to_string().contains("is in version 20 of OProfile's format"));
    }

    #[test]
    fn losses_are_read_only_from_small_regular_files() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("lost_kernel"), "2").unwrap();
        fs::write(folder.path().join("lost_long"), format!("{:100}", 3)).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, folder.path().join("lost_pipe"), rustix::fs::Mode::RWXU).unwrap();
        assert_eq!(lost_samples(folder.path()), 2);
    }

    #[test]
    fn paths_name_the_image() {
        let image =
            |image| SampleFile::parse(&format!("{{root}}/java/{{dep}}/{image}/E.1.0.7.9.all")).map(|it| it.image);
        assert_eq!(image("{root}/lib/libc.so.6"), Some(Image::File("/lib/libc.so.6".into())));
        assert_eq!(image("{anon:[vdso]}/7.0x1.0x2"), Some(Image::File(VDSO.into())));
        assert_eq!(image("{root}/proc/kallsyms"), Some(Image::Kernel));
        assert_eq!(image("{kern}/no-vmlinux"), Some(Image::UnnamedKernel));
        assert_eq!(image("{root}/a/{cg}/{root}/b"), None);
    }
}
