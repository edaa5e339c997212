//! The fan-out and its live tables against a naive model, under any order of events.

use super::*;
use parking_lot::Mutex;
use proptest::collection::vec;
use proptest::prelude::*;
use std::sync::Arc;
use std::time::Instant;
use wire::code::{Compilation, Content, Method, Region, Span};

/// Keeps the live spans as a profiler would, and panics at anything that a dump must not hold.
#[derive(Clone, Default)]
struct StrictOutput {
    live: Arc<Mutex<Vec<Span>>>,
    drops_loads: Arc<Mutex<bool>>,
}

fn overlap(a: Span, b: Span) -> bool {
    a.start < b.end() && b.start < a.end()
}

impl Output for StrictOutput {
    fn load(&mut self, LoadEvent { region, .. }: LoadEvent) -> Delivery {
        let mut live = self.live.lock();
        assert!(!region.code.is_empty() && !live.iter().any(|&span| overlap(span, region.span())));
        if *self.drops_loads.lock() {
            return Delivery::Dropped;
        }
        live.push(region.span());
        Delivery::Taken
    }

    fn unload(&mut self, _time: u64, span: Span) {
        assert_eq!(self.live.lock().extract_if(.., |live| *live == span).count(), 1);
    }

    fn health(&self) -> Health {
        Health::Working
    }

    fn close(self: Box<Self>, _: Instant) {}

    fn discard(self: Box<Self>) {}
}

fn load(fanout: &mut Fanout, span: Span, method: Option<usize>, origin: Origin) -> bool {
    let compiled = |key| Compilation::example(&[Method::example(key, "A", "a", &[])], span.size, Depth::Innermost, &[]);
    let compilation = method.map(compiled);
    let content = compilation.as_ref().map_or(Content::Stub("stub"), Content::Method);
    let region = Region { start: span.start, code: &vec![0; span.size as usize], content };
    fanout.load(LoadEvent { origin, ..LoadEvent::example(&region) })
}

#[derive(Clone, Debug)]
enum Event {
    Load { span: Span, method: Option<usize>, origin: Origin, dropped: bool },
    Unload { start: u64, method: usize },
}

fn event() -> impl Strategy<Value = Event> {
    let origin = prop_oneof![Just(Origin::Live), Just(Origin::Replay)];
    let load = (0..8u64, 0..4u32, proptest::option::of(0..2usize), origin, proptest::bool::weighted(0.1));
    prop_oneof![
        3 => load.prop_map(|(start, size, method, origin, dropped)| Event::Load { span: Span { start, size }, method, origin, dropped }),
        1 => (0..8u64, 0..2usize).prop_map(|(start, method)| Event::Unload { start, method }),
    ]
}

/// Applies an event to a plain list, and returns whether the output hears of it.
fn model(known: &mut Vec<(Span, Option<usize>, Origin)>, event: &Event) -> bool {
    match *event {
        Event::Unload { start, method } => {
            let meant = |(span, held, origin): &mut (Span, Option<usize>, Origin)| {
                span.start == start && held.is_some_and(|held| held == method || *origin == Origin::Live)
            };
            known.extract_if(.., meant).count() > 0
        }
        Event::Load { span, method, origin, dropped } => {
            if let Some(same) = known.iter_mut().find(|entry| (entry.0, entry.1) == (span, method)) {
                let is_recompiled = method.is_some() && origin == Origin::Live && same.2 == Origin::Live;
                if origin == Origin::Live {
                    same.2 = Origin::Live;
                }
                if !is_recompiled {
                    return false;
                }
            }
            let yields =
                method.is_none() && origin == Origin::Replay && known.iter().any(|entry| overlap(entry.0, span));
            if span.size == 0 || yields {
                return false;
            }
            known.retain(|entry| !overlap(entry.0, span));
            known.extend((!dropped).then_some((span, method, origin)));
            !dropped
        }
    }
}

proptest! {
    #![proptest_config(wire::testing::seeded::config())]

    #[test]
    fn an_output_holds_what_the_model_holds(events in vec(event(), 0..60)) {
        let (mut fanout, output, mut known) = (Fanout::new(), StrictOutput::default(), Vec::new());
        fanout.add(OutputId::User(Kind::Oprofile), Box::new(output.clone()));
        for event in &events {
            let heard = match *event {
                Event::Unload { start, method } => fanout.unload(0, start, MethodKey(method)),
                Event::Load { span, method, origin, dropped } => {
                    *output.drops_loads.lock() = dropped;
                    load(&mut fanout, span, method, origin)
                }
            };
            prop_assert_eq!(heard, model(&mut known, event));
            prop_assert_eq!(&*output.live.lock(), &known.iter().map(|entry| entry.0).collect::<Vec<_>>());
            prop_assert!(fanout.health().all(|(_, health)| health == Health::Working));
        }
    }
}

#[test]
fn an_output_that_panics_fails_alone() {
    let (mut fanout, broken, working) = (Fanout::new(), StrictOutput::default(), StrictOutput::default());
    let span = Span { start: 8, size: 4 };
    broken.live.lock().push(span);
    fanout.add(OutputId::User(Kind::Oprofile), Box::new(broken));
    fanout.add(OutputId::User(Kind::Oprofile), Box::new(working.clone()));
    assert!(load(&mut fanout, span, Some(1), Origin::Live));
    assert_eq!(*working.live.lock(), [span]);
    assert_eq!(fanout.health().map(|(_, health)| health).collect::<Vec<_>>(), [Health::Failed, Health::Working]);
}

#[test]
fn a_live_event_that_only_one_output_lacks_is_no_repeat_for_the_other() {
    let (mut fanout, early, span) = (Fanout::new(), StrictOutput::default(), Span { start: 8, size: 4 });
    fanout.add(OutputId::User(Kind::Oprofile), Box::new(early.clone()));
    load(&mut fanout, span, Some(1), Origin::Replay);
    fanout.add(OutputId::User(Kind::Perfmap), Box::new(StrictOutput::default()));
    // A second load would now be dropped, after the unload that comes before it.
    *early.drops_loads.lock() = true;
    assert!(fanout.depth_wanted(Identity { span, method: Some(MethodKey(1)) }, Origin::Live).is_some());
    assert!(load(&mut fanout, span, Some(1), Origin::Live));
    assert_eq!(*early.live.lock(), [span]);
}

#[test]
fn an_output_that_is_closing_ignores_unloads() {
    let (mut fanout, closing, open) = (Fanout::new(), StrictOutput::default(), StrictOutput::default());
    fanout.add(OutputId::User(Kind::Jitdump), Box::new(closing.clone()));
    fanout.add(OutputId::User(Kind::Perfmap), Box::new(open.clone()));
    assert!(load(&mut fanout, Span { start: 64, size: 8 }, Some(1), Origin::Live));
    fanout.begin_closing(|id| id.kind() == Kind::Jitdump);
    fanout.unload(0, 64, MethodKey(1));
    assert_eq!([closing, open].map(|output| output.live.lock().len()), [1, 0]);
}
