//! A recording while it is being made: its samplers, its JVMs and its folder.

use super::chunks::Destination;
use super::code_log::RecordedLog;
use super::demand::IDLE_HINT;
use super::jvm::RecordedJvm;
use super::live::{Live, chunk_header};
use super::outcomes::Outcomes;
use super::own_packages::PackageSearch;
use super::rendezvous::{Call, Rendezvous};
use crate::attach::Peer;
use crate::cancel::Cancel;
use crate::recording::{Bounds, Draft, Recording};
use crate::sampler::{SamplerFiles, Samplers, TICK};
use crate::upload::Outbox;
use crate::{progress, terminal};
use anyhow::{Error, Result, anyhow, ensure};
use profile::{Entry, Origin};
use rustc_hash::FxHashSet;
use rustix::net::{Shutdown, shutdown};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::{Duration, Instant};
use symbolize::Symbolizer;
use wire::format::reply::Line;
use wire::format::version::VERSION;
use wire::os::packets;
use wire::os::process::{CpuTime, Process};

/// How long the end waits for a JVM to close its log. One that is held up, as at a safepoint, closes it later.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
/// Longer than the agent keeps a record in memory.
const FLUSH_DELAY: Duration = Duration::from_millis(200);

pub struct Capture {
    /// They come before the draft, so that they have ended when their files are removed.
    pub samplers: Samplers,
    /// `None` once no more JVMs are taken.
    pub rendezvous: Option<Rendezvous>,
    pub jvms: Vec<RecordedJvm>,
    pub outcomes: Outcomes,
    symbolizer: Symbolizer,
    naming: Naming,
    packages: PackageSearch,
    /// The samplers have started. A running JVM is joined before that.
    is_sampling: bool,
    pub draft: Draft,
}

/// When the samples get their names.
enum Naming {
    AsTheyCome(Box<Live>),
    /// Once the profiler that writes the raw data has ended. It holds the header of their chunk.
    AtTheEnd(Entry),
    /// They can no longer be saved, for this reason.
    Failed(Error),
}

/// A recording whose sampling has ended.
pub struct Captured {
    pub recording: Recording,
    pub is_store: bool,
    /// It has the libraries that were secured meanwhile.
    pub symbolizer: Symbolizer,
    /// Why it was cut short.
    pub failure: Option<Error>,
    /// For the user, after the summary.
    pub notes: Vec<String>,
    pub has_small_buffers: bool,
}

impl Capture {
    /// Only one that `joins` a running JVM fails if it cannot have its store at once.
    pub fn new(
        samplers: Samplers,
        folder: Option<&Path>,
        origin: Origin,
        chunk_length: Duration,
        store: Option<Bounds>,
        outbox: Option<Outbox>,
        joins: bool,
    ) -> Result<Self> {
        let header = chunk_header(samplers.events());
        let (draft, destination) = if let Some(bounds) = store {
            let (draft, mut store) = Draft::for_store(folder, origin, bounds)?;
            joins.then(|| store.claim()).transpose()?;
            (draft, Some(Destination::Store(store.into())))
        } else {
            let mut draft = Draft::claim(folder, origin)?;
            let samples = samplers.first_driver().raw.is_none().then(|| draft.create_samples()).transpose();
            let samples = samples.map_err(|cause| draft.cannot_write(cause))?;
            (draft, samples.map(Destination::File))
        };
        let naming = match destination {
            Some(destination) => {
                let live =
                    Live::new(destination, outbox, header, chunk_length).map_err(|cause| draft.cannot_write(cause))?;
                Naming::AsTheyCome(live.into())
            }
            None => Naming::AtTheEnd(Entry::Chunk(header)),
        };
        let (rendezvous, outcomes, symbolizer) =
            (Some(Rendezvous::open()?), Outcomes::default(), Symbolizer::default());
        let (jvms, packages) = (Vec::new(), PackageSearch::default());
        Ok(Self { samplers, rendezvous, jvms, outcomes, symbolizer, naming, packages, is_sampling: false, draft })
    }

