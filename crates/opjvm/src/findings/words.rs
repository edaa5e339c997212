//! The figures and names in a finding's sentence.

use crate::report::labels::duration;

pub const MILLISECOND: u64 = 1_000_000;
pub const SECOND: u64 = 1_000_000_000;

pub fn ratio(part: u64, whole: u64) -> f64 {
    part as f64 / whole.max(1) as f64
}

/// `4.2%`, `67%`
pub fn percent(share: f64) -> String {
    format!("{:.1$}%", 100.0 * share, usize::from(share < 0.0995))
}

/// `205 ms`, `3.0 s`
pub fn time(nanoseconds: u64) -> String {
    if nanoseconds < SECOND { format!("{:.0} ms", ratio(nanoseconds, MILLISECOND)) } else { duration(nanoseconds) }
}

/// `1 thread`, `12 threads`
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `ReentrantLock` of `java.util.concurrent.locks.ReentrantLock`, and `Shop.class` of `demo.Shop.class`.
pub fn simple_class(name: &str) -> &str {
    &name[name.strip_suffix(".class").unwrap_or(name).rfind('.').map_or(0, |dot| dot + 1)..]
}

/// As one word for a shell.
pub fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|it| it.is_ascii_alphanumeric() || "_-./=:,+@".contains(it));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
