//! One process's sampled allocations that may still be there. They outlast chunks, so they keep their stacks unnumbered.

use crate::event::Census;
use crate::jvm::JvmHistory;
use crate::native::libraries::Libraries;
use crate::walk::place::Walk;
use profile::{Builder, Entry, LiveObject, LocationId, Thread};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// A census is stored after this fraction of the time so far, so that a short recording shows growth too.
const STORED_SHARE: u64 = 16;
/// In nanoseconds.
const MAX_STORED_INTERVAL: u64 = 10_000_000_000;

#[derive(PartialEq, Eq, Hash)]
pub struct AllocationSite {
    pub class: Option<String>,
    pub walk: Walk,
}

/// With its thread, and the kernel's name for that.
type SharedSite = Rc<((Thread, String), AllocationSite)>;

struct TrackedObject {
    site: SharedSite,
    allocated: u64,
    size: u64,
    weight: u64,
}

#[derive(Default)]
pub struct LiveObjects {
    by_id: FxHashMap<u64, TrackedObject>,
    sites: FxHashSet<SharedSite>,
    /// The latest census, without its objects.
    latest: Option<profile::Census>,
    first_time: Option<u64>,
    stored_time: u64,
}

impl AllocationSite {
    /// Innermost first.
    pub fn push_locations(
        &self,
        jvm: &JvmHistory,
        libraries: &mut Libraries,
        builder: &mut Builder,
        stack: &mut Vec<LocationId>,
    ) {
        stack.extend(self.class.as_ref().map(|class| builder.class(class)));
        self.walk.push_locations(jvm, libraries, builder, stack);
    }
}

impl LiveObjects {
    pub fn add(&mut self, id: u64, thread: (Thread, String), site: AllocationSite, time: u64, size: u64, weight: u64) {
        let site = (thread, site);
        let site = self.sites.get(&site).cloned().unwrap_or_else(|| Rc::new(site));
        self.sites.insert(Rc::clone(&site));
        self.by_id.insert(id, TrackedObject { site, allocated: time, size, weight });
    }

    pub fn walks(&self) -> impl Iterator<Item = &Walk> {
        self.sites.iter().map(|site| &site.1.walk)
    }

    /// Returns whether it is time to store one.
    pub fn update(&mut self, Census { pid, time, examined_until, least_weight, ids }: Census) -> bool {
        let ids = FxHashSet::from_iter(ids);
        // A census may have come late, after samples that it knows nothing of.
        self.by_id.retain(|id, object| {
            object.weight = object.weight.max(least_weight);
            ids.contains(id) || object.allocated >= time
        });
        self.sites.retain(|site| Rc::strong_count(site) > 1);
        self.latest = Some(profile::Census { pid, time, examined_until, objects: Vec::new() });
        let elapsed = time.saturating_sub(*self.first_time.get_or_insert(time));
        time.saturating_sub(self.stored_time) >= (elapsed / STORED_SHARE).min(MAX_STORED_INTERVAL)
    }

    /// Gives the builder the latest census.
    pub fn store(&mut self, jvm: &JvmHistory, libraries: &mut Libraries, builder: &mut Builder) {
        let Some(mut census) = self.latest.clone() else { return };
        let (until, mut numbers) = (census.examined_until.map(|until| until.min(census.time)), FxHashMap::default());
        for object in self.by_id.values().filter(|object| Some(object.allocated) <= until) {
            let (thread, stack) = *numbers.entry(Rc::as_ptr(&object.site)).or_insert_with(|| {
                let (((thread, kernel_name), site), mut stack) = (&*object.site, Vec::new());
                site.push_locations(jvm, libraries, builder, &mut stack);
                stack.reverse();
                (builder.thread_known_as(thread.clone(), kernel_name.clone()), builder.stack(&stack))
            });
            let age = census.time - object.allocated;
            census.objects.push(LiveObject { thread, stack, age, size: object.size, weight: object.weight });
        }
        census.objects.sort_by_key(|object| std::cmp::Reverse(object.age));
        self.stored_time = census.time;
        builder.push(Entry::Census(census));
    }
}
