//! Folded stacks, which most flame-graph tools read: `outer;inner COUNT`.

use super::scan::{Input, Scan};
use super::stacks::{Stack, Stacks};
use anyhow::Result;
use std::io::{self, Write};

pub struct Folded {
    pub scan: Scan,
    stacks: Vec<Stack>,
}

impl Folded {
    pub fn collect(input: &Input) -> Result<Self> {
        let mut stacks = Stacks::default();
        let scan = input.scan(|catalog, sample| {
            stacks.add(sample.stack.iter().map(|&frame| catalog.place(frame).name), sample.count);
        })?;
        Ok(Self { scan, stacks: stacks.into_sorted() })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let names = &self.scan.catalog.names;
        let names: Vec<_> = (0..names.len() as u32).map(|name| escaped(names.get(name))).collect();
        let mut line = String::new();
        for stack in &self.stacks {
            line.clear();
            stack.numbers().for_each(|name| line.extend([&names[name as usize], ";"]));
            line.pop();
            writeln!(out, "{line} {}", stack.count)?;
        }
        Ok(())
    }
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
