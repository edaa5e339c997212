//! How a region is named.

use super::{Content, Method, Region};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NameStyle {
    /// `Lpkg/Cls;name(sig)ret`, which opreport and perf turn into Java syntax.
    #[default]
    Jvm,
    /// `pkg.Cls.name(sig)ret`
    Dotted,
}

/// Spells symbols into a buffer of its own.
#[derive(Debug, Default)]
pub struct Spelling {
    style: NameStyle,
    symbol: String,
}

impl Spelling {
    pub fn new(style: NameStyle) -> Self {
        Self { style, symbol: String::new() }
    }

    pub fn region<'a>(&'a mut self, region: &Region<'a>) -> &'a str {
        match region.content {
            Content::Stub(name) => name,
            Content::Method(compilation) => self.method(compilation.root()),
        }
    }

    pub fn method(&mut self, method: &Method) -> &str {
        self.symbol.clear();
        match self.style {
            NameStyle::Jvm => self.symbol.extend(["L", &method.class, ";"]),
            NameStyle::Dotted => self.symbol.extend(method.class.split('/').flat_map(|part| [part, "."])),
        }
        self.symbol.extend([&*method.name, &method.descriptor]);
        &self.symbol
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_styles() {
        let method = Method::example(1, "Outer$Inner", "<init>", &[]);
        assert_eq!(Spelling::new(NameStyle::Jvm).method(&method), "Ldemo/Outer$Inner;<init>()V");
        assert_eq!(Spelling::new(NameStyle::Dotted).method(&method), "demo.Outer$Inner.<init>()V");
    }
}
