//! The flame graph, drawn by inferno.
//!
//! inferno takes folded lines, and looks up a frame's colour and tooltip by its name. So each node is given a name of its
//! own by control characters, which no shown name holds, and they are taken out of the drawing afterwards. They also
//! keep a name from being read as a comment, a count or an annotation.

use super::category::Category;
use super::scan::Input;
use super::tree::{MOST_NODES, Node, Tree};
use super::words::{grouped, head, percent};
use inferno::flamegraph::color::{BackgroundColor, Color, PaletteMap};
use inferno::flamegraph::{self, Direction, FuncFrameAttrsMap, Options};
use std::io::{self, Write};

const START: char = '\u{1}';
const SEMICOLON: char = '\u{2}';
/// The first of the 16 digits in which a node's number follows its name.
const ZERO: u8 = 0x10;
const DIGITS: usize = 4;
const _: () = assert!(MOST_NODES <= 1 << (4 * DIGITS));

/// The tooltip has the whole name.
const LONGEST_NAME: usize = 170;
const LONGEST_TITLE: usize = 90;
const FONT_SIZE: usize = 12;
const CHARACTER_WIDTH: f64 = 7.3;
/// Where inferno puts the subtitle. The legend takes the place of an empty one.
const LEGEND_BASELINE: usize = 4 * FONT_SIZE;

pub fn write(out: &mut dyn Write, input: &Input, tree: &Tree) -> io::Result<()> {
    let mut palette = PaletteMap::default();
    palette.insert("", Color { r: 0xe4, g: 0xe4, b: 0xe4 });
    let (mut names, mut attributes) = (Vec::new(), String::new());
    for (number, node) in tree.nodes.iter().enumerate() {
        let label = tree.scan.catalog.label(node.method);
        let (name, category) = (unique_name(&label, number), node.mix.largest());
        let class = if category.is_inlined() { "\tclass=inlined" } else { "" };
        attributes += &format!("{name}\ttitle=\"{}\"{class}\n", tooltip(&label, node, tree.scan.kept));
        palette.insert(&name, category.colour());
        names.push(name);
    }
    attributes += &format!("{START}\ttitle=[too narrow to draw] (many rare stacks)\n");
    palette.insert(START, Category::Unknown.colour());

    let mut options = Options::default();
    options.title = head(&input.command(), LONGEST_TITLE);
    options.subtitle = Some(String::new());
    options.font_size = FONT_SIZE;
    options.name_type = String::new();
    // Upright, a tall graph would open on a few thin spikes and nothing else.
    options.direction = if tree.is_tall { Direction::Inverted } else { Direction::Straight };
    options.min_width = 0.0;
    options.bgcolors = Some(BackgroundColor::Flat(Color { r: 0xff, g: 0xff, b: 0xff }));
    options.palette_map = Some(&mut palette);
    options.func_frameattrs = FuncFrameAttrsMap::from_reader(attributes.as_bytes())?;
    let mut drawing = Vec::new();
    flamegraph::from_lines(&mut options, lines(tree, &names).iter().map(String::as_str), &mut drawing)?;

    drawing.retain(|&byte| byte != START as u8 && !(ZERO..ZERO + 16).contains(&byte));
    let drawing = String::from_utf8_lossy(&drawing).replace(SEMICOLON, ";");
    let (body, end) = drawing.split_at(drawing.rfind("</svg>").ok_or_else(|| io::Error::other("inferno drew no SVG"))?);
    writeln!(out, "{body}{}{end}", legend(tree))
}

fn unique_name(label: &str, number: usize) -> String {
    let label = head(label, LONGEST_NAME);
    let label = label.chars().map(|character| if character == ';' { SEMICOLON } else { character });
    let digits = (0..DIGITS).map(|digit| char::from(ZERO + (number >> (4 * digit) & 15) as u8));
    [START].into_iter().chain(label).chain(digits).collect()
}

/// inferno's script takes what comes before the last parenthesis as the frame's label.
fn tooltip(label: &str, node: &Node, samples: u64) -> String {
    let total = node.mix.total();
    let share = |(category, count): (Category, u64)| match percent(count, total) {
        _ if count == total => category.name().to_owned(),
        share => format!("{share:.1}% {}", category.name()),
    };
    let shares: Vec<_> = node.mix.parts().into_iter().map(share).collect();
    let noun = if total == 1 { "sample" } else { "samples" };
    format!("{label} ({} {noun}, {:.2}%; {})", grouped(total), percent(total, samples), shares.join(", "))
}

/// A folded line for each node that is wider than its drawn children.
fn lines(tree: &Tree, names: &[String]) -> Vec<String> {
    let mut uncovered: Vec<_> = tree.nodes.iter().map(|node| node.mix.total()).collect();
    let mut without_root = tree.scan.kept;
    let mut path: Vec<usize> = Vec::new();
    for (number, node) in tree.nodes.iter().enumerate() {
        path.truncate(node.depth);
        *path.last().map_or(&mut without_root, |&parent| &mut uncovered[parent]) -= node.mix.total();
        path.push(number);
    }
    let mut lines = Vec::from_iter((without_root > 0).then(|| format!("{START} {without_root}")));
    let mut path = Vec::new();
    for ((node, name), count) in tree.nodes.iter().zip(names).zip(uncovered) {
        path.truncate(node.depth);
        path.push(name.as_str());
        lines.extend((count > 0).then(|| format!("{} {count}", path.join(";"))));
    }
    lines
}

/// A swatch for each colour in the graph.
fn legend(tree: &Tree) -> String {
    let used: Vec<_> = tree.nodes.iter().map(|node| node.mix.largest()).collect();
    let mut legend = String::from(r#"<style>.inlined text { font-style:italic; }</style><g id="legend">"#);
    let mut x = 10.0;
    for category in Category::ALL.into_iter().filter(|category| used.contains(category)) {
        let (Color { r, g, b }, name) = (category.colour(), category.name());
        let class = if category.is_inlined() { r#" class="inlined""# } else { "" };
        let (top, text_x) = (LEGEND_BASELINE - 10, x + 16.0);
        legend += &format!(r#"<g{class}><rect x="{x:.0}" y="{top}" width="12" height="12" fill="rgb({r},{g},{b})"/>"#);
        legend += &format!(r#"<text x="{text_x:.0}" y="{LEGEND_BASELINE}">{name}</text></g>"#);
        x = text_x + name.len() as f64 * CHARACTER_WIDTH + 12.0;
    }
    legend + "</g>"
}
