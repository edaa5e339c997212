//! The summary's part about the program's own code: what that is, what is set apart, and where its time goes.

use super::heading::{SHARE_WIDTH, WIDTH};
use super::labels::{duration, fitted, line_label, thread_label, truncated, without_package};
use profile::own_code::{OwnCode, UNNAMED_PACKAGE, is_in};
use profile::parts::Parts;
use profile::pools::{Pool, pools};
use profile::roles::Role;
use profile::totals::sum_by_key;
use profile::waits::{Activity, ActivityRow, activities};
use profile::{Amount, FunctionId, Profile, Selection};
use std::io::{self, Write};

const HOLDERS_OF_LOCK: usize = 4;
/// In percent. A smaller row would show as nothing.
pub const MIN_PERCENT: f64 = 0.05;
const DELAY_WIDTH: usize = 7;
/// Of a row's second line.
const INDENT: usize = SHARE_WIDTH + 2;
const NO_OWN_METHOD: &str = "(no own method)";

/// A line for the own code, and one for each part that the tables leave out.
pub fn write_scope(out: &mut dyn Write, whole: &Selection, parts: &Parts, is_own: &[bool]) -> io::Result<()> {
    writeln!(out, "\n{}", own_code(whole, is_own))?;
    if parts.idle.total.samples > 0 {
        let pools = pools(&parts.idle).into_iter().map(|pool| (pool_label(&pool), pool.amount));
        writeln!(out, "{}", set_apart(whole, "idle:     ", "waits for work", pools.collect()))?;
    }
    if parts.jvm.total.samples > 0 {
        let job = |name: &str| match Role::of_thread(name) {
            Some(Role::Compiler) => "JIT compilers".into(),
            Some(Role::Collector) => "collector".into(),
            _ if name.starts_with("opjvm") => "opjvm".into(),
            _ => thread_label(name),
        };
        let jobs = sum_by_key(pools(&parts.jvm).into_iter().map(|pool| (job(&pool.name), pool.amount)));
        writeln!(out, "{}", set_apart(whole, "JVM:      ", "is in its own threads", jobs))?;
    }
    let rest = parts.program.total;
    if rest != whole.total {
        let time = if whole.profile.weighs_time() { format!(", {}", duration(rest.weight)) } else { String::new() };
        writeln!(out, "The shares below are of the other {:.1}%{time}.", whole.percent(rest))?;
    }
    Ok(())
}

/// `http-exec-* (12)`
pub fn pool_label(Pool { name, threads, .. }: &Pool) -> String {
    thread_label(&if *threads > 1 { format!("{name} ({threads})") } else { name.clone() })
}

fn own_code(selection: &Selection, is_own: &[bool]) -> String {
    let (profile, mut is_sampled) = (selection.profile, vec![false; is_own.len()]);
    for frame in selection.stacks().flat_map(|(stack, _)| profile.frames(stack)) {
        is_sampled[frame.function as usize] |= frame.kind.is_java() && is_own[frame.function as usize];
    }
    let has_samples = |package: &&String| {
        profile.functions.iter().zip(&is_sampled).any(|(function, &is)| is && is_in(package, &function.name))
    };
    let listed = |packages: Vec<&String>| {
        let names = packages.iter().map(|it| if *it == UNNAMED_PACKAGE { "the unnamed package" } else { it });
        truncated(&names.collect::<Vec<_>>().join(", "), WIDTH / 2)
    };
    let what = match &OwnCode::of(profile).packages {
        None => "all outside the JDK".into(),
        Some(all) if is_sampled.contains(&true) => listed(all.iter().filter(has_samples).collect()),
        Some(all) => {
            listed(all.iter().filter(|it| all.len() == 1 || *it != UNNAMED_PACKAGE).collect()) + ", in no sample"
        }
    };
    let cure = if selection.filter.own.is_empty() { " (--own changes that)" } else { "" };
    format!("own code: {what}{cure}")
}

/// One line, with as many of the shares as fit.
fn set_apart(whole: &Selection, heading: &str, what: &str, shares: Vec<(String, Amount)>) -> String {
    let mut line = format!("{heading}{:.1}% {what}", whole.percent(shares.iter().map(|&(_, amount)| amount).sum()));
    for (index, (name, amount)) in shares.iter().enumerate() {
        let item = format!("{} {name} {:.1}%", if index == 0 { ":" } else { "," }, whole.percent(*amount));
        if line.chars().count() + item.chars().count() > WIDTH - ", ...".len() {
            return line + ", ...";
        }
        line += &item;
    }
    line
}