    pub fn agent_options(&self) -> String {
        self.rendezvous.as_ref().map(Rendezvous::agent_options).unwrap_or_default()
    }

    /// Call it after a command has been spawned, which must keep the user's own limits. `subject` ends in a space.
    pub fn start(&mut self, pid: u32, subject: &str) -> Result<()> {
        let spinner = progress::spinner("Starting the profiler");
        let limit = getrlimit(Resource::Nofile);
        _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
        let log = self.draft.reserve_profiler_log();
        let files = self
            .samplers
            .first_driver()
            .raw
            .map(|raw| SamplerFiles { raw: self.draft.reserve(raw.name), log: log.clone() });
        self.samplers.start(pid, files.as_ref()).inspect_err(|_| _ = setrlimit(Resource::Nofile, limit))?;
        self.is_sampling = true;
        self.jvms.iter_mut().for_each(RecordedJvm::count_time_from_now);
        drop(spinner);
        let how = self.samplers.describe();
        if files.is_none() && !self.draft.is_store() {
            _ = std::fs::File::create_new(log).and_then(|mut log| writeln!(log, "{how}"));
        }
        self.draft.hold_reserved();
        terminal::message(format_args!("recording {subject}into {} with {how}", self.draft.path().display()));
        Ok(())
    }

    /// Waits so long for an agent or a signal, then does whatever is due.
    pub fn tick(&mut self, timeout: Duration) {
        let agents = self.jvms.iter().flat_map(|jvm| &jvm.socket).map(AsFd::as_fd);
        if packets::wait(self.rendezvous.iter().flat_map(Rendezvous::sockets).chain(agents), timeout) {
            self.answer_calls();
        }
        for mut jvm in std::mem::take(&mut self.jvms) {
            jvm.take_lines().into_iter().for_each(|line| self.handle_line(&mut jvm, line));
            if self.rendezvous.is_some() {
                let poll = jvm.poll_cpu_time(jvm.has_left);
                self.check_samples(&jvm, poll);
                self.symbolizer.keep_files(&jvm.process, &mut jvm.watch, false);
            }
            if jvm.has_left { self.remove_jvm(jvm) } else { self.jvms.push(jvm) }
        }
        if let Err(cause) = self.name_samples() {
            let failure = self.draft.cannot_write(cause);
            terminal::message(format_args!("the recording ends here, and the program goes on: {failure:#}"));
            self.naming = Naming::Failed(failure);
            self.stop();
        }
    }

    /// Hands the JVM over to the timer, if it needs that.
    fn check_samples(&mut self, jvm: &RecordedJvm, poll: Option<(u64, CpuTime)>) -> Option<()> {
        let (pid, agent) = (jvm.process.pid, jvm.socket.as_ref().filter(|_| self.is_sampling && !jvm.has_left)?);
        let has_virtual_threads = || jvm.is_logging && self.symbolizer.has_virtual_threads(pid);
        let reason = self.samplers.keeper.as_mut()?.check(pid, poll, has_virtual_threads)?;
        match self.samplers.rings.take_over(&jvm.process) {
            // An agent that cannot be told has hung up.
            Ok(Some(order)) => _ = self.rendezvous.as_ref()?.send_order(agent, None, &order),
            Ok(None) => {}
            Err(error) => self.warn(format!("process {pid} needs the timer, because {reason}, but opjvm {error:#}")),
        }
        Some(())
    }

