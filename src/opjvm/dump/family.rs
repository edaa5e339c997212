//! Where the agent's files lie, and how they are named.

use oprofile_jvmti::format::oprofile::DUMP_FOLDER;
use oprofile_jvmti::format::perfmap::MAP_FOLDER;
use rustix::process::Pid;
use std::path::PathBuf;

/// Files named PREFIX PID SUFFIX in one folder. A closed one has `.N` after that.
pub struct Family {
    pub folder: PathBuf,
    prefix: &'static str,
    suffix: &'static str,
}

impl Family {
    /// `dir` is the agent's option of that name.
    pub fn all(dir: PathBuf) -> [Self; 4] {
        [
            Self { folder: DUMP_FOLDER.into(), prefix: "", suffix: ".dump" },
            Self { folder: dir.clone(), prefix: "jit-", suffix: ".dump" },
            Self { folder: MAP_FOLDER.into(), prefix: "perf-", suffix: ".map" },
            Self { folder: dir, prefix: "code-", suffix: ".log" },
        ]
    }

    pub fn path_of(&self, pid: u32) -> PathBuf {
        self.folder.join(format!("{}{pid}{}", self.prefix, self.suffix))
    }

    pub fn pid_in(&self, name: &str) -> Option<Pid> {
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let (pid, rest) = name.strip_prefix(self.prefix)?.split_once(self.suffix)?;
        let fits = is_number(pid) && (rest.is_empty() || rest.strip_prefix('.').is_some_and(is_number));
        Pid::from_raw(pid.parse().ok().filter(|_| fits)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_agents_own_names_have_a_pid() {
        let family = Family { folder: "".into(), prefix: "jit-", suffix: ".dump" };
        for name in ["jit-42.dump", "jit-42.dump.7"] {
            assert_eq!(family.pid_in(name), Pid::from_raw(42));
        }
        for name in [
            "42.dump",
            "jit-.dump",
            "jit-0.dump",
            "jit--1.dump",
            "jit-42.dump.",
            "jit-42.dump.repaired",
            "jit-42.dumps",
        ] {
            assert_eq!(family.pid_in(name), None, "{name}");
        }
    }
}
