//! How JFR stores numbers, strings and records.

/// A string begins with its encoding.
const UTF_8: u8 = 3;
/// An `int` of -1, which stands for an unknown line or bytecode index.
pub const UNKNOWN_INT: u64 = u32::MAX as u64;

#[derive(Default, PartialEq, Eq, Hash)]
pub struct Bytes(pub Vec<u8>);

impl Bytes {
    pub fn of(numbers: &[u64]) -> Self {
        let mut bytes = Self::default();
        bytes.numbers(numbers);
        bytes
    }

    /// Integers, booleans and references are all LEB128, except that a ninth byte has eight bits.
    pub fn numbers(&mut self, numbers: &[u64]) -> &mut Self {
        for &(mut number) in numbers {
            for _ in 0..8 {
                if number < 0x80 {
                    break;
                }
                self.0.push(number as u8 | 0x80);
                number >>= 7;
            }
            self.0.push(number as u8);
        }
        self
    }

    pub fn string(&mut self, text: &str) -> &mut Self {
        self.0.push(UTF_8);
        self.numbers(&[text.len() as u64]).0.extend(text.as_bytes());
        self
    }

    pub fn append(&mut self, other: &Self) -> &mut Self {
        self.0.extend(&other.0);
        self
    }

    /// Adds the size that goes before a record of this length. It counts its own bytes too.
    pub fn size_of_record(&mut self, length: usize) -> &mut Self {
        let mut size = length as u64 + 1;
        for bits in [7, 14, 21, 28] {
            size += u64::from(size >> bits != 0);
        }
        self.numbers(&[size])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_at_most_nine_bytes() {
        assert_eq!(Bytes::of(&[0, 127, 300]).0, [0, 127, 0xac, 2]);
        assert_eq!(Bytes::of(&[1 << 63]).0, [0x80; 9]);
        assert_eq!(Bytes::of(&[u64::MAX]).0, [0xff; 9]);
    }

    #[test]
    fn a_records_size_counts_itself() {
        for length in [7, 14, 21, 28].into_iter().flat_map(|bits| (1 << bits) - 6..(1 << bits) + 2) {
            let mut size = Bytes::default();
            size.size_of_record(length);
            assert_eq!(size.0, Bytes::of(&[(length + size.0.len()) as u64]).0, "{length}");
        }
    }
}
