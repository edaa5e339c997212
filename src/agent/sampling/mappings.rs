//! Tells `opjvm` where the process has code, as the kernel would for another sampler.

use super::Sink;
use rustc_hash::FxBuildHasher;
use std::fs;
use std::hash::BuildHasher;
use wire::format::samples::Body;
use wire::os::clock::monotonic_nanos;
use wire::os::libraries::{self, LoadWatch};
use wire::os::library_memory::Memory;
use wire::os::maps::MapsLine;

/// Only if a library has been loaded since they were last sent.
pub fn send(loads: &mut LoadWatch, sink: &Sink) {
    loads.check(|since| {
        let Ok(all) = fs::read("/proc/self/maps") else { return false };
        let lines = &code_lines(&all);
        sink.push(monotonic_nanos(), 0, Body::Mappings { since, lines })
    });
}

/// The lines of `/proc/self/maps` that are of code, each after a digest of its library's headers. Only that tells a
/// library from one that has taken its path, its inode and its address.
fn code_lines(maps: &[u8]) -> Vec<u8> {
    let (libraries, memory) = (libraries::parse(maps), Memory::open().ok());
    let line = |line: &[u8]| {
        let start = MapsLine::parse(line).filter(|line| line.is_code)?.addresses.start;
        let library = libraries.iter().find(|library| library.presence.code.contains(&start));
        let headers = library.zip(memory.as_ref()).and_then(|(library, memory)| memory.first_page(library));
        Some([format!("{:x} ", FxBuildHasher.hash_one(headers)).as_bytes(), line].concat())
    };
    maps.split_inclusive(|&byte| byte == b'\n').filter_map(line).flatten().collect()
}
