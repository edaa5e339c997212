//! Who calls some methods, and what those call.

use super::filter::named_functions;
use super::model::{Amount, Frame, FunctionId, LineId};
use super::own_code::own_functions;
use super::selection::Selection;
use super::totals::sum_by_key;

/// A method, and for a caller the line of its call.
pub type Neighbour = (FunctionId, Option<LineId>);

/// Each list has the hottest first. A call from one of the methods to another is in none.
pub struct Calls {
    /// Those that match, and have samples.
    pub methods: Vec<FunctionId>,
    /// Where one of them is the innermost frame.
    pub own: Amount,
    pub total: Amount,
    pub callers: Vec<(Neighbour, Amount)>,
    /// The nearest callers among the program's own methods.
    pub own_callers: Vec<(Neighbour, Amount)>,
    pub callees: Vec<(Neighbour, Amount)>,
}

impl Calls {
    /// Of the methods that `text` names. Recursion counts once.
    pub fn of(selection: &Selection, text: &String) -> Self {
        let profile = selection.profile;
        let (matching, own_code) = (named_functions(profile, text), own_functions(profile));
        let matches = |frame: &Frame| matching[frame.function as usize];
        let is_own = |frame: &&Frame| frame.kind.is_java() && own_code[frame.function as usize] && !matches(frame);
        let (mut own, mut total) = (Amount::default(), Amount::default());
        let [mut methods, mut callers, mut own_callers, mut callees] = [(); 4].map(|()| Vec::new());
        for (stack, amount) in selection.stacks().filter(|&(stack, _)| profile.frames(stack).any(matches)) {
            let frames: Vec<_> = profile.frames(stack).copied().collect();
            total += amount;
            if matches(&frames[0]) {
                own += amount;
            }
            let add = |list: &mut Vec<_>, found: &mut dyn Iterator<Item = Neighbour>| {
                let mut found: Vec<_> = found.collect();
                found.sort_unstable();
                found.dedup();
                list.extend(found.into_iter().map(|neighbour| (neighbour, amount)));
            };
            let (call, method) = (|frame: &Frame| (frame.function, frame.line), |frame: &Frame| (frame.function, None));
            let pairs = || frames.iter().zip(&frames[1..]);
            add(&mut methods, &mut frames.iter().filter(|frame| matches(frame)).map(method));
            add(
                &mut callers,
                &mut pairs().filter(|(callee, caller)| matches(callee) && !matches(caller)).map(|it| call(it.1)),
            );
            add(
                &mut callees,
                &mut pairs().filter(|(callee, caller)| matches(caller) && !matches(callee)).map(|it| method(it.0)),
            );
            add(
                &mut own_callers,
                &mut frames.split(matches).skip(1).filter_map(|above| above.iter().find(is_own)).map(call),
            );
        }
        let [methods, callers, own_callers, callees] =
            [methods, callers, own_callers, callees].map(|list| sum_by_key(list.into_iter()));
        let methods = methods.into_iter().map(|((function, _), _)| function).collect();
        Self { methods, own, total, callers, own_callers, callees }
    }
}
