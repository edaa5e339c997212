//! All that the page is told. `page/data.d.ts` declares the same shapes for its script.

use super::listings::{self, InstructionIndex, Listing};
use super::samples::{Inputs, MAX_SIZE, Rows, Samples, Timeline};
use crate::report::annotate::Compilation;
use crate::report::caveats::{caveats, lost_percent};
use crate::report::format::Notes;
use crate::report::heading::describe;
use crate::report::labels::command;
use crate::report::sites;
use profile::call_tree::Preorder;
use profile::escape::escape;
use profile::memory::{LiveSite, live_sites};
use profile::own_code::OwnCode;
use profile::roles::Role;
use profile::{Function, Kind, Selection};
use serde::Serialize;

/// A build's class path can be far longer.
const MAX_COMMAND_LENGTH: usize = 4000;
const MAX_SITES: usize = 30;
const MAX_SITE_LENGTH: usize = 300;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    recordings: Vec<Recording>,
    /// Also for standard error.
    pub notes: Notes,
    kinds: Vec<KindOfFrame>,
    functions: Vec<Method>,
    lines: Vec<String>,
    frames: Vec<(u32, Option<u32>, u32)>,
    nodes: Nodes,
    threads: Vec<Thread>,
    is_in_bytes: bool,
    /// The samples or bytes that a row counts in.
    unit: u64,
    rows: Rows,
    timeline: Option<Timeline>,
    listings: Vec<Listing>,
    /// Of one recording of `live` or `native-live` only.
    held: Option<Held>,
    /// Of a comparison only.
    changes: Option<Vec<(u32, Change)>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Recording {
    command: String,
    summary: String,
    event: Option<String>,
    lost_percent: Option<f64>,
    incomplete_percent: f64,
    warnings: Vec<String>,
    has_machine_code: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct KindOfFrame {
    name: &'static str,
    tier: &'static str,
    colour: String,
    is_java: bool,
    is_class: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Method {
    #[serde(flatten)]
    function: Function,
    is_own: bool,
    role: Option<Role>,
}

/// The call tree's nodes but the root, each followed by its descendants.
#[derive(Serialize)]
struct Nodes {
    frame: Vec<u32>,
    /// How many levels its parent is above the node before it. Mostly 0, which compresses well.
    rise: Vec<u32>,
}

#[derive(Serialize)]
struct Thread {
    name: String,
    pid: u32,
    recording: usize,
    role: Option<Role>,
}

#[derive(Serialize)]
struct Held {
    sites: Vec<Site>,
    note: Option<&'static str>,
}

#[derive(Serialize)]
struct Site {
    label: String,
    bytes: u64,
    sparkline: String,
    verdict: String,
    ages: String,
}

/// One method of a comparison: its shares or bytes before and after, and whether the change is more than noise.
#[derive(Serialize)]
pub struct Change {
    #[serde(skip)]
    pub function: Function,
    #[serde(rename = "self")]
    pub own: (f32, f32, bool),
    pub total: (f32, f32, bool),
}

impl Data {
    pub fn of_one(selection: &Selection) -> Self {
        let held = selection.profile.is_of_held_bytes().then(|| Held::of(selection));
        Self { held, ..Self::new(&[selection], Timeline::of(selection), listings::hottest(selection), None) }
    }

    pub fn of_two(recordings: [&Selection; 2], changes: Vec<Change>, warnings: Vec<String>) -> Self {
        let mut data = Self::new(&recordings, None, Vec::new(), Some(changes));
        // These include each recording's own.
        data.notes.extend(warnings);
        data.recordings.iter_mut().for_each(|recording| recording.warnings.clear());
        data
    }

    fn new(
        recordings: &[&Selection],
        timeline: Option<Timeline>,
        compilations: Vec<Compilation>,
        changes: Option<Vec<Change>>,
    ) -> Self {
        let instructions = &InstructionIndex::of(&compilations);
        let samples = Samples::within(MAX_SIZE, &Inputs { recordings, timeline, instructions });
        let Preorder { mut keys, depths, positions } = samples.tree.preorder();
        let rise = depths.windows(2).map(|pair| pair[0] + 1 - pair[1]).collect();
        let nodes = Nodes { frame: keys.split_off(1), rise };
        let (rows, stride, mut frames) = (samples.rows(&positions), samples.stride, samples.frames);
        let listings =
            compilations.into_iter().map(|it| Listing::of(it, instructions, recordings[0].profile, &mut frames));
        let listings = listings.collect();
        let changes = changes.map(|all| all.into_iter().map(|it| (frames.function(&it.function), it)).collect());
        let threads = recordings.iter().enumerate().flat_map(|(recording, selection)| {
            selection.profile.threads.iter().map(move |it| Thread {
                name: it.name.clone(),
                pid: it.pid,
                recording,
                role: Role::of_thread(&it.name),
            })
        });
        let thinning = (stride > 1).then(|| {
            format!("the profile is large, so the page has one sample in {stride}, and its rarest stacks are missing; filters such as --thread can make room for all")
        });
        let kind = |kind: Kind| KindOfFrame {
            name: kind.name(),
            tier: kind.tier(),
            colour: format!("#{:06x}", kind.rgb()),
            is_java: kind.is_java(),
            is_class: kind == Kind::Class,
        };
        let own: Vec<_> = recordings.iter().map(|selection| OwnCode::of(selection.profile)).collect();
        let method = |function: Function| Method {
            is_own: own.iter().any(|code| code.has(&function)),
            role: Role::of_function(&function.name),
            function,
        };
        Self {
            recordings: recordings.iter().map(|selection| Recording::of(selection)).collect(),
            notes: thinning.into_iter().collect(),
            kinds: Kind::ALL.map(kind).into(),
            functions: frames.functions.into_iter().map(method).collect(),
            lines: frames.lines.into_iter().collect(),
            frames: frames.frames.into_iter().map(|(function, line, kind)| (function, line, kind as u32)).collect(),
            nodes,
            threads: threads.collect(),
            is_in_bytes: recordings[0].profile.weighs_bytes(),
            unit: samples.unit,
            rows,
            timeline,
            listings,
            held: None,
            changes,
        }
    }
}

impl Held {
    fn of(selection: &Selection) -> Self {
        let (profile, mut largest) = (selection.profile, live_sites(selection));
        largest.truncate(MAX_SITES);
        let site = |site: &LiveSite| Site {
            label: sites::site_label(profile, site, MAX_SITE_LENGTH),
            bytes: site.amount.weight,
            sparkline: sites::sparkline(site),
            verdict: sites::verdict(profile, site),
            ages: sites::ages(site.ages),
        };
        Self { sites: largest.iter().map(site).collect(), note: sites::growth_note(profile, &largest) }
    }
}

impl Recording {
    fn of(selection: &Selection) -> Self {
        let profile = selection.profile;
        Self {
            command: command(profile, MAX_COMMAND_LENGTH),
            summary: describe(selection),
            event: profile.event.as_ref().map(|it| it.name.clone()).or(profile
                .origin
                .chosen_event
                .as_deref()
                .map(escape)),
            lost_percent: lost_percent(profile),
            incomplete_percent: selection.percent(selection.incomplete),
            warnings: caveats(selection).into_iter().map(|caveat| caveat.sentence).collect(),
            has_machine_code: profile.codes.iter().any(|code| !code.bytes.is_empty()),
        }
    }
}
