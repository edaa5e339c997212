//! The page: one file with its script, its style and its data, which fetches nothing. Its views are in `page/`.

mod changes;
mod constants;
mod data;
mod frames;
mod listings;
mod overview;
mod samples;
mod time;

pub use changes::{Changes, MethodVerdict, Verdicts};

use super::format::{Format, Notes, Report, Writer};
use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use data::Data;
use flate2::Compression;
use flate2::write::GzEncoder;
use overview::{Event, Overview};
use profile::Selection;
use samples::MAX_SIZE;
use serde::Serialize;
use std::io::{self, BufWriter, Write};

pub const FORMAT: Format = Format {
    name: "html",
    help: "A page with the findings, and each event's timeline, flame graph and methods, in DIR/report.html",
    suffixes: &[".html", ".htm"],
    file: Some(("report.html", "open it in a browser")),
    has_tables: false,
    writes_empty: false,
    write: Writer::OneEvent(write),
};

const MARKUP: &str = include_str!("page/page.html");
const STYLE: &str = include_str!("page/page.css");
/// They become one module, so each comes after those that it imports, and no two may declare the same name.
const SCRIPTS: &[&str] = &[
    include_str!("page/dom.js"),
    include_str!("page/units.js"),
    include_str!("page/address.js"),
    include_str!("page/roles.js"),
    include_str!("page/profile.js"),
    include_str!("page/selection.js"),
    include_str!("page/call_tree.js"),
    include_str!("page/zoom.js"),
    include_str!("page/labels.js"),
    include_str!("page/graph_layout.js"),
    include_str!("page/flame_graph.js"),
    include_str!("page/search.js"),
    include_str!("page/clock.js"),
    include_str!("page/range_fields.js"),
    include_str!("page/heading.js"),
    include_str!("page/findings.js"),
    include_str!("page/activity.js"),
    include_str!("page/tracks.js"),
    include_str!("page/timeline.js"),
    include_str!("page/heat_map.js"),
    include_str!("page/table.js"),
    include_str!("page/sites.js"),
    include_str!("page/instructions.js"),
    include_str!("page/method.js"),
    include_str!("page/recording_view.js"),
    include_str!("page/changes.js"),
    include_str!("page/comparison_view.js"),
    include_str!("page/controls.js"),
    include_str!("page/main.js"),
];
/// Higher levels take several times as long, for a file that is a few percent smaller.
const COMPRESSION_LEVEL: u32 = 3;

/// It has all events, and opens with the report's. Only one other is in memory at a time.
fn write(Report { selection: shown, findings, load_event, .. }: &Report, out: &mut dyn Write) -> io::Result<Notes> {
    let (mut overview, mut notes) = (Overview::of_one(shown, findings), Notes::new());
    let shown_event = shown.profile.origin.event();
    let events =
        if shown.profile.events.is_empty() { std::slice::from_ref(&shown_event) } else { &shown.profile.events };
    // The browser unpacks only the event that it shows, so several may have more room than one.
    let max_size = MAX_SIZE.min(2 * MAX_SIZE / events.len());
    write_start(out)?;
    for event in events {
        let other = match (event.name != shown_event.name).then(|| load_event(&event.name)).transpose() {
            Ok(other) => other,
            Err(error) => {
                overview.warnings.push(format!("the page lacks the event {}: {error:#}", event.name));
                continue;
            }
        };
        let filter = shown.filter.for_event(&event.name);
        let other = other.as_ref().map(|profile| Selection::new(profile, &filter));
        let selection = other.as_ref().unwrap_or(shown);
        let data = Data::of_one(selection, overview.clock.as_ref(), max_size);
        write_data(out, &format!("event-{}", overview.events.len()), &data)?;
        overview.events.push(Event::of(&[selection]));
        notes.extend(data.note);
    }
    write_end(out, &overview).map(|()| [notes, overview.warnings].concat())
}

/// The page of two recordings, whose flame graph is red and blue.
pub fn write_comparison(
    recordings: [&Selection; 2],
    changes: Changes,
    warnings: Notes,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut overview = Overview::of_two(recordings, changes, warnings);
    overview.events.push(Event::of(&recordings));
    write_start(out)?;
    write_data(out, "event-0", &Data::of_two(recordings, MAX_SIZE))?;
    write_end(out, &overview)
}

fn write_start(out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{MARKUP}<style>\n{STYLE}</style>")
}

/// All that comes from the recording is in base64, so no name can become markup.
fn write_data(out: &mut dyn Write, id: &str, data: &impl Serialize) -> io::Result<()> {
    write!(out, "<script id=\"{id}\" type=\"text/plain\">")?;
    let text = EncoderWriter::new(&mut *out, &STANDARD);
    let mut json = BufWriter::new(GzEncoder::new(text, Compression::new(COMPRESSION_LEVEL)));
    serde_json::to_writer(&mut json, data)?;
    json.into_inner()?.finish()?.finish()?;
    writeln!(out, "</script>")
}

fn write_end(out: &mut dyn Write, overview: &Overview) -> io::Result<()> {
    write_data(out, "overview", overview)?;
    writeln!(out, "<script type=\"module\">")?;
    let mut lines = SCRIPTS.iter().flat_map(|script| script.lines()).filter(|line| !line.starts_with("import "));
    lines.try_for_each(|line| writeln!(out, "{line}"))?;
    writeln!(out, "</script>")
}
