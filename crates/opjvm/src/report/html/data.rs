//! What the page is told of one event. `page/data.d.ts` declares the same shapes for its script.

use super::listings::{self, InstructionIndex, Listing};
use super::samples::{Inputs, Rows, Samples};
use super::time::{Clock, Heat};
use crate::report::annotate::Compilation;
use crate::report::caveats::{caveats, lost_percent};
use crate::report::heading::{period, sampling};
use crate::report::{sites, why_empty};
use profile::call_tree::Preorder;
use profile::memory::{LiveSite, live_sites};
use profile::own_code::OwnCode;
use profile::pools::pool_names;
use profile::roles::Role;
use profile::{Function, Selection};
use serde::Serialize;

const MAX_SITES: usize = 30;
const MAX_SITE_LENGTH: usize = 300;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Data {
    recordings: Vec<Recording>,
    /// Says how it was thinned. It is also for standard error.
    pub note: Option<String>,
    /// Either the page or the store's reader has left samples out.
    is_thinned: bool,
    functions: Vec<Method>,
    lines: Vec<String>,
    frames: Vec<(u32, Option<u32>, u32)>,
    nodes: Nodes,
    threads: Vec<Thread>,
    rows: Rows,
    /// These two are there if the page has a clock.
    period: Option<[i64; 2]>,
    heat: Option<Heat>,
    listings: Vec<Listing>,
    /// Of one recording of `live` or `native-live` only.
    held: Option<Held>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Recording {
    /// `by perf at 999 Hz`
    sampling: String,
    /// As on the command line.
    filters: Vec<String>,
    /// Where the page has no clock to tell it.
    period: Option<String>,
    lost_percent: Option<f64>,
    warnings: Vec<String>,
    has_machine_code: bool,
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
    pool: String,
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
    method: Option<String>,
    bytes: u64,
    sparkline: String,
    verdict: String,
    ages: String,
}

impl Data {
    pub fn of_one(selection: &Selection, clock: Option<&Clock>, max_size: usize) -> Self {
        Self {
            period: clock.and_then(|clock| clock.period(selection)),
            heat: clock.and_then(|clock| Heat::of(selection, clock)),
            held: selection.profile.is_of_held_bytes().then(|| Held::of(selection)),
            ..Self::new(&[selection], clock, listings::hottest(selection), max_size)
        }
    }

    pub fn of_two(recordings: [&Selection; 2], max_size: usize) -> Self {
        let mut data = Self::new(&recordings, None, Vec::new(), max_size);
        for (recording, selection) in data.recordings.iter_mut().zip(recordings) {
            // The comparison's warnings include each recording's own.
            (recording.warnings, recording.period) = (Vec::new(), period(selection));
        }
        data
    }

    fn new(recordings: &[&Selection], clock: Option<&Clock>, compilations: Vec<Compilation>, max_size: usize) -> Self {
        let instructions = &InstructionIndex::of(&compilations);
        let samples = Samples::within(max_size, &Inputs::new(recordings, clock, instructions));
        let Preorder { mut keys, depths, positions } = samples.tree.preorder();
        let rise = depths.windows(2).map(|pair| pair[0] + 1 - pair[1]).collect();
        let nodes = Nodes { frame: keys.split_off(1), rise };
        let rows = samples.rows(&positions);
        let Samples { stride, mut frames, threads, .. } = samples;
        let listings =
            compilations.into_iter().map(|it| Listing::of(it, instructions, recordings[0].profile, &mut frames));
        let listings = listings.collect();
        let threads = threads.iter().map(|&(side, id)| (side, &recordings[side].profile.threads[id as usize]));
        let pools = pool_names(threads.clone().map(|(_, it)| &*it.name));
        let threads = threads.zip(pools).map(|((recording, it), pool)| Thread {
            name: it.name.clone(),
            pool,
            pid: it.pid,
            recording,
            role: Role::of_thread(&it.name),
        });
        let note = (stride > 1).then(|| {
            let event = recordings[0].profile.origin.event().name;
            format!("the profile of {event} is large, so the page has one sample in {stride}, and its rarest stacks are missing; filters such as --from and --thread can make room for all")
        });
        let own: Vec<_> = recordings.iter().map(|selection| OwnCode::of(selection.profile)).collect();
        let method = |function: Function| Method {
            is_own: own.iter().any(|code| code.has(&function)),
            role: Role::of_function(&function.name),
            function,
        };
        Self {
            recordings: recordings.iter().map(|selection| Recording::of(selection)).collect(),
            is_thinned: note.is_some() || recordings.iter().any(|it| it.profile.is_thinned),
            note,
            functions: frames.functions.into_iter().map(method).collect(),
            lines: frames.lines.into_iter().collect(),
            frames: frames.frames.into_iter().map(|(function, line, kind)| (function, line, kind as u32)).collect(),
            nodes,
            threads: threads.collect(),
            rows,
            period: None,
            heat: None,
            listings,
            held: None,
        }
    }
}

impl Held {
    fn of(selection: &Selection) -> Self {
        let (profile, mut largest) = (selection.profile, live_sites(selection));
        largest.truncate(MAX_SITES);
        let site = |site: &LiveSite| Site {
            label: sites::site_label(profile, site, MAX_SITE_LENGTH),
            method: site.site.method.map(|id| profile.function(id).name.clone()),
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
        let caveats = caveats(selection).into_iter().map(|caveat| caveat.sentence);
        Self {
            sampling: sampling(selection),
            filters: selection.filter.options(),
            period: None,
            lost_percent: lost_percent(profile),
            warnings: why_empty(selection).unwrap_or_else(|| caveats.collect()),
            has_machine_code: profile.codes.iter().any(|code| !code.bytes.is_empty()),
        }
    }
}
