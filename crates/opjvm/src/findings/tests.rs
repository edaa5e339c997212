//! What a real JVM cannot be made to show on time: exact figures, and what only looks like trouble.

use super::words::{MILLISECOND, quoted};
use super::*;
use profile::*;
use std::time::Duration;

const EVENT_NAMES: [&str; 2] = [EventType::WALL, EventType::HOLDERS];
const WAITS: &str = "a.Shop.price;lock:a.Gate;wait";
const HOLDS: &str = "lock:a.Gate;a.Shop.refresh;java.lang.Thread.sleep;sleep";
const LENGTH: u64 = 10_000;

/// Times are in milliseconds. Thread 0 stands for the parked virtual threads.
#[derive(Default)]
struct Scene {
    /// Event, thread, stack, end, length, and the number of threads that it stands for.
    samples: Vec<(&'static str, u32, &'static str, u64, u64, u64)>,
    pauses: Vec<(u64, u64)>,
    filter: Filter,
}

impl Scene {
    /// Threads 1 to 4 run a little in each 50 ms, but for these times, in which they wait with this stack.
    fn service(stack: &'static str, stops: &[(u64, u64)]) -> Self {
        let mut scene = Self::default();
        for thread in 1..=4 {
            let ends = (50..=LENGTH).step_by(50).filter(|end| !stops.iter().any(|it| (it.0 + 1..=it.1).contains(end)));
            for end in ends {
                scene.samples.push((
                    EventType::WALL,
                    thread,
                    "jdk.internal.vm.Continuation.enter;a.Shop.price",
                    end,
                    5,
                    1,
                ));
            }
            stops.iter().for_each(|&(start, end)| scene.wait(thread, stack, start, end));
        }
        scene
    }

    fn wait(&mut self, thread: u32, stack: &'static str, start: u64, end: u64) {
        self.samples.push((EventType::WALL, thread, stack, start + 5, 5, 1));
        self.samples.push((EventType::WALL, thread, stack, end, end - start - 5, 1));
    }

    fn hold(&mut self, stack: &'static str, start: u64, end: u64, thread: impl Fn(u64) -> u32) {
        let ticks = (start + 5..=end).step_by(5);
        self.samples.extend(ticks.map(|time| (EventType::HOLDERS, thread(time), stack, time, 5, 4)));
    }

    fn profile(&self, event: &str) -> Profile {
        let (mut builder, mut profile) = (Builder::default(), Profile::default());
        builder.push(Entry::Event(EventType { name: event.into(), unit: EventType::NANOSECONDS.into() }));
        builder.push(Entry::Heartbeat(0));
        builder.push(Entry::Heartbeat(LENGTH * MILLISECOND));
        for &(_, tid, stack, end, length, threads) in self.samples.iter().filter(|it| it.0 == event) {
            let name = if tid == 0 { VIRTUAL_THREADS.into() } else { format!("worker-{tid}") };
            let stack: Vec<_> = stack.split(';').map(|name| location(name, &mut builder)).collect();
            let (thread, stack) = (builder.thread(Thread { pid: 1, tid, name }), builder.stack(&stack));
            let amount = Amount { samples: 1, weight: length * threads * MILLISECOND };
            let labels = builder.labels(&[Label::new(Label::THREADS, threads)]);
            builder.push(Entry::Sample(Sample { thread, stack, time: Some(end * MILLISECOND), amount, labels }));
        }
        for &(start, end) in &self.pauses {
            let (kind, start, end) = (Marker::PAUSE.into(), start * MILLISECOND, end * MILLISECOND);
            builder.push(Entry::Marker(Marker { kind, pid: 1, start, end, labels: Vec::new() }));
        }
        builder.drain().for_each(|entry| profile.add(entry).unwrap());
        profile.events = EVENT_NAMES.map(|name| RecordedEvent { name: name.into(), ..profile.origin.event() }).into();
        profile.origin.chosen_event = Some(event.into());
        profile
    }

    /// They are the same whichever event is shown.
    fn findings(&self) -> Vec<String> {
        let [first, second] = EVENT_NAMES.map(|shown| {
            let load = |filter: &Filter| Ok(self.profile(filter.event.as_ref().unwrap()));
            let findings = find_with("my run".as_ref(), &self.profile(shown), &self.filter, &load).unwrap();
            findings.iter().map(|it| format!("{}: {} {}", it.kind, it.text, it.command.line)).collect::<Vec<_>>()
        });
        assert_eq!(first, second);
        first
    }

    fn has_stall(&self) -> bool {
        self.findings().iter().any(|finding| finding.starts_with("stall"))
    }
}

fn location(name: &'static str, builder: &mut Builder) -> LocationId {
    match (name, name.strip_prefix("lock:")) {
        ("wait", _) => builder.state(Kind::LockWait),
        ("sleep", _) => builder.state(Kind::Sleep),
        (_, Some(class)) => builder.lock(class),
        _ => {
            let frame = builder.frame(Function { name: name.into(), ..Function::default() }, Kind::C2);
            let frames = vec![Frame { line: builder.line(frame.function, "a/Shop.java", 7), ..frame }];
            let place = (name.as_ptr() as u64, 0);
            builder.location(KEY.with(|key| *key), place, |_| Location { code: None, address: 0, frames })
        }
    }
}

