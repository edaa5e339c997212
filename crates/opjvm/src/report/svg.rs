//! The flame graph. inferno gives the page and its script, and the frames are written here in the form that the script
//! expects. inferno itself would need each frame's whole path, which takes many times as long.

use super::caveats::titled;
use super::format::{Format, Notes, Report, Writer};
use super::labels::{command, counted, grouped, percent};
use inferno::flamegraph::color::{BackgroundColor, Color};
use inferno::flamegraph::{self, Direction, Options};
use profile::flame_graph::{self, Node};
use profile::{Kind, Mix, Profile, Selection};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::fmt::{self, Display};
use std::io::{self, BufWriter, Write};
use std::ops::Range;

pub const FORMAT: Format = Format {
    name: "svg",
    help: "A flame graph, in DIR/flamegraph.svg",
    suffixes: &[".svg"],
    file: Some(("flamegraph.svg", "open it in a browser")),
    has_tables: false,
    writes_empty: false,
    write: Writer::OneEvent(write),
};

/// A browser slows down beyond this.
const MAX_NODES: usize = 20_000;
/// The sum of the nodes' depths, which also bounds the graph's height.
const MAX_PATH_FRAMES: usize = 1_000_000;
/// The graph's width, in pixels. A node is drawn if it has a tenth of one.
const PIXELS: u64 = 1000;
const ROWS_ON_A_SCREEN: usize = 36;
const MAX_TITLE_LENGTH: usize = 120;
const FONT_SIZE: usize = 12;
const CHARACTER_WIDTH: f64 = 7.3;
/// inferno's page has room for about so many characters in a row, until its script has fitted them to the window.
const CHARACTERS_IN_A_ROW: u32 = 169;
const BUFFER_SIZE: usize = 128 << 10;
const ROOT_COLOUR: u32 = 0xe4e4e4;
/// Where inferno puts the subtitle. The legend takes the place of an empty one.
const LEGEND_BASELINE: usize = 4 * FONT_SIZE;

fn write(Report { selection, .. }: &Report, out: &mut dyn Write) -> io::Result<Notes> {
    let samples = selection.count();
    let mut nodes = widest(flame_graph::nodes(selection, samples.div_ceil(10 * PIXELS)));
    let is_tall = nodes.iter().any(|node| node.depth > ROWS_ON_A_SCREEN && node.mix.total() > samples / PIXELS);
    nodes.retain(|node| is_tall || node.depth <= ROWS_ON_A_SCREEN);

    let (page, rows) = empty_page(selection, nodes.iter().map(|node| node.depth + 1).max().unwrap_or(1), is_tall)?;
    let out = &mut BufWriter::with_capacity(BUFFER_SIZE, out);
    out.write_all(page.as_bytes())?;
    let mut labels = FxHashMap::default();
    nodes.iter().for_each(|it| _ = labels.entry(it.function).or_insert_with(|| selection.profile.label(it.function)));
    let (starts, too_narrow) = starts(&nodes, samples, |node| &labels[&node.function]);

    let unit = if selection.profile.weighs_bytes() { "bytes" } else { "samples" };
    let root = Column::new(format!("all ({} {unit}, 100%)", grouped(samples)), None, 0..samples, samples);
    root.write_frame("", rows[0], out)?;
    if too_narrow > 0 {
        let details = "[too narrow to draw] (many rare stacks)".into();
        Column::new(details, Some(Kind::Unknown), 0..too_narrow, samples).write_frame("", rows[1], out)?;
    }
    let (placed, mut kinds): (Vec<_>, Vec<_>) = (nodes.iter().zip(starts).collect(), Vec::new());
    for run in placed.chunk_by(|(one, start), (other, next)| start == next && one.mix == other.mix) {
        let (Node { mix, .. }, start) = run[0];
        let (details, kind) = (details(selection.profile, mix, samples), mix.largest());
        let column = Column::new(details, Some(kind), start..start + mix.total(), samples);
        run.iter().try_for_each(|(node, _)| column.write_frame(&labels[&node.function], rows[node.depth + 1], out))?;
        kinds.push(kind);
    }
    writeln!(out, "</svg>{}</svg>", legend(&kinds))?;
    out.flush().map(|()| Notes::new())
}

