use super::*;

/// Version 1, spelled out. Recordings with these bytes exist: never change them to suit the code.
const PINNED: [&[u8]; 9] = [
    b"OPJVMSMP\x01\x00\x00\x00",                   // header
    b"\x49\x00\x00\x00\x3d\xe5\xc9\x3f",           // size and checksum
    b"\x00\x07\xac\x02\x04main",                   // thread
    b"\x01\x04\x08\x05a.B.c\x05(int)\x08a/B.java", // frame: C2 OSR, line 8
    b"\x01\x11\x00\x02\xcf\x80\x00\x07libm.so",    // frame: native
    b"\x02\xe8\x07\x00\x01\x00\x02\x00\x01",       // sample at 1000
    b"\x02\x7f\x00\x01\x01\x00",                   // sample at 999, which keeps one frame
    b"\x03\x00\xc8\x01\x01\x01\x00",               // 200 samples with no time
    b"\x04\xca\x01",                               // end
];

#[derive(Clone, Debug, Default, PartialEq)]
struct Contents {
    threads: Vec<Thread>,
    frames: Vec<Frame>,
    samples: Vec<(u32, Option<u64>, u64, Vec<u32>)>,
}

impl Sink for Contents {
    fn thread(&mut self, thread: Thread) -> Result<()> {
        self.threads.push(thread);
        Ok(())
    }

    fn frame(&mut self, frame: Frame) -> Result<()> {
        self.frames.push(frame);
        Ok(())
    }

    fn sample(&mut self, sample: Sample) -> Result<()> {
        assert!((sample.thread as usize) < self.threads.len() && !sample.stack.is_empty() && sample.count > 0);
        assert!(sample.stack.iter().all(|&frame| (frame as usize) < self.frames.len()));
        self.samples.push((sample.thread, sample.time, sample.count, sample.stack.to_vec()));
        Ok(())
    }
}

fn pinned_contents() -> Contents {
    let osr = Kind::Compiled(Some(Tier { compiler: Compiler::C2, is_osr: true }));
    Contents {
        threads: vec![Thread { pid: 7, tid: 300, name: "main".into() }],
        frames: vec![
            Frame { kind: osr, name: "a.B.c".into(), parameters: "(int)".into(), file: "a/B.java".into(), line: 8 },
            Frame { kind: Kind::Native, name: "π".into(), parameters: "".into(), file: "libm.so".into(), line: 0 },
        ],
        samples: vec![(0, Some(1000), 1, vec![0, 1]), (0, Some(999), 1, vec![0]), (0, None, 200, vec![0, 0])],
    }
}

fn encode(contents: &Contents) -> Result<Vec<u8>> {
    let mut writer = Writer::new(Vec::new())?;
    contents.threads.iter().try_for_each(|thread| writer.thread(thread.clone()))?;
    contents.frames.iter().try_for_each(|frame| writer.frame(frame.clone()))?;
    for &(thread, time, count, ref stack) in &contents.samples {
        writer.sample(Sample { thread, time, count, stack })?;
    }
    writer.finish()
}

fn decode(bytes: &[u8]) -> Result<Contents, Fault> {
    let mut contents = Contents::default();
    read(bytes, &mut contents).map(|()| contents).map_err(|error| error.downcast().unwrap())
}

/// A file of one block with a right checksum.
fn sealed(records: &[u8]) -> Vec<u8> {
    [PINNED[0], &(records.len() as u32).to_le_bytes(), &crc32fast::hash(records).to_le_bytes(), records].concat()
}

#[test]
fn version_1_is_read_and_written_byte_for_byte() {
    assert_eq!(decode(&PINNED.concat()), Ok(pinned_contents()));
    assert_eq!(encode(&pinned_contents()).unwrap(), PINNED.concat());
}

