//! Ranks a selection's generated code, and makes the model of each piece when it is asked for.

use super::evidence::Evidence;
use super::listing::Listing;
use super::model::{Compilation, Region};
use super::regions::hot_regions;
use crate::profile::totals::sum_by_key;
use crate::profile::{Amount, CodeId, Kind, Location, LocationId, Profile, Selection};
use oprofile_jvmti::unwind::disassembler;
use oprofile_jvmti::unwind::disassembly::Disassembler;
use rustc_hash::FxHashMap;

/// Hottest first. Each is disassembled when its turn comes.
#[allow(dead_code, reason = "for reports that show instructions")]
pub fn compilations(selection: &Selection) -> impl Iterator<Item = Compilation> {
    let profile = selection.profile;
    let evidence = if selection.filter.java_only { Evidence::of_locations(profile) } else { Evidence::of(profile) };
    let annotator = Annotator::new(selection, evidence, None);
    annotator.ranking().into_iter().map(move |(code, _)| annotator.compilation(code, false))
}

/// The selected samples that have one innermost location.
pub struct Spot<'a> {
    pub location: &'a Location,
    pub pid: u32,
    pub amount: Amount,
    /// One of the location's frames is of a function that the user has asked for, or there is no such wish.
    pub is_wanted: bool,
}

pub struct Annotator<'a> {
    profile: &'a Profile,
    evidence: Evidence,
    /// Under `None` are those that have no instructions.
    spots: FxHashMap<Option<CodeId>, Vec<Spot<'a>>>,
}

impl<'a> Annotator<'a> {
    /// `wanted` says for each function whether the user has asked for it.
    pub fn new(selection: &Selection<'a>, evidence: Evidence, wanted: Option<&[bool]>) -> Self {
        let (profile, mut amounts) = (selection.profile, FxHashMap::<(LocationId, u32), Amount>::default());
        for sample in selection.samples() {
            if let Some(innermost) = profile.stacks.locations(sample.stack).next() {
                *amounts.entry((innermost, profile.threads[sample.thread as usize].pid)).or_default() += sample.amount;
            }
        }
        let mut spots = FxHashMap::<_, Vec<_>>::default();
        for ((location, pid), amount) in sum_by_key(amounts.into_iter()) {
            let location = &profile.locations[location as usize];
            let is_wanted = wanted.is_none_or(|wanted| location.frames.iter().any(|it| wanted[it.function as usize]));
            // The interpreter's instructions say nothing of the method that it runs.
            let is_interpreter = location.frames[0].kind == Kind::Interpreter;
            let code = location.code.filter(|&code| !is_interpreter && disassembler_for(profile, code).is_some());
            spots.entry(code).or_default().push(Spot { location, pid, amount, is_wanted });
        }
        Self { profile, evidence, spots }
    }

    /// Hottest first. `None` gives those that have no instructions.
    pub fn spots(&self, code: Option<CodeId>) -> &[Spot<'a>] {
        self.spots.get(&code).map_or(&[], Vec::as_slice)
    }

    /// The code that has wanted samples, with those, hottest first.
    pub fn ranking(&self) -> Vec<(CodeId, Amount)> {
        let spots = self.spots.iter().flat_map(|(&code, spots)| spots.iter().map(move |spot| (code, spot)));
        sum_by_key(spots.filter(|(_, spot)| spot.is_wanted).filter_map(|(code, spot)| Some((code?, spot.amount))))
    }

    /// `code` is from the ranking. `is_whole` makes one region of all of it.
    pub fn compilation(&self, code: CodeId, is_whole: bool) -> Compilation {
        let (profile, spots) = (self.profile, self.spots(Some(code)));
        let disassembler = disassembler_for(profile, code).expect("ranked code has one");
        let listing = Listing::new(profile, &self.evidence, disassembler, code);
        let count = listing.instructions.len();
        let (mut amounts, mut wanted) = (vec![Amount::default(); count], vec![0; count]);
        for (spot, at) in spots.iter().filter_map(|spot| Some((spot, listing.index_of(spot.location.address)?))) {
            amounts[at] += spot.amount;
            wanted[at] += if spot.is_wanted { spot.amount.weight } else { 0 };
        }
        let ranges =
            if is_whole { std::iter::once(0..count).collect() } else { hot_regions(&wanted, &listing.loops()) };
        let regions = ranges.iter().filter(|range| !range.is_empty()).map(|range| Region {
            amount: sum(amounts[range.clone()].iter().copied()),
            runs: listing.runs(range.clone(), &amounts, &ranges),
        });
        let owner = spots[0].location.frames[0];
        Compilation {
            code,
            pid: spots[0].pid,
            name: profile.label(owner.function),
            tier: format!("{}{}", owner.kind.tier(), if owner.is_osr { "-osr" } else { "" }),
            amount: sum(spots.iter().map(|spot| spot.amount)),
            has_details: profile.code_details.contains_key(&code),
            regions: regions.collect(),
        }
    }
}

fn disassembler_for(profile: &Profile, code: CodeId) -> Option<&'static dyn Disassembler> {
    let code = &profile.codes[code as usize];
    disassembler(code.machine).filter(|_| !code.bytes.is_empty())
}

pub fn sum(amounts: impl Iterator<Item = Amount>) -> Amount {
    let mut sum = Amount::default();
    amounts.for_each(|amount| sum += amount);
    sum
}
