//! Who calls some methods, and what those call.

use crate::model::{Amount, Frame, FunctionId, LineId};
use crate::own_code::own_functions;
use crate::selection::Selection;
use crate::totals::sum_by_key;

/// A method, and for a caller the line of its call.
pub type Neighbour = (FunctionId, Option<LineId>);

/// Each list has the hottest first. A call from one of the methods to another is in none.
pub struct Calls {
    /// Those that match, and have samples.
    pub methods: Vec<FunctionId>,
    /// Where one of them is the innermost frame, or has allocated the class that is.
    pub own: Amount,
    pub total: Amount,
    pub callers: Neighbours,
    pub callees: Neighbours,
}

pub struct Neighbours {
    pub direct: Vec<(Neighbour, Amount)>,
    /// The nearest of the program's own methods, past any of the JDK and of frameworks.
    pub in_program: Vec<(Neighbour, Amount)>,
}

impl Calls {
    /// Of the methods that `text` names.
    pub fn of(selection: &Selection, text: &String) -> Self {
        let profile = selection.profile;
        let (named, in_program) = (selection.named_functions(text), own_functions(profile));
        let is_named = |frame: &Frame| named[frame.function as usize];
        let is_in_program = |frame: &Frame| frame.kind.is_java() && in_program[frame.function as usize];
        let stacks = selection.stacks().filter(|&(stack, _)| profile.frames(stack).any(is_named));
        let stacks: Vec<_> = stacks.collect();
        // `find` takes a stack's frames, innermost first. What it finds twice there, as in recursion, counts once.
        let sum = |find: &dyn Fn(&[Frame]) -> Vec<Neighbour>| {
            sum_by_key(stacks.iter().flat_map(|&(stack, amount)| {
                let mut found = find(&profile.frames(stack).copied().collect::<Vec<_>>());
                found.sort_unstable();
                found.dedup();
                found.into_iter().map(move |neighbour| (neighbour, amount))
            }))
        };
        let callers = |is_wanted: &dyn Fn(&Frame) -> bool| {
            sum(&|frames| {
                let callers = frames.split(is_named).skip(1).filter_map(|above| above.iter().find(|it| is_wanted(it)));
                callers.map(|frame| (frame.function, frame.line)).collect()
            })
        };
        let callees = |is_wanted: &dyn Fn(&Frame) -> bool| {
            sum(&|frames| {
                let callees =
                    frames.rsplit(is_named).skip(1).filter_map(|below| below.iter().rfind(|it| is_wanted(it)));
                callees.map(|frame| (frame.function, None)).collect()
            })
        };
        let methods = sum(&|frames| frames.iter().filter(|it| is_named(it)).map(|it| (it.function, None)).collect());
        let (mut own, mut total) = (Amount::default(), Amount::default());
        for &(stack, amount) in &stacks {
            total += amount;
            if profile.frames(stack).take(1).chain(profile.code_frames(stack).take(1)).any(is_named) {
                own += amount;
            }
        }
        Self {
            methods: methods.into_iter().map(|((function, _), _)| function).collect(),
            own,
            total,
            callers: Neighbours { direct: callers(&|_| true), in_program: callers(&is_in_program) },
            callees: Neighbours { direct: callees(&|_| true), in_program: callees(&is_in_program) },
        }
    }
}
