//! The findings that open the text report.

use super::heading::{WIDTH, write_wrapped};
use super::labels::truncated;
use crate::findings::Finding;
use std::io::{self, Write};

/// The first screen must hold the tables too.
const DEFAULT_FINDINGS: usize = 4;
const INDENT: &str = "  ";

pub fn write(out: &mut dyn Write, findings: &[Finding], top: Option<usize>) -> io::Result<()> {
    // Shares of different kinds are of different wholes, so a kind's second finding must not crowd out another's first.
    let mut shown: Vec<_> = (0..findings.len()).collect();
    shown.sort_by_key(|&place| findings[..place].iter().filter(|it| it.kind == findings[place].kind).count());
    shown.truncate(top.unwrap_or(0).max(DEFAULT_FINDINGS));
    shown.sort_unstable();
    if !shown.is_empty() {
        writeln!(out)?;
    }
    for Finding { kind, text, command, .. } in shown.iter().map(|&place| &findings[place]) {
        let words = text.split(' ').map(|word| truncated(word, WIDTH - INDENT.len()));
        // A command is one item, so that it can be pasted.
        write_wrapped(
            out,
            "*",
            [format!("{kind}:")].into_iter().chain(words).chain([format!("See: {}", command.line)]),
        )?;
    }
    match findings.len() - shown.len() {
        0 => Ok(()),
        more => writeln!(out, "{INDENT}and {more} more, which --top {} shows", findings.len()),
    }
}
