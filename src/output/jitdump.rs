//! perf and samply: `jit-PID.dump`, with code, lines, unwind tables and the time of each load.
//!
//! ```sh
//! perf record -k mono -o raw java -agentpath:liboprofile_jvmti.so=output=jitdump ...
//! perf inject --jit -i raw -o jit && perf report -i jit
//! ```

use super::file::{self, Appender, Encoder};
use super::load_clock::LoadClock;
use super::perf_unwind::UnwindRecords;
use super::{LoadEvent, OpenError, Output, Setup};
use crate::os::marker::Marker;
use wire::code::{Region, Span, Spelling, TierMark};
use wire::format::jitdump::{self as format, Header, Load};
use wire::os::clock::monotonic_nanos;
use wire::os::place::Folder;

struct JitdumpEncoder {
    spelling: Spelling,
    clock: LoadClock,
    unwind: UnwindRecords,
    pid: u32,
    loads: u64,
    _marker: Marker,
}

impl Encoder for JitdumpEncoder {
    fn load(&mut self, out: &mut Vec<u8>, LoadEvent { time, region, .. }: LoadEvent) {
        let name = self.spelling.region(region);
        for (stretch, unwind) in self.unwind.loads(region) {
            let (time, address) = (self.clock.load(time), region.start + stretch.start as u64);
            let code = &region.code[stretch];
            if !unwind.data.is_empty() {
                format::encode_unwind(out, time, unwind);
            }
            if address == region.start
                && let Some(lines) = (Region { code, ..*region }).line_starts()
            {
                format::encode_lines(out, time, address, lines);
            }
            self.loads += 1;
            format::encode_load(out, time, Load { pid: self.pid, index: self.loads, address, name, code });
        }
    }

    fn unload(&mut self, _out: &mut Vec<u8>, time: u64, _span: Span) {
        self.clock.unload(time);
    }

    fn trailer(out: &mut Vec<u8>) {
        format::encode_close(out, monotonic_nanos());
    }
}

pub(super) fn open(setup: &Setup) -> Result<Box<dyn Output>, OpenError> {
    let pid = std::process::id();
    let (dump, place) = Folder::existing(&setup.options.folder())?.create(&format::dump_name(pid))?;
    let marker = Marker::new(&dump).map_err(|cause| {
        place.remove();
        OpenError::Unavailable(format!(
            "cannot map {} as executable, which is how perf finds it ({cause}): give dir= a folder that is not noexec",
            place.path().display()
        ))
    })?;
    log::debug!("jitdump: writing {}", place.path().display());
    let mut header = Vec::new();
    format::encode_header(&mut header, Header::native(pid, monotonic_nanos()));
    let spelling = setup.spelling(TierMark::AfterName);
    let encoder = JitdumpEncoder {
        spelling,
        clock: LoadClock::new(),
        unwind: UnwindRecords::default(),
        pid,
        loads: 0,
        _marker: marker,
    };
    file::start(setup, place, encoder, || Appender::with_header(dump, &header))
}