/// All that comes before the first frame of a graph so many frames deep, and the top of each row from the root's on.
fn empty_page(selection: &Selection, depth: usize, is_tall: bool) -> io::Result<(String, Vec<usize>)> {
    let mut options = Options::default();
    options.title = title(selection);
    options.subtitle = Some(String::new());
    options.font_size = FONT_SIZE;
    options.name_type = String::new();
    // Upright, a tall graph would open on a few thin spikes and nothing else.
    options.direction = if is_tall { Direction::Inverted } else { Direction::Straight };
    options.bgcolors = Some(BackgroundColor::Flat(colour(0xffffff)));
    let (tower, mut drawing) = (format!("{} {}", vec!["a"; depth].join(";"), selection.count()), Vec::new());
    flamegraph::from_lines(&mut options, [tower.as_str()], &mut drawing)?;

    let drawing = String::from_utf8_lossy(&drawing);
    let container = drawing.rfind(r#"<svg id="frames""#).unwrap_or(drawing.len());
    let (page, frames) = drawing.split_at(drawing[container..].find("<g>").map_or(drawing.len(), |at| container + at));
    let top = |frame: &str| frame.split_once(r#" y=""#)?.1.split_once('"')?.0.parse().ok();
    let mut rows: Vec<usize> = frames.split("<rect").filter_map(top).collect();
    rows.sort_unstable_by(|one, other| if is_tall { one.cmp(other) } else { other.cmp(one) });
    (rows.len() > depth).then(|| (page.into(), rows)).ok_or_else(|| io::Error::other("inferno drew no frames"))
}

/// Where each node starts, in samples, and how many samples are in no node. A node's own samples come first, and then
/// its children by name.
fn starts<'a>(nodes: &[Node], samples: u64, label: impl Fn(&Node) -> &'a str) -> (Vec<u64>, u64) {
    // In these the root has the number 0, so a node's is one more than its index.
    let (mut parents, mut path, mut next_child) = (Vec::new(), vec![0], vec![samples]);
    for (index, node) in nodes.iter().enumerate() {
        path.truncate(node.depth + 1);
        parents.push((path[node.depth], label(node), index));
        next_child[path[node.depth]] -= node.mix.total();
        next_child.push(node.mix.total());
        path.push(index + 1);
    }
    parents.sort_unstable();
    let (mut starts, in_no_node) = (vec![0; nodes.len()], next_child[0]);
    for (parent, _, index) in parents {
        starts[index] = next_child[parent];
        next_child[parent] += nodes[index].mix.total();
        next_child[index + 1] += starts[index];
    }
    (starts, in_no_node)
}

/// What frames have in common that lie on top of each other with the same samples, as most do.
struct Column {
    class: &'static str,
    /// What follows a frame's label in its tooltip.
    details: String,
    rectangle: String,
    text_x: String,
    /// For so many characters.
    room: usize,
}

impl Column {
    /// The root has no kind. `span` is its part of all the `samples`.
    fn new(details: String, kind: Option<Kind>, span: Range<u64>, samples: u64) -> Self {
        let (start, count) = (span.start, span.end - span.start);
        let share = |count| ((u128::from(count) * 1_000_000 + u128::from(samples / 2)) / u128::from(samples)) as u32;
        let (x, width) = (Millionths(share(start)), Millionths(share(count)));
        let Color { r, g, b } = colour(kind.map_or(ROOT_COLOUR, Kind::rgb));
        Self {
            class: if kind.is_some_and(Kind::is_inlined) { r#" class="inlined""# } else { "" },
            details,
            rectangle: format!(
                r#"x="{x}" width="{width}" height="15" fill="rgb({r},{g},{b})" fg:x="{start}" fg:w="{count}""#
            ),
            text_x: Millionths(x.0 + 2500).to_string(),
            room: (width.0 * CHARACTERS_IN_A_ROW / 1_000_000) as usize,
        }
    }

    fn write_frame(&self, label: &str, top: usize, out: &mut impl Write) -> io::Result<()> {
        let Self { class, details, rectangle, text_x, room } = self;
        let text = match *room {
            0..3 => String::new(),
            room if label.chars().count() < room => label.into(),
            room => label.chars().take(room - 2).chain("..".chars()).collect(),
        };
        write!(out, r#"<g{class}><title>{}{details}</title><rect y="{top}" {rectangle}/>"#, Xml(label))?;
        write!(out, r#"<text x="{text_x}" y="{}.50">{}</text></g>"#, top + 10, Xml(&text))
    }
}

/// It displays as a percentage.
struct Millionths(u32);

impl Display for Millionths {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{:04}%", self.0 / 10_000, self.0 % 10_000)
    }
}

/// It displays as an element's text.
struct Xml<'a>(&'a str);

impl Display for Xml<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let mut rest = self.0;
        while let Some(at) = rest.bytes().position(|byte| matches!(byte, b'<' | b'>' | b'"' | b'&')) {
            let entity = match rest.as_bytes()[at] {
                b'<' => "&lt;",
                b'>' => "&gt;",
                b'"' => "&quot;",
                _ => "&amp;",
            };
            write!(out, "{}{entity}", &rest[..at])?;
            rest = &rest[at + 1..];
        }
        out.write_str(rest)
    }
}