/// Each sample under the nearest own method, and by the wall clock under its state too.
pub fn write_methods(out: &mut dyn Write, selection: &Selection, is_own: &[bool], top: usize) -> io::Result<()> {
    let (profile, mut rows) = (selection.profile, activities(selection, is_own, top));
    let has_states = profile.is_by_wall_clock();
    if !has_states && rows.iter().all(|row| row.activity.method.is_none()) {
        return Ok(());
    }
    rows.truncate(top);
    rows.retain(|row| selection.percent(row.amount) >= MIN_PERCENT);
    // What runs outside the program's own methods comes after them, however much it is.
    rows.sort_by_key(|row| row.activity.method.is_none() && row.activity.calls.is_empty());
    let width = rows.iter().map(|row| row.activity.state.len()).fold("state".len(), usize::max);
    let cell = |state: &str| if has_states { format!("{state:width$}  ") } else { String::new() };
    writeln!(out, "\n share  {}own method, with all that it calls in libraries and the JDK", cell("state"))?;
    rows.iter().try_for_each(|row| {
        let start = format!("{:5.1}%  {}", selection.percent(row.amount), cell(&row.activity.state));
        write_activity(out, profile, &start, row, row.activity.lock)
    })
}

/// The locks that caused the most waiting, each with what its holders were doing. They have `top` rows in all.
pub fn write_holders(out: &mut dyn Write, selection: &Selection, is_own: &[bool], top: usize) -> io::Result<()> {
    let (profile, mut rows) = (selection.profile, activities(selection, is_own, top));
    let locks = sum_by_key(rows.iter().map(|row| (row.activity.lock, row.amount)));
    let figures = |it: Amount| format!("{:5.1}%  {:>DELAY_WIDTH$}  ", selection.percent(it), delay(it.weight));
    rows.truncate(top);
    writeln!(out, "\n share    delay  lock, and the own methods that held it while others waited")?;
    for (lock, amount) in locks {
        let holders: Vec<_> = rows.iter().filter(|row| row.activity.lock == lock).collect();
        if holders.is_empty() {
            continue;
        }
        let (start, class) = (figures(amount), lock.map(|it| profile.label(it)).unwrap_or_default());
        writeln!(out, "{start}{}", fitted(&class, WIDTH - start.len()))?;
        for row in holders.into_iter().take(HOLDERS_OF_LOCK.max(top / 2)) {
            let (start, state) = (figures(row.amount), &row.activity.state);
            match state.starts_with('[') {
                true => writeln!(out, "{start}  {state}")?,
                false => write_activity(out, profile, &format!("{start}  {state} in "), row, None)?,
            }
        }
    }
    Ok(())
}

fn delay(nanoseconds: u64) -> String {
    if nanoseconds < 1_000_000_000 { format!("{} ms", nanoseconds / 1_000_000) } else { duration(nanoseconds) }
}

/// `a.B.order at B.java:7 > Pool.take, from B.serve`. What does not fit after the method takes a second line.
fn write_activity(
    out: &mut dyn Write,
    profile: &Profile,
    start: &str,
    row: &ActivityRow,
    lock: Option<FunctionId>,
) -> io::Result<()> {
    let Activity { method, line, calls, .. } = &row.activity;
    let short = |id: FunctionId| without_package(&profile.function(id).name);
    let room = WIDTH - start.len();
    let line = line.map(|line| format!(" at {}", line_label(&profile.lines[line as usize]))).unwrap_or_default();
    let name = method.map_or(NO_OWN_METHOD.into(), |id| profile.label(id));
    // The method's name matters more than its line.
    let line = if without_package(&name).chars().count() + line.chars().count() + 3 > room { "" } else { &line };
    let mut first = format!("{start}{}{line}", fitted(&name, room - line.chars().count()));
    let mut rest: Vec<_> = calls.iter().map(|&id| format!(" > {}", short(id))).collect();
    rest.extend(row.main_callee.map(|id| format!(", mostly in {}", short(id))));
    // A lock of `java.util.concurrent` is named by the call.
    let monitor = lock.map(|id| profile.label(id)).filter(|class| !class.starts_with("java.util.concurrent.locks."));
    rest.extend(monitor.map(|class| format!(" on {class}")));
    let length = |texts: &[String]| texts.iter().map(|text| text.chars().count()).sum::<usize>();
    let entry = row.entry.map(|id| format!(", from {}", short(id))).unwrap_or_default();
    if first.chars().count() + length(&rest) + entry.chars().count() <= WIDTH {
        return writeln!(out, "{first}{}{entry}", rest.concat());
    }
    if first.chars().count() + length(&rest) <= WIDTH {
        first += &std::mem::replace(&mut rest, vec![entry]).concat();
    } else if first.chars().count() + entry.chars().count() <= WIDTH {
        first += &entry;
    } else if INDENT + length(&rest) + entry.chars().count() <= WIDTH {
        rest.push(entry);
    }
    writeln!(out, "{first}")?;
    // The innermost calls tell most about a wait.
    while rest.len() > 1 && INDENT + length(&rest) > WIDTH {
        rest.remove(0);
    }
    match rest.concat().trim_start_matches([',', ' ']) {
        "" => Ok(()),
        second => writeln!(out, "{:INDENT$}{}", "", fitted(second, WIDTH - INDENT)),
    }
}
