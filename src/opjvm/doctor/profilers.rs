//! The profilers, and what they need beside them.

use super::jdk::Jdk;
use super::{Finding, first_line, install};
use crate::record::profiler::{operf_works, perf_works};
use oprofile_jvmti::output::oprofile::describe_installed;
use rustix::process::geteuid;
use std::fs;

pub fn perf() -> Finding {
    profiler("perf", perf_works())
}

pub fn operf() -> Finding {
    profiler("operf", operf_works())
}

fn profiler(name: &str, works: Result<(), String>) -> Finding {
    match works {
        Ok(()) => Finding::Fine(first_line(name, &["--version"]).unwrap_or_else(|| "works".into())),
        Err(message) => Finding::from_message(&message),
    }
}

pub fn libopagent() -> Finding {
    match describe_installed() {
        Some(library) => Finding::Fine(library),
        None if first_line("operf", &["--version"]).is_none() => Finding::Fine("absent; only OProfile uses it".into()),
        None => Finding::problem(
            "it is not with operf, so the built-in writer is used, whose dumps some builds of OProfile refuse",
            "install OProfile's JIT support (oprofile-jit where RPM is used), or give the agent opagent=PATH",
        ),
    }
}

pub fn account() -> Finding {
    // `id` asks the name service, which may know more than /etc/passwd.
    match first_line("id", &["-u", "oprofile"]) {
        Some(user) => Finding::Fine(format!("user {user}")),
        None if !geteuid().is_root() => Finding::Fine("absent; operf needs it only when root runs it".into()),
        None => Finding::problem(
            "there is none, so operf run by root cannot name Java code",
            "useradd --system --user-group oprofile",
        ),
    }
}

pub fn gprofng(jdk: Option<&Jdk>) -> Finding {
    let Some(version) = first_line("gprofng", &["--version"]) else {
        let cure = format!("if you want it, {}", install("binutils", "binutils-gprofng"));
        return Finding::problem("it is not on PATH; opjvm record does not use it", cure);
    };
    if follows_only_old_threads(&version) && jdk.is_some_and(makes_new_threads) {
        return Finding::problem(
            format!("{version} gets no samples from a JDK that was built against glibc 2.34 or later"),
            "for gprofng, use a JDK such as Temurin, or a later gprofng such as 2.44",
        );
    }
    Finding::Fine(version)
}

/// These releases intercept only the `pthread_create` of glibc before 2.34.
fn follows_only_old_threads(version: &str) -> bool {
    version.split_whitespace().any(|word| word.starts_with("2.39") || word.starts_with("2.40"))
}

fn makes_new_threads(jdk: &Jdk) -> bool {
    let mut places = ["lib/server", "lib/amd64/server", "lib/aarch64/server"].into_iter();
    let libjvm = places.find_map(|place| fs::read(jdk.home.join(place).join("libjvm.so")).ok());
    libjvm.is_some_and(|bytes| memchr::memmem::find(&bytes, b"\0GLIBC_2.34\0").is_some())
}
