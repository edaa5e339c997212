use super::*;
use crate::FollowedLog;
use crate::event::{Allocation, Census, Event, Position, Sample, Snapshot};
use crate::jvm::LogFile;
use crate::jvms::KEPT_ROUNDS;
use crate::testing::{Log, LogFolder, names};
use profile::{Amount, ChunkHeader, Profile};
use std::fs::File;
use std::io::Write;
use std::rc::Rc;
use wire::unwind::Registers;

const SECOND: u64 = 1_000_000_000;
const MAIN: Task = Task { pid: 7, tid: 7 };

/// A symbolizer that follows one log, whose file is wiped as it is read.
struct Following {
    symbolizer: Symbolizer,
    log: Rc<FollowedLog>,
    profile: Profile,
    _folder: LogFolder,
}

impl Following {
    fn new(log: Log) -> Self {
        let folder = LogFolder::of(&[&log.0]);
        let file = File::options().append(true).open(&folder.paths[0]).unwrap();
        let (log, mut symbolizer) = (Rc::new(FollowedLog::new(file.into(), Some(0))), Symbolizer::default());
        symbolizer.add_log(MAIN.pid, LogFile { followed: Some(Rc::clone(&log)), ..folder.paths[0].as_path().into() });
        symbolizer.follow_logs();
        symbolizer.jvms.history(MAIN.pid, &mut symbolizer.builder);
        let mut following = Self { symbolizer, log, profile: Profile::default(), _folder: folder };
        following.append(Log(Vec::new()));
        following
    }

    fn append(&mut self, more: Log) {
        (&*self.log.file).write_all(&more.0).unwrap();
        self.symbolizer.catch_up();
        self.log.file.set_len(0).and_then(|()| self.log.file.set_len(self.log.read_until.get())).unwrap();
    }

    fn pass_rounds(&mut self, count: usize) {
        (0..count).for_each(|_| self.symbolizer.next_round());
    }

    fn handle(&mut self, event: Event) {
        self.symbolizer.handle(event).for_each(|entry| self.profile.add(entry).unwrap());
    }

    fn sample(&mut self, task: Task, time: u64, position: Position) {
        self.handle(Event::Sample(Sample::new(task, Some(time), Amount { samples: 1, weight: 1 }, position).into()));
    }

    fn name(&mut self, time: u64, position: Position) -> String {
        self.sample(MAIN, time, position);
        names(&self.profile, self.profile.stacks.locations(self.profile.samples.last().unwrap().stack))
    }
}

/// So many stubs, one after the other at one address, that it is time to forget.
fn churn(log: Log, from: u64) -> Log {
    (from..from + 1000)
        .fold(log, |log, time| log.stub(time, 0x8000, "brief", wire::code::Rule::Unknown).unload(time + 1, 0x8000))
}

fn stopped_at(pc: u64) -> Snapshot {
    Snapshot { registers: Registers::at(pc), stack: Vec::new(), is_cut_off: false, heap_frames: Vec::new() }
}

#[test]
fn dead_code_has_its_name_for_some_rounds_and_live_code_for_good_though_the_file_is_wiped() {
    let bytes = [&0x2000u64.to_ne_bytes()[..], &[0x90; 16]].concat();
    let log = Log::opened(1).inlining(1, 0x1000, "Dead").inlining_after(1, 2, 0x2000, "Live").record(4, 2, &bytes);
    let mut following = Following::new(churn(log.unload(SECOND, 0x1000), SECOND));
    following.pass_rounds(KEPT_ROUNDS);
    assert_eq!(following.name(5, Position::Generated(0x1000)), "demo.Dead.outer");
    following.pass_rounds(1);
    assert_eq!(following.name(5, Position::Generated(0x1000)), "[unknown]");
    following.handle(Event::Exit(MAIN));
    assert_eq!(following.name(2 * SECOND, Position::Generated(0x2000)), "demo.Live.outer");
    assert_eq!(following.profile.codes.last().unwrap().bytes, [0x90; 16]);
}

#[test]
fn the_stacks_of_a_wait_and_of_a_live_object_outlast_their_code() {
    let log = Log::opened(1).inlining(1, 0x1000, "Waits").inlining_after(1, 2, 0x2000, "Allocates");
    let mut following = Following::new(log);
    following.sample(MAIN, 5, Position::Waiting { user: stopped_at(0x1001), java: None, is_in_pause: false });
    let allocation = Allocation { class: None, size: 8, tracked_as: Some((0, 1)) };
    following.sample(MAIN, 6, Position::Allocating { user: stopped_at(0x2001), allocation });
    following.append(churn(Log(Vec::new()).unload(SECOND, 0x1000).unload(SECOND, 0x2000), SECOND));
    following.pass_rounds(KEPT_ROUNDS + 1);
    assert_eq!(following.name(5, Position::Generated(0x1000)), "[unknown]");
    // These take every number that has become free.
    following.append(churn(churn(Log(Vec::new()), 2 * SECOND), 3 * SECOND));

    following.symbolizer.begin_chunk(Vec::new(), ChunkHeader { date: None, events: Vec::new() }).for_each(drop);
    let census = Census { pid: 7, time: 20 * SECOND, examined_until: Some(SECOND), least_weight: 0, ids: vec![1] };
    let still = Sample::new(MAIN, Some(20 * SECOND), Amount::default(), Position::StillWaiting { is_in_pause: false });
    for (event, expected) in
        [(Event::Census(census), "demo.Allocates.outer"), (Event::Sample(still.into()), "demo.Waits.outer")]
    {
        let java_name = |entry| if let Entry::Function(function) = entry { Some(function.name) } else { None };
        let functions = following.symbolizer.handle(event).filter_map(java_name).filter(|name| !name.starts_with('['));
        assert_eq!(functions.collect::<Vec<_>>(), [expected]);
    }
}

#[test]
fn a_jvm_that_has_left_has_its_log_closed_once_no_child_runs_its_code() {
    let (mut following, child) = (Following::new(Log::opened(1)), Task { pid: 8, tid: 8 });
    following.sample(MAIN, 2, Position::NotSampled);
    following.handle(Event::Fork { child, parent: MAIN });
    following.log.has_ended.set(true);
    following.pass_rounds(KEPT_ROUNDS + 1);
    assert!(Rc::strong_count(&following.log) > 1);
    following.handle(Event::Exit(child));
    following.pass_rounds(1);
    assert_eq!(Rc::strong_count(&following.log), 1);
}

#[test]
fn a_sample_after_its_thread_s_exit_leaves_nothing_but_a_new_thread_with_that_id_stays() {
    let (mut following, [gone, again]) = (Following::new(Log::opened(1)), [8, 9].map(|tid| Task { pid: 7, tid }));
    following.sample(MAIN, 2, Position::NotSampled);
    following.handle(Event::Time(3));
    for child in [gone, again] {
        following.handle(Event::Fork { child, parent: MAIN });
        following.handle(Event::Exit(child));
        following.sample(child, 4, Position::NotSampled);
    }
    following.handle(Event::Fork { child: again, parent: MAIN });
    following.pass_rounds(2);
    let Symbolizer { tasks, recent, .. } = &following.symbolizer;
    assert_eq!(
        [gone, again].map(|task| (tasks.thread(task).is_some(), recent.contains_key(&task))),
        [(false, false), (true, true)]
    );
}
