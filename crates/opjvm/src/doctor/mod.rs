//! What this machine can profile with, and the cure for what it cannot. Nothing is changed.

mod bfd_arch;
mod finding;
mod folders;
mod jdk;
mod profilers;

use crate::agent::library;
use crate::sampler::{CPU, DEFAULT_FREQUENCY, DRIVERS, Driver, Machine, Settings, default_sampler};
use finding::{Finding, problem};
use profile::escape::escape;
use std::io::{self, Write};

pub struct Diagnosis {
    findings: Vec<(&'static str, Finding)>,
    /// The sampler that `record` will use, or what to cure first.
    verdict: Result<&'static str, String>,
}

impl Diagnosis {
    pub fn make() -> Self {
        let (machine, java) = (Machine::probe(), jdk::Jdk::find());
        let mut findings = vec![
            ("agent library", library::describe()),
            ("JDK", jdk::check(&java)),
            ("working folder", folders::working()),
        ];
        let samplers: Vec<_> = DRIVERS.iter().map(|driver| (driver.name, sampler(driver, &machine))).collect();
        let verdict = match findings.iter().find(|(_, finding)| finding.is_err()) {
            Some((subject, _)) => Err(format!("the {subject}")),
            None => default_sampler(&machine).ok_or_else(|| {
                format!("{}; one is enough", DRIVERS.iter().map(|driver| driver.name).collect::<Vec<_>>().join(" or "))
            }),
        };
        findings.extend(machine_findings(&machine));
        findings.extend(samplers);
        findings.extend([
            ("jitdump folder", folders::jitdump()),
            ("libopagent", profilers::libopagent()),
            ("BFD number", bfd_arch::check()),
            ("oprofile account", profilers::account()),
            ("OProfile's folder", folders::oprofile()),
            ("gprofng", profilers::gprofng(java.as_ref().ok())),
        ]);
        Self { findings, verdict }
    }

    pub fn is_ready(&self) -> bool {
        self.verdict.is_ok()
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        for (subject, finding) in &self.findings {
            match finding {
                Ok(detail) => writeln!(out, "ok       {subject:<18} {}", escape(detail))?,
                Err(it) => {
                    writeln!(out, "problem  {subject:<18} {}\n{:27} cure: {}", escape(&it.cause), "", escape(&it.cure))?
                }
            }
        }
        match &self.verdict {
            Ok(sampler) => writeln!(out, "\nopjvm record is ready, and will use {sampler}."),
            Err(what) => writeln!(out, "\nopjvm record cannot work yet. First cure {what}."),
        }
    }
}

/// The very trial that `record` makes.
fn sampler(driver: &Driver, machine: &Machine) -> Finding {
    let frequency = DEFAULT_FREQUENCY.min(machine.max_frequency);
    let sampler = (driver.prepare)(machine, &Settings::new(CPU, frequency, None))?;
    Ok((driver.version)().unwrap_or_else(|| format!("samples at {} Hz", sampler.frequency())))
}

fn machine_findings(machine: &Machine) -> [(&'static str, Finding); 3] {
    let permitted = || {
        Ok(format!(
            "kernel.perf_event_paranoid is {}, and you may sample the kernel too",
            machine.paranoid.unwrap_or(0)
        ))
    };
    let hidden = || {
        let cure = "sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1";
        problem("/proc/kallsyms shows you no addresses, so kernel frames have no names", cure)
    };
    let no_counters = || {
        let cure = "use the other samplers, which take the CPU clock instead, or turn on the hypervisor's virtual PMU";
        problem("none can be sampled, as in most virtual machines; operf and events such as cycles need them", cure)
    };
    [
        ("perf permissions", machine.restriction().map_or_else(permitted, Err)),
        ("kernel symbols", if machine.has_kernel_symbols() { Ok("readable".into()) } else { hidden() }),
        ("hardware counters", if machine.has_counters() { Ok("present".into()) } else { no_counters() }),
    ]
}
