//! While it samples, `record` outlives the signals that ask it to end, so that there is still a report.

use crate::cancel::Cancel;
use procfs_core::process::Status;
use rustix::process::Signal;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithRawSiginfo;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use wire::os::process::parse;

pub struct Signals {
    caught: SignalsInfo<WithRawSiginfo>,
    quits: SignalsInfo<WithRawSiginfo>,
    next: Option<Caught>,
    released: Arc<AtomicBool>,
}

pub struct Caught {
    pub signal: Signal,
    /// Ctrl-C goes to the whole process group, so the command has it already. A hang-up goes to the leader alone.
    pub from_terminal: bool,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        // Catching SIGHUP would undo `nohup` for the command.
        let wanted = [SIGINT, SIGTERM].into_iter().chain(Some(SIGHUP).filter(|&signal| !is_ignored(signal)));
        let released = Arc::new(AtomicBool::new(false));
        for signal in wanted.clone() {
            signal_hook::flag::register_conditional_default(signal, Arc::clone(&released))?;
        }
        // SIGQUIT asks the JVM for a thread dump. A handler, unlike SIG_IGN, is not passed on to the command.
        let quits = SignalsInfo::new([SIGQUIT])?;
        // It ends a wait as soon as the command has ended.
        signal_hook::flag::register(SIGCHLD, Arc::default())?;
        Ok(Self { caught: SignalsInfo::new(wanted)?, quits, next: None, released })
    }

    pub fn take(&mut self) -> Option<Caught> {
        if self.next.is_some() {
            return self.next.take();
        }
        let info = self.caught.pending().next()?;
        let from_terminal = info.si_signo == SIGINT && info.si_code == libc::SI_KERNEL;
        Some(Caught { signal: Signal::from_named_raw(info.si_signo)?, from_terminal })
    }

    /// Whether a process has sent SIGQUIT. The terminal's Ctrl-\ has reached the command already.
    pub fn take_quit(&mut self) -> bool {
        self.quits.pending().filter(|info| info.si_code != libc::SI_KERNEL).count() > 0
    }

    /// From now on they end this process.
    pub fn release(self) {
        self.released.store(true, Ordering::SeqCst);
    }
}

/// A signal cancels until it is taken.
impl Cancel for Signals {
    fn is_cancelled(&mut self) -> bool {
        self.next = self.take();
        self.next.is_some()
    }
}

fn is_ignored(signal: i32) -> bool {
    parse::<Status>("/proc/self/status").is_ok_and(|status| status.sigign >> (signal - 1) & 1 == 1)
}
