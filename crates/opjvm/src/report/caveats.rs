//! What a reader must know before trusting a report: what is missing from it.

use super::labels::{duration, grouped, percent};
use profile::{Amount, NOT_SAMPLED, Profile, Sample, Selection};

/// Samples that stand for less of the real CPU time get a warning, unless that is too little to tell.
const MIN_COVERAGE: f64 = 0.9;
const MIN_CPU_SECONDS: f64 = 1.0;
/// Chance alone can leave the samples so many standard deviations short.
const CHANCE: f64 = 3.0;
/// In percent. Fewer incomplete stacks change no figure that a report shows.
const MIN_INCOMPLETE: f64 = 0.1;
/// In percent. From here on, a sampler that would do better is worth naming.
const MIN_CURABLE: f64 = 2.0;
/// In nanoseconds, and as a part of the recording. A shorter time since the last collection hides little.
const MIN_UNEXAMINED: u64 = 1_000_000_000;
const MIN_UNEXAMINED_PART: f64 = 0.2;

pub struct Caveat {
    /// A few words, for a title.
    pub summary: String,
    /// With its effect or its cure.
    pub sentence: String,
}

pub fn caveats(selection: &Selection) -> Vec<Caveat> {
    let (profile, mut caveats) = (selection.profile, Vec::new());
    let mut add = |summary: String, rest: &str| caveats.push(Caveat { sentence: format!("{summary}{rest}"), summary });
    let incomplete = selection.percent(selection.incomplete);
    if incomplete >= MIN_INCOMPLETE {
        let is_curable = incomplete >= MIN_CURABLE
            && !profile.origin.imported
            && profile.origin.chosen_event.is_none()
            && selection.samplers().iter().all(|&(sampler, _)| sampler != "timer");
        let cure =
            if is_curable { "; --profiler timer copies whole stacks, also those of virtual threads" } else { "" };
        let rest = format!(": their outer callers are missing, so those totals are too low{cure}");
        add(format!("{} of stacks incomplete", share(incomplete)), &rest);
    }
    if let Some(lost) = profile.lost.filter(|&lost| lost > 0) {
        let taken = profile.total.samples.saturating_add(lost);
        let cure = match &*profile.origin.profiler {
            "operf" => "oprofile_data/samples/current/stats has the causes",
            _ if profile.origin.imported => "give perf record a lower -F, or a larger buffer with -m",
            _ if profile.weighs_bytes() => "raise --alloc-interval",
            _ => "lower --frequency",
        };
        match lost_percent(profile) {
            Some(percent) => add(
                format!("{} of samples lost", share(percent)),
                &format!(" ({} of {}): {cure}", grouped(lost), grouped(taken)),
            ),
            None => {
                add(format!("{} samples lost", grouped(lost)), &format!(", of which some might have stayed: {cure}"))
            }
        }
    }
    let warning = |sentence| Caveat { summary: "see the text report's warnings".into(), sentence };
    caveats.extend(warnings(profile).into_iter().map(warning));
    caveats
}

/// Of all that were taken, if it is known. Censuses hold only the few that have stayed.
pub fn lost_percent(profile: &Profile) -> Option<f64> {
    profile
        .lost
        .filter(|&lost| lost == 0 || profile.censuses.is_empty())
        .map(|lost| percent(lost, profile.total.samples.saturating_add(lost)))
}

/// Those that have no figure of their own in a report.
pub fn warnings(profile: &Profile) -> Vec<String> {
    let of_cpu_time = hidden_cpu_time(profile).into_iter().chain(missed_cpu_time(profile));
    profile.warnings.iter().cloned().chain(of_cpu_time).chain(missing_collections(profile)).collect()
}

