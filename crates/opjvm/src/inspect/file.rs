//! Finds a dump and reads it, even while a JVM is writing it.

use super::formats::{self, Format};
use super::listing::Listing;
use crate::agent::Family;
use crate::opjitconv::{self, Mismatch};
use anyhow::{Context, Result, anyhow, bail, ensure};
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use wire::options::default_folder;
use wire::os::process::Process;

/// How long a writer may take over one record.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);

/// A dump, as the user names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Pid(u32),
    Path(PathBuf),
}

impl From<OsString> for Source {
    fn from(argument: OsString) -> Self {
        let digits = argument.to_str().filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
        digits.and_then(|digits| digits.parse().ok()).map_or_else(|| Self::Path(argument.into()), Self::Pid)
    }
}

impl Source {
    pub fn path(&self) -> PathBuf {
        match self {
            Self::Pid(pid) => {
                let usual = Family::all(default_folder()).map(|family| family.path_of(*pid));
                let existing = usual.iter().find(|path| path.exists()).cloned();
                existing.or_else(|| open_dump_of(*pid)).unwrap_or_else(|| usual[0].clone())
            }
            Self::Path(path) => path.clone(),
        }
    }

    fn open(&self) -> Result<File> {
        // Without the flag, opening a FIFO waits for a writer.
        let opened = File::options().read(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(self.path());
        let file = opened.map_err(|error| match (error.kind(), self) {
            (io::ErrorKind::NotFound, Self::Pid(pid)) => {
                anyhow!(
                    "process {pid} has no dump; start the JVM with the agent, and look before operf deletes the dump"
                )
            }
            (io::ErrorKind::NotFound, Self::Path(_)) => {
                anyhow!("no such file; give a dump's path or a JVM's process id")
            }
            (io::ErrorKind::PermissionDenied, _) => anyhow!("permission denied; run as the JVM's user, or as root"),
            _ => error.into(),
        })?;
        ensure!(file.metadata()?.is_file(), "not a regular file; give a dump's path or a JVM's process id");
        Ok(file)
    }
}

/// A file that the running process writes to a folder of its own choice, or in a container.
fn open_dump_of(pid: u32) -> Option<PathBuf> {
    let (families, process) = (Family::all(PathBuf::new()), Process::open(pid).ok()?);
    let all = process.descriptors_named(|name| families.iter().any(|family| family.name.pid_in(name).is_some()));
    let descriptor = all.first()?;
    Some(Path::new("/proc").join(pid.to_string()).join("fd").join(descriptor.file_name()?))
}

/// A dump's bytes at one moment. If they are torn, so is the file.
pub struct DumpFile {
    format: &'static Format,
    bytes: Vec<u8>,
}

impl DumpFile {
    pub fn read(source: &Source) -> Result<Self> {
        let read = source.open().and_then(|file| Self::read_open(&file, &source.path(), LOCK_TIMEOUT));
        read.with_context(|| format!("cannot read {}", source.path().display()))
    }

    pub fn list(&self) -> Listing<'_> {
        self.format.list(&self.bytes)
    }

