//! What a process still held at one moment, which is how `live` and `native-live` are stored.
//!
//! Their bytes do not add up over time. So each census replaces the one before, and a profile's samples are the objects
//! of each process's last. The earlier ones tell how the sites have grown.

use crate::model::{StackId, ThreadId};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Census {
    pub pid: u32,
    /// On the samples' clock, as all its times are.
    pub time: u64,
    /// It holds only what was allocated until then, since no collection has looked at later objects. `None` if none has
    /// run. Outside the heap this is `time`.
    pub examined_until: Option<u64>,
    pub objects: Vec<LiveObject>,
}

/// An object or a block that was sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LiveObject {
    pub thread: ThreadId,
    pub stack: StackId,
    /// The nanoseconds from its allocation to the census.
    pub age: u64,
    /// Its own bytes.
    pub size: u64,
    /// The bytes that it stands for.
    pub weight: u64,
}

impl Census {
    /// Keeps one object for each thread and stack, with their whole weight. That is all that an earlier census is read for.
    pub(crate) fn sum_by_stack(&mut self) {
        let mut sites = IndexMap::<_, LiveObject, FxBuildHasher>::default();
        for object in std::mem::take(&mut self.objects) {
            let site = sites.entry((object.thread, object.stack));
            site.and_modify(|sum| sum.weight += object.weight).or_insert(object);
        }
        self.objects = sites.into_values().collect();
    }
}
