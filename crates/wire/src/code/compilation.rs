//! One compiled method: which source lines, of which inlined methods, each stretch of its code came from.

use super::{InlineFunctions, Method, Tier};
use rustc_hash::FxHashMap;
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
pub struct InlineFrame {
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
    pub frames: &'a [InlineFrame],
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
    /// The rising offsets of its safepoints, if the compiler recorded no other position. A stretch's lines are then true
    /// only of the instructions that end there. It is set only for the code log.
    pub safepoints: Option<Vec<u32>>,
    size: u32,
    depth: Depth,
    methods: Vec<Arc<Method>>,
    /// The indices of those methods that stand for inline functions, by their address.
    inline_functions: FxHashMap<usize, u32>,
    frames: Vec<InlineFrame>,
    /// Offset 0, then the end of each stretch.
    boundaries: Vec<Boundary>,
}

impl Compilation {
    pub const ROOT: u32 = 0;

    pub fn clear(&mut self) {
        self.methods.clear();
        self.inline_functions.clear();
        self.frames.clear();
        self.boundaries.clear();
    }

    pub fn begin(&mut self, root: Arc<Method>, size: u32, depth: Depth) {
        self.clear();
        self.methods.push(root);
        self.boundaries.push(Boundary::default());
        (self.size, self.depth, self.tier, self.safepoints) = (size, depth, None, None);
    }

    pub fn add_method(&mut self, method: Arc<Method>) -> u32 {
        self.methods.push(method);
        self.methods.len() as u32 - 1
    }

    /// Adds the next frame of the current stretch, going outwards, after those of any inline functions that the line
    /// came from. Returns whether more are wanted.
    pub fn push_frame(&mut self, method: u32, bytecode_index: i32) -> bool {
        let owner = &self.methods[method as usize];
        let frame = InlineFrame { method, line: owner.line_at(bytecode_index) };
        match &owner.inline_functions {
            None => self.push(frame),
            Some(functions) => self.push_mapped(frame, &Arc::clone(functions)),
        }
    }

    fn push(&mut self, frame: InlineFrame) -> bool {
        self.frames.push(frame);
        frame.line == 0 || self.depth == Depth::WholeStacks
    }

    #[inline(never)]
    fn push_mapped(&mut self, frame: InlineFrame, functions: &InlineFunctions) -> bool {
        functions.map.frames(frame.line).all(|mapped| {
            let method = mapped.file.map_or(frame.method, |file| self.index_of(&functions.of_file[file]));
            self.push(InlineFrame { method, line: mapped.line })
        })
    }

    fn index_of(&mut self, function: &Arc<Method>) -> u32 {
        *self.inline_functions.entry(Arc::as_ptr(function) as usize).or_insert_with(|| {
            self.methods.push(Arc::clone(function));
            self.methods.len() as u32 - 1
        })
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

    pub fn method(&self, frame: InlineFrame) -> &Method {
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

    fn lines_by(&self, choose: impl Fn(&[InlineFrame]) -> Option<InlineFrame>) -> impl Iterator<Item = LineRange<'_>> {
        let ranges = self.stretches().map(move |Stretch { start, end, frames }| {
            let frame = choose(frames).unwrap_or(InlineFrame { method: Self::ROOT, line: 0 });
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
