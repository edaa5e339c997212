//! `opjvm record`

use super::arguments::{alloc_interval, duration, max_size};
use crate::attach::Target;
use crate::record::{self, Request, Subject};
use crate::recording::Bounds;
use crate::sampler::{self, CPU, DRIVERS};
use crate::terminal::{self, TROUBLE};
use clap::builder::PossibleValuesParser;
use std::ffi::OsString;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// Profile a Java program: print its hottest methods and lines, and write a report to open in a browser
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("subject").required(true))]
#[command(override_usage = "opjvm record [OPTIONS] -- COMMAND...\n       opjvm record [OPTIONS] --pid PID")]
pub struct Record {
    /// The folder for the recording, new or empty, or a store to go on in [default: opjvm-recording, or the next free
    /// opjvm-recording-N; for a store, opjvm-store]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Who samples. auto takes the one that is right here, and changes to the timer if need be
    #[arg(long, default_value = "auto")]
    #[arg(value_parser = PossibleValuesParser::new(["auto"].into_iter().chain(DRIVERS.iter().map(|it| it.name))))]
    profiler: String,
    /// What to sample: cpu; wall (every thread, running or waiting); alloc and live (the heap); malloc and native-live
    /// (the C allocator); or a count such as page-faults. Several, such as cpu,alloc, are recorded in one run, and all
    /// stands for cpu,wall,alloc,live
    #[arg(long, short, default_value = CPU, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    event: String,
    /// Samples a second, for each thread [default: 999, or 199 with --event wall; in a store 49 and 19]
    #[arg(long, value_name = "HZ")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100_000))]
    frequency: Option<u32>,
    /// Sample an allocation about once in SIZE bytes, such as 16k [default: 512k on the heap and 64k for malloc, or
    /// more if that would give over 4,000 samples a second, in a store over 50]
    #[arg(long, value_name = "SIZE", value_parser = alloc_interval)]
    alloc_interval: Option<NonZeroU64>,
    /// Begin a new chunk, which is whole by itself, after each TIME
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = duration)]
    chunk: Duration,
    /// Record into a store, which can stay on for good: it drops its oldest chunks to stay within SIZE, such as 2G
    #[arg(long, value_name = "SIZE", value_parser = max_size, conflicts_with = "keep_raw")]
    max_size: Option<u64>,
    /// Record into a store, which drops the chunks that are older than TIME, such as 12h or 7d
    #[arg(long, value_name = "TIME", value_parser = duration, conflicts_with = "keep_raw")]
    max_age: Option<Duration>,
    /// Also send each chunk to an OpenTelemetry collector, such as http://localhost:4318. It reads the OTEL_ variables
    #[arg(long, value_name = "URL", conflicts_with = "keep_raw")]
    otlp: Option<String>,
    /// Sample with perf, and keep its perf.data, which is large and which reports do not need
    #[arg(long)]
    keep_raw: bool,
    /// Keep the whole command in the recording and its reports, with any password in it [default: hide values and arguments]
    #[arg(long)]
    keep_command: bool,
    /// Join this running JVM, and leave it running
    #[arg(long, short, group = "subject")]
    pid: Option<u32>,
    /// Report after this long, such as 1.5, 30s or 2m, and let the program go on [default: at Ctrl-C, or at its end]
    #[arg(long, short, value_name = "TIME", value_parser = duration)]
    duration: Option<Duration>,
    /// What to run. Every JVM under it is profiled
    #[arg(group = "subject", trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Record {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let subject = match self.pid {
            Some(pid) => Subject::Jvm(Target::find(pid)?, self.duration),
            None => Subject::Command(self.command, self.duration),
        };
        let (folder, driver) = (self.output, sampler::driver(&self.profiler));
        let store = (self.max_size.is_some() || self.max_age.is_some())
            .then_some(Bounds { size: self.max_size, age: self.max_age });
        let Self { event: events, frequency, alloc_interval, chunk: chunk_length, keep_raw, keep_command, .. } = self;
        let request = Request {
            subject,
            folder,
            driver,
            events,
            frequency,
            alloc_interval,
            chunk_length,
            store,
            otlp: self.otlp,
            keep_raw,
            keep_command,
        };
        let (status, result) = record::record(request)?;
        let has_failed = result.inspect_err(|error| terminal::message(error)).is_err();
        // The command's own failure says more than this tool's.
        Ok(ExitCode::from(if status == 0 && has_failed { TROUBLE } else { status }))
    }
}