/// The command gives way to the caveats.
fn title(selection: &Selection) -> String {
    let room = MAX_TITLE_LENGTH.saturating_sub(titled("", selection).len());
    titled(&command(selection.profile, room.min(90)), selection)
}

/// As many as can be drawn, each followed by its descendants.
fn widest(mut nodes: Vec<Node>) -> Vec<Node> {
    if nodes.len() <= MAX_NODES && nodes.iter().map(|node| node.depth).sum::<usize>() <= MAX_PATH_FRAMES {
        return nodes;
    }
    // A parent is at least as wide as its child, so it is never cut before it.
    nodes.sort_by_cached_key(|node| (Reverse(node.mix.total()), node.depth, node.id));
    let mut frames = 0;
    let fits = |node: &Node| {
        frames += node.depth;
        frames <= MAX_PATH_FRAMES
    };
    let mut nodes: Vec<_> = nodes.into_iter().take(MAX_NODES).take_while(fits).collect();
    nodes.sort_unstable_by_key(|node| node.id);
    nodes
}

fn colour(rgb: u32) -> Color {
    let [_, r, g, b] = rgb.to_be_bytes();
    Color { r, g, b }
}

/// inferno's script takes what comes before the last parenthesis as the frame's label.
fn details(profile: &Profile, mix: &Mix, samples: u64) -> String {
    let total = mix.total();
    let share = |(kind, count): (Kind, u64)| match percent(count, total) {
        _ if count == total => kind.name().to_owned(),
        share => format!("{share:.1}% {}", kind.name()),
    };
    let shares: Vec<_> = mix.parts().into_iter().map(share).collect();
    format!(" ({}, {:.2}%; {})", counted(profile, total), percent(total, samples), shares.join(", "))
}

/// A swatch for each colour in the graph.
fn legend(used: &[Kind]) -> String {
    let mut legend = String::from(r#"<style>.inlined text { font-style:italic; }</style><g id="legend">"#);
    let mut x = 10.0;
    for kind in Kind::ALL.into_iter().filter(|kind| used.contains(kind)) {
        let (Color { r, g, b }, name) = (colour(kind.rgb()), kind.name());
        let class = if kind.is_inlined() { r#" class="inlined""# } else { "" };
        let (top, text_x) = (LEGEND_BASELINE - 10, x + 16.0);
        legend += &format!(r#"<g{class}><rect x="{x:.0}" y="{top}" width="12" height="12" fill="rgb({r},{g},{b})"/>"#);
        legend += &format!(r#"<text x="{text_x:.0}" y="{LEGEND_BASELINE}">{name}</text></g>"#);
        x = text_x + name.len() as f64 * CHARACTER_WIDTH + 12.0;
    }
    legend + "</g>"
}