    pub fn bfd_mismatch(&self) -> Option<Mismatch> {
        opjitconv::mismatch(&self.bytes)
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn salvage(&self) -> Result<Vec<u8>> {
        Ok((self.format.salvage)(&self.bytes)?)
    }

    fn read_open(file: &File, path: &Path, timeout: Duration) -> Result<Self> {
        let format = formats::recognise(&read_start(file, formats::PREFIX_SIZE)?, path)
            .context("unknown magic number at offset 0; give an OProfile dump, a jitdump, a perf map or a code log")?;
        // libopagent drops a record when it waits 1 ms for the lock, so take it only if the file looks torn.
        let mut bytes = read_start(file, file.metadata()?.len())?;
        if format.is_torn(&bytes) {
            drop(bytes);
            bytes = read_start(file, length_between_writes(file, timeout)?)?;
        }
        Ok(Self { format, bytes })
    }
}

fn read_start(mut file: &File, length: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length.try_into()?).context("the file is larger than this machine's memory")?;
    file.rewind()?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Writers append whole records under the lock, so the bytes below this length can be read without it.
fn length_between_writes(file: &File, timeout: Duration) -> Result<u64> {
    let deadline = Instant::now() + timeout;
    loop {
        match flock(file, FlockOperation::NonBlockingLockShared) {
            Ok(()) => {
                let metadata = file.metadata();
                flock(file, FlockOperation::Unlock)?;
                return Ok(metadata?.len());
            }
            Err(Errno::WOULDBLOCK) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(1)),
            Err(Errno::WOULDBLOCK) => {
                bail!("another process holds its lock in the middle of a record; try again later")
            }
            // Where the file system has no locks, no writer holds one.
            Err(_) => return Ok(file.metadata()?.len()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::oprofile_dump;
    use rustix::fs::{CWD, Mode, mkfifoat};
    use std::io::Write;
    use tempfile::NamedTempFile;

    fn file_of(bytes: &[u8]) -> NamedTempFile {
        let mut file = NamedTempFile::new().unwrap();
        file.write_all(bytes).unwrap();
        file
    }

    fn locked_file_of(bytes: &[u8]) -> NamedTempFile {
        let file = file_of(bytes);
        flock(&file, FlockOperation::LockExclusive).unwrap();
        file
    }

    fn refusal(path: &Path) -> String {
        format!("{:#}", DumpFile::read(&Source::Path(path.into())).err().expect("a refusal"))
    }

    #[test]
    fn only_plain_digits_are_a_pid() {
        let path_of = |argument: &str| Source::from(OsString::from(argument)).path();
        assert_eq!(path_of("42"), Path::new("/tmp/.oprofile/jitdump/42.dump"));
        for argument in ["./42", "+42", "42.dump", "99999999999"] {
            assert_eq!(path_of(argument), Path::new(argument));
        }
    }

    #[test]
    fn a_record_being_written_is_waited_for() {
        let dump = oprofile_dump();
        let mut writer = locked_file_of(&dump[..60]);
        let reader = writer.reopen().unwrap();
        let reading =
            std::thread::spawn(move || DumpFile::read_open(&reader, Path::new("1.dump"), Duration::from_secs(60)));
        std::thread::sleep(Duration::from_millis(100));
        writer.write_all(&dump[60..]).unwrap();
        flock(&writer, FlockOperation::Unlock).unwrap();
        assert_eq!(reading.join().unwrap().unwrap().bytes, dump);
    }

    #[test]
    fn a_whole_dump_is_read_without_its_lock() {
        let writer = locked_file_of(&oprofile_dump());
        assert_eq!(
            DumpFile::read_open(&writer.reopen().unwrap(), Path::new("1.dump"), Duration::ZERO).unwrap().bytes,
            oprofile_dump()
        );
    }

    #[test]
    fn a_stalled_writer_is_not_called_damage() {
        let writer = locked_file_of(&oprofile_dump()[..60]);
        let error = DumpFile::read_open(&writer.reopen().unwrap(), Path::new("1.dump"), Duration::ZERO)
            .err()
            .expect("a refusal");
        assert!(error.to_string().contains("holds its lock"), "{error}");
    }

    #[test]
    fn a_tear_that_nobody_is_writing_is_damage_and_the_lock_is_given_back() {
        let file = file_of(&oprofile_dump()[..60]);
        let reader = file.reopen().unwrap();
        let dump = DumpFile::read_open(&reader, Path::new("1.dump"), Duration::ZERO).unwrap();
        assert_eq!(dump.list().damage[0].to_string(), "torn record at offset 48");
        assert_eq!(flock(&file, FlockOperation::NonBlockingLockExclusive), Ok(()));
    }

    #[test]
    fn what_is_no_dump_is_refused_without_waiting() {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("fifo");
        mkfifoat(CWD, &fifo, Mode::RWXU).unwrap();
        assert!(refusal(&fifo).contains("not a regular file"));
        assert!(refusal(folder.path()).contains("not a regular file"));
        assert!(refusal(&folder.path().join("absent")).contains("no such file"));
        assert!(refusal(file_of(b"\x7fELF").path()).contains("unknown magic number at offset 0"));
    }
}
