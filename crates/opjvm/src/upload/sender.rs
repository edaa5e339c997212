//! The thread that encodes chunks and sends them, one request at a time.

use super::Shared;
use super::backoff::backoff;
use super::client::{Client, Outcome};
use crate::report::otlp::{self, Resource};
use crate::terminal;
use anyhow::{Result, anyhow, bail, ensure};
use profile::{Filter, Origin, Selection, file};
use std::sync::Once;
use std::time::{Duration, Instant};

/// Before compression. A collector takes 20 MiB by default, and a proxy before it often less.
const MAX_REQUEST_SIZE: usize = 2 << 20;
/// A chunk that has failed for this long is given up, so that it cannot hold up all later ones.
const PATIENCE: Duration = Duration::from_secs(300);
/// A longer `Retry-After` is more likely a mistake than meant.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

pub struct Sender<'a> {
    shared: &'a Shared,
    client: Client,
    origin: Origin,
    resource: Resource,
    /// In a row, over all requests.
    failures: u32,
    next_attempt: Instant,
    /// The end of a recording may bring one attempt forward, to this time. It is never before a `Retry-After` is over.
    earliest_attempt: Option<Instant>,
    /// The recording has ended, and the next attempt would come too late.
    is_out_of_time: bool,
    failure_notice: Once,
    warning_notice: Once,
}

impl<'a> Sender<'a> {
    pub fn new(shared: &'a Shared, client: Client, origin: Origin, resource: Resource) -> Self {
        Self {
            shared,
            client,
            origin,
            resource,
            failures: 0,
            next_attempt: Instant::now(),
            earliest_attempt: None,
            is_out_of_time: false,
            failure_notice: Once::new(),
            warning_notice: Once::new(),
        }
    }

    pub fn run(mut self) {
        let queue = &self.shared.queue;
        while let Some(chunk) = queue.pop() {
            match self.bodies(chunk).and_then(|bodies| self.send_all(bodies)) {
                Ok(()) => queue.note_delivery(),
                Err(_) if self.is_out_of_time => break,
                Err(error) => {
                    queue.note_failure(&format!("{error:#}"));
                    self.shared.say_dropped(error);
                }
            }
        }
        queue.note_drained();
    }

    /// Only one event is in memory at a time, and only the compressed bodies stay while the collector is waited for.
    fn bodies(&self, chunk: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        let read = |event| file::read_unfinished(&chunk[..], event).map_err(|error| anyhow!("the chunk {error}"));
        let first = read(None)?;
        let (events, filter) = (first.events.clone(), Filter::default());
        let (mut first, mut bodies) = (Some(first), Vec::new());
        for event in &events {
            let mut profile = first.take().map_or_else(|| read(Some(&event.name)), Ok)?;
            profile.origin = self.origin.clone().with_event(event.clone());
            for request in otlp::requests(&Selection::new(&profile, &filter), &self.resource, MAX_REQUEST_SIZE) {
                bodies.push(self.client.body(request)?);
            }
        }
        Ok(bodies)
    }

    /// A server may reject one type of profile and take the others, so each request is tried.
    fn send_all(&mut self, bodies: Vec<Vec<u8>>) -> Result<()> {
        let (mut result, began) = (Ok(()), Instant::now());
        for body in bodies {
            if let Some(cause) = self.send(&body, began)? {
                result = Err(anyhow!(cause));
            }
        }
        result
    }

    /// Returns why it was rejected, if it was. The error is that the collector could not be reached in time.
    fn send(&mut self, body: &[u8], began: Instant) -> Result<Option<String>> {
        let Shared { queue, server, .. } = self.shared;
        loop {
            self.is_out_of_time = !queue.sleep_until(self.next_attempt, self.earliest_attempt);
            ensure!(!self.is_out_of_time, "the recording has ended");
            let was_closed = queue.is_closed();
            let (cause, retry_after) = match self.client.post(body) {
                Outcome::TryAgain(cause, retry_after) => (cause, retry_after.unwrap_or_default().min(MAX_RETRY_AFTER)),
                Outcome::Rejected(cause) => {
                    self.note_answer();
                    return Ok(Some(cause));
                }
                Outcome::Accepted(warning) => {
                    self.note_answer();
                    let say = |text| self.warning_notice.call_once(|| terminal::warning(format!("{server}: {text}")));
                    warning.into_iter().for_each(say);
                    return Ok(None);
                }
            };
            let now = Instant::now();
            self.next_attempt = now + backoff(self.failures).max(retry_after);
            self.earliest_attempt = (!was_closed).then_some(now + retry_after);
            self.failures = self.failures.saturating_add(1);
            queue.note_failure(&cause);
            if began.elapsed() >= PATIENCE {
                bail!(cause);
            } else if !was_closed {
                let say = || terminal::warning(format_args!("cannot send to {server}, and will try again: {cause}"));
                self.failure_notice.call_once(say);
            }
        }
    }

    fn note_answer(&mut self) {
        (self.failures, self.next_attempt) = (0, Instant::now());
    }
}