    fn name_samples(&mut self) -> io::Result<()> {
        if let Naming::AsTheyCome(live) = &mut self.naming {
            self.packages.poll().into_iter().for_each(|entry| self.symbolizer.push(entry));
            let ends_chunk = self.is_sampling && self.rendezvous.is_some() && live.is_chunk_due();
            live.take_events(&mut self.samplers, ends_chunk);
            if ends_chunk {
                let mut figures = self.outcomes.take_figures(&mut self.jvms, &self.samplers);
                // A later JVM may prove a guess wrong, but a store's chunk cannot wait for that.
                let guesses = self.draft.is_store().then(|| self.packages.accept_guesses()).flatten();
                figures.extend(guesses.map(|entry| (0, entry)));
                live.end_chunk(figures);
            }
            // The agent may then be holding the records that name the waiting samples.
            if self.jvms.iter().any(|jvm| jvm.log.has_backlog()) {
                live.postpone();
                self.symbolizer.read_long_logs();
            } else {
                self.symbolizer.follow_logs();
            }
            live.advance(&mut self.symbolizer);
            self.jvms.iter_mut().for_each(|jvm| jvm.log.release(&mut self.draft));
        }
        while let Naming::AsTheyCome(live) = &mut self.naming
            && live.name_some(&mut self.symbolizer)?
        {
            self.answer_calls();
        }
        Ok(())
    }

    fn answer_calls(&mut self) {
        for call in self.rendezvous.as_mut().map(Rendezvous::take_calls).unwrap_or_default() {
            let pid = call.pid;
            self.outcomes.callers.insert(pid);
            _ = self.admit(call).map_err(|error| self.outcomes.refusals.push((pid, error)));
        }
    }

    fn admit(&mut self, call: Call) -> Result<()> {
        ensure!(
            call.version == VERSION,
            "the JVM holds the agent of another version of opjvm: it must be restarted, without that agent or with \
             this version's"
        );
        let process = Process::open(call.pid)?;
        let mut order = self.samplers.rings.open(&process)?;
        let has_raw_data = matches!(self.naming, Naming::AtTheEnd(_));
        let log = RecordedLog::create(&mut self.draft, call.pid, has_raw_data)
            .map_err(|cause| self.draft.cannot_write(cause));
        let log = log.inspect_err(|_| self.samplers.rings.close(call.pid))?;
        order.0.log_released_from = log.released_from();
        self.packages.start(&process, self.jvms.iter().map(|jvm| jvm.process.pid));
        // An agent that has given up waiting shows as one that has hung up.
        self.rendezvous.iter().for_each(|it| _ = it.send_order(&call.socket, Some(log.part.file.as_fd()), &order));
        self.samplers.keeper.iter_mut().for_each(|keeper| keeper.add_jvm(call.pid));
        self.jvms.push(RecordedJvm::new(process, call.socket, log, self.samplers.rates.tick()));
        Ok(())
    }

    fn handle_line(&mut self, jvm: &mut RecordedJvm, line: Line) {
        let pid = jvm.process.pid;
        match line {
            Line::Output(..) if matches!(self.naming, Naming::AsTheyCome(_)) => {
                self.symbolizer.add_log(pid, jvm.log.for_symbolizer());
            }
            Line::Output(..) => {}
            Line::Warning(warning) => {
                // Whoever waits for an event that cannot come must not learn that only at the end. A build's many JVMs
                // would all say the same.
                if self.outcomes.told.insert(warning.clone()) {
                    terminal::warning(format_args!("process {pid} {warning}"));
                }
                jvm.warnings.push(format!("process {pid} {warning}"));
            }
            Line::Error(error) => self.outcomes.refusals.push((pid, self.draft.blame_disk(anyhow!(error)))),
            Line::Done => jvm.is_logging = true,
        }
    }

    fn remove_jvm(&mut self, mut jvm: RecordedJvm) {
        self.outcomes.warnings.append(&mut jvm.warnings);
        self.samplers.rings.close(jvm.process.pid);
        self.samplers.keeper.iter_mut().for_each(|keeper| keeper.remove_jvm(jvm.process.pid));
        if !jvm.is_logging {
            return self.draft.discard(&jvm.log.part);
        }
        self.outcomes.add_usage(jvm.take_usage());
        if jvm.log.part.file.metadata().is_ok_and(|log| jvm.process.has_open(&log)) {
            // It will grow after the recording, which gets a copy.
            self.draft.unlink(&jvm.log.part);
            self.outcomes.has_open_logs = true;
        }
    }

