//! Makes regions of captured events, once for all outputs.

use super::batch::{Batch, Event, Header, Load, Position};
use super::state::OUTPUTS;
use crate::jvm::Reported;
use crate::output::{Health, LoadEvent};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use wire::code::text::from_modified_utf8;
use wire::code::{Compilation, Content, Method, Region, Spelling};
use wire::format::codelog::frame::LoggedFrame;

struct Defined {
    method: Arc<Method>,
    /// The last compilation that named it, and its index there.
    compilation: u32,
    index: u32,
}

#[derive(Default)]
pub struct Dispatcher {
    slots: Vec<Option<Defined>>,
    compilation: Compilation,
    compilations: u32,
    pub reported: Reported,
    /// It is empty, and trades places with the queue's.
    pub spare_batch: Batch,
}

impl Dispatcher {
    pub fn deliver(&mut self, event: Event) {
        match event {
            Event::Method { slot, method } => {
                let slot = slot as usize;
                self.slots.resize_with(self.slots.len().max(slot + 1), || None);
                self.slots[slot] = Some(Defined { method: Arc::new(method.decode()), compilation: 0, index: 0 });
            }
            Event::Forget { time, slots, with_code } => {
                let forgotten = slots.iter().filter_map(|&slot| self.slots[slot as usize].take());
                let keys: FxHashSet<_> = forgotten.map(|defined| defined.method.key).collect();
                if with_code {
                    let unloaded = OUTPUTS.lock().unload_methods(time, |method| keys.contains(&method));
                    unloaded.iter().for_each(|start| log::debug!("unload {start:#x}"));
                }
            }
            Event::Load(load) => self.load(&load),
            Event::Unload { time, start, method } => {
                let was_known = OUTPUTS.lock().unload(time, start, method);
                if was_known {
                    log::debug!("unload {start:#x}");
                }
            }
        }
    }

    fn load(&mut self, &Load { header, code, tail, name, positions }: &Load) {
        let Header { time, start, origin, .. } = header;
        let name = from_modified_utf8(name);
        header.root.inspect(|&root| self.build(root, &header, code.len() as u32, positions));
        let content = if header.root.is_some() { Content::Method(&self.compilation) } else { Content::Stub(&name) };
        let region = Region { start, code, content };
        let frame = header.frame.map(|layout| LoggedFrame { start, layout, tail });
        let mut outputs = OUTPUTS.lock();
        let (is_any_behind, dropped) = (outputs.health().any(|it| it.1 == Health::Behind), outputs.dropped_loads());
        let is_taken = outputs.load(LoadEvent { time, region: &region, origin, frame: frame.as_ref() });
        let has_reached_all = !is_any_behind && outputs.dropped_loads() == dropped;
        drop(outputs);
        if header.root.is_some() && has_reached_all {
            self.reported.add(header.nmethod, region.identity(), origin);
        }
        if is_taken {
            log::debug!("load {start:#x} {} {}", code.len(), Spelling::default().region(&region));
        }
        self.compilation.clear();
    }

    fn build(&mut self, root: u32, header: &Header, size: u32, positions: &[Position]) {
        self.compilations += 1;
        let root = defined(&mut self.slots, root);
        (root.compilation, root.index) = (self.compilations, Compilation::ROOT);
        self.compilation.begin(Arc::clone(&root.method), size, header.depth);
        self.compilation.tier = header.tier;
        for stack in positions.chunk_by(|inner, outer| inner.end == outer.end) {
            for position in stack {
                let method = defined(&mut self.slots, position.slot);
                if std::mem::replace(&mut method.compilation, self.compilations) != self.compilations {
                    method.index = self.compilation.add_method(Arc::clone(&method.method));
                }
                if !self.compilation.push_frame(method.index, position.bytecode_index) {
                    break;
                }
            }
            self.compilation.end_stretch(stack[0].end);
        }
        self.compilation.finish();
        if header.has_only_safepoints && self.compilation.has_lines() {
            let stacks = positions.chunk_by(|inner, outer| inner.end == outer.end);
            self.compilation.safepoints = Some(stacks.map(|stack| stack[0].end).collect());
        }
    }
}

fn defined(slots: &mut [Option<Defined>], slot: u32) -> &mut Defined {
    slots[slot as usize].as_mut().expect("a method precedes the loads that name it")
}
