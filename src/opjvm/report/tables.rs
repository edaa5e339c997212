//! Samples summed by method, source line, tier and thread.

use super::catalog::Catalog;
use super::category::Mix;
use super::scan::{Input, Scan};
use crate::profile::Sample;
use anyhow::Result;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A method or a line.
#[derive(Clone, Copy, Default)]
pub struct Row {
    /// In the catalog.
    pub number: u32,
    /// Samples in which it was the innermost frame.
    pub own: u64,
    /// Samples in which it was anywhere on the stack.
    pub total: u64,
    /// Splits `own`.
    pub own_mix: Mix,
    /// Splits `total`, by the innermost of its frames.
    pub mix: Mix,
    /// The latest sample in `total`, so that recursion counts once.
    latest: u64,
}

/// Each list has the hottest first, and only what has samples.
pub struct Tables {
    pub scan: Scan,
    pub methods: Vec<Row>,
    pub lines: Vec<Row>,
    pub tiers: Vec<(&'static str, u64)>,
    pub threads: Vec<(u32, u64)>,
}

impl Tables {
    pub fn collect(input: &Input) -> Result<Self> {
        let mut sums = Sums::default();
        let scan = input.scan(|catalog, sample| sums.add(catalog, sample))?;
        let catalog = &scan.catalog;
        let methods = ranked(sums.methods, |method| &catalog.methods.get(method).name);
        let lines = ranked(sums.lines, |line| (&catalog.lines.get(line).file, catalog.lines.get(line).number));
        Ok(Self { methods, lines, tiers: largest_first(sums.tiers), threads: largest_first(sums.threads), scan })
    }
}

#[derive(Default)]
struct Sums {
    serial: u64,
    methods: Vec<Row>,
    lines: Vec<Row>,
    tiers: BTreeMap<&'static str, u64>,
    threads: BTreeMap<u32, u64>,
}

impl Sums {
    fn add(&mut self, catalog: &Catalog, sample: Sample) {
        self.serial += 1;
        self.methods.resize_with(catalog.methods.len(), Row::default);
        self.lines.resize_with(catalog.lines.len(), Row::default);
        *self.threads.entry(sample.thread).or_default() += sample.count;
        for (height, &frame) in sample.stack.iter().rev().enumerate() {
            let place = catalog.place(frame);
            let line = place.line.map(|line| &mut self.lines[line as usize]);
            for row in [Some(&mut self.methods[place.method as usize]), line].into_iter().flatten() {
                if height == 0 {
                    row.own += sample.count;
                    row.own_mix.add(place.category, sample.count);
                }
                if std::mem::replace(&mut row.latest, self.serial) != self.serial {
                    row.total += sample.count;
                    row.mix.add(place.category, sample.count);
                }
            }
            if height == 0 {
                *self.tiers.entry(place.tier).or_default() += sample.count;
            }
        }
    }
}

fn ranked<K: Ord>(mut rows: Vec<Row>, tie_breaker: impl Fn(u32) -> K) -> Vec<Row> {
    (0..).zip(&mut rows).for_each(|(number, row)| row.number = number);
    rows.retain(|row| row.total > 0);
    rows.sort_by_cached_key(|row| (Reverse((row.own, row.total)), tie_breaker(row.number)));
    rows
}

fn largest_first<K>(sums: BTreeMap<K, u64>) -> Vec<(K, u64)> {
    let mut sums: Vec<_> = sums.into_iter().collect();
    sums.sort_by_key(|&(_, count)| Reverse(count));
    sums
}
