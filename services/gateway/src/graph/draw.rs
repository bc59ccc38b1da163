//! The SVG of a laid-out workflow. Classes carry its look; the few colours here are for viewers with no CSS.

use std::collections::{HashMap, HashSet};

use casework_core::definition::{Edge, Node, NodeConfig, WorkflowDefinition};
use maud::{Markup, PreEscaped, html};

use super::layout::{CAPTION_HEIGHT, Card, Layout, Line, Point, printable};

const ARROW: f64 = 7.0;
const PLAIN_LINE: &str = "#98a0ae";

/// A picture wider than this scrolls, since it would be unreadable if it were shrunk to fit.
const WIDE: f64 = 1300.0;

/// What is drawn over the bare graph, by node and edge id.
#[derive(Default)]
pub struct Marks {
    pub nodes: HashMap<String, NodeMark>,
    pub taken: HashSet<String>,
}

#[derive(Default)]
pub struct NodeMark {
    pub standing: Option<Standing>,
    pub badges: Vec<Badge>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    Visited,
    Active,
    Finished,
    Stopped,
}

pub struct Badge {
    pub text: String,
    /// A class of the theme, such as `warn`.
    pub tone: &'static str,
    pub meaning: String,
    pub link: Option<String>,
}

impl Marks {
    pub fn node(&mut self, id: &str) -> &mut NodeMark {
        self.nodes.entry(id.to_owned()).or_default()
    }
}

pub fn draw(definition: &WorkflowDefinition, layout: &Layout, marks: &Marks, style: Option<&'static str>) -> Markup {
    let (width, height) = (layout.size.x.ceil(), layout.size.y.ceil());
    let mut edges: Vec<_> = definition.edges.iter().zip(layout.edges.iter().flatten()).collect();
    edges.sort_by_key(|(edge, _)| marks.taken.contains(&edge.id));
    html! {
        svg.graph.wide[width > WIDE].traced[marks.nodes.values().any(|mark| mark.standing.is_some())]
            xmlns="http://www.w3.org/2000/svg" width=(width) height=(height) viewBox={ "0 0 " (width) " " (height) }
            font-family="sans-serif" role="group" aria-label={ "The graph of " (printable(&definition.name)) } {
            @if let Some(style) = style {
                style { (PreEscaped(style)) }
                rect.ground width=(width) height=(height) fill="#fff" {}
            }
            @if layout.edges.is_none() {
                text.detail x="24" y="28" { "This graph is too large to lay out, so its nodes are only listed." }
            }
            @for (edge, line) in edges { (connection(edge, line, layout, marks.taken.contains(&edge.id))) }
            @for (node, placed) in definition.nodes.iter().zip(&layout.nodes) {
                (card(node, placed, marks.nodes.get(&node.id)))
            }
        }
    }
}

/// The outline of a kind of node's icon, on a grid of 16.
pub fn icon_of(config: &NodeConfig) -> &'static str {
    match config {
        NodeConfig::Start(_) => "M5 3l8 5-8 5z",
        NodeConfig::End(_) => "M4 14V2.5h8.5l-2 3 2 3H4",
        NodeConfig::Action(_) => "M9 1.5L3.5 9H8l-1 5.5L12.5 7H8z",
        NodeConfig::Task(_) => "M8 7.5a2.5 2.5 0 100-5 2.5 2.5 0 000 5zM3 13.5c0-5 10-5 10 0",
        NodeConfig::Receive(_) => "M2 4h12v8.5H2zM2 4.5L8 9l6-4.5",
        NodeConfig::Wait(wait) if wait.duration.is_positive() => "M8 14A6 6 0 108 2a6 6 0 000 12zM8 5v3l2 2",
        NodeConfig::Wait(_) => "M8 2.5L13.5 8 8 13.5 2.5 8z",
    }
}