/// An object counts as live only once a collection has looked at it.
pub fn missing_collections(profile: &Profile) -> impl Iterator<Item = String> {
    profile.last_censuses().filter_map(|census| {
        let (pid, length) = (census.pid, profile.since_start(census.time));
        let cause = match census.examined_until.map(|time| census.time.saturating_sub(time)) {
            None => format!("no collection has run in process {pid}, so no object is known to be live"),
            Some(time) if time >= MIN_UNEXAMINED && time as f64 >= MIN_UNEXAMINED_PART * length as f64 => format!(
                "the last collection in process {pid} was {} before the end, so newer objects are missing, and some \
                 of these may have died",
                duration(time)
            ),
            Some(_) => return None,
        };
        Some(format!("{cause}. opjvm forces none: record for longer, or run `jcmd PID GC.run` while it records"))
    })
}

/// For an event of CPU time, which the user may not sample in the kernel.
fn hidden_cpu_time(profile: &Profile) -> Option<String> {
    let real = profile.total_cpu_time().filter(|_| counts_time(profile))?.as_secs_f64();
    let hidden = 100.0 * profile.hidden_time.as_secs_f64() / real;
    let cure = match &*profile.origin.profiler {
        "timer" => "from Linux 5.16 on, the timer gives it to the callers",
        _ => "record as root, or with --profiler timer, which from Linux 5.16 on gives it to the callers",
    };
    (real >= MIN_CPU_SECONDS && hidden >= MIN_CURABLE).then(|| {
        format!("{hidden:.0}% of the JVM's {real:.1} s of CPU time was in the kernel, and has no samples: {cure}")
    })
}

fn counts_time(profile: &Profile) -> bool {
    profile.origin.chosen_event.is_none() || profile.is_by_wall_clock()
}

/// The kernel gives a thread its first sample only after a whole period, so brief threads can all but vanish.
pub fn missed_cpu_time(profile: &Profile) -> Option<String> {
    let origin = Some(&profile.origin).filter(|origin| counts_time(profile) && origin.frequency > 0)?;
    let real = profile.total_cpu_time()?.saturating_sub(profile.hidden_time).as_secs_f64();
    let period = 1.0 / f64::from(origin.frequency);
    let of_jvms =
        profile.samples.iter().filter(|it| profile.cpu_time.contains_key(&profile.threads[it.thread as usize].pid));
    let is_filler = |sample: &&Sample| profile.threads[sample.thread as usize].name == NOT_SAMPLED;
    let running = of_jvms.filter(|sample| profile.is_running(sample.stack) && !is_filler(sample));
    let running: Amount = running.map(|sample| sample.amount).sum();
    let seconds = if profile.weighs_time() { running.weight as f64 / 1e9 } else { running.samples as f64 * period };
    let sampled = seconds + profile.lost.unwrap_or(0) as f64 * period;
    let cure = match &*origin.profiler {
        // Its frequency is only an estimate.
        "operf" => return None,
        _ if profile.samples.iter().any(|sample| is_filler(&sample)) => {
            "the rest, [not sampled], is in threads that had no timer, as a rule while they start and end"
        }
        "timer" => "the rest is in threads that had no timer, as a rule while they start and end",
        _ => "threads that run only briefly, or on other CPUs than at first, are missed; use --profiler timer",
    };
    let is_short = sampled < (MIN_COVERAGE * real).min(real - CHANCE * (real * period).sqrt());
    (real >= MIN_CPU_SECONDS && is_short).then(|| {
        format!("the samples cover only {:.0}% of the JVM's {real:.1} s of CPU time: {cure}", 100.0 * sampled / real)
    })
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

#[cfg(test)]
mod tests {
    use super::*;
    use profile::Filter;

    #[test]
    fn the_cure_for_losses_is_in_the_flags_of_the_command_that_sampled() {
        let [recorded, imported] = [false, true].map(|imported| {
            let mut profile = Profile::default();
            (profile.lost, profile.origin.profiler, profile.origin.imported) = (Some(1), "perf".into(), imported);
            caveats(&Selection::new(&profile, &Filter::default())).remove(0).sentence
        });
        assert!(recorded.contains("lower --frequency") && imported.contains("a lower -F"), "{recorded}\n{imported}");
    }
}
