//! The CPU limit of a process's cgroup, in either version, and how often the kernel has enforced it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;
use wire::os::process::Process;

/// The folders of a cgroup and of those above it, any of which can have a limit.
pub struct CpuLimit(Vec<PathBuf>);

/// The CPU time that a cgroup may use in each period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quota {
    pub time: Duration,
    pub period: Duration,
}

/// Running totals. The time is summed over the processors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Throttling {
    pub periods: u64,
    pub time: Duration,
}

impl CpuLimit {
    /// `None` if its cgroup is not mounted here.
    pub fn of(process: &Process) -> Option<Self> {
        let mounts = fs::read("/proc/self/mountinfo").ok()?;
        Self::find(&fs::read_to_string(process.entry("cgroup")).ok()?, &String::from_utf8_lossy(&mounts))
    }

    fn find(cgroups: &str, mounts: &str) -> Option<Self> {
        let has_cpu = |list: &str| list.split(',').any(|name| name == "cpu");
        let groups = || cgroups.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        // A machine can have both versions, and the controller is then in the first.
        let (controllers, path) = groups().find(|it| has_cpu(it.0)).or_else(|| groups().find(|it| it.0.is_empty()))?;
        mounts.lines().find_map(|line| {
            let (mount, filesystem) = line.split_once(" - ")?;
            let is_its_hierarchy = match filesystem.split(' ').collect::<Vec<_>>()[..] {
                ["cgroup", _, options] => has_cpu(options) && has_cpu(controllers),
                ["cgroup2", ..] => controllers.is_empty(),
                _ => false,
            };
            let (root, point) = (mount.split(' ').nth(3)?, Path::new(mount.split(' ').nth(4)?));
            // A cgroup outside this process's namespace has a path that begins with `/..`.
            let below =
                Path::new(path).strip_prefix(root).ok().filter(|it| is_its_hierarchy && !it.starts_with(".."))?;
            Some(Self(below.ancestors().map(|group| point.join(group)).collect()))
        })
    }

    /// The tightest limit, if there is one.
    pub fn read(&self) -> Option<(Quota, Throttling)> {
        let limits = self.0.iter().filter_map(|folder| Some((quota(folder)?, folder)));
        let (quota, folder) =
            limits.min_by_key(|(quota, _)| (quota.time.as_micros() << 20) / quota.period.as_micros())?;
        let stat = fs::read_to_string(folder.join("cpu.stat")).ok()?;
        let number = |key| stat.lines().find_map(|line| line.split_once(' ').filter(|it| it.0 == key)?.1.parse().ok());
        let time = number("throttled_usec").map(Duration::from_micros);
        let time = time.or_else(|| number("throttled_time").map(Duration::from_nanos))?;
        Some((quota, Throttling { periods: number("nr_throttled")?, time }))
    }
}

/// No limit is spelled `max` or `-1`.
fn quota(folder: &Path) -> Option<Quota> {
    let read = |name| fs::read_to_string(folder.join(name)).ok();
    let text = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + &read("cpu.cfs_period_us")?))?;
    let mut times =
        text.split_whitespace().map(|word| word.parse().ok().filter(|&it| it > 0).map(Duration::from_micros));
    Some(Quota { time: times.next()??, period: times.next()?? })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cgroups: &str, mount: &str, files: &[(&str, &str)]) -> Option<(u128, u64, u128)> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
        }
        let mounts = "1 0 0:1 / /x rw - cgroup cgroup rw,cpuset\n".to_owned() + mount;
        let (quota, throttling) = CpuLimit::find(cgroups, &mounts.replace('@', folder.path().to_str()?))?.read()?;
        Some((quota.time.as_millis(), throttling.periods, throttling.time.as_millis()))
    }

    #[test]
    fn version_2_has_the_tightest_limit_above_the_process() {
        let files = [
            ("pod/box/jvm/cpu.max", "max 100000\n"),
            ("pod/box/cpu.max", "50000 100000\n"),
            ("pod/box/cpu.stat", "usage_usec 9\nnr_periods 8\nnr_throttled 7\nthrottled_usec 6000\n"),
            ("pod/cpu.max", "20000 10000\n"),
        ];
        let mount = "2 0 0:2 / @ rw shared:4 - cgroup2 cgroup2 rw";
        assert_eq!(read("0::/pod/box/jvm\n", mount, &files), Some((50, 7, 6)));
        assert_eq!(read("0::/other\n", mount, &files), None);
        assert_eq!(read("0::/../pod/box\n", mount, &files), None);
    }

    #[test]
    fn version_1_is_found_where_a_container_has_mounted_only_its_own_cgroup() {
        let (cgroups, mount) =
            ("3:cpuset:/\n2:cpu,cpuacct:/box\n0::/\n", "2 0 0:2 /box @ rw - cgroup none rw,cpu,cpuacct");
        let stat = ("cpu.stat", "nr_periods 8\nnr_throttled 7\nthrottled_time 6000000\n");
        let files = |quota| [("cpu.cfs_quota_us", quota), ("cpu.cfs_period_us", "100000\n"), stat];
        assert_eq!(read(cgroups, mount, &files("30000\n")), Some((30, 7, 6)));
        assert_eq!(read(cgroups, mount, &files("-1\n")), None);
    }
}
