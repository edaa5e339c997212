//! One finding, as the reports get it, and a place in the source.

use super::waits::Obstacle;
use crate::report::labels::{line_label, without_package};
use profile::{FunctionId, LineId, Profile};
use serde::Serialize;
use std::fmt::{self, Display};

/// `docs/findings.md` describes the fields.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub kind: &'static str,
    pub text: String,
    /// From 0 to 1. Each kind says of what.
    pub share: f64,
    pub command: Command,
    #[serde(flatten)]
    pub place: Option<Place>,
    #[serde(flatten)]
    pub period: Option<Period>,
    #[serde(skip)]
    pub(super) waits: Option<Waiting>,
}

/// What shows more of a finding. The page shows the same event and period.
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Command {
    /// For a shell.
    pub line: String,
    #[serde(skip)]
    pub event: String,
    #[serde(skip)]
    pub period: Option<Period>,
}

/// The waiting that a finding is about.
#[derive(Clone, Debug)]
pub(super) struct Waiting {
    pub pid: u32,
    pub obstacle: Obstacle,
    pub time: u64,
}

impl Finding {
    /// Whether another says when most of the same waiting happened, and so leaves this one nothing to add.
    pub(super) fn is_explained_by(&self, other: &Self) -> bool {
        let is_same = |(own, other): (&Waiting, &Waiting)| {
            (own.pid, &own.obstacle) == (other.pid, &other.obstacle) && other.time >= own.time / 3 * 2
        };
        self.period.is_none()
            && other.period.is_some()
            && self.waits.as_ref().zip(other.waits.as_ref()).is_some_and(is_same)
    }
}

/// In seconds after the first sample, as `--from` and `--to` take them.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Period {
    pub from: f64,
    pub to: f64,
}

/// It holds no number of a profile's, so it outlasts the event that it was read from.
#[derive(Clone, Debug, Serialize)]
pub struct Place {
    pub method: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    #[serde(skip)]
    label: Option<String>,
}

impl Place {
    pub fn new(profile: &Profile, function: FunctionId, line: Option<LineId>) -> Self {
        let line = line.map(|line| &profile.lines[line as usize]);
        Self {
            file: line.map(|line| line.file.clone()),
            line: line.map(|line| line.number),
            label: line.map(line_label),
            ..Self::of_method(&profile.function(function).name)
        }
    }

    pub fn of_method(method: &str) -> Self {
        Self { method: method.into(), file: None, line: None, label: None }
    }
}

/// `Shop.price (Shop.java:20)`
impl Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(without_package(&self.method))?;
        self.label.iter().try_for_each(|label| write!(out, " ({label})"))
    }
}
