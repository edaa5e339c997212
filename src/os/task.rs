//! What the kernel tells of this process's own threads, in `/proc/self/task`.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use wire::format::samples::NAME_SIZE;
use wire::os::processes::numbers_in;

pub const TASKS: &str = "/proc/self/task";

/// The ids, oldest thread first. A listing can skip a thread while others end.
pub fn ids() -> impl Iterator<Item = u32> {
    numbers_in(TASKS).into_iter().flatten()
}

/// A thread's `stat` file. It can be read again and again.
pub struct StatFile(File);

#[derive(Debug, PartialEq, Eq)]
pub struct Stat {
    /// Padded with NULs.
    pub name: [u8; NAME_SIZE],
    /// `R` if it runs or could, `S` if it sleeps, `D` if it waits for the disk, and so on.
    pub state: u8,
}

impl StatFile {
    pub fn open(tid: u32) -> io::Result<Self> {
        open(tid, "stat").map(Self)
    }

    /// `None` once the thread has gone. It allocates nothing.
    pub fn read(&self) -> Option<Stat> {
        let mut line = [0; 64];
        let length = self.0.read_at(&mut line, 0).ok()?;
        Stat::parse(&line[..length])
    }
}

impl Stat {
    /// The name is in parentheses, and may itself hold any character.
    fn parse(line: &[u8]) -> Option<Self> {
        let (start, end) = (memchr::memchr(b'(', line)? + 1, memchr::memrchr(b')', line)?);
        let (given, mut name) = (line.get(start..end)?, [0; NAME_SIZE]);
        name.get_mut(..given.len())?.copy_from_slice(given);
        Some(Self { name, state: *line.get(end + 2)? })
    }
}

/// The nanoseconds that it has spent in the queue for a CPU, up to when it last got one. Some kernels do not count them.
pub fn run_delay(tid: u32) -> Option<u64> {
    line(tid, "schedstat")?.split_ascii_whitespace().nth(1)?.parse().ok()
}

/// Where a thread waits in the kernel.
pub struct BlockedCall {
    /// -1 outside a system call, as in a page fault.
    pub number: libc::c_long,
    pub sp: u64,
    pub pc: u64,
}

/// `None` if it runs, or could. A process that is not dumpable, as with file capabilities or a changed user, is refused it.
pub fn blocked_call(tid: u32) -> Option<BlockedCall> {
    let line = line(tid, "syscall")?;
    let mut words = line.split_ascii_whitespace();
    let number = words.next()?.parse().ok()?;
    let mut last = || u64::from_str_radix(words.next_back()?.strip_prefix("0x")?, 16).ok();
    let (pc, sp) = (last()?, last()?);
    Some(BlockedCall { number, sp, pc })
}

pub struct Status {
    pub is_runnable: bool,
    blocked_signals: u64,
}

impl Status {
    pub fn blocks(&self, signal: libc::c_int) -> bool {
        self.blocked_signals >> (signal - 1) & 1 == 1
    }
}

pub fn status(tid: u32) -> Option<Status> {
    let bytes = std::fs::read(format!("{TASKS}/{tid}/status")).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let field = |name| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let blocked_signals = field("SigBlk:").and_then(|mask| u64::from_str_radix(mask, 16).ok()).unwrap_or(0);
    Some(Status { is_runnable: field("State:")?.starts_with('R'), blocked_signals })
}

/// One look at a thread's `stat` file.
pub fn stat(tid: u32) -> Option<Stat> {
    StatFile::open(tid).ok()?.read()
}

/// With one call, since a second would have the kernel make the line again.
fn line(tid: u32, file: &str) -> Option<String> {
    let mut bytes = [0; 256];
    let length = open(tid, file).ok()?.read_at(&mut bytes, 0).ok()?;
    String::from_utf8(bytes[..length].into()).ok()
}

fn open(tid: u32, file: &str) -> io::Result<File> {
    File::open(format!("{TASKS}/{tid}/{file}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_may_look_like_a_state() {
        assert_eq!(Stat::parse(b"7 (a) S (b) R 1 2"), Some(Stat { name: *b"a) S (b\0\0\0\0\0\0\0\0\0", state: b'R' }));
        assert_eq!(Stat::parse(b"7 (a)"), None);
    }
}
