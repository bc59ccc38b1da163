//! Where each node and edge goes, top to bottom, within a fixed amount of work.

use casework_core::definition::{EdgeIndex, Node, NodeConfig, Route, WorkflowDefinition};
pub use dugong::Point;
use dugong::graphlib::{Graph, GraphOptions};
use dugong::{EdgeLabel, GraphLabel, NodeLabel, WorkControl, WorkError};

/// In the layout library's own units. A dozen nodes take 12,000, and a tangle of 150 takes 1.3 million.
const WORK_BUDGET: usize = 30_000_000;

const MARGIN: f64 = 24.0;
const NODE_HEIGHT: f64 = 48.0;
/// The room in a node beside its text, for the icon and the padding.
const NODE_PADDING: f64 = 58.0;
pub const CAPTION_HEIGHT: f64 = 20.0;
const GRID_COLUMNS: usize = 4;
const GRID_CELL: Point = Point { x: 290.0, y: 68.0 };

pub struct Layout {
    pub size: Point,
    /// In the order of the definition's nodes.
    pub nodes: Vec<Card>,
    /// In the order of the definition's edges. `None` for a graph too large to route, whose nodes are only listed.
    pub edges: Option<Vec<Line>>,
}

pub struct Card {
    pub centre: Point,
    pub size: Point,
    pub name: Text,
    pub detail: Text,
}

pub struct Line {
    /// The points that it passes between its two nodes.
    pub bends: Vec<Point>,
    pub caption: Option<(Text, Point)>,
}

/// One line of text, cut to fit.
pub struct Text {
    pub shown: String,
    pub width: f64,
}

struct Budget(usize);

impl WorkControl for Budget {
    fn charge(&mut self, units: usize) -> Result<(), WorkError> {
        self.0 = self.0.checked_sub(units).ok_or(WorkError::Interrupted)?;
        Ok(())
    }
}

impl Layout {
    pub fn of(definition: &WorkflowDefinition) -> Self {
        Self::layered(definition).unwrap_or_else(|| Self::grid(definition))
    }

    fn layered(definition: &WorkflowDefinition) -> Option<Self> {
        let mut nodes: Vec<_> = definition.nodes.iter().map(Card::of).collect();
        let captions: Vec<_> = (0..definition.edges.len()).map(|at| caption(definition, at)).collect();
        let mut graph = Graph::new(GraphOptions { directed: true, multigraph: true, compound: true });
        let (marginx, marginy) = (MARGIN, MARGIN);
        graph.set_graph(GraphLabel { nodesep: 24.0, ranksep: 52.0, marginx, marginy, ..GraphLabel::default() });
        // Cycles are broken from the first node on, so the start goes first and ends up on top.
        for at in [definition.start].into_iter().chain((0..nodes.len()).filter(|at| *at != definition.start)) {
            let Point { x: width, y: height } = nodes[at].size;
            graph.set_node(at.to_string(), NodeLabel { width, height, ..NodeLabel::default() });
        }
        let key = |at: EdgeIndex| [definition.edges[at].source, definition.edges[at].target, at].map(|n| n.to_string());
        for (at, caption) in captions.iter().enumerate() {
            let (width, height) = caption.as_ref().map_or((0.0, 0.0), |text| (text.width + 14.0, CAPTION_HEIGHT));
            let (label, [source, target, name]) =
                (EdgeLabel { width, height, weight: 1.0, ..Default::default() }, key(at));
            graph.set_edge_named(source, target, Some(name), Some(label));
        }
        dugong::layout_controlled(&mut graph, &mut Budget(WORK_BUDGET)).ok()?;

        for (at, card) in nodes.iter_mut().enumerate() {
            let placed = graph.node(&at.to_string())?;
            card.centre = Point { x: placed.x?, y: placed.y? };
        }
        let line = |(at, caption): (EdgeIndex, Option<Text>)| {
            let [source, target, name] = key(at);
            let routed = graph.edge(&source, &target, Some(&name))?;
            let mut bends = routed.points.get(1..routed.points.len().checked_sub(1)?)?.to_vec();
            let caption = caption.zip(routed.x.zip(routed.y).map(|(x, y)| Point { x, y }));
            // The line runs straight through its caption.
            if let Some(at) = caption.as_ref().and_then(|(_, centre)| bends.iter().position(|bend| bend == centre)) {
                let (Point { x, y }, end) = (bends[at], routed.points.last()?);
                let half = (CAPTION_HEIGHT / 2.0).copysign(end.y - y);
                bends.splice(at..=at, [Point { x, y: y - half }, Point { x, y: y + half }]);
            }
            Some(Line { bends, caption })
        };
        let edges = captions.into_iter().enumerate().map(line).collect::<Option<_>>()?;
        Some(Self { size: Point { x: graph.graph().width, y: graph.graph().height }, nodes, edges: Some(edges) })
    }

