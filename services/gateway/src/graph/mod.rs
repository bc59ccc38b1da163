//! A workflow as a picture. `layout` places its nodes and edges, and `draw` writes the SVG.

mod draw;
mod layout;
#[cfg(test)]
mod tests;

use casework_core::definition::WorkflowDefinition;

pub(crate) use self::draw::{Badge, Marks, Standing, draw, icon_of};
pub(crate) use self::layout::Layout;

/// The colours and the rules that a picture needs, light and dark.
pub(crate) const STYLE: &str = concat!(include_str!("../../assets/theme.css"), include_str!("../../assets/graph.css"));

/// The workflow as an SVG document that needs no other file.
pub fn svg(definition: &WorkflowDefinition) -> String {
    draw(definition, &Layout::of(definition), &Marks::default(), Some(STYLE)).into_string()
}
