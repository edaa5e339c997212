//! The calls that wait to be made to libopagent, with their arguments laid out as it takes them.

use crate::output::LoadEvent;
use crate::output::file::Encoder;
use wire::code::{Span, Spelling};
use wire::format::oprofile as format;
use wire::libopagent::Line;

/// A call is these words, and then its two arrays.
const HEADER_WORDS: usize = 5;
const WORD: usize = size_of::<u64>();
const LOAD: u64 = 0;
const LINES: u64 = 1;
const UNLOAD: u64 = 2;
const CLOSE: u64 = 3;
const LINE_RECORD: u64 = 4;

#[derive(Debug, PartialEq)]
pub enum Call<'a> {
    /// `name` ends with a NUL.
    Load {
        address: u64,
        name: &'a [u8],
        code: &'a [u8],
    },
    Lines {
        address: u64,
        lines: Lines<'a>,
    },
    Unload {
        address: u64,
    },
    Close,
    /// No call, but a whole record that lacks only its time. It is appended without the library.
    LineRecord(&'a [u8]),
}

#[derive(Debug, PartialEq)]
pub struct Lines<'a> {
    /// Two words for each: the address, and the line with its file's offset in `files`.
    entries: &'a [u8],
    /// Each ends with a NUL.
    pub files: &'a [u8],
}

impl Lines<'_> {
    pub fn iter(&self) -> impl Iterator<Item = Line> {
        self.entries.as_chunks::<WORD>().0.as_chunks().0.iter().map(|&[address, rest]| {
            let (address, rest) = (u64::from_ne_bytes(address), u64::from_ne_bytes(rest));
            Line { address, number: rest as u32, file: (rest >> 32) as usize }
        })
    }
}

/// Takes the next call off `queued`, with the size of the record that it makes.
pub fn take<'a>(queued: &mut &'a [u8]) -> Option<(Call<'a>, u64)> {
    let header = queued.split_off(..HEADER_WORDS * WORD)?.as_chunks::<WORD>().0;
    let [kind, record_size, address, first, second] = std::array::from_fn(|index| u64::from_ne_bytes(header[index]));
    let (first, second) = (queued.split_off(..first as usize)?, queued.split_off(..second as usize)?);
    let call = match kind {
        LOAD => Call::Load { address, name: first, code: second },
        LINES => Call::Lines { address, lines: Lines { entries: first, files: second } },
        UNLOAD => Call::Unload { address },
        LINE_RECORD => Call::LineRecord(first),
        _ => Call::Close,
    };
    Some((call, record_size))
}

fn put(out: &mut Vec<u8>, kind: u64, record_size: usize, address: u64, first: &[u8], second: &[u8]) {
    let header: [u64; HEADER_WORDS] = [kind, record_size as u64, address, first.len() as u64, second.len() as u64];
    out.extend_from_slice(header.map(u64::to_ne_bytes).as_flattened());
    out.extend_from_slice(first);
    out.extend_from_slice(second);
}

pub struct CallEncoder {
    spelling: Spelling,
    /// The library takes longer for a method's lines than for all the rest, since it writes and seeks twice.
    bypasses_for_lines: bool,
    entries: Vec<u8>,
    texts: Vec<u8>,
}

impl CallEncoder {
    pub fn new(spelling: Spelling, bypasses_for_lines: bool) -> Self {
        Self { spelling, bypasses_for_lines, entries: Vec::new(), texts: Vec::new() }
    }
}

/// Returns its offset.
fn put_text(texts: &mut Vec<u8>, text: &str) -> u64 {
    let offset = texts.len();
    texts.extend_from_slice(text.as_bytes());
    texts.push(0);
    offset as u64
}

/// The library dates each record itself.
impl Encoder for CallEncoder {
    fn load(&mut self, out: &mut Vec<u8>, LoadEvent { region, .. }: LoadEvent) {
        let Self { spelling, bypasses_for_lines, entries, texts } = self;
        let name = spelling.region(region);
        texts.clear();
        put_text(texts, name);
        put(out, LOAD, format::load_size(name, region.code), region.start, texts, region.code);
        let Some(lines) = region.line_starts() else { return };
        texts.clear();
        entries.clear();
        if *bypasses_for_lines {
            format::encode_lines(entries, 0, region.start, lines);
            return put(out, LINE_RECORD, entries.len(), region.start, entries, &[]);
        }
        let mut last: Option<(&str, u64)> = None;
        let size = format::lines_size(lines.map(|(address, line, file)| {
            last.take_if(|&mut (other, _)| !std::ptr::eq(other, file));
            let &mut (_, offset) = last.get_or_insert_with(|| (file, put_text(texts, file)));
            entries.extend_from_slice([address, offset << 32 | u64::from(line)].map(u64::to_ne_bytes).as_flattened());
            file
        }));
        put(out, LINES, size, region.start, entries, texts);
    }

    fn unload(&mut self, out: &mut Vec<u8>, _time: u64, span: Span) {
        put(out, UNLOAD, format::UNLOAD_SIZE, span.start, &[], &[]);
    }

    fn trailer(out: &mut Vec<u8>) {
        put(out, CLOSE, format::CLOSE_SIZE, 0, &[], &[]);
    }

    fn size_in_file(mut queued: &[u8]) -> u64 {
        std::iter::from_fn(|| take(&mut queued)).map(|(_, size)| size).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::super::DumpEncoder;
    use super::*;
    use wire::code::{Compilation, Content, Depth, Method, Region};

    fn all_records<E: Encoder>(mut encoder: E) -> Vec<u8> {
        let methods = [Method::example(1, "A", "a", &[(0, 5), (4, 6)]), Method::example(2, "Other", "b", &[(0, 9)])];
        let stacks: &[(u32, &[_])] = &[(1, &[(0, 0)]), (2, &[(0, 4)]), (3, &[(1, 0), (0, 4)])];
        let compilation = Compilation::example(&methods, 3, Depth::Innermost, stacks);
        let region = Region { start: 64, code: &[1, 2, 3], content: Content::Method(&compilation) };
        let mut out = Vec::new();
        encoder.load(&mut out, LoadEvent::example(&region));
        encoder.unload(&mut out, 0, region.span());
        E::trailer(&mut out);
        out
    }

    #[test]
    fn the_calls_have_the_arguments_and_the_sizes_of_the_built_in_writers_records() {
        let queued = all_records(CallEncoder::new(Spelling::default(), false));
        let mut rest = &queued[..];
        let (calls, sizes): (Vec<_>, Vec<_>) = std::iter::from_fn(|| take(&mut rest)).unzip();
        let dump = all_records(DumpEncoder(Spelling::default()));
        assert_eq!(sizes, format::Records::bare(&dump).map(|record| record.unwrap().size as u64).collect::<Vec<_>>());
        assert_eq!(CallEncoder::size_in_file(&queued), dump.len() as u64);
        let [load, Call::Lines { address: 64, lines }, Call::Unload { address: 64 }, Call::Close] = &calls[..] else {
            panic!("{calls:?}")
        };
        assert_eq!(load, &Call::Load { address: 64, name: b"Ldemo/A;a()V\0", code: &[1, 2, 3] });
        assert_eq!(lines.files, b"demo/A.java\0demo/Other.java\0");
        let entries: Vec<_> = lines.iter().map(|line| (line.address, line.number, line.file)).collect();
        assert_eq!(entries, [(64, 5, 0), (65, 6, 0), (66, 9, 12), (67, 9, 12)]);
    }
}
