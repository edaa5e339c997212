//! Tells whether an open file could keep a command from unmounting what it has mounted.

use rustc_hash::FxHashSet;
use std::fs;
use std::os::fd::{AsFd, AsRawFd};

/// The mounts that this process had when the value was made.
pub struct EarlierMounts(FxHashSet<u64>);

impl Default for EarlierMounts {
    fn default() -> Self {
        let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
        Self(String::from_utf8_lossy(&table).lines().filter_map(|line| line.split(' ').next()?.parse().ok()).collect())
    }
}

impl EarlierMounts {
    /// Whether a file lies on one of them, or on the mount of `root`.
    pub fn hold(&self, file: impl AsFd, root: Option<impl AsFd>) -> bool {
        mount_of(file).is_some_and(|mount| self.0.contains(&mount) || root.and_then(mount_of) == Some(mount))
    }
}

fn mount_of(file: impl AsFd) -> Option<u64> {
    let facts = fs::read_to_string(format!("/proc/self/fdinfo/{}", file.as_fd().as_raw_fd())).ok()?;
    facts.lines().find_map(|line| line.strip_prefix("mnt_id:"))?.trim().parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::File;

    #[test]
    fn a_later_mount_counts_only_if_it_is_the_root_s() {
        let [file, folder, other] = ["/proc/version", "/proc", "/dev"].map(|path| File::open(path).unwrap());
        assert!(EarlierMounts::default().hold(&file, Some(&other)));
        let none = EarlierMounts(FxHashSet::default());
        assert_eq!([Some(&folder), Some(&other), None].map(|root| none.hold(&file, root)), [true, false, false]);
    }
}
