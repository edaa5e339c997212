//! The fields that the report for programs has only for bytes.

use profile::growth::Trend;
use profile::memory::{self, Ages, LiveSite};
use profile::{Amount, Profile, Selection};
use serde::Serialize;

#[derive(Serialize)]
pub struct Memory<'a> {
    classes: Vec<Class<'a>>,
    sites: Vec<Site<'a>>,
}

#[derive(Serialize)]
struct Class<'a> {
    name: &'a str,
    samples: u64,
    weight: u64,
}

#[derive(Serialize)]
struct Site<'a> {
    name: &'a str,
    method: Option<&'a str>,
    parameters: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    samples: u64,
    weight: u64,
    #[serde(flatten)]
    held: Option<Held>,
}

/// Its times are in seconds.
#[derive(Serialize)]
struct Held {
    pid: u32,
    youngest: f64,
    median_age: f64,
    oldest: f64,
    trend: Option<&'static str>,
    bytes_per_second: Option<f64>,
    level_since: Option<f64>,
    history: Vec<(f64, u64)>,
}

impl<'a> Memory<'a> {
    pub fn of(selection: &Selection<'a>, top: usize) -> Self {
        let profile = selection.profile;
        let class = |(id, Amount { samples, weight })| Class { name: &profile.function(id).name, samples, weight };
        let site = |site: memory::Site, Amount { samples, weight }, held| {
            let method = site.method.map(|id| profile.function(id));
            let (method, parameters) = method.map(|it| (&*it.name, &*it.parameters)).unzip();
            let (file, line) = site.line.map(|id| &profile.lines[id as usize]).map(|it| (&*it.file, it.number)).unzip();
            let name = &profile.function(site.subject).name;
            Site { name, method, parameters, file, line, samples, weight, held }
        };
        let sites = if profile.is_of_held_bytes() {
            let sites = memory::live_sites(selection).into_iter().take(top);
            sites.map(|it| site(it.site, it.amount, Some(Held::of(profile, &it)))).collect()
        } else {
            memory::sites(selection).into_iter().take(top).map(|(it, amount)| site(it, amount, None)).collect()
        };
        let classes = if profile.has_classes() { memory::subjects(selection) } else { Vec::new() };
        Self { classes: classes.into_iter().take(top).map(class).collect(), sites }
    }
}

impl Held {
    fn of(profile: &Profile, site: &LiveSite) -> Self {
        let seconds = |nanoseconds: u64| nanoseconds as f64 / 1e9;
        let (trend, bytes_per_second, level_since) = match site.trend {
            Trend::Grows { bytes_per_second } => (Some("grows"), Some(bytes_per_second), None),
            Trend::Level { since } => (Some("level"), None, Some(seconds(profile.since_start(since)))),
            Trend::Varies => (Some("varies"), None, None),
            Trend::TooShort | Trend::Unclear => (None, None, None),
        };
        let Ages { youngest, median, oldest } = site.ages;
        let [youngest, median_age, oldest] = [youngest, median, oldest].map(seconds);
        let history = site.history.iter().map(|it| (seconds(profile.since_start(it.time)), it.bytes)).collect();
        Self { pid: site.pid, youngest, median_age, oldest, trend, bytes_per_second, level_since, history }
    }
}
