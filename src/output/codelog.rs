//! `code-PID.log`, the agent's own record of inline stacks, tiers and times, from which `opjvm` names samples.
//!
//! The file has two ways in. Code comes through an [`Output`](super::Output), as it does for any profiler. Classes,
//! threads and whatever else no other output takes come through [`CodeLog`], and never pass the fan-out.

use super::file::{self, Appender, Encoder};
use super::load_clock::LoadClock;
use super::paced::PacedAppender;
use super::spool::Spool;
use super::{Delivery, Health, Kind, LoadEvent, OpenError, Opened, OutputId, Setup};
use rustc_hash::FxHashMap;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use wire::code::{Depth, Method, Origin, Span, Tier};
use wire::format::codelog::{self as format, Header, RECENT_METHODS};
use wire::options::Options;
use wire::os::clock::monotonic_nanos;
use wire::os::place::{CreatedFile, Folder};
use wire::unwind::FrameReader;

/// Writes the records that are not code. Once the log has failed or closed, it takes nothing.
pub struct CodeLog {
    spool: Spool,
    last_time: Arc<AtomicU64>,
    is_closing: Arc<AtomicBool>,
    /// The time in its header.
    pub opened: u64,
}

impl CodeLog {
    /// `encode` appends one record with the time that it is given. Returns false if the log is behind or has ended.
    pub fn write(&self, encode: impl FnOnce(&mut Vec<u8>, u64)) -> bool {
        self.spool.push_unless_behind(|out| encode(out, self.last_time.load(Relaxed))) == Delivery::Taken
    }

    /// The same even if it is behind, for a small record that says what it lacks.
    pub fn write_always(&self, encode: impl FnOnce(&mut Vec<u8>, u64)) {
        self.spool.push_always(|out| encode(out, self.last_time.load(Relaxed)));
    }

    /// The bytes that wait to be written, or `None` unless the log is working.
    pub fn backlog(&self) -> Option<usize> {
        (self.spool.health() == Health::Working).then(|| self.spool.backlog())
    }

    pub fn has_failed(&self) -> bool {
        self.spool.health() == Health::Failed
    }

    /// From now on no record waits for the log's recorder to read the earlier ones.
    pub fn begin_closing(&self) {
        self.is_closing.store(true, Relaxed);
    }
}

struct LogEncoder {
    clock: LoadClock,
    /// The time of the latest load or unload. Other records repeat it, since a later one would keep loads from being
    /// dated back. It is read and written under the spool's lock, so the file's times never run back.
    last_time: Arc<AtomicU64>,
    frames: FrameReader,
    /// By the method's address, which the weak reference keeps from being used again. A redefined method is a new one.
    known: FxHashMap<usize, (u32, Weak<Method>)>,
    defined: u32,
    numbers: Vec<u32>,
}

impl Encoder for LogEncoder {
    fn depth(&self) -> Depth {
        Depth::WholeStacks
    }

    fn wants_frames(&self) -> bool {
        true
    }

    fn load(&mut self, out: &mut Vec<u8>, event: LoadEvent) {
        let (time, region) = (self.clock.load(event.time), event.region);
        self.last_time.store(time, Relaxed);
        if self.known.len() > RECENT_METHODS {
            self.known.clear();
        }
        self.numbers.clear();
        for method in region.compilation().map_or(&[][..], |compilation| compilation.methods()) {
            let (number, _) = self.known.entry(Arc::as_ptr(method) as usize).or_insert_with(|| {
                format::encode_method(out, time, method);
                self.defined += 1;
                (self.defined - 1, Arc::downgrade(method))
            });
            self.numbers.push(*number);
        }
        format::encode_load(out, time, region, &self.numbers, self.frames.read(region).rows());
        format::encode_bytes(out, time, region);
        if let Some(frame) = event.frame {
            frame.encode(out, time);
        }
        if let Some(offsets) = region.compilation().and_then(|compilation| compilation.safepoints.as_ref()) {
            format::encode_safepoints(out, time, region.start, offsets);
        }
        if event.origin == Origin::Live && region.compilation().is_some() {
            format::encode_compilation(out, time, region.start, event.time);
        }
    }

    fn unload(&mut self, out: &mut Vec<u8>, time: u64, span: Span) {
        let time = self.clock.unload(time);
        self.last_time.store(time, Relaxed);
        format::encode_unload(out, time, span.start);
    }

    fn trailer(out: &mut Vec<u8>) {
        format::encode_close(out, monotonic_nanos());
    }
}

pub(super) fn open(setup: &Setup) -> Result<Opened, OpenError> {
    let (log, place) = Folder::existing(&setup.options.folder())?.create(&format::log_name(std::process::id()))?;
    start(OutputId::User(Kind::Codelog), setup, log, place.path().to_owned(), Some(place), None)
}

/// In an empty file that a recorder has made. `released_from` is from its order.
pub fn open_in(id: OutputId, log: File, released_from: Option<u64>, setup: &Setup) -> Result<Opened, OpenError> {
    let path = fs::read_link(format!("/proc/self/fd/{}", log.as_raw_fd()));
    let path = path.unwrap_or_else(|_| format::log_name(std::process::id()).into());
    // The length of a log that is released says nothing of the room that it takes.
    let limit = if released_from.is_some() { u64::MAX } else { setup.options.limit };
    let options = &Options { limit, ..setup.options.clone() };
    start(id, &Setup { options, ..*setup }, log, path, None, released_from)
}

