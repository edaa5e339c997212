//! Why a report has nothing to show.

use super::caveats::{caveats, missed_cpu_time, missing_collections};
use super::format::Report;
use super::labels::thread_label;
use crate::list::listed_with;
use profile::escape::escape;
use profile::{EventType, Filter, Profile, Selection};
use std::collections::BTreeSet;

/// The causes and their cures, if there is nothing to report.
pub fn why_empty(selection: &Selection) -> Option<Vec<String>> {
    let reason = (selection.total.samples == 0).then(|| reason(selection.profile, selection.filter))?;
    Some([reason].into_iter().chain(caveats(selection).into_iter().map(|caveat| caveat.sentence)).collect())
}

/// The same, if no sample has the methods whose callers or callees are wanted.
pub fn unmatched_method(Report { selection, tables, .. }: &Report) -> Option<Vec<String>> {
    let is_unmatched = |text: &&String| !selection.named_functions(text).contains(&true);
    let among = if selection.total == selection.profile.total { "" } else { " that passes the filters" };
    Some(vec![no_such_method(
        tables.callers.iter().chain(&tables.callees).find(is_unmatched)?,
        among,
        selection.filter,
    )])
}

/// `among` says which samples were searched, if not all.
fn no_such_method(text: &str, among: &str, filter: &Filter) -> String {
    let method = if filter.java_only { "Java method, which is all that --java keeps," } else { "method" };
    format!(
        "no sample{among} has a {method} whose name contains `{text}`; names are like java.util.HashMap.get, and case counts"
    )
}

/// It blames one option where that leaves no sample by itself.
fn reason(profile: &Profile, filter: &Filter) -> String {
    let is_empty = |filter: Filter| Selection::new(profile, &filter).total.samples == 0;
    let (thread, all) = (filter.thread.clone(), Filter::default);
    if profile.total.samples == 0 {
        match &profile.origin.chosen_event {
            Some(event) if missing_collections(profile).next().is_some() => {
                format!("the recording has no samples of {}", escape(event))
            }
            Some(event) if event == EventType::HOLDERS => "no thread was seen to wait for a monitor or a lock".into(),
            Some(event) if profile.weighs_bytes() => {
                format!(
                    "the recording has no samples of {}; record for longer, or lower --alloc-interval",
                    escape(event)
                )
            }
            Some(event) => format!("the recording has no samples of {}; record for longer", escape(event)),
            // The caveats say what has kept a busy JVM from being sampled.
            None if missed_cpu_time(profile).is_some() => "the recording has no samples".into(),
            None => "the recording has no samples: only a thread on a CPU is sampled; record a busy JVM, for longer, \
                     or with --event wall"
                .into(),
        }
    } else if let Some(pid) = filter.process.filter(|_| is_empty(Filter { process: filter.process, ..all() })) {
        let pids = listed(profile.threads.iter().map(|thread| thread.pid.to_string()).collect());
        format!("no sample is from process {pid}; the processes are {pids}")
    } else if let Some(text) = thread.as_ref().filter(|_| is_empty(Filter { thread: thread.clone(), ..all() })) {
        let names = listed(profile.threads.iter().map(|thread| thread_label(&thread.name)).collect());
        format!("no sample is from a thread that matches `{text}`; the threads are {names}")
    } else if is_empty(Filter { from: filter.from, to: filter.to, ..all() }) {
        let seconds = profile.times.as_ref().map_or(0, |times| times.end() - times.start()) as f64 / 1e9;
        match profile.is_of_held_bytes() {
            true if filter.is_dated() => "nothing that is still held was allocated between --from and --to".into(),
            false if filter.is_dated() => {
                format!("no sample passes {}", Filter { from: filter.from, to: filter.to, ..all() }.options().join(" "))
            }
            true => format!(
                "nothing that is still held was allocated between --from and --to, in {seconds:.3} s of recording"
            ),
            false => format!("no sample lies between --from and --to; the last one is {seconds:.3} s after the first"),
        }
    } else if let Some(text) = &filter.function
        && is_empty(Filter { thread: thread.clone(), function: Some(text.clone()), ..all() })
    {
        no_such_method(text, if thread.is_some() { " of those threads" } else { "" }, filter)
    } else {
        format!("no sample passes {}; leave an option out", filter.options().join(" "))
    }
}

fn listed(names: BTreeSet<String>) -> String {
    listed_with(&Vec::from_iter(names), "and more, which --format json lists")
}
