use casework_core::validate::{DefinitionLimits, validate};
use serde_json::{Value, json};

use super::*;

/// A line of waits between a start and an end, with conditional edges between the given places in it.
fn line(length: usize, name: &str, jumps: impl Iterator<Item = (usize, usize)>) -> WorkflowDefinition {
    let node = |at: usize| {
        let kind = if at == 0 {
            "start"
        } else if at == length - 1 {
            "end"
        } else {
            "wait"
        };
        json!({"id": format!("n{at}"), "type": kind, "name": name, "config": {"duration": "PT1S"}})
    };
    let edge = |id: String, (from, to): (usize, usize), more: (&str, Value)| {
        let (source, target) = (format!("n{from}"), format!("n{to}"));
        json!({"id": id, "source": source, "target": target, more.0: more.1})
    };
    let steps = (1..length).map(|at| edge(format!("e{at}"), (at - 1, at), ("isDefault", true.into())));
    let jumps = jumps.enumerate().map(|(at, ends)| edge(format!("j{at}"), ends, ("condition", "context.a < 1".into())));
    let (nodes, edges): (Vec<_>, Vec<_>) = ((0..length).map(node).collect(), steps.chain(jumps).collect());
    let text = json!({"id": "line", "name": name, "nodes": nodes, "edges": edges}).to_string();
    let validation = validate(&text, &DefinitionLimits::default());
    validation.definition.unwrap_or_else(|| panic!("{:?}", validation.problems))
}

#[test]
fn every_node_and_edge_is_drawn_with_loops_and_the_authors_text_is_escaped() {
    let picture = svg(&line(5, "<script>\u{1}\"", [(3, 1), (2, 2)].into_iter()));
    assert_eq!((picture.matches("data-node=").count(), picture.matches("data-edge=").count()), (5, 6));
    assert!(picture.contains("&lt;script&gt; &quot;") && picture.contains("a &lt; 1"));
    assert!(!picture.contains("<script") && !picture.contains('\u{1}') && !picture.contains("NaN"));
    assert!(!STYLE.contains(['<', '&']), "the style goes into XML as it is");
}

#[test]
fn the_longest_line_is_laid_out_from_top_to_bottom() {
    let layout = Layout::of(&line(5000, "Wait", std::iter::empty()));
    assert!(layout.edges.is_some() && layout.nodes.is_sorted_by(|above, below| above.centre.y < below.centre.y));
}

#[test]
fn a_tangle_too_large_to_route_has_its_nodes_listed() {
    let picture = svg(&line(2000, "Wait", (1..1999).map(|at| (at, 1 + at * at % 1998))));
    assert!(picture.contains("too large to lay out"));
    assert_eq!((picture.matches("data-node=").count(), picture.matches("data-edge=").count()), (2000, 0));
}
