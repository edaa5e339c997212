//! Writes several of a recording's events into one file of another tool's format.

use super::write_to_place;
use crate::load::{load, load_event};
use crate::recording::Recording;
use crate::report::caveats::caveats;
use crate::report::{Export, Format, why_empty};
use crate::terminal;
use anyhow::{Result, ensure};
use indexmap::IndexMap;
use profile::{EventType, Filter, Selection};

/// Takes the event that `filter` names, or else all. Returns whether any of them had a sample.
pub fn write_export(
    recording: &Recording,
    filter: &Filter,
    format: &Format,
    mut export: Box<dyn Export>,
    output: Option<&std::path::Path>,
) -> Result<bool> {
    let first = load(recording, filter)?;
    let asked_for = match &filter.event {
        Some(event) => vec![event.clone()],
        None => first.events.iter().map(|event| event.name.clone()).collect(),
    };
    let (events, left_out): (Vec<_>, Vec<_>) = asked_for.iter().partition(|it| export.has_type_for(it, &asked_for));
    ensure!(!events.is_empty(), "{} has no type for {}; choose another --format", format.name, asked_for.join(", "));

    let (mut first, mut has_samples, mut reasons) = (Some(first), false, None);
    // Each with the events that it holds for.
    let mut notes = IndexMap::<String, Vec<&str>>::new();
    for &event in &events {
        let profile = match first.take().filter(|first| first.origin.event().name == *event) {
            Some(first) => first,
            None => load_event(recording, filter, event)?,
        };
        let selection = Selection::new(&profile, filter);
        has_samples |= selection.total.samples > 0;
        reasons = reasons.or_else(|| why_empty(&selection));
        for note in export.add(&selection)?.into_iter().chain(caveats(&selection).into_iter().map(|it| it.sentence)) {
            notes.entry(note).or_default().push(event);
        }
    }
    if !has_samples {
        reasons.iter().flatten().for_each(terminal::message);
        return Ok(false);
    }
    write_to_place(recording, format, output, |out| export.write(out))?;
    for (note, holds_for) in notes {
        let scope = if holds_for.len() < events.len() { holds_for.join(", ") + ": " } else { String::new() };
        terminal::warning(scope + &note);
    }
    // Nobody has asked to record the holders, which come with `wall`.
    for event in left_out.into_iter().filter(|&event| event != EventType::HOLDERS) {
        terminal::message(format_args!(
            "{event} is left out, as another event has its type; --event {event} writes it"
        ));
    }
    Ok(true)
}
