//! pprof's format.

use super::format::Format;

pub const FORMAT: Format = Format {
    name: "pprof",
    help: "",
    suffixes: &[".pprof"],
    file: None,
    has_tables: false,
    writes_empty: false,
    write: |_, _| todo!(),
};
