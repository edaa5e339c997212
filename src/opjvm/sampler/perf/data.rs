//! The container of `perf.data`: its header, and its stream of records, which may be compressed.
//!
//! The crate `linux-perf-data` allocates whatever size the file claims, so one wrong byte aborts the process. Here
//! memory grows only with what has been read.

use crate::sampler::perf_records::require;
use byteorder::{NativeEndian, ReadBytesExt};
use linux_perf_event_reader::{Endianness, PerfEventAttr, RawEventRecord, RecordParseInfo, RecordType};
use rustc_hash::FxHashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Take};
use zstd::stream::raw::{Decoder, Operation};

const MAGIC: u64 = u64::from_le_bytes(*b"PERFILE2");
const RECORD_HEADER: usize = 8;
// The records that perf itself adds to the kernel's.
const FIRST_OWN_TYPE: u32 = 64;
const FINISHED_ROUND: u32 = 68;
const COMPRESSED: u32 = 81;
const COMPRESSED_2: u32 = 83;

pub enum Item<'a> {
    Record(RawEventRecord<'a>),
    /// perf has emptied every CPU's buffer once more. Nothing that follows is older than the round before this one.
    Round,
}

pub struct PerfData {
    /// The first is the sampled one. Others are its twins on other kinds of core, or carry no samples.
    pub events: Vec<PerfEventAttr>,
    layouts: Layouts,
    data: Take<BufReader<File>>,
}

/// How the records of each event are laid out.
struct Layouts {
    first: RecordParseInfo,
    by_id: FxHashMap<u64, RecordParseInfo>,
}

impl PerfData {
    pub fn open(file: File) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(1 << 18, file);
        let mut header = [0; 7];
        file.read_u64_into::<NativeEndian>(&mut header)?;
        let [magic, _, event_size, events_at, events_size, data_at, data_size] = header;
        // perf fills in the size of its data when it ends.
        require(magic == MAGIC && data_size > 0 && event_size > 16)?;
        let (mut events, mut by_id) = (Vec::new(), FxHashMap::default());
        for entry in section(&mut file, events_at, events_size)?.chunks_exact(event_size as usize) {
            let (event, mut ids) = entry.split_at(entry.len() - 16);
            let event = PerfEventAttr::parse::<_, NativeEndian>(event)?.0;
            let ids = section(&mut file, ids.read_u64::<NativeEndian>()?, ids.read_u64::<NativeEndian>()?)?;
            let layout = RecordParseInfo::new(&event, Endianness::NATIVE);
            by_id.extend(ids.as_chunks().0.iter().map(|&id| (u64::from_ne_bytes(id), layout)));
            events.push(event);
        }
        let first = RecordParseInfo::new(events.first().ok_or(ErrorKind::InvalidData)?, Endianness::NATIVE);
        file.seek(SeekFrom::Start(data_at))?;
        Ok(Self { events, layouts: Layouts { first, by_id }, data: file.take(data_size) })
    }

    /// In the order of the file.
    pub fn read<E: From<io::Error>>(mut self, mut each: impl FnMut(Item) -> Result<(), E>) -> Result<(), E> {
        let (mut decoder, mut record) = (Decoder::new()?, Vec::new());
        // A record can be split between two compressed ones.
        let (mut unpacked, mut chunk) = (Vec::new(), vec![0; 1 << 18]);
        while !self.data.fill_buf()?.is_empty() {
            record.resize(RECORD_HEADER, 0);
            self.data.read_exact(&mut record)?;
            record.resize(record_size(&record)?, 0);
            self.data.read_exact(&mut record[RECORD_HEADER..])?;
            let Some(mut packed) = compressed_part(&record)? else {
                self.layouts.deliver(&record, &mut each)?;
                continue;
            };
            loop {
                let progress = decoder.run_on_buffers(packed, &mut chunk)?;
                packed = &packed[progress.bytes_read..];
                unpacked.extend_from_slice(&chunk[..progress.bytes_written]);
                let mut rest = &unpacked[..];
                while rest.len() >= RECORD_HEADER
                    && let Some(inner) = rest.split_off(..record_size(rest)?)
                {
                    self.layouts.deliver(inner, &mut each)?;
                }
                unpacked.drain(..unpacked.len() - rest.len());
                if packed.is_empty() && progress.bytes_written < chunk.len() {
                    break;
                }
            }
        }
        Ok(require(self.data.limit() == 0)?)
    }
}

impl Layouts {
    fn deliver<E: From<io::Error>>(
        &self,
        mut record: &[u8],
        each: &mut impl FnMut(Item) -> Result<(), E>,
    ) -> Result<(), E> {
        let (kind, misc) = (record.read_u32::<NativeEndian>()?, record.read_u16::<NativeEndian>()?);
        let mut record = RawEventRecord::new(RecordType(kind), misc, record[2..].into(), self.first);
        match kind {
            FINISHED_ROUND => each(Item::Round),
            FIRST_OWN_TYPE.. => Ok(()),
            _ => {
                record.parse_info = *record.id().and_then(|id| self.by_id.get(&id)).unwrap_or(&self.first);
                each(Item::Record(record))
            }
        }
    }
}

fn section(file: &mut BufReader<File>, offset: u64, size: u64) -> io::Result<Vec<u8>> {
    // Far more than the events of the largest machine take.
    require(size <= 16 << 20)?;
    let mut bytes = vec![0; size as usize];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes).map(|()| bytes)
}

fn record_size(header: &[u8]) -> io::Result<usize> {
    let size = usize::from(u16::from_ne_bytes([header[6], header[7]]));
    require(size >= RECORD_HEADER).map(|()| size)
}

fn compressed_part(record: &[u8]) -> io::Result<Option<&[u8]>> {
    let (mut header, mut body) = record.split_at(RECORD_HEADER);
    Ok(match header.read_u32::<NativeEndian>()? {
        COMPRESSED => Some(body),
        COMPRESSED_2 => {
            let size = body.read_u64::<NativeEndian>()?;
            Some(body.get(..size as usize).ok_or(ErrorKind::InvalidData)?)
        }
        _ => None,
    })
}