fn card(node: &Node, card: &Card, mark: Option<&NodeMark>) -> Markup {
    let standing = mark.and_then(|mark| mark.standing).map_or("", <&str>::from);
    let round = matches!(node.config, NodeConfig::Start(_) | NodeConfig::End(_));
    let corner = Point { x: card.centre.x - card.size.x / 2.0, y: card.centre.y - card.size.y / 2.0 };
    html! {
        g class={ "node " (node.config.kind()) " " (standing) } data-node=(printable(&node.id)) transform=(to(corner)) {
            title { (printable(&format!("{} ({}) {standing}", node.name, node.id))) }
            rect.box width=(card.size.x) height=(card.size.y) rx=(if round { 24 } else { 9 })
                fill="#fff" stroke=(PLAIN_LINE) {}
            rect.tile x="10" y="10" width="28" height="28" rx=(if round { 14 } else { 7 }) fill="#eef0f4" {}
            path.glyph d=(icon_of(&node.config)) transform="translate(16 16)" fill="none" stroke="#444" {}
            text.name x="46" y="21.5" font-size="13" { (card.name.shown) }
            text.detail x="46" y="36.5" font-size="11" { (card.detail.shown) }
            @for (at, shown) in mark.iter().flat_map(|mark| &mark.badges).enumerate() {
                (badge(shown, Point { x: card.size.x - 6.0, y: card.size.y * at as f64 }))
            }
        }
    }
}

fn badge(badge: &Badge, centre: Point) -> Markup {
    let width = 13.0 + 7.0 * badge.text.len() as f64;
    let shape = html! {
        g class={ "count " (badge.tone) } transform=(to(centre)) {
            title { (badge.meaning) }
            rect x=(-width / 2.0) y="-10" width=(width) height="20" rx="10" {}
            text y="4" text-anchor="middle" { (badge.text) }
        }
    };
    html! {
        @if let Some(link) = &badge.link { a href=(link) aria-label=(badge.meaning) { (shape) } } @else { (shape) }
    }
}

fn connection(edge: &Edge, line: &Line, layout: &Layout, taken: bool) -> Markup {
    let (source, target) = (&layout.nodes[edge.source], &layout.nodes[edge.target]);
    let (path, tip, turn) =
        if edge.source == edge.target { self_loop(source) } else { curve(source, &line.bends, target) };
    html! {
        g.edge.taken[taken] data-edge=(printable(&edge.id)) {
            title { (printable(edge.condition.as_ref().map_or(&edge.id, |condition| condition.source()))) }
            path.line d=(path) fill="none" stroke=(PLAIN_LINE) {}
            path.tip d={ "M0 0l-4 -" (ARROW) "h8z" } transform={ (to(tip)) " rotate(" (turn) ")" } fill=(PLAIN_LINE) {}
            @if let Some((text, centre)) = &line.caption {
                @let half = (text.width / 2.0 + 7.0).round();
                g.caption transform=(to(*centre)) {
                    rect x=(-half) y=(-CAPTION_HEIGHT / 2.0) width=(half * 2.0) height=(CAPTION_HEIGHT)
                        rx="6" fill="#fff" {}
                    text y="4" text-anchor="middle" font-size="11" { (text.shown) }
                }
            }
        }
    }
}

/// A path that leaves and arrives upright, with the place of its arrow's tip and the arrow's turn from pointing down.
fn curve(source: &Card, bends: &[Point], target: &Card) -> (String, Point, i32) {
    let down = (target.centre.y - source.centre.y).signum();
    let port = |card: &Card, towards: Option<&Point>, side: f64| {
        let (offset, reach) = (towards.map_or(0.0, |point| point.x - card.centre.x), card.size.x / 2.0 - 26.0);
        // A line that passes near the middle goes in straight.
        let lean = if offset.abs() < 24.0 { offset } else { (offset / 4.0).abs().max(24.0).copysign(offset) };
        Point { x: card.centre.x + lean.clamp(-reach, reach), y: card.centre.y + side * card.size.y / 2.0 }
    };
    let (mut from, tip) = (port(source, bends.first(), down), port(target, bends.last(), -down));
    let mut path = format!("M{:.1} {:.1}", from.x, from.y);
    for &Point { x, y } in bends.iter().chain([&Point { y: tip.y - down * ARROW, ..tip }]) {
        let middle = from.y.midpoint(y);
        path += &format!("C{:.1} {middle:.1} {x:.1} {middle:.1} {x:.1} {y:.1}", from.x);
        from = Point { x, y };
    }
    (path, tip, if down > 0.0 { 0 } else { 180 })
}

fn self_loop(card: &Card) -> (String, Point, i32) {
    let Point { x, y } = Point { x: card.centre.x + card.size.x / 2.0, y: card.centre.y + 12.0 };
    (format!("M{x:.1} {:.1}c36 0 36 24 {ARROW} 24", y - 24.0), Point { x, y }, 90)
}

fn to(point: Point) -> String {
    format!("translate({:.1} {:.1})", point.x, point.y)
}
