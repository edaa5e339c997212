//! What a recording's stacks prove about its generated code, whichever of them the user has selected.

use crate::profile::{CodeId, Filter, FunctionId, LocationId, Profile, Selection};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Evidence {
    /// By the code and the address.
    places: BTreeMap<(CodeId, u64), Place>,
}

#[derive(Default)]
pub struct Place {
    pub location: LocationId,
    /// The Java methods that were called from there, with their weights.
    pub callees: FxHashMap<FunctionId, u64>,
}

impl Evidence {
    /// The stacks must be as they were recorded: without native frames, an upcall would pass for a call.
    pub fn of(profile: &Profile) -> Self {
        let mut places: Vec<Place> = profile.locations.iter().map(|_| Place::default()).collect();
        let first_frame = |id: LocationId| profile.locations[id as usize].frames[0];
        // Only the nameless `Interpreter` has no dot.
        let is_method =
            |id| first_frame(id).kind.is_java() && profile.function(first_frame(id).function).name.contains('.');
        let methods: Vec<_> =
            (0..places.len() as LocationId).map(|id| is_method(id).then(|| first_frame(id).function)).collect();
        for (stack, amount) in Selection::new(profile, &Filter::default()).stacks() {
            let mut locations = profile.stacks.locations(stack).map(|id| id as usize);
            let Some(mut inner) = locations.next() else { continue };
            for outer in locations {
                if let Some(callee) = methods[inner] {
                    let weight = places[outer].callees.entry(callee).or_default();
                    *weight = weight.saturating_add(amount.weight);
                }
                inner = outer;
            }
        }
        Self::with(profile, places)
    }

    /// For stacks that have lost frames.
    pub fn of_locations(profile: &Profile) -> Self {
        Self::with(profile, std::iter::repeat_with(Place::default))
    }

    fn with(profile: &Profile, places: impl IntoIterator<Item = Place>) -> Self {
        let places = (0..).zip(&profile.locations).zip(places).filter_map(|((id, location), place)| {
            Some(((location.code?, location.address), Place { location: id, ..place }))
        });
        Self { places: places.collect() }
    }

    /// In address order.
    pub fn places(&self, code: CodeId, addresses: &std::ops::Range<u64>) -> impl Iterator<Item = (u64, &Place)> {
        self.places.range((code, addresses.start)..(code, addresses.end)).map(|(&(_, address), place)| (address, place))
    }
}
