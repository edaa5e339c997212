//! What the page is told of the whole recording. `page/data.d.ts` declares the same shapes for its script.

use super::changes::Changes;
use super::time::{Clock, Markers};
use crate::findings::Finding;
use crate::report::format::Notes;
use crate::report::labels::command;
use profile::{Kind, Selection};
use serde::Serialize;

/// A build's class path can be far longer.
const MAX_COMMAND_LENGTH: usize = 4000;
/// The page then gives only shares.
const UNKNOWN_UNIT: &str = "";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Overview {
    /// One, or for a comparison two.
    commands: Vec<String>,
    /// In the order of their blocks of data.
    pub events: Vec<Event>,
    /// The name of the one that the page opens with.
    first_shown: String,
    pub warnings: Notes,
    kinds: Vec<KindOfFrame>,
    findings: Vec<ShownFinding>,
    pub clock: Option<Clock>,
    markers: Markers,
    changes: Option<Changes>,
}

#[derive(Serialize)]
pub struct Event {
    name: String,
    unit: String,
    weight: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct KindOfFrame {
    name: &'static str,
    tier: &'static str,
    colour: String,
    is_java: bool,
    is_class: bool,
    is_wait: bool,
}

/// With the view that shows it.
#[derive(Serialize)]
struct ShownFinding {
    kind: &'static str,
    text: String,
    event: String,
    /// In seconds.
    range: Option<[f64; 2]>,
    method: Option<String>,
}

impl Overview {
    pub fn of_one(selection: &Selection, findings: &[Finding]) -> Self {
        let clock = Clock::of(selection);
        let shown = |Finding { kind, text, command, place, .. }: &Finding| ShownFinding {
            kind,
            text: text.clone(),
            event: command.event.clone(),
            range: command.period.map(|period| [period.from, period.to]),
            method: place.as_ref().map(|place| place.method.clone()),
        };
        Self {
            findings: findings.iter().map(shown).collect(),
            markers: clock.as_ref().map(|clock| Markers::of(selection, clock)).unwrap_or_default(),
            clock,
            ..Self::new(&[selection])
        }
    }

    pub fn of_two(recordings: [&Selection; 2], changes: Changes, warnings: Notes) -> Self {
        Self { changes: Some(changes), warnings, ..Self::new(&recordings) }
    }

    fn new(recordings: &[&Selection]) -> Self {
        let kind = |kind: Kind| KindOfFrame {
            name: kind.name(),
            tier: kind.tier(),
            colour: format!("#{:06x}", kind.rgb()),
            is_java: kind.is_java(),
            is_class: kind == Kind::Class,
            is_wait: kind.is_wait(),
        };
        Self {
            commands: recordings.iter().map(|it| command(it.profile, MAX_COMMAND_LENGTH)).collect(),
            events: Vec::new(),
            first_shown: Event::of(recordings).name,
            warnings: Notes::new(),
            kinds: Kind::ALL.map(kind).into(),
            findings: Vec::new(),
            clock: None,
            markers: Markers::default(),
            changes: None,
        }
    }
}

impl Event {
    pub fn of(recordings: &[&Selection]) -> Self {
        let [first, last] = [0, recordings.len() - 1].map(|side| recordings[side].profile);
        let unit = match (&first.event, &last.event) {
            (Some(one), Some(other)) if one.unit == other.unit => &*one.unit,
            // Nothing says what an old recording's weights are, or those of two that differ.
            _ => UNKNOWN_UNIT,
        };
        Self { name: first.origin.event().name, unit: unit.into(), weight: recordings[0].total.weight }
    }
}
