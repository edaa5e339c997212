//! Ranks a selection's generated code, and makes the model of each piece when it is asked for.

use super::call_sites::CallSites;
use super::listing::Listing;
use super::model::{Compilation, HotRegion};
use super::regions::hot_regions;
use profile::memory::SiteFinder;
use profile::totals::sum_by_key;
use profile::{Amount, CodeId, Frame, Kind, Location, LocationId, Profile, Selection};
use rustc_hash::FxHashMap;
use symbolize::processor::disassembler;
use symbolize::processor::disassembly::Disassembler;

/// Hottest first. Each is disassembled when its turn comes.
pub fn compilations(selection: &Selection) -> impl Iterator<Item = Compilation> {
    let profile = selection.profile;
    let call_sites = if selection.filter.java_only { CallSites::of_locations(profile) } else { CallSites::of(profile) };
    let annotator = Annotator::new(selection, call_sites, None);
    annotator.ranking().into_iter().map(move |(code, _)| annotator.compilation(code, false))
}

/// The selected samples that have one innermost location.
pub struct SampledLocation<'a> {
    pub location: &'a Location,
    pub pid: u32,
    pub amount: Amount,
    /// One of the location's frames is of a function that the user has asked for, or there is no such wish.
    pub is_wanted: bool,
}

impl<'a> SampledLocation<'a> {
    pub fn innermost(&self) -> SampledFrame<'a> {
        (&self.location.frames[self.location.frames.len() - 1], self.pid, self.amount)
    }
}

/// A frame, its process and its samples.
pub type SampledFrame<'a> = (&'a Frame, u32, Amount);

pub struct Annotator<'a> {
    profile: &'a Profile,
    call_sites: CallSites,
    /// Under `None` are those that have no instructions.
    locations: FxHashMap<Option<CodeId>, Vec<SampledLocation<'a>>>,
    /// In a profile of bytes, the wanted ones of the program's own frames that they were allocated for.
    pub sites: Vec<SampledFrame<'a>>,
}

impl<'a> Annotator<'a> {
    /// `wanted` says for each function whether the user has asked for it.
    pub fn new(selection: &Selection<'a>, call_sites: CallSites, wanted: Option<&[bool]>) -> Self {
        let (profile, mut amounts) = (selection.profile, FxHashMap::<(LocationId, u32), Amount>::default());
        for sample in selection.samples() {
            if let Some(innermost) = profile.sampled_location(sample.stack) {
                *amounts.entry((innermost, profile.threads[sample.thread as usize].pid)).or_default() += sample.amount;
            }
        }
        let mut locations = FxHashMap::<_, Vec<_>>::default();
        for ((location, pid), amount) in sum_by_key(amounts.into_iter()) {
            let location = &profile.locations[location as usize];
            let is_wanted = wanted.is_none_or(|wanted| location.frames.iter().any(|it| wanted[it.function as usize]));
            // The interpreter's instructions say nothing of the method that it runs.
            let is_interpreter = location.frames[0].kind == Kind::Interpreter;
            let code = location.code.filter(|&code| !is_interpreter && disassembler_for(profile, code).is_some());
            locations.entry(code).or_default().push(SampledLocation { location, pid, amount, is_wanted });
        }
        let mut sites = if profile.weighs_bytes() { sites(selection) } else { Vec::new() };
        sites.retain(|(frame, ..)| wanted.is_none_or(|wanted| wanted[frame.function as usize]));
        Self { profile, call_sites, locations, sites }
    }

    /// Hottest first. `None` gives those that have no instructions.
    pub fn locations(&self, code: Option<CodeId>) -> &[SampledLocation<'a>] {
        self.locations.get(&code).map_or(&[], Vec::as_slice)
    }

    /// The code that has wanted samples, with those, hottest first.
    pub fn ranking(&self) -> Vec<(CodeId, Amount)> {
        let locations =
            self.locations.iter().flat_map(|(&code, locations)| locations.iter().map(move |sampled| (code, sampled)));
        sum_by_key(
            locations
                .filter(|(_, sampled)| sampled.is_wanted)
                .filter_map(|(code, sampled)| Some((code?, sampled.amount))),
        )
    }

    /// `code` is from the ranking. `is_whole` makes one region of all of it.
    pub fn compilation(&self, code: CodeId, is_whole: bool) -> Compilation {
        let (profile, locations) = (self.profile, self.locations(Some(code)));
        let disassembler = disassembler_for(profile, code).expect("ranked code has one");
        let listing = Listing::new(profile, &self.call_sites, disassembler, code);
        let count = listing.instructions.len();
        let (mut amounts, mut wanted) = (vec![Amount::default(); count], vec![0; count]);
        for (sampled, at) in
            locations.iter().filter_map(|sampled| Some((sampled, listing.index_of(sampled.location.address)?)))
        {
            amounts[at] += sampled.amount;
            wanted[at] += if sampled.is_wanted { sampled.amount.weight } else { 0 };
        }
        let ranges =
            if is_whole { std::iter::once(0..count).collect() } else { hot_regions(&wanted, &listing.loops()) };
        let regions = ranges.iter().filter(|range| !range.is_empty()).map(|range| HotRegion {
            amount: amounts[range.clone()].iter().copied().sum(),
            runs: listing.runs(range.clone(), &amounts, &ranges),
        });
        let owner = locations[0].location.frames[0];
        Compilation {
            code,
            pid: locations[0].pid,
            name: profile.label(owner.function),
            tier: owner.tier().into(),
            amount: locations.iter().map(|sampled| sampled.amount).sum(),
            has_details: profile.code_details.contains_key(&code),
            regions: regions.collect(),
        }
    }
}

fn sites<'a>(selection: &Selection<'a>) -> Vec<SampledFrame<'a>> {
    let (profile, finder) = (selection.profile, SiteFinder::new(selection.profile));
    let stacks = selection.samples().map(|it| ((it.stack, profile.threads[it.thread as usize].pid), it.amount));
    let stacks = sum_by_key(stacks).into_iter();
    stacks.filter_map(|((stack, pid), amount)| Some((finder.method(stack)?, pid, amount))).collect()
}

fn disassembler_for(profile: &Profile, code: CodeId) -> Option<&'static dyn Disassembler> {
    let code = &profile.codes[code as usize];
    disassembler(code.machine).filter(|_| !code.bytes.is_empty())
}