    /// For something that is missing from the profile.
    pub fn warn(&mut self, warning: String) {
        self.outcomes.warnings.push(warning);
    }

    pub fn is_running(&mut self) -> bool {
        self.rendezvous.is_some() && self.samplers.are_running()
    }

    /// Ends the sampling, and asks the agents to close their logs. A failure is no reason to throw the samples away.
    pub fn stop(&mut self) {
        let Some(stranger) = self.rendezvous.take().map(|rendezvous| rendezvous.stranger) else { return };
        if let Some(Peer { pid, uid }) = stranger {
            let refusal = anyhow!("it belongs to user {uid}, and is not under the command: record it with --pid");
            self.outcomes.refusals.insert(0, (pid, refusal));
        }
        let _spinner = progress::spinner("Saving the samples");
        for error in self.samplers.stop() {
            self.warn(format!("{:#}", self.draft.blame_disk(error)));
        }
        for jvm in &mut self.jvms {
            jvm.poll_cpu_time(true);
            self.symbolizer.keep_files(&jvm.process, &mut jvm.watch, true);
            jvm.socket.iter().for_each(|socket| _ = shutdown(socket, Shutdown::Write));
        }
    }

    /// Stops, and gives the agents a little time to write their last records, unless it is cancelled.
    pub fn end(&mut self, cancel: &mut dyn Cancel) {
        self.stop();
        let deadline = Instant::now() + CLOSE_TIMEOUT;
        while self.jvms.iter().any(|jvm| jvm.socket.is_some()) && Instant::now() < deadline && !cancel.is_cancelled() {
            self.tick(TICK);
        }
        std::mem::take(&mut self.jvms).into_iter().for_each(|jvm| self.remove_jvm(jvm));
        if self.outcomes.has_open_logs {
            std::thread::sleep(FLUSH_DELAY);
        }
        if let Naming::AsTheyCome(live) = &mut self.naming {
            live.take_events(&mut self.samplers, true);
        }
    }

    /// Every JVM that the sampler has seen. `None` if it cannot tell yet, or at all.
    pub fn sampled_jvms(&self) -> Option<&FxHashSet<u32>> {
        self.samplers.seen_jvms().filter(|_| matches!(self.naming, Naming::AsTheyCome(_)))
    }

    pub fn has_called(&self, pid: u32) -> bool {
        self.outcomes.callers.contains(&pid)
    }

    /// Call it after `end`.
    pub fn keep(self) -> Result<Captured> {
        let Self { samplers, mut outcomes, mut symbolizer, naming, packages, draft, .. } = self;
        let hint = (outcomes.were_idle == Some(true) && samplers.misses_waits()).then_some(IDLE_HINT);
        let hand_overs = samplers.keeper.iter().flat_map(|keeper| keeper.hand_over_notes());
        let notes = hand_overs.chain(hint.map(String::from)).collect();
        let mut last = outcomes.take_figures(&mut [], &samplers);
        last.extend(packages.finish().map(|entry| (0, entry)));
        // The manifest keeps what is not in `samples.bin`.
        let unsaved = |last: Vec<(_, Entry)>| last.into_iter().map(|(_, entry)| entry);
        let (entries, failure) = match naming {
            Naming::AsTheyCome(live) => {
                (Vec::new(), live.finish(&mut symbolizer, last).err().map(|it| draft.cannot_write(it)))
            }
            Naming::AtTheEnd(header) => ([header].into_iter().chain(unsaved(last)).collect(), None),
            Naming::Failed(failure) => (unsaved(last).collect(), Some(failure)),
        };
        let is_store = draft.is_store();
        let (recording, trouble) = draft.keep(entries, failure.is_none())?;
        Ok(Captured {
            recording,
            is_store,
            symbolizer,
            failure: failure.or(trouble),
            notes,
            has_small_buffers: samplers.has_small_buffers,
        })
    }
}
