use super::*;
use crate::testing::counting_allocator::allocated_during;
use proptest::collection::vec;
use proptest::prelude::*;

#[derive(Clone, Debug, PartialEq)]
enum Plain {
    Load(u64, String, Vec<u8>),
    Lines(u64, Vec<(u64, u32, String)>),
    Unload(u64),
    Close,
}

const TARGET: Target = Target { arch: 1, mach: 2, name: c"target" };

fn records() -> impl Strategy<Value = Vec<(u64, Plain)>> {
    let record = prop_oneof![
        (1..u64::MAX, "[^\0]{0,20}", vec(any::<u8>(), 0..20)).prop_map(|(at, name, code)| Plain::Load(at, name, code)),
        (any::<u64>(), vec((any::<u64>(), any::<u32>(), "[^\0]{0,9}"), 0..4))
            .prop_map(|(at, lines)| Plain::Lines(at, lines)),
        any::<u64>().prop_map(Plain::Unload),
        Just(Plain::Close),
    ];
    vec((any::<u64>(), record), 0..6)
}

fn encode(records: &[(u64, Plain)]) -> Vec<u8> {
    let mut out = Vec::new();
    encode_header(&mut out, 77, TARGET);
    for (time, record) in records {
        match record {
            Plain::Load(at, name, code) => encode_load(&mut out, *time, *at, name, code),
            Plain::Lines(at, lines) => encode_lines(&mut out, *time, *at, lines.iter().map(|l| (l.0, l.1, &*l.2))),
            Plain::Unload(at) => encode_unload(&mut out, *time, *at),
            Plain::Close => encode_close(&mut out, *time),
        }
    }
    out
}

fn plain(body: Body) -> Plain {
    let text = |text: &CStr| text.to_str().unwrap().to_owned();
    match body {
        Body::Load { address, name, code, .. } => Plain::Load(address, text(name), code.into()),
        Body::Lines { address, entries } => {
            Plain::Lines(address, entries.map(|e| (e.address, e.line, text(e.file))).collect())
        }
        Body::Unload { address } => Plain::Unload(address),
        Body::Close => Plain::Close,
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded::config())]

    #[test]
    fn what_is_encoded_is_decoded(records in records()) {
        let dump = encode(&records);
        let (header, decoded) = decode(&dump).unwrap();
        prop_assert_eq!(header, Header { time: 77, target: TARGET });
        prop_assert_eq!(decoded.map(Result::unwrap).map(|record| (record.time, plain(record.body))).collect::<Vec<_>>(), records);
    }

    #[test]
    fn a_damaged_dump_is_read_without_allocating_and_is_whole_up_to_its_fault(
        records in records(),
        damage in vec((any::<prop::sample::Index>(), prop_oneof![any::<u32>(), 0..300u32, Just(u32::MAX)]), 1..4),
        cut in 0..12usize,
    ) {
        let mut dump = encode(&records);
        for (place, value) in damage {
            let at = place.index(dump.len() / 4) * 4;
            dump.patch_u32(at, value);
        }
        dump.truncate(dump.len() - cut);
        let (fault, allocated) = allocated_during(|| {
            decode(&dump).ok()?.1.find_map(|record| match record {
                Ok(Record { body: Body::Lines { entries, .. }, size, .. }) => {
                    assert!(entries.count() * 13 <= size);
                    None
                }
                other => other.err(),
            })
        });
        prop_assert_eq!(allocated, 0);
        if let Some(fault) = fault {
            prop_assert!(decode(&dump[..fault.offset]).unwrap().1.all(|record| record.is_ok()));
        }
    }
}
