//! The pauses and compilations that a JVM's logs have told of, until the symbolizer takes them.

use super::code_cache::{CodeCache, Site};
use super::frame_kind::compiled_kind;
use profile::{Frame, Label, Marker};
use std::collections::VecDeque;
use std::ops::Range;

#[derive(Default)]
pub struct Markers {
    /// In the order of their ends. A whole log may wait here, so labels are made only when a marker is taken.
    waiting: VecDeque<(Range<u64>, Cause)>,
}

enum Cause {
    Pause,
    Compilation(Site),
}

impl Markers {
    pub fn add_pause(&mut self, pause: Range<u64>) {
        self.add(pause, Cause::Pause);
    }

    /// For the code that has just been loaded at the address `start`.
    pub fn add_compilation(&mut self, start: u64, time: u64, code: &CodeCache) {
        if let Some(site) = code.live_at(start) {
            self.add(time..time, Cause::Compilation(site));
        }
    }

    /// A log is nearly in order, so the place is near the back.
    fn add(&mut self, time: Range<u64>, cause: Cause) {
        let place = self.waiting.partition_point(|(other, _)| other.end <= time.end);
        self.waiting.insert(place, (time, cause));
    }

    /// The code of the compilations that wait.
    pub fn sites(&self) -> impl Iterator<Item = Site> {
        self.waiting
            .iter()
            .filter_map(|(_, cause)| if let Cause::Compilation(site) = cause { Some(*site) } else { None })
    }

    /// If none is due, it costs one comparison and allocates nothing.
    pub fn take(&mut self, pid: u32, until: u64, code: &CodeCache) -> Vec<Marker> {
        let mut taken = Vec::new();
        while self.waiting.front().is_some_and(|(time, _)| time.end <= until) {
            taken.extend(self.waiting.pop_front().and_then(|(time, cause)| marker(pid, time, cause, code)));
        }
        taken
    }
}

/// `None` if a damaged log has called a stub a compilation.
fn marker(pid: u32, Range { start, end }: Range<u64>, cause: Cause, code: &CodeCache) -> Option<Marker> {
    let (kind, labels) = match cause {
        Cause::Pause => (Marker::PAUSE, Vec::new()),
        Cause::Compilation(site) => {
            let (method, number, tier, size) = code.compiled_method(site)?;
            let is_osr = tier.is_some_and(|tier| tier.is_osr);
            let tier = Frame { function: 0, line: None, kind: compiled_kind(tier, false), is_osr }.tier();
            (
                Marker::COMPILATION,
                vec![
                    Label::new("method", method),
                    Label::new("tier", tier),
                    Label::new("bytes", size),
                    Label::new("method_number", number),
                ],
            )
        }
    };
    Some(Marker { kind: kind.into(), pid, start, end, labels })
}

#[cfg(test)]
mod tests {
    use crate::jvm::JvmHistory;
    use crate::testing::{Log, LogFolder};
    use profile::{Label, Marker};
    use wire::code::Rule;

    fn read(log: Log) -> JvmHistory {
        let folder = LogFolder::of(&[&log.0]);
        JvmHistory::read(folder.paths.iter().map(|path| &**path), &mut |warning| panic!("{warning}"))
    }

    #[test]
    fn each_marker_is_taken_once_when_it_has_ended_even_if_it_was_logged_late() {
        let log = Log::opened(1).inlining(1, 0x1000, "Hot").compilation(0x1000, 50).pause(10..20).pause(45..60);
        let mut jvm = read(log);
        let ends =
            [19, 55, 55, 60, u64::MAX].map(|until| jvm.take_markers(7, until).map(|it| it.end).collect::<Vec<_>>());
        assert_eq!(ends, [vec![], vec![20, 50], vec![], vec![60], vec![]]);
    }

    #[test]
    fn a_compilation_has_the_labels_of_its_own_code_after_that_has_gone() {
        let log = Log::opened(1).inlining(1, 0x1000, "Hot").compilation(0x1000, 5).pause(6..8).unload(9, 0x1000);
        let markers: Vec<_> = read(log.inlining_after(1, 10, 0x1000, "Later")).take_markers(7, u64::MAX).collect();
        let labels = vec![
            Label::new("method", "demo.Hot.outer"),
            Label::new("tier", "c2"),
            Label::new("bytes", 16),
            Label::new("method_number", 0),
        ];
        let compilation = Marker { kind: Marker::COMPILATION.into(), pid: 7, start: 5, end: 5, labels };
        let pause = Marker { kind: Marker::PAUSE.into(), pid: 7, start: 6, end: 8, labels: Vec::new() };
        assert_eq!(markers, [compilation, pause]);
    }

    #[test]
    fn listed_code_a_stub_and_an_empty_address_are_no_compilations() {
        let log = Log::opened(1).inlining(1, 0x1000, "Listed").stub(2, 0x2000, "stub", Rule::Unknown);
        assert_eq!(read(log.compilation(0x2000, 3).compilation(0x3000, 4)).take_markers(7, u64::MAX).count(), 0);
    }
}
