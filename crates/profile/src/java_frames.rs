//! Stacks without their native frames, so that what a Java method calls outside Java counts as its own time.

use crate::kind::Kind;
use crate::model::{IN_HEAP, INCOMPLETE, LocationId, StackId};
use crate::stacks::StackInterner;
use crate::tables::Profile;

impl Profile {
    /// A stack with no Java frame stays as it is. So do an allocated class, a lock, and the placeholders for a wait and for
    /// missing Java frames.
    pub fn strip_to_java(&mut self) {
        let frame = |location: LocationId| self.locations[location as usize].frames[0];
        let is_kept = |&location: &LocationId| {
            let frame = frame(location);
            frame.kind.is_java()
                || frame.kind.is_wait()
                || matches!(frame.kind, Kind::Class | Kind::Lock)
                || [INCOMPLETE, IN_HEAP].contains(&&*self.function(frame.function).name)
        };
        let (mut interner, mut locations) = (StackInterner::default(), Vec::new());
        let stripped = (0..self.stacks.len() as StackId).map(|stack| {
            locations.clear();
            locations.extend(self.stacks.locations(stack));
            if locations.iter().any(|&location| frame(location).kind.is_java()) {
                locations.retain(is_kept);
            }
            locations.reverse();
            interner.intern(&locations).0
        });
        let stripped: Vec<_> = stripped.collect();
        self.samples.iter_mut().for_each(|sample| sample.stack = stripped[sample.stack as usize]);
        let objects = self.censuses.iter_mut().flat_map(|census| &mut census.objects);
        objects.for_each(|object| object.stack = stripped[object.stack as usize]);
        self.stacks = interner.into_stacks();
    }
}
