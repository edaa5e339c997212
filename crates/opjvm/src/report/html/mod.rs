//! The page: one file with its script, its style and its data, which fetches nothing. Its views are in `page/`.

mod constants;
mod data;
mod frames;
mod listings;
mod samples;

pub use data::Change;

use super::format::{Format, Notes, Writer};
use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use data::Data;
use flate2::Compression;
use flate2::write::GzEncoder;
use profile::Selection;
use std::io::{self, BufWriter, Write};

pub const FORMAT: Format = Format {
    name: "html",
    help: "A page with a flame graph, a timeline, methods and instructions, in DIR/report.html",
    suffixes: &[".html", ".htm"],
    file: Some(("report.html", "open it in a browser")),
    has_tables: false,
    writes_empty: false,
    write: Writer::OneEvent(|report, out| write_page(Data::of_one(&report.selection), out)),
};

const MARKUP: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
/// They become one module, so each comes after those that it imports, and no two may declare the same name.
const SCRIPTS: &[&str] = &[
    include_str!("page/dom.js"),
    include_str!("page/roles.js"),
    include_str!("page/profile.js"),
    include_str!("page/selection.js"),
    include_str!("page/call_tree.js"),
    include_str!("page/labels.js"),
    include_str!("page/flame_graph.js"),
    include_str!("page/heading.js"),
    include_str!("page/timeline.js"),
    include_str!("page/table.js"),
    include_str!("page/sites.js"),
    include_str!("page/instructions.js"),
    include_str!("page/method.js"),
    include_str!("page/recording_view.js"),
    include_str!("page/comparison_view.js"),
    include_str!("page/main.js"),
];
/// Higher levels take several times as long, for a file that is a few percent smaller.
const COMPRESSION_LEVEL: u32 = 3;

/// The page of two recordings, whose flame graph is red and blue.
pub fn write_comparison(
    recordings: [&Selection; 2],
    changes: Vec<Change>,
    warnings: Vec<String>,
    out: &mut dyn Write,
) -> io::Result<()> {
    write_page(Data::of_two(recordings, changes, warnings), out).map(drop)
}

/// All that comes from the recording is in base64, so no name can become markup.
fn write_page(data: Data, out: &mut dyn Write) -> io::Result<Notes> {
    write!(out, "{MARKUP}<style>\n{STYLE}</style>\n<script id=\"data\" type=\"text/plain\">")?;
    let text = EncoderWriter::new(&mut *out, &STANDARD);
    let mut json = BufWriter::new(GzEncoder::new(text, Compression::new(COMPRESSION_LEVEL)));
    serde_json::to_writer(&mut json, &data)?;
    json.into_inner()?.finish()?.finish()?;
    writeln!(out, "</script>\n<script type=\"module\">")?;
    let mut lines = SCRIPTS.iter().flat_map(|script| script.lines()).filter(|line| !line.starts_with("import "));
    lines.try_for_each(|line| writeln!(out, "{line}"))?;
    writeln!(out, "</script>").map(|()| data.notes)
}
