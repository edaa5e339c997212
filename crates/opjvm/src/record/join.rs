//! Records a JVM that is already running, and leaves it as it was.

use super::capture::Capture;
use super::rendezvous::Rendezvous;
use crate::attach::{NoReply, Target};
use crate::cancel::{Cancel, When};
use crate::progress;
use crate::signals::Signals;
use anyhow::{Context, Result, bail};
use std::time::{Duration, Instant};

/// How much longer than `--duration` a JVM may take to load the agent, and how much longer to list its code too.
const LOAD_ALLOWANCE: Duration = Duration::from_secs(5);
const LISTING_ALLOWANCE: Duration = Duration::from_secs(30);

pub fn record(
    mut capture: Capture,
    target: &Target,
    duration: Option<Duration>,
    signals: &mut Signals,
) -> Result<Capture> {
    let pid = target.process.pid;
    capture.rendezvous.iter_mut().for_each(|rendezvous| rendezvous.expect(pid));
    if let Some(rendezvous) = capture.rendezvous.as_mut().filter(|_| !target.shares_our_network()) {
        target.place_socket(|folder, path| rendezvous.listen_in(folder, path))?;
    }
    let attached = attach(&mut capture, target, duration, signals);
    capture.rendezvous.iter_mut().for_each(Rendezvous::remove_socket_file);
    attached.with_context(|| format!("process {pid} cannot be recorded"))?;
    capture.start(pid, &format!("process {pid} "))?;

    let message = "Recording; Ctrl-C stops";
    let progress = duration.map_or_else(|| progress::spinner(message), |length| progress::bar(message, length));
    let (start, tick) = (Instant::now(), capture.samplers.rates.tick());
    let left = || duration.map_or(tick, |length| length.saturating_sub(start.elapsed()));
    while !capture.jvms.is_empty() && !left().is_zero() && signals.take().is_none() && capture.is_running() {
        progress.set_position(start.elapsed().as_millis() as u64);
        capture.tick(left().min(tick));
    }
    drop(progress);
    capture.end(signals);
    Ok(capture)
}

/// Has the JVM's agent call the recording. It waits for the JVM until it is cancelled, or has waited much longer
/// than the recording's `duration`.
pub fn attach(
    capture: &mut Capture,
    target: &Target,
    duration: Option<Duration>,
    cancel: &mut dyn Cancel,
) -> Result<()> {
    let (pid, options, asked) = (target.process.pid, capture.agent_options(), Instant::now());
    let loaded = target.load_unless(
        &options,
        &mut When(|| {
            capture.tick(Duration::ZERO);
            let has_called = capture.jvms.iter().any(|jvm| jvm.process.pid == pid);
            let allowance = if has_called { LISTING_ALLOWANCE } else { LOAD_ALLOWANCE };
            cancel.is_cancelled()
                || duration.is_some_and(|duration| asked.elapsed().saturating_sub(duration) >= allowance)
        }),
    );
    capture.tick(Duration::ZERO);
    if let Some((_, refusal)) = capture.outcomes.refusals.pop_if(|(refused, _)| *refused == pid) {
        return Err(refusal);
    }
    match loaded {
        _ if capture.jvms.iter().any(|jvm| jvm.process.pid == pid && jvm.is_logging) => Ok(()),
        Err(error) if !error.is::<NoReply>() => Err(error),
        _ => bail!("its agent could not reach this process's socket; the JVM's standard error may say why"),
    }
}