    fn grid(definition: &WorkflowDefinition) -> Self {
        let corner = |column: usize, row: usize| Point {
            x: MARGIN + GRID_CELL.x * column as f64,
            y: MARGIN * 2.0 + GRID_CELL.y * row as f64,
        };
        let place = |(at, node): (usize, &Node)| {
            let (card, corner) = (Card::of(node), corner(at % GRID_COLUMNS, at / GRID_COLUMNS));
            Card { centre: Point { x: corner.x + card.size.x / 2.0, y: corner.y + card.size.y / 2.0 }, ..card }
        };
        let size = corner(GRID_COLUMNS, definition.nodes.len().div_ceil(GRID_COLUMNS));
        Self { size, nodes: definition.nodes.iter().enumerate().map(place).collect(), edges: None }
    }
}

impl Card {
    fn of(node: &Node) -> Self {
        let detail = match &node.config {
            NodeConfig::Start(_) => "Start",
            NodeConfig::End(_) => "End",
            NodeConfig::Action(action) => &action.action_type,
            NodeConfig::Task(_) => "Task",
            NodeConfig::Receive(receive) => receive.event_type.as_deref().unwrap_or("Event"),
            NodeConfig::Wait(wait) if wait.duration.is_positive() => &format!("Wait {:#}", wait.duration),
            NodeConfig::Wait(_) if node.join_edges.is_empty() => "Step",
            NodeConfig::Wait(_) => "Join",
        };
        let each = if node.config.for_each().is_some() { ", for each" } else { "" };
        let (name, detail) = (Text::fit(&node.name, 13.0, 210.0), Text::fit(&format!("{detail}{each}"), 11.0, 210.0));
        let size = Point { x: (name.width.max(detail.width) + NODE_PADDING).max(124.0).round(), y: NODE_HEIGHT };
        Self { centre: Point { x: 0.0, y: 0.0 }, size, name, detail }
    }
}

fn caption(definition: &WorkflowDefinition, at: EdgeIndex) -> Option<Text> {
    let edge = &definition.edges[at];
    let source = &definition.nodes[edge.source];
    let text = match (&edge.label, &source.route, &edge.condition) {
        (Some(label), ..) if !label.trim().is_empty() => label.clone(),
        _ if source.timeout_edge == Some(at) => "timeout".into(),
        (_, Route::Choice { edges, default }, _) if *default == Some(at) && !edges.is_empty() => "otherwise".into(),
        (.., condition) => condition.as_ref()?.source().replace("context.", ""),
    };
    Some(Text::fit(&text, 11.0, 170.0))
}

impl Text {
    /// The viewer's font is not known here, so widths are estimates that err on the wide side.
    fn fit(text: &str, font_size: f64, room: f64) -> Self {
        let mut fitted = Self { shown: String::new(), width: 0.0 };
        for mark in printable(text).chars() {
            let ems = match mark {
                ' ' | 'f' | 'i' | 'j' | 'l' | 'r' | 't' | 'I' | '.' | ',' | '\'' | '|' => 0.36,
                'm' | 'w' | 'M' | 'W' => 0.92,
                'A'..='Z' | '=' | '<' | '>' | '&' => 0.72,
                '\u{2e80}'.. => 1.05,
                _ => 0.61,
            };
            fitted.width += ems * font_size;
            if fitted.width > room {
                fitted.shown.push('…');
                break;
            }
            fitted.shown.push(mark);
        }
        fitted
    }
}

/// XML has no way to write most control characters.
pub fn printable(text: &str) -> String {
    text.replace(|mark: char| mark.is_control() || matches!(mark, '\u{fffe}' | '\u{ffff}'), " ")
}
