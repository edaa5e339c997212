//! One compiled method: which source lines, of which inlined methods, each stretch of its code came from.

use super::{Method, Tier};
use std::sync::Arc;

/// How much of each inline stack is wanted. Whole stacks cost more to describe.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Only as far out as the first frame with a line.
    #[default]
    Innermost,
    WholeStacks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame {
    /// An index into [`Compilation::methods`].
    pub method: u32,
    /// 0 if unknown.
    pub line: u32,
}

/// Offsets `start..end` of the code, and their inline stack, innermost first. The stack is never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stretch<'a> {
    pub start: u32,
    pub end: u32,
    pub frames: &'a [Frame],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRange<'a> {
    pub start: u32,
    pub end: u32,
    pub file: &'a str,
    /// 0 if unknown.
    pub line: u32,
}

#[derive(Clone, Copy, Debug, Default)]
struct Boundary {
    code: u32,
    frames: u32,
}

/// Built again in place for each method, so that the load path does not allocate.
/// The stretches are contiguous, not empty, and cover the code.
#[derive(Debug, Default)]
pub struct Compilation {
    /// `None` until some output has called [`Tier::ask`], and for code that no compiler made.
    pub tier: Option<Tier>,
    size: u32,
    depth: Depth,
    methods: Vec<Arc<Method>>,
    frames: Vec<Frame>,
    /// The origin, then where each stretch ends.
    boundaries: Vec<Boundary>,
}

impl Compilation {
    pub const ROOT: u32 = 0;

    pub fn clear(&mut self) {
        self.methods.clear();
        self.frames.clear();
        self.boundaries.clear();
    }

    pub fn begin(&mut self, root: Arc<Method>, size: u32, depth: Depth) {
        self.clear();
        self.methods.push(root);
        self.boundaries.push(Boundary::default());
        (self.size, self.depth, self.tier) = (size, depth, None);
    }

    pub fn add_method(&mut self, method: Arc<Method>) -> u32 {
        self.methods.push(method);
        self.methods.len() as u32 - 1
    }

    /// Adds the next frame of the current stretch, going outwards. Returns whether more are wanted.
    pub fn push_frame(&mut self, method: u32, bytecode_index: i32) -> bool {
        let line = self.methods[method as usize].line_at(bytecode_index);
        self.frames.push(Frame { method, line });
        line == 0 || self.depth == Depth::WholeStacks
    }

    /// Gives the frames pushed since the last stretch to the code from there up to `end`.
    pub fn end_stretch(&mut self, end: u32) {
        let end = end.min(self.size);
        let last = self.boundaries.len() - 1;
        let previous = self.boundaries[last];
        let (earlier, stack) = self.frames.split_at(previous.frames as usize);
        if end > previous.code && !stack.is_empty() {
            if last == 0 || stack != &earlier[self.boundaries[last - 1].frames as usize..] {
                self.boundaries.push(Boundary { code: end, frames: self.frames.len() as u32 });
                return;
            }
            self.boundaries[last].code = end;
        }
        self.frames.truncate(previous.frames as usize);
    }

    /// What follows the last recorded address (slow paths, handlers, stubs) counts as the method's own first line.
    pub fn finish(&mut self) {
        self.push_frame(Self::ROOT, -1);
        self.end_stretch(self.size);
    }

    pub fn depth(&self) -> Depth {
        self.depth
    }

    /// The method that was compiled.
    pub fn root(&self) -> &Method {
        &self.methods[Self::ROOT as usize]
    }

    pub fn methods(&self) -> &[Arc<Method>] {
        &self.methods
    }

    pub fn method(&self, frame: Frame) -> &Method {
        &self.methods[frame.method as usize]
    }

