//! The kinds of code that a reader tells apart, with their words and colours.

use crate::profile::Kind;
use fxprof_processed_profile::CategoryColor;
use inferno::flamegraph::color::Color;
use oprofile_jvmti::code::{Compiler, Tier};

/// A frame's kind, without the difference that OSR makes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    C2,
    InlinedInC2,
    C1,
    InlinedInC1,
    Jvmci,
    InlinedInJvmci,
    Compiled,
    Inlined,
    Interpreter,
    Stub,
    Jvm,
    Native,
    Kernel,
    Unknown,
}

use Category::*;

impl Category {
    /// In the order of their numbers, which is the legend's.
    pub const ALL: [Self; 14] = [
        C2,
        InlinedInC2,
        C1,
        InlinedInC1,
        Jvmci,
        InlinedInJvmci,
        Compiled,
        Inlined,
        Interpreter,
        Stub,
        Jvm,
        Native,
        Kernel,
        Unknown,
    ];

    pub fn of(kind: Kind) -> Self {
        let by_compiler = |tier: Option<Tier>, [c1, c2, jvmci, none]: [Self; 4]| match tier.map(|tier| tier.compiler) {
            Some(Compiler::C1) => c1,
            Some(Compiler::C2) => c2,
            Some(Compiler::Jvmci) => jvmci,
            None => none,
        };
        match kind {
            Kind::Compiled(tier) => by_compiler(tier, [C1, C2, Jvmci, Compiled]),
            Kind::Inlined(tier) => by_compiler(tier, [InlinedInC1, InlinedInC2, InlinedInJvmci, Inlined]),
            Kind::Interpreter => Interpreter,
            Kind::Stub => Stub,
            Kind::Jvm => Jvm,
            Kind::Native => Native,
            Kind::Kernel => Kernel,
            Kind::Unknown => Unknown,
        }
    }

    pub fn is_inlined(self) -> bool {
        matches!(self, InlinedInC1 | InlinedInC2 | InlinedInJvmci | Inlined)
    }

    pub fn name(self) -> &'static str {
        self.look().0
    }

    pub fn colour(self) -> Color {
        let [_, r, g, b] = self.look().1.to_be_bytes();
        Color { r, g, b }
    }

    pub fn firefox_colour(self) -> CategoryColor {
        self.look().2
    }

    /// Java is in cool colours, paler where it is inlined, and what runs it is in warm ones.
    fn look(self) -> (&'static str, u32, CategoryColor) {
        match self {
            C2 => ("C2", 0x57c765, CategoryColor::Green),
            InlinedInC2 => ("C2 inlined", 0xb0ecb4, CategoryColor::LightGreen),
            C1 => ("C1", 0x6cb0f0, CategoryColor::Blue),
            InlinedInC1 => ("C1 inlined", 0xbcdcfa, CategoryColor::LightBlue),
            Jvmci => ("JVMCI", 0x3fc4b4, CategoryColor::Green),
            InlinedInJvmci => ("JVMCI inlined", 0xa6e9e0, CategoryColor::LightGreen),
            Compiled => ("other Java", 0xa9bf5a, CategoryColor::Green),
            Inlined => ("other inlined", 0xd9e6a8, CategoryColor::LightGreen),
            Interpreter => ("interpreter", 0xc9a2ee, CategoryColor::Purple),
            Stub => ("stub", 0xcfae8c, CategoryColor::Brown),
            Jvm => ("JVM", 0xf0d655, CategoryColor::Yellow),
            Native => ("native", 0xf28b82, CategoryColor::Red),
            Kernel => ("kernel", 0xf7a23e, CategoryColor::Orange),
            Unknown => ("unknown", 0xc4c4c4, CategoryColor::Gray),
        }
    }
}

/// Samples by category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mix([u64; Category::ALL.len()]);

impl Mix {
    pub fn add(&mut self, category: Category, count: u64) {
        self.0[category as usize] += count;
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The categories that have samples, largest first.
    pub fn parts(&self) -> Vec<(Category, u64)> {
        let mut parts: Vec<_> = Category::ALL.into_iter().zip(self.0).filter(|&(_, count)| count > 0).collect();
        parts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        parts
    }

    pub fn largest(&self) -> Category {
        self.parts().first().map_or(Unknown, |&(category, _)| category)
    }
}

/// The row of the table by tier. Inlined code counts for the compilation that holds it.
pub fn tier_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Compiled(tier) | Kind::Inlined(tier) => tier.map_or("java", Tier::name),
        Kind::Interpreter => "interpreter",
        Kind::Stub => "stub",
        Kind::Jvm => "jvm",
        Kind::Native => "native",
        Kind::Kernel => "kernel",
        Kind::Unknown => "unknown",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_category_has_its_number_and_a_colour_of_its_own() {
        for (number, category) in Category::ALL.into_iter().enumerate() {
            assert_eq!(category as usize, number);
            assert_eq!(Category::ALL.iter().filter(|other| other.colour() == category.colour()).count(), 1);
        }
    }
}
