//! The line table against a naive model that knows each byte.

use super::{Compilation, Content, Depth, Method, Region};
use proptest::collection::vec;
use proptest::prelude::*;

type Table = Vec<(u16, u16)>;

fn naive_line(table: &Table, bytecode_index: i32) -> u32 {
    let start = table.iter().map(|entry| entry.0).filter(|&start| i32::from(start) <= bytecode_index).max();
    let start = start.or(table.iter().map(|entry| entry.0).min());
    table.iter().find(|entry| Some(entry.0) == start).map_or(0, |entry| entry.1.into())
}

proptest! {
    #![proptest_config(crate::testing::seeded::config())]

    #[test]
    fn each_byte_has_the_innermost_line_of_the_first_address_after_it(
        tables in vec(vec((0..12u16, 1..4u16), 0..4), 3),
        size in 1..60u32,
        recorded in vec((0..70u32, vec((0..3u32, -1..14i32), 0..4)), 0..12),
        depth in prop_oneof![Just(Depth::Innermost), Just(Depth::WholeStacks)],
    ) {
        let methods: Vec<_> = (0..3).map(|n| Method::example(n, &format!("C{n}"), "m", &tables[n])).collect();
        let stacks: Vec<_> = recorded.iter().map(|(end, stack)| (*end, &stack[..])).collect();
        let compilation = Compilation::example(&methods, size, depth, &stacks);
        let expected: Vec<_> = (0..size).map(|offset| {
            let stack = stacks.iter().find(|(end, stack)| *end > offset && !stack.is_empty()).map_or(&[(0, -1)][..], |s| s.1);
            let mut lines = stack.iter().map(|&(n, index)| (methods[n as usize].file(), naive_line(&tables[n as usize], index)));
            lines.find(|&(_, line)| line != 0).unwrap_or((methods[0].file(), 0))
        }).collect();

        let code = vec![0; size as usize];
        let region = Region { start: 500, code: &code, content: Content::Method(&compilation) };
        let table: Vec<_> = region.line_starts().into_iter().flatten().collect();
        if expected.iter().all(|&(_, line)| line == 0) {
            prop_assert_eq!(table, []);
        } else {
            prop_assert_eq!((table[0].0, table[table.len() - 1].0), (500, 500 + u64::from(size)));
            prop_assert!(table.windows(2).all(|pair| pair[0].0 < pair[1].0));
            prop_assert!(table[..table.len() - 1].windows(2).all(|pair| (pair[0].1, pair[0].2) != (pair[1].1, pair[1].2)));
            let by_byte = table.windows(2).flat_map(|pair| (pair[0].0..pair[1].0).map(|_| (pair[0].2, pair[0].1)));
            prop_assert_eq!(by_byte.collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn any_java_string_becomes_text_without_controls(units in vec(prop_oneof![any::<u16>(), 0..0xa0u16, 0xd800..0xe000u16], 0..12)) {
        let encoded: Vec<u8> = units.iter().flat_map(|&unit| match unit {
            1..=0x7f => vec![unit as u8],
            0 | 0x80..=0x7ff => vec![0xc0 | (unit >> 6) as u8, 0x80 | (unit & 0x3f) as u8],
            _ => vec![0xe0 | (unit >> 12) as u8, 0x80 | (unit >> 6 & 0x3f) as u8, 0x80 | (unit & 0x3f) as u8],
        }).collect();
        let text = super::text::from_modified_utf8(&encoded);
        prop_assert!(!text.contains(char::is_control));
        match String::from_utf16(&units) {
            Ok(plain) if !plain.contains(char::is_control) => prop_assert_eq!(text, plain),
            _ => prop_assert!(text.contains("\\u{"), "{}", text),
        }
    }
}
