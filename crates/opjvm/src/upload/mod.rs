//! `record --otlp`: sends each chunk to an OpenTelemetry collector. Nothing else in the tool uses the network.
//!
//! All the work is done by one thread behind a bounded queue, so a collector that is down or slow costs the recording nothing.

mod backoff;
mod client;
mod endpoint;
mod outbox;
mod queue;
mod sender;
mod settings;

pub use outbox::Outbox;

use crate::report::otlp::Resource;
use crate::terminal;
use anyhow::{Context, Result};
use client::Client;
use profile::Origin;
use queue::{Queue, Tally};
use sender::Sender;
use settings::Settings;
use std::fmt::Display;
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

/// How long the end of a recording waits for the collector.
const LAST_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Uploader(Arc<Shared>);

struct Shared {
    queue: Queue,
    /// As messages name it.
    server: String,
    drop_notice: Once,
}

impl Uploader {
    /// Checks the URL and the `OTEL_` variables. Nothing is sent until there is a chunk.
    pub fn start(url: &str, origin: &Origin) -> Result<Self> {
        let (settings, system) = (Settings::read(url)?, rustix::system::uname());
        let resource = Resource::from_environment()?.or("host.name", &system.nodename().to_string_lossy());
        let server = settings.endpoint.shown.clone();
        let shared = Arc::new(Shared { queue: Queue::default(), server, drop_notice: Once::new() });
        let (for_sender, origin) = (Arc::clone(&shared), origin.clone());
        let run = move || Sender::new(&for_sender, Client::new(settings), origin, resource).run();
        std::thread::Builder::new().name("opjvm-otlp".into()).spawn(run).context("cannot start a thread for --otlp")?;
        Ok(Self(shared))
    }

    /// Takes the bytes of a `samples.bin` with one chunk, which need not have the end marker. It never waits.
    pub fn send(&self, chunk: Vec<u8>) {
        if self.0.queue.push(chunk) {
            self.0.say_dropped("it is too far behind, so the oldest are dropped");
        }
    }

    /// Waits briefly for the chunks that are left, and says how many have not arrived.
    pub fn finish(self) {
        let Tally { given, delivered, cause } = self.0.queue.close(Instant::now() + LAST_WAIT);
        if delivered < given {
            let (lost, cause) = (given - delivered, cause.unwrap_or("no answer in time".into()));
            terminal::warning(format_args!("{lost} of {given} chunks did not reach {} whole: {cause}", self.0.server));
        }
    }
}

impl Shared {
    /// Only the first time, and not once the final count is about to come.
    fn say_dropped(&self, cause: impl Display) {
        if !self.queue.is_closed() {
            let say = || terminal::warning(format_args!("{} is missing a chunk: {cause:#}", self.server));
            self.drop_notice.call_once(say);
        }
    }
}