    pub fn stretches(&self) -> impl Iterator<Item = Stretch<'_>> + Clone {
        self.boundaries.windows(2).map(|pair| Stretch {
            start: pair[0].code,
            end: pair[1].code,
            frames: &self.frames[pair[0].frames as usize..pair[1].frames as usize],
        })
    }

    pub fn has_lines(&self) -> bool {
        self.frames.iter().any(|frame| frame.line != 0)
    }

    /// The innermost known line of each stretch, with equal neighbours merged.
    /// An inlined method without lines, such as a lambda's bridge, counts towards the line that called it.
    pub fn lines(&self) -> impl Iterator<Item = LineRange<'_>> {
        self.lines_by(|frames| frames.iter().copied().find(|frame| frame.line != 0))
    }

    /// The compiled method's own line for each stretch, so inlined code counts towards its call.
    /// It needs [`Depth::WholeStacks`].
    pub fn outermost_lines(&self) -> impl Iterator<Item = LineRange<'_>> {
        self.lines_by(|frames| frames.last().copied().filter(|frame| frame.method == Self::ROOT))
    }

    fn lines_by(&self, choose: impl Fn(&[Frame]) -> Option<Frame>) -> impl Iterator<Item = LineRange<'_>> {
        let ranges = self.stretches().map(move |Stretch { start, end, frames }| {
            let frame = choose(frames).unwrap_or(Frame { method: Self::ROOT, line: 0 });
            LineRange { start, end, file: self.method(frame).file(), line: frame.line }
        });
        let mut ranges = ranges.peekable();
        std::iter::from_fn(move || {
            let mut range = ranges.next()?;
            while let Some(same) = ranges.next_if(|next| next.line == range.line && next.file == range.file) {
                range.end = same.end;
            }
            Some(range)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::code::{Content, Region};

    fn table(methods: &[Arc<Method>], stacks: &[(u32, &[(u32, i32)])]) -> Option<Vec<(u64, u32, String)>> {
        let compilation = Compilation::example(methods, 40, Depth::Innermost, stacks);
        let region = Region { start: 1000, code: &[0; 40], content: Content::Method(&compilation) };
        Some(region.line_starts()?.map(|(address, line, file)| (address, line, file.to_owned())).collect())
    }

    fn entries<const N: usize>(expected: [(u64, u32, &str); N]) -> Option<Vec<(u64, u32, String)>> {
        Some(expected.map(|(address, line, file)| (address, line, file.to_owned())).into())
    }

    #[test]
    fn a_recorded_address_ends_its_range_and_the_innermost_frame_names_it() {
        let methods = [Method::example(1, "A", "a", &[(0, 5), (4, 6)]), Method::example(2, "B", "b", &[(0, 6)])];
        let stacks: &[(u32, &[_])] =
            &[(4, &[(0, -1)]), (9, &[(0, 1)]), (20, &[(1, 0), (0, 4)]), (20, &[(0, 0)]), (99, &[(0, 4)])];
        assert_eq!(
            table(&methods, stacks),
            entries([
                (1000, 5, "demo/A.java"),
                (1009, 6, "demo/B.java"),
                (1020, 6, "demo/A.java"),
                (1040, 6, "demo/A.java")
            ])
        );
    }

    #[test]
    fn the_table_of_shortened_code_ends_with_it() {
        let methods = [Method::example(1, "A", "a", &[(0, 5), (4, 6)])];
        let compilation = Compilation::example(&methods, 40, Depth::Innermost, &[(20, &[(0, 4)])]);
        let region = Region { start: 1000, code: &[0; 16], content: Content::Method(&compilation) };
        assert!(region.line_starts().unwrap().eq([(1000, 6, "demo/A.java"), (1016, 6, "demo/A.java")]));
    }

    #[test]
    fn an_inlined_method_without_lines_counts_towards_its_caller() {
        let methods = [Method::example(1, "A", "a", &[(0, 5), (4, 6)]), Method::example(2, "B", "b", &[])];
        assert_eq!(
            table(&methods, &[(8, &[(1, 0), (0, 4)])]),
            entries([(1000, 6, "demo/A.java"), (1008, 5, "demo/A.java"), (1040, 5, "demo/A.java")])
        );
    }

    #[test]
    fn code_without_lines_has_line_zero_or_no_table() {
        let methods = [Method::example(1, "A", "a", &[]), Method::example(2, "B", "b", &[(0, 7)])];
        assert_eq!(table(&methods, &[(8, &[(0, 3)])]), None);
        assert_eq!(
            table(&methods, &[(8, &[(1, 0), (0, 3)])]),
            entries([(1000, 7, "demo/B.java"), (1008, 0, "demo/A"), (1040, 0, "demo/A")])
        );
    }
}
