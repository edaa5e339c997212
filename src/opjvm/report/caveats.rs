//! What a reader must know before trusting a report: why it is empty, or what is missing from it.

use super::labels::{grouped, percent, thread_label};
use crate::profile::Selection;
use std::collections::BTreeSet;

const MAX_THREAD_NAMES: usize = 12;

pub struct Caveat {
    /// A few words, for a title.
    pub summary: String,
    /// With its effect or its cure.
    pub sentence: String,
}

pub fn caveats(selection: &Selection) -> Vec<Caveat> {
    let (profile, mut caveats) = (selection.profile, Vec::new());
    let mut add = |summary: String, rest: &str| caveats.push(Caveat { sentence: format!("{summary}{rest}"), summary });
    if selection.incomplete.samples > 0 {
        let summary = format!("{} of stacks incomplete", share(selection.percent(selection.incomplete)));
        add(summary, ": their outer callers are missing, so those totals are too low");
    }
    if let Some(lost) = profile.lost.filter(|&lost| lost > 0) {
        let taken = profile.total.samples.saturating_add(lost);
        let cure = match &*profile.origin.profiler {
            "operf" => "oprofile_data/samples/current/stats has the causes",
            _ => "lower --frequency, or raise `ulimit -l`",
        };
        let rest = format!(" ({} of {}): {cure}", grouped(lost), grouped(taken));
        add(format!("{} of samples lost", share(percent(lost, taken))), &rest);
    }
    let warning =
        |sentence: &String| Caveat { summary: "see the text report's warnings".into(), sentence: sentence.clone() };
    caveats.extend(profile.warnings.iter().map(warning));
    caveats
}

/// `title`, with the summaries of any caveats after it.
pub fn titled(title: &str, selection: &Selection) -> String {
    let mut summaries: Vec<_> = caveats(selection).into_iter().map(|caveat| caveat.summary).collect();
    summaries.dedup();
    if summaries.is_empty() { title.into() } else { format!("{title} ({})", summaries.join("; ")) }
}

fn share(percent: f64) -> String {
    if percent < 0.05 { "under 0.1%".into() } else { format!("{percent:.1}%") }
}

/// The causes and their cures, if there is nothing to report.
pub fn why_empty(selection: &Selection) -> Option<Vec<String>> {
    let (profile, thread) = (selection.profile, selection.filter.thread.as_deref());
    let reason = if selection.total.samples > 0 {
        return None;
    } else if profile.total.samples == 0 {
        "the recording has no samples: only a thread on a CPU is sampled; record a busy JVM, or for longer".into()
    } else if let Some(function) = selection.filter.function.as_ref().filter(|_| selection.has_threads()) {
        format!(
            "no sample{} has a method whose name contains `{function}`; names are like java.util.HashMap.get, and case counts",
            if thread.is_some() { " of those threads" } else { "" },
        )
    } else {
        let names: BTreeSet<_> = profile.threads.iter().map(|thread| thread.name.as_str()).collect();
        let more = (names.len() > MAX_THREAD_NAMES).then_some("and more, which --format json lists");
        let names: Vec<_> = names.into_iter().take(MAX_THREAD_NAMES).chain(more).map(thread_label).collect();
        let text = thread.unwrap_or_default();
        format!("no sample is from a thread that matches `{text}`; the threads are {}", names.join(", "))
    };
    Some([reason].into_iter().chain(caveats(selection).into_iter().map(|caveat| caveat.sentence)).collect())
}
