//! A piece of generated code, as every output receives it.

use super::{Compilation, Identity, Span};

/// A piece of machine code, valid for the length of the callback that brought it.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    pub start: u64,
    pub code: &'a [u8],
    pub content: Content<'a>,
}

#[derive(Clone, Copy)]
pub enum Content<'a> {
    /// The interpreter, an adapter or another piece of the JVM's own making.
    Stub(&'a str),
    Method(&'a Compilation),
}

impl<'a> Region<'a> {
    pub fn span(&self) -> Span {
        Span { start: self.start, size: self.code.len() as u32 }
    }

    pub fn compilation(&self) -> Option<&'a Compilation> {
        match self.content {
            Content::Stub(_) => None,
            Content::Method(compilation) => Some(compilation),
        }
    }

    pub fn identity(&self) -> Identity {
        Identity { span: self.span(), method: self.compilation().map(|compilation| compilation.root().key) }
    }

    /// The line table as dump formats want it: where each line starts, then an entry that closes the table.
    /// It ends with `code`, even if that is less than was compiled. `None` if no line of the code is known.
    pub fn line_starts(&self) -> Option<impl Iterator<Item = (u64, u32, &'a str)> + use<'a>> {
        let Span { start, size } = self.span();
        let ranges = self.compilation().filter(|compilation| compilation.has_lines())?.lines();
        let mut ranges = ranges.take_while(move |range| range.start < size);
        let mut last = None;
        Some(std::iter::from_fn(move || match ranges.next() {
            Some(range) => {
                last = Some(range);
                Some((start + u64::from(range.start), range.line, range.file))
            }
            None => last.take().map(|range| (start + u64::from(size), range.line, range.file)),
        }))
    }
}
