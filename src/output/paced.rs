//! Keeps a code log from running far ahead of the recorder that reads it.
//!
//! The log may be in memory that counts as the JVM's, so a recorder that has been stopped must not make it grow for
//! ever. Records then wait in the spool, as they do for a locked file.

use super::file::Appender;
use super::spool::{Drain, Groups};
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MAX_UNREAD: u64 = 16 << 20;

pub struct PacedAppender {
    pub appender: Appender,
    /// As [`wire::format::recorder::Order::log_released_from`].
    pub released_from: Option<u64>,
    /// The JVM's exit waits for no recorder, so the rest is written at once.
    pub is_closing: Arc<AtomicBool>,
}

impl PacedAppender {
    /// What the recorder has read is a hole, which reads as zeros. A record's own zeros let only one more write through.
    fn is_far_ahead(&self) -> bool {
        let (Appender { file, length, .. }, mut bytes) = (&self.appender, [0; 256]);
        let offset = length.checked_sub(MAX_UNREAD).filter(|&offset| self.released_from.is_some_and(|it| offset >= it));
        offset.is_some_and(|offset| file.read_exact_at(&mut bytes, offset).is_ok() && bytes != [0; 256])
    }
}

impl Drain for PacedAppender {
    fn write(&mut self, groups: Groups) -> io::Result<usize> {
        if self.is_far_ahead() && !self.is_closing.load(Relaxed) { Ok(0) } else { self.appender.write(groups) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    #[test]
    fn only_a_log_that_is_released_waits_for_its_reader_and_only_until_it_closes() {
        let open = |released_from| {
            let (appender, _) = Appender::with_header(tempfile::tempfile().unwrap(), b"").unwrap();
            PacedAppender { appender, released_from, is_closing: Arc::default() }
        };
        let piece = vec![1; MIB];
        let fill =
            |log: &mut PacedAppender| (0..20).take_while(|_| log.write(Groups::single(&piece)).unwrap() > 0).count();
        assert_eq!(fill(&mut open(None)), 20);
        let mut log = open(Some(MIB as u64));
        assert_eq!(fill(&mut log), 17);
        log.appender.file.write_all_at(&vec![0; 2 * MIB], MIB as u64).unwrap();
        assert_eq!(fill(&mut log), 2);
        log.is_closing.store(true, Relaxed);
        assert_eq!(fill(&mut log), 20);
    }
}