fn start(
    id: OutputId,
    setup: &Setup,
    log: File,
    path: PathBuf,
    place: Option<CreatedFile>,
    released_from: Option<u64>,
) -> Result<Opened, OpenError> {
    log::debug!("codelog: writing {}", path.display());
    Tier::ask();
    let (mut header, opened, is_closing) = (Vec::new(), monotonic_nanos(), Arc::<AtomicBool>::default());
    format::encode_header(&mut header, Header { pid: std::process::id(), time: opened });
    let (frames, known, numbers) = Default::default();
    let clock = LoadClock::new();
    let last_time = Arc::new(AtomicU64::new(clock.last_time()));
    let encoder = LogEncoder { clock, last_time: Arc::clone(&last_time), frames, known, defined: 0, numbers };
    let output = file::start_at(setup, path, place, encoder, || {
        let (appender, length) = Appender::with_header(log, &header)?;
        Ok((PacedAppender { appender, released_from, is_closing: Arc::clone(&is_closing) }, length))
    })?;
    let log = CodeLog { spool: output.spool.clone(), last_time, is_closing, opened };
    Ok(Opened { id, output: Box::new(output), log: Some(log) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::output::Output;
    use crate::output::spool::MAX_BACKLOG;
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::time::{Duration, Instant};
    use wire::code::{ClassVersion, Compilation, Content, FrameLayout, Region};
    use wire::format::codelog::Body;
    use wire::format::codelog::frame::LoggedFrame;

    const STUB: Region = Region { start: 0x100, code: &[0; 4], content: Content::Stub("stub") };

    /// The log that `work` leaves. The file is locked meanwhile, so all records wait in memory.
    fn written(work: impl FnOnce(&mut dyn Output, &CodeLog)) -> Vec<u8> {
        let file = tempfile::NamedTempFile::new().unwrap();
        let setup = Setup { options: &Options::default(), request_replay: || () };
        let Opened { mut output, log, .. } =
            open_in(OutputId::Recording(1), file.reopen().unwrap(), None, &setup).unwrap();
        let (log, locker) = (log.unwrap(), file.reopen().unwrap());
        assert!(file::try_lock(&locker));
        work(&mut *output, &log);
        drop(locker);
        output.close(Instant::now() + Duration::from_secs(60));
        assert!(!log.write(class(&[])), "a closed log takes nothing");
        fs::read(file.path()).unwrap()
    }

    fn class(source_map: &[u8]) -> impl FnOnce(&mut Vec<u8>, u64) {
        |out, time| ClassVersion { since: 0, name: "A", source: "", source_map, methods: Vec::new() }.encode(out, time)
    }

    fn bodies(log: &[u8]) -> Vec<Body<'_>> {
        format::decode(log).unwrap().1.map(|record| record.unwrap().body).collect()
    }

    #[test]
    fn the_load_that_fills_the_backlog_keeps_its_frame_and_a_log_that_is_behind_takes_no_class() {
        let layout = FrameLayout { size: 8, original_pc: 0, stubs: 0, exception_handler: 0, deopt_handlers: [0, 0] };
        let frame = LoggedFrame { start: STUB.start, layout, tail: &[] };
        let log = written(|output, log| {
            assert!(log.write(class(&vec![0; MAX_BACKLOG - 64])));
            assert_eq!(output.load(LoadEvent { frame: Some(&frame), ..LoadEvent::example(&STUB) }), Delivery::Taken);
            assert!(!log.write(class(&[])));
            assert_eq!((output.health(), log.backlog()), (Health::Behind, None));
        });
        let bodies = bodies(&log);
        assert!(matches!(bodies[..3], [Body::Class { .. }, Body::Load(_), Body::Bytes { .. }]));
        assert_eq!(bodies[3..], [Body::Frame(frame), Body::Close]);
    }

    #[test]
    fn a_record_that_is_not_code_repeats_the_time_before_it() {
        let log = written(|output, log| {
            output.load(LoadEvent::example(&STUB));
            log.write(class(&[]));
            output.unload(monotonic_nanos(), STUB.span());
            log.write(class(&[]));
        });
        let times: Vec<_> = format::decode(&log).unwrap().1.map(|record| record.unwrap().time).collect();
        assert_eq!(times.chunk_by(u64::eq).map(<[_]>::len).collect::<Vec<_>>(), [3, 2, 1]);
    }

    #[test]
    fn only_the_live_load_of_a_method_is_a_compilation_and_it_keeps_the_time_of_its_event() {
        let compilation = Compilation::example(&[Method::example(1, "A", "a", &[])], 4, Depth::WholeStacks, &[]);
        let method = |start| Region { start, content: Content::Method(&compilation), ..STUB };
        let log = written(|output, _| {
            output.load(LoadEvent::example(&STUB));
            output.load(LoadEvent { origin: Origin::Replay, ..LoadEvent::example(&method(0x200)) });
            output.load(LoadEvent { time: 77, ..LoadEvent::example(&method(0x300)) });
        });
        let mut bodies = bodies(&log);
        bodies.retain(|body| matches!(body, Body::Compilation { .. }));
        assert_eq!(bodies, [Body::Compilation { start: 0x300, posted: 77 }]);
    }

    #[test]
    fn half_a_record_that_a_panic_has_left_is_not_written() {
        let log = written(|_, log| {
            let half = |out: &mut Vec<u8>, _| {
                out.push(1);
                panic!("on purpose")
            };
            assert!(catch_unwind(AssertUnwindSafe(|| log.write(half))).is_err());
            assert!(log.write(class(&[])));
        });
        assert!(matches!(bodies(&log)[..], [Body::Class { .. }, Body::Close]));
    }
}
