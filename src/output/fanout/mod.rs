//! Hands one description of each region to every open output.

use super::{Delivery, Health, Kind, LoadEvent, Output, OutputId};
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use wire::code::{Depth, Identity, LiveTable, MethodKey, Origin, Tier};

/// What outputs want of each event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Needs {
    pub depth: Depth,
    pub tiers: bool,
    /// The layout of each frame.
    pub frames: bool,
    /// A profiler's collector dates each load by the call, and reads the code from its address.
    pub in_callback: bool,
}

impl Needs {
    pub fn of(output: &dyn Output) -> Self {
        Self {
            depth: output.depth(),
            tiers: Tier::is_wanted(),
            frames: output.wants_frames(),
            in_callback: output.file().is_none(),
        }
    }

    pub fn with(self, others: Option<Self>) -> Self {
        let Self { depth, tiers, frames, in_callback } = others.unwrap_or(self);
        Self {
            depth: self.depth.max(depth),
            tiers: self.tiers | tiers,
            frames: self.frames | frames,
            in_callback: self.in_callback | in_callback,
        }
    }
}

/// Outputs start at different times and may drop loads, so each has its own table of what it knows.
struct Channel {
    id: OutputId,
    output: Box<dyn Output>,
    live: LiveTable,
    /// After a panic the output's state is unknown.
    panicked: bool,
    /// The final replay has begun. An unload that it overtook could remove code that is live again.
    closing: bool,
    dropped: u64,
}

impl Channel {
    fn health(&self) -> Health {
        if self.panicked { Health::Failed } else { self.output.health() }
    }

    fn wants(&self, identity: Identity, origin: Origin) -> bool {
        self.health() == Health::Working && self.live.is_news(identity, origin)
    }

    fn catch_panic(&mut self, work: impl FnOnce(&mut Self) -> bool) -> bool {
        catch_unwind(AssertUnwindSafe(|| work(self))).unwrap_or_else(|_| {
            self.panicked = true;
            false
        })
    }

    fn load(&mut self, event: LoadEvent) -> bool {
        let LoadEvent { time, region, origin, .. } = event;
        let identity = region.identity();
        // A region that was not described for this output is left to a replay.
        let too_shallow = region.compilation().is_some_and(|described| described.depth() < self.output.depth());
        if too_shallow || !self.wants(identity, origin) {
            self.live.note_repeat(identity, origin);
            return false;
        }
        while let Some(stale) = self.live.retire_overlap(identity.span) {
            log::debug!("unload {:#x} from {}: its address is in use again", stale.start, self.id.kind().name());
            self.output.unload(time, stale);
        }
        let taken = self.output.load(event) == Delivery::Taken;
        if taken {
            self.live.insert(identity, origin);
        } else {
            self.dropped += 1;
        }
        taken
    }

    fn unload(&mut self, time: u64, start: u64, method: MethodKey) -> bool {
        !self.closing
            && self.health() != Health::Failed
            && self.live.unload(start, method).map(|span| self.output.unload(time, span)).is_some()
    }
}

#[derive(Default)]
pub struct Fanout {
    channels: Vec<Channel>,
}

impl Fanout {
    pub const fn new() -> Self {
        Self { channels: Vec::new() }
    }

    pub fn add(&mut self, id: OutputId, output: Box<dyn Output>) {
        self.channels.push(Channel {
            id,
            output,
            live: LiveTable::default(),
            panicked: false,
            closing: false,
            dropped: 0,
        });
    }

    pub fn is_empty(&self) -> bool {
        self.channels.is_empty()
    }

    pub fn health(&self) -> impl Iterator<Item = (OutputId, Health)> {
        self.channels.iter().map(|channel| (channel.id, channel.health()))
    }

    /// Whether this output is open, and has not failed.
    pub fn is_running(&self, id: OutputId) -> bool {
        self.health().any(|(open, health)| open == id && health != Health::Failed)
    }

    /// Those of the open outputs that are no recording's.
    pub fn user_kinds(&self) -> Vec<Kind> {
        self.user_channels().map(|channel| channel.id.kind()).collect()
    }

    /// The user's outputs that have not failed.
    pub fn files(&self) -> Vec<(Kind, Option<PathBuf>)> {
        let working = self.user_channels().filter(|channel| channel.health() != Health::Failed);
        working.map(|channel| (channel.id.kind(), channel.output.file().map(Path::to_owned))).collect()
    }

    fn user_channels(&self) -> impl Iterator<Item = &Channel> {
        self.channels.iter().filter(|channel| matches!(channel.id, OutputId::User(_)))
    }

    /// It rises whenever an output falls behind, even if it has caught up again.
    pub fn dropped_loads(&self) -> u64 {
        self.channels.iter().map(|channel| channel.dropped).sum()
    }

    /// How fully a region must be described, or `None` if no output wants it, which keeps a replay cheap.
    pub fn depth_wanted(&mut self, identity: Identity, origin: Origin) -> Option<Depth> {
        let wanting = self.channels.iter().filter(|channel| channel.wants(identity, origin));
        let depth = wanting.map(|channel| channel.output.depth()).max();
        if depth.is_none() {
            // `load` would note the repeat, but it will not be called.
            self.channels.iter_mut().for_each(|channel| channel.live.note_repeat(identity, origin));
        }
        depth
    }

    /// Returns whether any output took it.
    pub fn load(&mut self, event: LoadEvent) -> bool {
        self.broadcast(|channel| channel.load(event))
    }

    /// Returns whether any output knew the region.
    pub fn unload(&mut self, time: u64, start: u64, method: MethodKey) -> bool {
        self.broadcast(|channel| channel.unload(time, start, method))
    }

    /// `None` if no output takes events any more.
    pub(crate) fn needs(&self) -> Option<Needs> {
        let open = self.channels.iter().filter(|channel| channel.health() != Health::Failed);
        open.fold(None, |needs, channel| Some(Needs::of(&*channel.output).with(needs)))
    }

    pub(crate) fn ask_to_fetch(&self, fetch: fn()) {
        self.channels.iter().for_each(|channel| channel.output.ask_to_fetch(fetch));
    }

    /// Unloads all code of the chosen methods, and returns where it started.
    pub fn unload_methods(&mut self, time: u64, chosen: impl Fn(MethodKey) -> bool) -> BTreeSet<u64> {
        let mut starts = BTreeSet::new();
        self.broadcast(|channel| {
            if channel.health() != Health::Failed {
                for span in channel.live.unload_methods(&chosen) {
                    channel.output.unload(time, span);
                    starts.insert(span.start);
                }
            }
            true
        });
        starts
    }

    fn broadcast(&mut self, mut event: impl FnMut(&mut Channel) -> bool) -> bool {
        self.channels.iter_mut().fold(false, |taken, channel| channel.catch_panic(&mut event) | taken)
    }

    pub fn begin_closing(&mut self, chosen: impl Fn(OutputId) -> bool) {
        self.channels.iter_mut().filter(|channel| chosen(channel.id)).for_each(|channel| channel.closing = true);
    }

    /// Nothing more reaches the outputs that are returned.
    pub fn remove(&mut self, chosen: impl Fn(OutputId) -> bool) -> Vec<Box<dyn Output>> {
        self.channels.extract_if(.., |channel| chosen(channel.id)).map(|channel| channel.output).collect()
    }
}

#[cfg(test)]
mod tests;
