//! The flame graph, drawn by inferno.
//!
//! inferno takes folded lines, and looks up a frame's colour and tooltip by its name. So each node's name is made
//! unique with control characters, which no escaped name holds, and they are taken out of the drawing afterwards.
//! They also keep a name from being read as a comment, a count or an annotation.

use super::caveats::titled;
use super::format::{Format, Notes, Report, Writer};
use super::labels::{command, counted, fitted, percent};
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{self, Direction, FuncFrameAttrsMap, Options};
use profile::flame_graph::{self, Node};
use profile::{Kind, Profile, Selection};
use std::cmp::Reverse;
use std::io::{self, Write};

pub const FORMAT: Format = Format {
    name: "svg",
    help: "A flame graph, in DIR/flamegraph.svg",
    suffixes: &[".svg"],
    file: Some(("flamegraph.svg", "open it in a browser")),
    has_tables: false,
    writes_empty: false,
    write: Writer::OneEvent(write),
};

const START: char = '\u{1}';
const SEMICOLON: char = '\u{2}';
/// The first of the 16 digits in which a node's number follows its name.
const ZERO: u8 = 0x10;
const DIGITS: usize = 4;
const _: () = assert!(MAX_NODES <= 1 << (4 * DIGITS));

/// A browser slows down beyond this.
const MAX_NODES: usize = 20_000;
/// inferno takes each node with its whole path, so the sum of their depths decides its memory.
const MAX_PATH_FRAMES: usize = 1_000_000;
/// The graph's width, in pixels. A node is drawn if it has a tenth of one.
const PIXELS: u64 = 1000;
const ROWS_ON_A_SCREEN: usize = 36;
/// The tooltip has the whole name.
const MAX_NAME_LENGTH: usize = 170;
const MAX_TITLE_LENGTH: usize = 120;
const FONT_SIZE: usize = 12;
const CHARACTER_WIDTH: f64 = 7.3;
/// Where inferno puts the subtitle. The legend takes the place of an empty one.
const LEGEND_BASELINE: usize = 4 * FONT_SIZE;

fn write(Report { selection, .. }: &Report, out: &mut dyn Write) -> io::Result<Notes> {
    let samples = selection.count();
    let mut nodes = widest(flame_graph::nodes(selection, samples.div_ceil(10 * PIXELS)));
    let is_tall = nodes.iter().any(|node| node.depth > ROWS_ON_A_SCREEN && node.mix.total() > samples / PIXELS);
    nodes.retain(|node| is_tall || node.depth <= ROWS_ON_A_SCREEN);

    let mut palette = PaletteMap::default();
    palette.insert("", colour(0xe4e4e4));
    let (mut names, mut attributes) = (Vec::new(), String::new());
    for (number, node) in nodes.iter().enumerate() {
        let label = selection.profile.label(node.function);
        let (name, kind) = (unique_name(&label, number), node.mix.largest());
        let class = if kind.is_inlined() { "\tclass=inlined" } else { "" };
        attributes += &format!("{name}\ttitle=\"{}\"{class}\n", tooltip(selection.profile, &label, node, samples));
        palette.insert(&name, colour(kind.rgb()));
        names.push(name);
    }
    attributes += &format!("{START}\ttitle=[too narrow to draw] (many rare stacks)\n");
    palette.insert(START, colour(Kind::Unknown.rgb()));

    let mut options = Options::default();
    options.title = title(selection);
    options.subtitle = Some(String::new());
    options.font_size = FONT_SIZE;
    options.count_name = if selection.profile.weighs_bytes() { "bytes" } else { "samples" }.into();
    options.name_type = String::new();
    // Upright, a tall graph would open on a few thin spikes and nothing else.
    options.direction = if is_tall { Direction::Inverted } else { Direction::Straight };
    options.min_width = 0.0;
    options.bgcolors = Some(BackgroundColor::Flat(colour(0xffffff)));
    options.palette_map = Some(&mut palette);
    options.func_frameattrs = FuncFrameAttrsMap::from_reader(attributes.as_bytes())?;
    let mut drawing = Vec::new();
    flamegraph::from_lines(&mut options, lines(&nodes, &names, samples).iter().map(String::as_str), &mut drawing)?;

    drawing.retain(|&byte| byte != START as u8 && !(ZERO..ZERO + 16).contains(&byte));
    let drawing = String::from_utf8_lossy(&drawing).replace(SEMICOLON, ";");
    let (body, end) = drawing.split_at(drawing.rfind("</svg>").ok_or_else(|| io::Error::other("inferno drew no SVG"))?);
    writeln!(out, "{body}{}{end}", legend(&nodes)).map(|()| Notes::new())
}

/// The command gives way to the caveats.
fn title(selection: &Selection) -> String {
    let room = MAX_TITLE_LENGTH.saturating_sub(titled("", selection).len());
    titled(&command(selection.profile, room.min(90)), selection)
}

/// As many as can be drawn, each followed by its descendants.
fn widest(mut nodes: Vec<Node>) -> Vec<Node> {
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

fn unique_name(label: &str, number: usize) -> String {
    let label = fitted(label, MAX_NAME_LENGTH);
    let label = label.chars().map(|character| if character == ';' { SEMICOLON } else { character });
    let digits = (0..DIGITS).map(|digit| char::from(ZERO + (number >> (4 * digit) & 15) as u8));
    [START].into_iter().chain(label).chain(digits).collect()
}

/// inferno's script takes what comes before the last parenthesis as the frame's label.
fn tooltip(profile: &Profile, label: &str, node: &Node, samples: u64) -> String {
    let total = node.mix.total();
    let share = |(kind, count): (Kind, u64)| match percent(count, total) {
        _ if count == total => kind.name().to_owned(),
        share => format!("{share:.1}% {}", kind.name()),
    };
    let shares: Vec<_> = node.mix.parts().into_iter().map(share).collect();
    format!("{label} ({}, {:.2}%; {})", counted(profile, total), percent(total, samples), shares.join(", "))
}

/// A folded line for each node that is wider than its drawn children.
fn lines(nodes: &[Node], names: &[String], samples: u64) -> Vec<String> {
    let mut uncovered: Vec<_> = nodes.iter().map(|node| node.mix.total()).collect();
    let mut without_root = samples;
    let mut path: Vec<usize> = Vec::new();
    for (number, node) in nodes.iter().enumerate() {
        path.truncate(node.depth);
        *path.last().map_or(&mut without_root, |&parent| &mut uncovered[parent]) -= node.mix.total();
        path.push(number);
    }
    let mut lines = Vec::from_iter((without_root > 0).then(|| format!("{START} {without_root}")));
    let mut path = Vec::new();
    for ((node, name), count) in nodes.iter().zip(names).zip(uncovered) {
        path.truncate(node.depth);
        path.push(name.as_str());
        lines.extend((count > 0).then(|| format!("{} {count}", path.join(";"))));
    }
    lines
}

/// A swatch for each colour in the graph.
fn legend(nodes: &[Node]) -> String {
    let used: Vec<_> = nodes.iter().map(|node| node.mix.largest()).collect();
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
