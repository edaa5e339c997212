//! Decodes the compressed line table that HotSpot keeps after a method's bytecodes.

/// Ends the table.
const END: u8 = 0;
/// Two long numbers follow. Any other byte holds both steps: five bits for the bytecode, three for the line.
const LONG_STEPS: u8 = 0xff;
/// A long number ends with its first byte below this, or with its fifth.
const CONTINUED: u8 = 192;

/// Pairs of first bytecode index and line. From JDK 20 on, a long number has no zero bytes: each is one higher.
pub(super) fn decode(table: &[u8], avoids_zero: bool) -> impl Iterator<Item = (u16, u16)> {
    let (mut bytes, mut start, mut line) = (table.iter().copied(), 0_u16, 0_u16);
    std::iter::from_fn(move || {
        let (start_step, line_step) = match bytes.next()? {
            END => return None,
            LONG_STEPS => (signed(&mut bytes, avoids_zero)?, signed(&mut bytes, avoids_zero)?),
            both => ((both >> 3).into(), (both & 7).into()),
        };
        (start, line) = (start.wrapping_add(start_step as u16), line.wrapping_add(line_step as u16));
        Some((start, line))
    })
}

/// Each byte counts 64 times the one before. The lowest bit of the sum is the sign.
fn signed(bytes: &mut impl Iterator<Item = u8>, avoids_zero: bool) -> Option<i32> {
    let mut sum = 0_u32;
    for place in 0..5 {
        let byte = bytes.next()?;
        sum = sum.wrapping_add(u32::from(byte.checked_sub(avoids_zero.into())?) << (6 * place));
        if byte < CONTINUED {
            break;
        }
    }
    Some((sum >> 1) as i32 ^ -((sum & 1) as i32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_long_steps_add_up_until_the_end_or_the_last_byte() {
        let expected = [(0, 300), (4, 301), (44, 298)];
        assert!(decode(&[0xff, 0, 216, 6, 0x21, 0xff, 80, 5, 0, 0x21], false).eq(expected));
        assert!(decode(&[0xff, 1, 217, 7, 0x21, 0xff, 81, 6, 0xff, 200], true).eq(expected));
    }
}
