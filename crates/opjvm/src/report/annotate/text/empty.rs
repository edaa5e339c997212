//! Why there is nothing to annotate.

use crate::report;
use crate::report::annotate::annotator::Annotator;
use profile::{Frame, Kind, Selection, matching_functions};

/// The causes and their cures, if no sample is in the code of a method that matches `text`.
pub fn why_empty(selection: &Selection, annotator: &Annotator, text: Option<&String>) -> Option<Vec<String>> {
    if selection.total.samples == 0 {
        return report::why_empty(selection);
    }
    let has_lines = !annotator.sites.is_empty() || annotator.locations(None).iter().any(|it| it.is_wanted);
    let text = text.filter(|_| annotator.ranking().is_empty() && !has_lines)?;
    let (profile, matching) = (selection.profile, matching_functions(selection.profile, [text]));
    let is_caller = selection.stacks().any(|(stack, _)| profile.frames(stack).any(|it| matching[it.function as usize]));
    let is_class = |frame: &Frame| frame.kind == Kind::Class && matching[frame.function as usize];
    if selection.stacks().any(|(stack, _)| profile.frames(stack).take(1).any(is_class)) {
        return Some(vec![format!("`{text}` matches a class; give it to --filter to see the lines that allocate it")]);
    }
    let among = if selection.total == profile.total { "" } else { " that passes the filters" };
    Some(vec![match is_caller {
        true => format!(
            "the methods that match `{text}` have samples only in what they call; see those with --filter instead"
        ),
        false => format!(
            "no sample{among} has a method whose name contains `{text}`; names are like java.util.HashMap.get, and case counts"
        ),
    }])
}
