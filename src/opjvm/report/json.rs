//! The report for programs. `docs/reports.md` describes the fields.

use super::category::Mix;
use super::scan::Input;
use super::tables::Tables;
use crate::recording::Manifest;
use serde::Serialize;
use std::collections::BTreeMap;
use std::io::{self, Write};

/// Rises when a field goes or changes its meaning.
const VERSION: u32 = 1;

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    #[serde(flatten)]
    manifest: &'a Manifest,
    recorded_samples: u64,
    samples: u64,
    tiers: Vec<Tier>,
    threads: Vec<Thread<'a>>,
    methods: Vec<Method<'a>>,
    lines: Vec<Line<'a>>,
}

#[derive(Serialize)]
struct Tier {
    tier: &'static str,
    samples: u64,
}

#[derive(Serialize)]
struct Thread<'a> {
    pid: u32,
    tid: u32,
    name: &'a str,
    samples: u64,
}

#[derive(Serialize)]
struct Method<'a> {
    name: &'a str,
    parameters: &'a str,
    library: &'a str,
    #[serde(rename = "self")]
    own: u64,
    total: u64,
    self_as: BTreeMap<&'static str, u64>,
    total_as: BTreeMap<&'static str, u64>,
}

#[derive(Serialize)]
struct Line<'a> {
    file: &'a str,
    line: u32,
    method: &'a str,
    parameters: &'a str,
    #[serde(rename = "self")]
    own: u64,
    total: u64,
}

pub fn write(out: &mut dyn Write, input: &Input, tables: &Tables, top: usize) -> io::Result<()> {
    let catalog = &tables.scan.catalog;
    let by_name = |mix: &Mix| mix.parts().into_iter().map(|(category, count)| (category.name(), count)).collect();
    let threads = tables.threads.iter().map(|&(thread, samples)| {
        let thread = &catalog.threads[thread as usize];
        Thread { pid: thread.pid, tid: thread.tid, name: &thread.name, samples }
    });
    let methods = tables.methods.iter().take(top).map(|row| {
        let method = catalog.methods.get(row.number);
        Method {
            name: &method.name,
            parameters: &method.parameters,
            library: &method.library,
            own: row.own,
            total: row.total,
            self_as: by_name(&row.own_mix),
            total_as: by_name(&row.mix),
        }
    });
    let lines = tables.lines.iter().take(top).map(|row| {
        let line = catalog.lines.get(row.number);
        let method = catalog.methods.get(line.method);
        Line {
            file: &line.file,
            line: line.number,
            method: &method.name,
            parameters: &method.parameters,
            own: row.own,
            total: row.total,
        }
    });
    let document = Document {
        version: VERSION,
        manifest: input.manifest,
        recorded_samples: tables.scan.recorded,
        samples: tables.scan.kept,
        tiers: tables.tiers.iter().map(|&(tier, samples)| Tier { tier, samples }).collect(),
        threads: threads.collect(),
        methods: methods.collect(),
        lines: lines.collect(),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}
