//! A source file's lines, numbered as a compiler numbers them.

use anyhow::{Result, ensure};
use std::collections::BTreeSet;

pub struct SourceFile {
    /// Its lines end in LF.
    text: String,
}

impl SourceFile {
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(bytes);
        // Such a file's lines would be misnumbered.
        ensure!(!text.contains('\0'), "it has NUL bytes, as UTF-16 has; save it as UTF-8");
        Ok(Self { text: text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n") })
    }

    /// Those of the lines with these numbers that it has, without their indentation.
    pub fn lines(&self, numbers: &BTreeSet<u32>) -> impl Iterator<Item = (u32, &str)> {
        (1..).zip(self.text.lines()).filter(|(number, _)| numbers.contains(number)).map(|(at, line)| (at, line.trim()))
    }

    /// `package` has slashes for its dots.
    pub fn is_of_package(&self, package: &str) -> bool {
        let code = without_comments(&self.text);
        let mut words = code.split(|it: char| it.is_whitespace() || it == ';').filter(|word| !word.is_empty());
        words
            .by_ref()
            .find(|&word| word == "package")
            .and(words.next())
            .is_some_and(|it| it.replace('.', "/") == package)
    }

    /// The first of these lines that a Java compiler cannot have made code of.
    pub fn line_without_code(&self, numbers: &BTreeSet<u32>) -> Option<u32> {
        let with_code: BTreeSet<_> = self.lines(numbers).filter(|(_, line)| may_be_code(line)).map(|it| it.0).collect();
        // Some compilers give the methods that they add the line 1.
        numbers.difference(&with_code).copied().find(|&number| number != 1)
    }
}

/// It knows no string literals, so it is right only as far as the package's declaration.
fn without_comments(mut text: &str) -> String {
    let mut code = String::new();
    while let Some((before, after)) = text.split_once('/') {
        code.extend([before, " "]);
        text = match after.split_at_checked(1) {
            Some(("/", comment)) => comment.split_once('\n').unwrap_or_default().1,
            Some(("*", comment)) => comment.split_once("*/").unwrap_or_default().1,
            _ => after,
        };
    }
    code + text
}

/// A line that starts with `*` may go on with a product, so only a sure comment counts.
fn may_be_code(line: &str) -> bool {
    let is_comment = line.starts_with("/*") && line.find("*/").is_none_or(|end| end + 2 == line.len());
    let starts = ["//", "* @", "import ", "package "];
    !(is_comment || ["", "*", "*/"].contains(&line) || starts.iter().any(|start| line.starts_with(start)))
}
