//! OProfile: `/tmp/.oprofile/jitdump/PID.dump`, which opjitconv turns into an ELF file when operf ends.
//!
//! ```sh
//! operf java -agentpath:liboprofile_jvmti.so ... && opreport -l && opannotate --source
//! ```
//!
//! The built-in writer queues records, and appends them. The other queues calls, and makes them to libopagent.
//! Unless the user has named that library, it gets the loads and unloads, and the line records are appended beside it.

mod calls;
#[allow(unsafe_code)]
mod through_library;

use super::file::{self, Appender, Encoder};
use super::{LoadEvent, OpenError, Output, Setup};
use calls::CallEncoder;
use through_library::ThroughLibrary;
use wire::code::{Span, Spelling, TierMark};
use wire::format::oprofile::{self as format, DUMP_FOLDER, Target};
use wire::libopagent::Libopagent;
use wire::options::{Opagent, Options};
use wire::os::clock::{wall_seconds, wall_seconds_at};
use wire::os::place::dump_folder;

struct DumpEncoder(Spelling);

impl Encoder for DumpEncoder {
    fn load(&mut self, out: &mut Vec<u8>, LoadEvent { time, region, .. }: LoadEvent) {
        let time = wall_seconds_at(time);
        format::encode_load(out, time, region.start, self.0.region(region), region.code);
        if let Some(lines) = region.line_starts() {
            format::encode_lines(out, time, region.start, lines);
        }
    }

    fn unload(&mut self, out: &mut Vec<u8>, time: u64, span: Span) {
        format::encode_unload(out, wall_seconds_at(time), span.start);
    }

    fn trailer(out: &mut Vec<u8>) {
        format::encode_close(out, wall_seconds());
    }
}

pub(super) fn open(setup: &Setup) -> Result<Box<dyn Output>, OpenError> {
    let mut library = chosen_library(setup.options)?;
    let named = matches!(setup.options.opagent, Some(Opagent::Library(_)));
    let folder = dump_folder()?;
    if let Some(unused) = library.take_if(|_| folder.others_can_swap_files()) {
        log::log!(
            if named { log::Level::Warn } else { log::Level::Debug },
            "not using {}: it opens the dump by name, and another user could replace files in {DUMP_FOLDER}; \
             the built-in writer takes over. To use the library, let root own both folders with mode 1777",
            unused.path().display()
        );
    }
    let (dump, place) = folder.create(&format::dump_name(std::process::id()))?;
    let spelling = setup.spelling(TierMark::AtEnd);
    let (path, arch) = (place.path().display(), setup.options.bfd_arch);
    match library {
        Some(library) => {
            log::debug!("oprofile: writing {path} with libopagent ({})", library.path().display());
            file::start(setup, place, CallEncoder::new(spelling, !named), || ThroughLibrary::open(library, &dump, arch))
        }
        None => {
            log::debug!("oprofile: writing {path} with the built-in writer");
            file::start(setup, place, DumpEncoder(spelling), || Appender::with_header(dump, &native_header(arch)?))
        }
    }
}

/// The second line of `version`.
pub fn describe_writer(options: &Options) -> Result<String, OpenError> {
    Ok(match chosen_library(options)? {
        Some(library) => library.describe(),
        None => "libopagent is not in use: the built-in writer is".into(),
    })
}

fn chosen_library(options: &Options) -> Result<Option<Libopagent>, OpenError> {
    match &options.opagent {
        Some(Opagent::Builtin) => Ok(None),
        Some(Opagent::Library(path)) => Libopagent::load(path).map(Some).map_err(OpenError::Unavailable),
        Some(Opagent::Auto) | None => Ok(Libopagent::installed()),
    }
}

fn native_header(arch: Option<u32>) -> std::io::Result<Vec<u8>> {
    let unknown = || std::io::Error::other("the built-in writer does not know this processor, so install libopagent");
    let mut header = Vec::new();
    let native = Target::NATIVE.ok_or_else(unknown)?;
    format::encode_header(&mut header, wall_seconds(), Target { arch: arch.unwrap_or(native.arch), ..native });
    Ok(header)
}
