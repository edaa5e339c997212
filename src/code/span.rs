//! Address ranges.

/// A range of addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u64,
    pub size: u32,
}

impl Span {
    pub fn end(self) -> u64 {
        self.start + u64::from(self.size)
    }
}