#[test]
fn kinds_keep_their_numbers() {
    let name = |kind| match kind {
        Kind::Compiled(tier) => tier.map_or("-", Tier::name).to_owned(),
        Kind::Inlined(tier) => format!("in:{}", tier.map_or("-", Tier::name)),
        other => format!("{other:?}"),
    };
    let expected = "- c1 c1-osr c2 c2-osr jvmci jvmci-osr in:- in:c1 in:c1-osr in:c2 in:c2-osr in:jvmci in:jvmci-osr \
                    Interpreter Stub Jvm Native Kernel Unknown";
    assert_eq!(kinds().map(name).collect::<Vec<_>>().join(" "), expected);
}

#[test]
fn many_blocks_threads_and_extreme_times_come_back() {
    let mut contents = pinned_contents();
    contents.threads.push(Thread { pid: u32::MAX, tid: u32::MAX, name: "n".repeat(3 * BLOCK_SIZE) });
    for n in 0..30_000_u32 {
        let time = [None, Some(0), Some(u64::MAX), Some(1 << 63), Some(n.into())][n as usize % 5];
        contents.samples.push((n % 2, time, 1 + u64::from(n % 3), (0..=n % 7).map(|bit| n >> bit & 1).collect()));
    }
    assert!(decode(&encode(&contents).unwrap()) == Ok(contents));
    assert_eq!(decode(&encode(&Contents::default()).unwrap()), Ok(Contents::default()));
}

#[test]
fn a_file_cut_anywhere_is_called_cut() {
    let whole = PINNED.concat();
    (0..whole.len()).for_each(|length| assert_eq!(decode(&whole[..length]), Err(Fault::Cut), "{length}"));
    assert_eq!(decode(&sealed(&PINNED[2..8].concat())), Err(Fault::Cut), "whole blocks, but no end marker");
}

#[test]
fn every_flipped_bit_is_noticed() {
    for bit in 0..PINNED.concat().len() * 8 {
        let mut bytes = PINNED.concat();
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert!(decode(&bytes).is_err(), "{bit}");
    }
}

#[test]
fn a_newer_or_foreign_file_is_named_as_such() {
    assert_eq!(decode(b"OPJVMSMP\x02\0\0\0"), Err(Fault::Newer(2)));
    assert_eq!(decode(b"PERFILE2\x68\0\0\0"), Err(Fault::Foreign));
}

#[test]
fn nonsense_under_a_right_checksum_is_refused() {
    let huge = b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01";
    let cases: [(&[&[u8]], &str); 10] = [
        (&[b"\x09"], "an unknown record"),
        (&[b"\0\0\0", huge], "a bad text"),
        (&[b"\0\0\0\x01\xff"], "a bad text"),
        (&[b"\x01\x14"], "an unknown kind of frame"),
        (&[b"\x03\x01\x01\0\x01\0"], "an unknown thread"),
        (&[b"\x03\0\x01\0\x01\x02"], "an unknown frame"),
        (&[b"\x03\0\x01\x01\0"], "a bad stack"),
        (&[b"\x03\0\x01\0", huge], "a bad number"),
        (&[b"\x03\0\x01\0\x01\0\x03\0", huge], "a bad count"),
        (&[b"\x04\0\0"], "bytes after the end marker"),
    ];
    for (records, what) in cases {
        let file = sealed(&[&PINNED[2..5], records].concat().concat());
        assert_eq!(decode(&file), Err(Fault::Damaged { what, offset: 12 }));
    }
    // Any byte with any value: the sink checks whatever gets through.
    let records = PINNED[2..].concat();
    for (at, value) in (0..records.len()).flat_map(|at| (0..=255).map(move |value| (at, value))) {
        let _ = decode(&sealed(&[&records[..at], &[value], &records[at + 1..]].concat()));
    }
}

#[test]
fn the_writer_refuses_what_could_not_be_read_back() {
    for sample in [(1, None, 1, vec![0]), (0, None, 1, vec![2]), (0, None, 1, vec![]), (0, None, u64::MAX, vec![0])] {
        let mut contents = pinned_contents();
        contents.samples.push(sample);
        assert!(encode(&contents).is_err());
    }
}
