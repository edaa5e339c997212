//! The page's times. They count from the first sample of the event that it opens with, as `--from` and `--to` do.

use indexmap::IndexSet;
use jiff::tz::TimeZone;
use profile::dates::timestamp;
use profile::heat_map::HeatMap;
use profile::{Marker, Selection};
use serde::Serialize;

/// The most ticks in a page. Each further digit would add a tenth to the file.
const MAX_TICKS: u64 = 100_000_000;
/// Of one kind. Of more, an even part is kept.
const MAX_MARKERS: usize = 100_000;
const HEAT_LEVELS: u64 = 10_000;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Clock {
    /// On the samples' clock.
    #[serde(skip)]
    origin: u64,
    /// Its nanoseconds. All times in the data are in ticks.
    tick: u64,
    /// Of the last sample, from which a time with a minus counts back.
    last: i64,
    /// Of the origin, in milliseconds since 1970.
    date: Option<f64>,
    /// From which tick on the time of day is how many seconds ahead of UTC. It is the zone of the findings' texts.
    offsets: Vec<(i64, i32)>,
    /// If so, its ranges are given as times of day.
    is_store: bool,
    is_part_of_store: bool,
}

impl Clock {
    /// `None` if the samples have no times.
    pub fn of(Selection { profile, filter, .. }: &Selection) -> Option<Self> {
        let (origin, last) = profile.times.clone()?.into_inner();
        let tick = (3..19).map(|power| 10_u64.pow(power)).find(|tick| (last - origin) / tick < MAX_TICKS)?;
        let (is_store, is_part_of_store) = (profile.is_store, profile.is_store && filter.is_dated());
        let mut clock = Self { origin, tick, last: 0, date: None, offsets: Vec::new(), is_store, is_part_of_store };
        clock.last = clock.ticks(last);
        if let Some(date) = profile.date {
            let (zone, [start, end]) = (TimeZone::system(), [origin, last].map(|time| timestamp(date.of(time))));
            let changes = zone.following(start).map(|it| it.timestamp()).take_while(|&moment| moment <= end);
            let offsets = [start].into_iter().chain(changes).map(|moment| {
                (clock.ticks(date.time_at(moment.as_nanosecond() as u64)), zone.to_offset(moment).seconds())
            });
            (clock.offsets, clock.date) = (offsets.collect(), Some(date.of(origin) as f64 / 1e6));
        }
        Some(clock)
    }

    /// An object that is still held may be older than the origin.
    pub fn ticks(&self, time: u64) -> i64 {
        (i128::from(time) - i128::from(self.origin)).div_euclid(self.tick.into()) as i64
    }

    /// The part of the recording that `--from` and `--to` leave.
    pub fn period(&self, selection: &Selection) -> Option<[i64; 2]> {
        selection.period().map(|period| [self.ticks(period.start), self.ticks(period.end.max(period.start)) + 1])
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Markers {
    /// Each with its start and its length.
    pauses: Vec<(i64, i64)>,
    /// Each with its method and its tier among `names`.
    compilations: Vec<(i64, usize, usize)>,
    names: Vec<String>,
    is_partial: bool,
}

impl Markers {
    pub fn of(selection: &Selection, clock: &Clock) -> Self {
        let all = [Marker::PAUSE, Marker::COMPILATION]
            .map(|kind| Vec::from_iter(selection.markers().filter(|marker| marker.kind == kind)));
        let [pauses, compilations] = all.each_ref().map(|all| all.iter().step_by(all.len() / MAX_MARKERS + 1));
        let mut names = IndexSet::new();
        let compilations = compilations.map(|marker| {
            let [method, tier] = ["method", "tier"].map(|key| names.insert_full(marker.label(key).unwrap_or("")).0);
            (clock.ticks(marker.start), method, tier)
        });
        Self {
            pauses: pauses.map(|it| (clock.ticks(it.start), clock.ticks(it.end) - clock.ticks(it.start))).collect(),
            compilations: compilations.collect(),
            names: names.into_iter().map(String::from).collect(),
            is_partial: selection.profile.is_thinned || all.iter().any(|all| all.len() >= MAX_MARKERS),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Heat {
    start: i64,
    /// In nanoseconds.
    cell_length: u64,
    cells_in_column: u64,
    /// The weight that the cells count in.
    unit: u64,
    cells: Vec<u64>,
}

impl Heat {
    pub fn of(selection: &Selection, clock: &Clock) -> Option<Self> {
        let HeatMap { start, cell_length, cells_in_column, weights } = HeatMap::of(selection)?;
        let unit = weights.iter().max()? / HEAT_LEVELS + 1;
        let cells = weights.into_iter().map(|weight| weight.div_ceil(unit)).collect();
        Some(Self { start: clock.ticks(start), cell_length, cells_in_column, unit, cells })
    }
}