thread_local!(static KEY: CodeKey = CodeKey::default());

const STOPS: [(u64, u64); 3] = [(2000, 2200), (5000, 5250), (8000, 8200)];

fn stalled() -> Scene {
    let mut scene = Scene::service(WAITS, &STOPS);
    STOPS.iter().for_each(|&(start, end)| scene.hold(HOLDS, start, end, |_| 9));
    scene
}

#[test]
fn a_stall_has_its_times_its_period_and_its_holder_and_is_not_told_again_as_contention() {
    let expected = "stall: Up to 4 threads stood still 3 times for about 200 ms, every 3.0 s (the longest from 5.00 s \
                    to 5.25 s), waiting for a lock (Gate) in Shop.price (Shop.java:7). The holder was in Shop.refresh \
                    (Shop.java:7), mostly sleeping. opjvm report 'my run' --event holders --from 5 --to 5.25";
    assert_eq!(stalled().findings(), [expected]);
}

#[test]
fn the_filters_of_time_thread_and_process_count_and_no_other() {
    let after = |seconds| Some(Offset::AfterFirstSample(Duration::from_secs(seconds)));
    let with = |filter| Scene { filter, ..stalled() }.findings().join("\n");
    assert!(with(Filter { from: after(7), ..Filter::default() }).contains("for 200 ms, from 8.00 s to 8.20 s"));
    assert_eq!(with(Filter { from: after(3), to: after(4), ..Filter::default() }), "");
    assert_eq!(with(Filter { process: Some(2), ..Filter::default() }), "");
    let one = with(Filter { thread: Some("worker-2".into()), ..Filter::default() });
    assert!(one.starts_with("stall: 1 thread stood still 3 times") && one.contains("Shop.refresh"), "{one}");
    assert_eq!(with(Filter { function: Some("none".into()), ..Filter::default() }), with(Filter::default()));
}

#[test]
fn waiting_for_work_is_no_finding() {
    for stack in [
        "a.Shop.serve;java.net.Socket.read;sleep",
        "java.util.concurrent.ThreadPoolExecutor.getTask;lock:a.Gate;wait",
        "a.Shop.serve;java.net.ServerSocket.accept;lock:a.Gate;wait",
        "a.Pool.getConnection;sun.nio.ch.Poller.poll;java.util.concurrent.locks.LockSupport.park;sleep",
    ] {
        assert_eq!(Scene::service(stack, &STOPS).findings(), [""; 0], "{stack}");
    }
}

#[test]
fn threads_that_take_turns_are_contended_and_not_stalled() {
    let mut scene = Scene::service("sleep", &[(3000, 6000)]);
    for turn in 0..56 {
        scene.wait(1 + turn as u32 % 4, WAITS, 3000 + 50 * turn, 3150 + 50 * turn);
    }
    let findings = scene.findings();
    assert!(matches!(&findings[..], [only] if only.starts_with("contention: Threads waited 8.4 s")), "{findings:?}");
}

#[test]
fn threads_that_never_move_do_not_stall() {
    let mut scene = Scene::default();
    (1..=4).for_each(|thread| scene.wait(thread, WAITS, 2000, 2300));
    assert!(!scene.has_stall());
}

#[test]
fn threads_that_an_exit_holds_do_not_stall_but_those_that_hang_do() {
    assert!(!Scene::service(WAITS, &[(LENGTH - 300, LENGTH)]).has_stall());
    assert!(Scene::service(WAITS, &[(LENGTH - 2000, LENGTH)]).has_stall());
}

#[test]
fn parked_virtual_threads_stall_only_if_the_holder_shows_that_they_do_not_take_turns() {
    let scene = |stack, holder: fn(u64) -> u32| {
        let mut scene = Scene::service(WAITS, &[]);
        scene.samples.extend((2020..=2200).step_by(20).map(|end| (EventType::WALL, 0, WAITS, end, 20, 15)));
        scene.hold(stack, 2000, 2200, holder);
        scene
    };
    assert!(scene(HOLDS, |_| 0).findings()[0].starts_with("stall: 15 threads stood still for 200 ms"));
    assert!(scene("lock:a.Gate;a.Shop.price", |_| 9).has_stall());
    assert!(!scene("lock:a.Gate;a.Shop.price", |time| 5 + time as u32 % 3).has_stall());
}

#[test]
fn waits_for_a_holder_that_the_collector_has_stopped_are_the_collector_s_stall() {
    let findings = Scene { pauses: STOPS.into(), ..stalled() }.findings();
    let stalls: Vec<_> = findings.iter().filter(|finding| finding.starts_with("stall")).collect();
    assert!(matches!(stalls[..], [only] if only.contains("collector stopped all Java threads 3 times")), "{stalls:?}");
}

#[test]
fn a_command_s_words_survive_a_shell() {
    assert_eq!(["a.B.c", "a.B$C", "it's", ""].map(quoted), ["a.B.c", "'a.B$C'", r"'it'\''s'", "''"]);
}
