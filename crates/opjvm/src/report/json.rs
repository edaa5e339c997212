//! The report for programs. `docs/reports.md` describes the fields.

use super::caveats::warnings;
use super::format::{Format, Notes, Report, Writer};
use super::json_sites::Memory;
use crate::findings::Finding;
use profile::calls::{Calls, Neighbour};
use profile::totals::{Row, ThreadRow};
use profile::{Amount, Function, Mix, Origin, RecordedEvent, Selection};
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::{self, Write};

pub const FORMAT: Format = Format {
    name: "json",
    help: "Every method, line, tier and thread",
    suffixes: &[".json"],
    file: None,
    has_tables: true,
    writes_empty: true,
    write: Writer::OneEvent(write),
};

/// Rises when a field goes or changes its meaning.
const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    #[serde(flatten)]
    summary: Summary<'a>,
    warnings: Vec<String>,
    findings: &'a [Finding],
    tiers: Vec<Tier<'a>>,
    threads: Vec<Thread<'a>>,
    methods: Vec<Method<'a>>,
    lines: Vec<Line<'a>>,
    markers: Vec<Marker<'a>>,
    #[serde(flatten)]
    memory: Option<Memory<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    callers: Option<Vec<Call<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    callees: Option<Vec<Call<'a>>>,
}

/// How a selection was recorded, and how much of it there is.
#[derive(Serialize)]
pub struct Summary<'a> {
    #[serde(flatten)]
    origin: &'a Origin,
    started: Option<String>,
    events: &'a [RecordedEvent],
    samplers: Vec<Sampler<'a>>,
    event: Option<&'a str>,
    unit: &'a str,
    recorded_samples: u64,
    samples: u64,
    weight: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes_per_second: Option<f64>,
    lost_samples: Option<u64>,
    incomplete_samples: u64,
    cpu_seconds: Option<f64>,
}

impl<'a> Summary<'a> {
    pub fn of(selection @ Selection { profile, total, incomplete, .. }: &Selection<'a>) -> Self {
        let sampler = |(name, Amount { samples, weight })| Sampler { name, samples, weight };
        Self {
            origin: &profile.origin,
            started: profile.date.map(|date| humantime::format_rfc3339_millis(date.system_time()).to_string()),
            events: &profile.events,
            samplers: selection.samplers().into_iter().map(sampler).collect(),
            event: profile.event.as_ref().map(|event| &*event.name),
            unit: profile.event.as_ref().map_or("samples", |event| &event.unit),
            recorded_samples: profile.total.samples,
            samples: total.samples,
            weight: total.weight,
            bytes_per_second: selection.allocation_rate(),
            lost_samples: profile.lost,
            incomplete_samples: incomplete.samples,
            cpu_seconds: profile.total_cpu_time().map(|sum| sum.as_secs_f64()),
        }
    }
}

#[derive(Serialize)]
struct Sampler<'a> {
    name: &'a str,
    samples: u64,
    weight: u64,
}

/// Its times are seconds after the first sample, as `--from` and `--to` take them.
#[derive(Serialize)]
struct Marker<'a> {
    kind: &'a str,
    pid: u32,
    from: f64,
    to: f64,
    labels: BTreeMap<&'a str, &'a str>,
}

#[derive(Serialize)]
struct Call<'a> {
    name: &'a str,
    parameters: &'a str,
    library: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
    samples: u64,
    weight: u64,
}

#[derive(Serialize)]
struct Tier<'a> {
    tier: &'a str,
    samples: u64,
    weight: u64,
}

#[derive(Serialize)]
struct Thread<'a> {
    pid: u32,
    tid: u32,
    name: &'a str,
    kernel_name: &'a str,
    samples: u64,
    weight: u64,
}

#[derive(Serialize)]
struct Method<'a> {
    name: &'a str,
    parameters: &'a str,
    library: &'a str,
    #[serde(flatten)]
    amounts: Amounts,
    self_as: BTreeMap<&'static str, u64>,
    total_as: BTreeMap<&'static str, u64>,
}

#[derive(Serialize)]
struct Line<'a> {
    file: &'a str,
    line: u32,
    method: &'a str,
    parameters: &'a str,
    #[serde(flatten)]
    amounts: Amounts,
}

#[derive(Serialize)]
struct Amounts {
    #[serde(rename = "self")]
    own: u64,
    total: u64,
    self_weight: u64,
    total_weight: u64,
}

impl From<&Row> for Amounts {
    fn from(Row { own, total, .. }: &Row) -> Self {
        Self { own: own.samples, total: total.samples, self_weight: own.weight, total_weight: total.weight }
    }
}

fn write(report @ Report { selection, tables, findings, .. }: &Report, out: &mut dyn Write) -> io::Result<Notes> {
    let (profile, totals, top) = (selection.profile, report.totals(), tables.top.unwrap_or(usize::MAX));
    let calls = |rows: Vec<(Neighbour, Amount)>| {
        let calls = rows.into_iter().take(top).map(|((function, line), Amount { samples, weight })| {
            let (Function { name, parameters, library }, line) =
                (profile.function(function), line.map(|line| &profile.lines[line as usize]));
            let (file, line) = line.map(|line| (&*line.file, line.number)).unzip();
            Call { name, parameters, library, file, line, samples, weight }
        });
        calls.collect()
    };
    let by_name = |mix: Mix| mix.parts().into_iter().map(|(kind, samples)| (kind.name(), samples)).collect();
    let tiers = totals.tiers.iter().map(|(tier, it)| Tier { tier, samples: it.samples, weight: it.weight });
    let threads = totals.threads.iter().map(|&ThreadRow { thread, kernel_name, amount }| Thread {
        pid: thread.pid,
        tid: thread.tid,
        name: &thread.name,
        kernel_name,
        samples: amount.samples,
        weight: amount.weight,
    });
    let methods = totals.functions.iter().take(top).map(|row| {
        let function = profile.function(row.id);
        Method {
            name: &function.name,
            parameters: &function.parameters,
            library: &function.library,
            amounts: row.into(),
            self_as: by_name(row.own_mix),
            total_as: by_name(row.total_mix),
        }
    });
    let lines = totals.lines.iter().take(top).map(|row| {
        let line = &profile.lines[row.id as usize];
        let (function, amounts) = (profile.function(line.function), row.into());
        Line { file: &line.file, line: line.number, method: &function.name, parameters: &function.parameters, amounts }
    });
    let seconds = |time: u64| profile.since_start(time) as f64 / 1e9;
    let markers = selection.markers().map(|marker| Marker {
        kind: &marker.kind,
        pid: marker.pid,
        from: seconds(marker.start),
        to: seconds(marker.end),
        labels: marker.labels.iter().map(|label| (&*label.key, &*label.value)).collect(),
    });
    let document = Document {
        version: VERSION,
        summary: Summary::of(selection),
        warnings: warnings(profile),
        findings,
        tiers: tiers.collect(),
        threads: threads.collect(),
        methods: methods.collect(),
        lines: lines.collect(),
        markers: markers.collect(),
        memory: profile.weighs_bytes().then(|| Memory::of(selection, top)),
        callers: tables.callers.as_ref().map(|text| calls(Calls::of(selection, text).callers.direct)),
        callees: tables.callees.as_ref().map(|text| calls(Calls::of(selection, text).callees.direct)),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out).map(|()| Notes::new())
}
