//! Reads the encoder's output back with gimli.

use super::*;
use crate::code::UnwindTable;
use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, LittleEndian, RegisterRule, UnwindContext, UnwindExpression,
    UnwindSection, X86_64,
};
use proptest::prelude::*;

const CODE: u64 = 0x7000_0000;

/// The rule at each offset, found through the header as perf finds it.
fn decode(data: &[u8], size: u32, offsets: &[u32]) -> Vec<Rule> {
    let (frame, header) = data.split_at(data.len() - HEADER_SIZE);
    let address = CODE + u64::from(size.next_multiple_of(8));
    let bases = BaseAddresses::default().set_eh_frame(address).set_eh_frame_hdr(address + frame.len() as u64);
    let header = EhFrameHdr::new(header, LittleEndian).parse(&bases, 8).unwrap();
    let section = EhFrame::new(frame, LittleEndian);
    let bytes = |expression: UnwindExpression<usize>| &frame[expression.offset..][..expression.length];
    let rule_at = |&offset: &u32| {
        let (mut context, pc) = (UnwindContext::new(), CODE + u64::from(offset));
        let table = header.table().unwrap();
        let row = table.unwind_info_for_address(&section, &bases, &mut context, pc, EhFrame::cie_from_offset).unwrap();
        let cfa = match *row.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => Ok((register.0 as u8, offset as u32)),
            CfaRule::Expression(expression) => Err(bytes(expression)),
        };
        use RegisterRule::{Expression, Offset, Undefined};
        match (cfa, row.register(X86_64::RA), row.register(X86_64::RBP)) {
            (_, None | Some(Undefined), _) => Rule::Unknown,
            (Ok((7, size)), Some(Offset(-8)), None) => Rule::Sized { size, fp_saved: false },
            (Ok((7, size)), Some(Offset(-8)), Some(Offset(-16))) => Rule::Sized { size, fp_saved: true },
            (Ok((6, 16)), Some(Offset(-8)), Some(Offset(-16))) => Rule::FramePointer,
            (Err([0x76, 0x78, 0x06]), Some(Expression(pc)), Some(Expression(fp))) => {
                assert_eq!([bytes(pc), bytes(fp)], [[0x76, 8], [0x76, 0]]);
                Rule::Interpreter
            }
            (Ok((sp, 0)), Some(Expression(pc)), None) => {
                assert_eq!(bytes(pc)[0], 0x77);
                let pc_at = gimli::leb128::read::signed(&mut gimli::EndianSlice::new(&bytes(pc)[1..], LittleEndian));
                Rule::SpInRegister { sp: Register(sp), pc_at: pc_at.unwrap().try_into().unwrap() }
            }
            (Ok((sp, 0)), Some(RegisterRule::Register(pc)), None) => {
                Rule::InRegisters { sp: Register(sp), pc: Register(pc.0 as u8) }
            }
            other => panic!("no rule means {other:?}"),
        }
    };
    offsets.iter().map(rule_at).collect()
}

fn rule() -> impl Strategy<Value = Rule> {
    prop_oneof![
        Just(Rule::Unknown),
        Just(Rule::FRAMELESS),
        Just(Rule::FramePointer),
        Just(Rule::Interpreter),
        Just(Rule::Sized { size: 48, fp_saved: true }),
        (2..5000u32, any::<bool>()).prop_map(|(words, fp_saved)| Rule::Sized { size: words * 8, fp_saved }),
        (0..16u8, any::<u8>()).prop_map(|(sp, pc_at)| Rule::SpInRegister { sp: Register(sp), pc_at }),
        (0..16u8, 0..16u8).prop_map(|(sp, pc)| Rule::InRegisters { sp: Register(sp), pc: Register(pc) }),
    ]
}

fn encoded(table: &UnwindTable, size: u32, room: usize) -> (Vec<u8>, bool) {
    let mut data = Vec::new();
    let whole = encode(&mut data, table.rows(), Covered { start: -(size.next_multiple_of(8) as i32), size }, room);
    (data, whole)
}

proptest! {
    #![proptest_config(crate::testing::seeded::config())]

    #[test]
    fn a_table_reads_back_whole_or_with_unknown_parts(
        stretches in prop::collection::vec((prop_oneof![1..70u32, 1..300u32, 1..70_000u32], rule()), 1..30),
        room in LEAST_ROOM..200,
    ) {
        let (mut table, mut size, mut offsets) = (UnwindTable::default(), 0, Vec::new());
        for (length, rule) in stretches {
            table.push(size, rule);
            offsets.extend([size, size + length - 1]);
            size += length;
        }
        let expected: Vec<_> = offsets.iter().map(|&offset| table.rule_at(offset)).collect();
        prop_assert_eq!(&decode(&encoded(&table, size, 4096).0, size, &offsets), &expected);

        let (data, _) = encoded(&table, size, room);
        prop_assert!(data.len() <= room);
        for (found, expected) in decode(&data, size, &offsets).into_iter().zip(expected) {
            prop_assert!(found == expected || found == Rule::Unknown);
        }
    }
}

#[test]
fn epilogues_are_given_up_before_the_body() {
    let (mut table, body) = (UnwindTable::default(), Rule::Sized { size: 48, fp_saved: true });
    for start in (0..1000).step_by(50) {
        table.push(start, body);
        table.push(start + 40, Rule::Sized { size: 16, fp_saved: true });
        table.push(start + 41, Rule::FRAMELESS);
    }
    let (data, whole) = encoded(&table, 1000, 200);
    assert!(whole);
    assert_eq!(decode(&data, 1000, &[0, 41, 950, 999]), [body, Rule::Unknown, body, Rule::Unknown]);
    let (data, whole) = encoded(&table, 1000, 100);
    assert!(!whole);
    assert_eq!(decode(&data, 1000, &[0, 950]), [body, Rule::Unknown]);
}
