//! What validation and exploration have to say about a version.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use casework_core::definition::WorkflowDefinition;
use casework_core::explore::Exploration;
use casework_core::validate::Severity;
use maud::{Markup, html};

use crate::console::page::Icon;
use crate::console::parts::{self, capitalised, counted};
use crate::console::pictures::{Picture, Pictures};
use crate::graph::{Badge, Marks};

/// A longer exploration goes on behind the page, which asks again.
const PATIENCE: Duration = Duration::from_millis(500);
const SHOWN: usize = 100;

pub struct Review {
    /// Errors first.
    remarks: Vec<Remark>,
    /// `None` while it is under way.
    exploration: Option<Arc<Exploration>>,
}

struct Remark {
    tone: &'static str,
    code: &'static str,
    node_id: Option<String>,
    message: String,
    hint: Option<String>,
}

impl Review {
    pub async fn of(pictures: &Pictures, picture: &Arc<Picture>) -> Self {
        let exploration = tokio::time::timeout(PATIENCE, pictures.exploration(picture)).await.ok().flatten();
        let definition = &picture.definition;
        let source_of = |edge_id: &String| {
            let edge = definition.edges.iter().find(|edge| edge.id == *edge_id)?;
            Some(definition.nodes[edge.source].id.clone())
        };
        let tone = |severity| if severity == Severity::Error { "bad" } else { "warn" };
        let problems = picture.problems.iter().take(SHOWN).map(|problem| Remark {
            tone: tone(problem.severity),
            code: problem.code.into(),
            node_id: problem.node_id.clone().or_else(|| source_of(problem.edge_id.as_ref()?)),
            message: capitalised(&problem.message),
            hint: problem.hint.as_deref().map(capitalised),
        });
        let findings = exploration.iter().flat_map(|exploration| &exploration.findings).map(|finding| Remark {
            tone: tone(finding.severity),
            code: finding.code.into(),
            node_id: finding.node_id.clone(),
            message: capitalised(&finding.message),
            hint: None,
        });
        let mut remarks: Vec<_> = findings.chain(problems).collect();
        remarks.sort_by_key(|remark| remark.tone != "bad");
        Self { remarks, exploration }
    }

    /// Gives each node concerned a badge, which leads to the first remark about it.
    pub fn mark(&self, marks: &mut Marks) {
        let mut by_node: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for (at, remark) in self.remarks.iter().enumerate() {
            remark.node_id.iter().for_each(|node| by_node.entry(node).or_default().push(at));
        }
        for (node, places) in by_node {
            let codes: Vec<_> = places.iter().map(|at| self.remarks[*at].code).collect();
            let (text, tone) = ("!".into(), self.remarks[places[0]].tone);
            let link = Some(format!("#finding-{}", places[0]));
            marks.node(node).badges.push(Badge { text, tone, meaning: codes.join(", "), link });
        }
    }

    pub fn card(&self, definition: &WorkflowDefinition) -> Markup {
        html! {
            section.card #findings data-live data-poll=[self.exploration.is_none().then_some(2)] {
                header { h2 { "Findings" } span.tag { (self.remarks.len()) } }
                ul.owed {
                    @for (at, remark) in self.remarks.iter().enumerate() {
                        li id={ "finding-" (at) } {
                            span class={ "tile " (remark.tone) } { (Icon::Alert) }
                            div {
                                p.titled {
                                    @if let Some(node) = remark.node_id.as_ref().and_then(|id| definition.node(id)) {
                                        strong { (node.name) }
                                    }
                                    (parts::badge(remark.tone, remark.code))
                                }
                                p { (remark.message) }
                                @if let Some(hint) = &remark.hint { p.hint { (hint) } }
                            }
                        }
                    }
                    @if self.remarks.is_empty() && self.exploration.is_some() {
                        li {
                            span.tile.good { (Icon::Check) }
                            div { strong { "Nothing found" } p.muted { "No problems or findings." } }
                        }
                    }
                }
                footer.hint {
                    @match self.exploration.as_deref() {
                        None => "Exploring the states that a case can reach…",
                        Some(Exploration { states, cut_off: None, .. }) => {
                            "Explored " (counted(*states, "state")) "."
                        }
                        Some(Exploration { states, cut_off: Some(bound), .. }) => {
                            "Exploration was cut short after " (counted(*states, "state"))
                            " (" (bound) "), so there may be more."
                        }
                    }
                }
            }
        }
    }
}
