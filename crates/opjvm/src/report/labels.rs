//! Numbers and names, as people read them.

use profile::escape::escape;
use profile::{Line, Profile};

/// With its heading and its share, a thread fits on a line.
const MAX_THREAD_WIDTH: usize = 83;
const MAX_LINE_WIDTH: usize = 36;
/// Of the longest that [`bytes`] gives.
pub const BYTES_WIDTH: usize = 8;

/// The recorded command, in at most `width` characters.
pub fn command(profile: &Profile, width: usize) -> String {
    truncated(&escape(&profile.origin.command.join(" ")), width)
}

/// `Mixer.java:8`. The method beside it names the package.
pub fn line_label(line: &Line) -> String {
    let (file, number) = (line.file.rsplit('/').next().unwrap_or_default(), format!(":{}", line.number));
    truncated(file, MAX_LINE_WIDTH - number.len()) + &number
}

/// `1,234,567`
pub fn grouped(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `512 B`, `1.5 MiB`, `640 GiB`
pub fn bytes(number: u64) -> String {
    let power = number.checked_ilog(1024).unwrap_or(0);
    let (value, unit) = (number as f64 / 1024_f64.powi(power as i32), ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"]);
    format!("{value:.0$} {1}", usize::from(power > 0 && value < 99.95), unit[power as usize])
}

/// `0.4 s`, `75 s`, `12 min`, `3.5 h`
pub fn duration(nanoseconds: u64) -> String {
    match nanoseconds as f64 / 1e9 {
        seconds @ ..10.0 => format!("{seconds:.1} s"),
        seconds @ ..300.0 => format!("{seconds:.0} s"),
        seconds @ ..7200.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{:.1} h", seconds / 3600.0),
    }
}

/// `1,234 samples`, or in a profile of bytes `1.5 MiB`.
pub fn counted(profile: &Profile, count: u64) -> String {
    match count {
        _ if profile.weighs_bytes() => bytes(count),
        1 => "1 sample".into(),
        _ => format!("{} samples", grouped(count)),
    }
}

pub fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

/// At most `width` characters, from the start.
pub fn truncated(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return text.into();
    }
    text.chars().take(width.saturating_sub(3)).chain("...".chars()).collect()
}

/// A very long name loses its middle, since the threads of a pool differ only at the end.
pub fn thread_label(name: &str) -> String {
    let (length, end) = (name.chars().count(), MAX_THREAD_WIDTH / 2);
    if length <= MAX_THREAD_WIDTH {
        return name.into();
    }
    truncated(name, MAX_THREAD_WIDTH - end).chars().chain(name.chars().skip(length - end)).collect()
}

/// `Map.get` of `java.util.Map.get`.
pub fn without_package(name: &str) -> &str {
    &name[name.rmatch_indices('.').nth(1).map_or(0, |(dot, _)| dot + 1)..]
}

/// At most `width` characters of a method's label. The package goes first, then the parameters' end, then the start
/// of the class. The method's own name is cut only if it does not fit by itself.
pub fn fitted(label: &str, width: usize) -> String {
    let count = |text: &str| text.chars().count();
    if count(label) <= width {
        return label.into();
    }
    let name = &label[..label.find('(').into_iter().chain(label.find(" [")).min().unwrap_or(label.len())];
    let end_of = |text: &str, length: usize| match count(text).saturating_sub(length) {
        0 => text.to_owned(),
        excess => "...".chars().chain(text.chars().skip(excess + 3)).collect(),
    };
    let shortest = count(name).min(count(without_package(name)) + 3);
    let rest = &label[name.len()..];
    // A template's arguments may have `::` too.
    let method = name.rsplit(['.', ':']).next().filter(|_| !name.ends_with(['>', ']'])).unwrap_or(name);
    if shortest + count(rest) <= width {
        end_of(name, width - count(rest)) + rest
    } else if shortest + "(...".len() <= width {
        end_of(name, shortest) + &truncated(rest, width - shortest)
    } else if count(name) <= width || count(method) + 3 <= width {
        end_of(name, width)
    } else {
        truncated(method, width)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bytes_fit_their_column() {
        let texts = [0, 1023, 1536, 102_399, (1 << 30) - 1, u64::MAX].map(bytes);
        assert_eq!(texts, ["0 B", "1023 B", "1.5 KiB", "100 KiB", "1024 MiB", "16.0 EiB"]);
    }

    #[test]
    fn a_long_thread_name_keeps_both_ends() {
        let name = |length: usize| format!("a{}z", "я".repeat(length - 2));
        assert_eq!(thread_label(&name(83)), name(83));
        assert_eq!(thread_label(&name(84)), format!("a{}...{}z", "я".repeat(38), "я".repeat(40)));
    }

    #[test]
    fn a_long_name_keeps_its_class_and_method() {
        assert_eq!(fitted("java.util.Map.get", 17), "java.util.Map.get");
        assert_eq!(fitted("java.util.Map.get", 15), "...util.Map.get");
        assert_eq!(fitted("java.util.Map.get(java.lang.Object)", 20), "...Map.get(java.l...");
        assert_eq!(fitted("PhaseIdealLoop::build_loop_late", 20), "...::build_loop_late");
        assert_eq!(fitted("a.AbstractBeanFactory.createBean(int)", 20), "...actory.createBean");
        assert_eq!(fitted("a.b.C.createTheBean", 14), "createTheBean");
        assert_eq!(fitted("inflate_fast [libzip.so.1]", 20), "inflate_fast [lib...");
        assert_eq!(fitted("имя.имя.Имя.имя", 12), "...я.Имя.имя");
    }
}
