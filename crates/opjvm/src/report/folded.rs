//! Folded stacks, which most flame-graph tools read: `outer;inner COUNT`.

use super::caveats::caveats;
use super::format::{Format, Notes, Report, Writer};
use indexmap::IndexSet;
use profile::merged::merge;
use std::io::{self, Write};

pub const FORMAT: Format = Format {
    name: "folded",
    help: "One line for each stack, for flame-graph tools",
    suffixes: &[".folded", ".collapsed"],
    file: None,
    has_tables: false,
    writes_empty: false,
    write: Writer::OneEvent(write),
};

fn write(Report { selection, .. }: &Report, out: &mut dyn Write) -> io::Result<Notes> {
    // Overloads share a name.
    let mut names = IndexSet::new();
    let functions = selection.profile.functions.iter();
    let name_of: Vec<_> = functions.map(|function| names.insert_full(escaped(&function.name)).0 as u32).collect();
    let mut line = String::new();
    for stack in merge(selection, |frames, key| key.extend(frames.iter().map(|it| name_of[it.function as usize]))) {
        line.clear();
        stack.key().for_each(|name| line.extend([&names[name as usize], ";"]));
        line.pop();
        writeln!(out, "{line} {}", stack.samples)?;
    }
    Ok(caveats(selection).into_iter().map(|caveat| caveat.sentence).collect())
}

/// The format has no quoting, so what its readers would take for syntax is spelled like a control character: a
/// semicolon, the `#` of a comment, and a space that would be trimmed or would set off a second count.
fn escaped(name: &str) -> String {
    let is_number = |text: &str| text.chars().all(|character| character.is_ascii_digit() || character == '.');
    let spell = |(at, character): (usize, char)| {
        let is_syntax = match character {
            ';' => true,
            '#' => at == 0,
            _ => character.is_whitespace() && (at == 0 || is_number(&name[at + character.len_utf8()..])),
        };
        if is_syntax { character.escape_unicode().to_string() } else { character.to_string() }
    };
    name.char_indices().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_looks_like_syntax_is_spelled_out() {
        assert_eq!(escaped("a.B.<init> & \"c\" #1"), "a.B.<init> & \"c\" #1");
        assert_eq!(escaped("a;b"), r"a\u{3b}b");
        assert_eq!(escaped("# a"), r"\u{23} a");
        assert_eq!(escaped("test case 12"), r"test case\u{20}12");
        assert_eq!(escaped(" a "), r"\u{20}a\u{20}");
    }
}
