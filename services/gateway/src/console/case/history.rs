//! A case's history, read once for both the path through the graph and the timeline.

use std::collections::{HashSet, VecDeque};

use casework_proto as pb;
use pb::obligation::Kind;

use crate::console::parts::{counted, parsed};
use crate::console::trouble::Trouble;
use crate::console::visitor::Visitor;
use crate::graph::{Badge, Marks, Standing};

/// How many revisions the timeline shows on each side of the one in view.
const REACH: u32 = 50;
const PAGE_SIZE: u32 = 250;

#[derive(Default)]
pub struct History {
    /// The revisions around the one in view, newest first.
    pub nearby: VecDeque<pb::HistoryEntry>,
    /// The trace context that the case was started in.
    pub first_trace: String,
    visited: HashSet<String>,
    taken: HashSet<String>,
}

impl History {
    pub async fn read(visitor: &Visitor, case_id: &str, in_view: u32, latest: u32) -> Result<Self, Trouble> {
        let (mut history, mut page_token) = (Self::default(), String::new());
        let last = latest.min(in_view.saturating_add(REACH));
        loop {
            let request = pb::ListHistoryRequest { case_id: case_id.into(), page_size: PAGE_SIZE, page_token };
            let page = visitor.cases().list_history(request).await?.into_inner();
            for entry in page.entries {
                if entry.revision > last {
                    return Ok(history);
                }
                if entry.revision == 1 {
                    history.first_trace.clone_from(&entry.traceparent);
                }
                if entry.revision <= in_view {
                    entry.events.iter().for_each(|event| history.trace(event));
                }
                if entry.revision >= in_view.saturating_sub(REACH) {
                    history.nearby.push_front(entry);
                }
            }
            page_token = page.next_page_token;
            if page_token.is_empty() {
                return Ok(history);
            }
        }
    }

    fn trace(&mut self, event: &pb::CaseEvent) {
        let detail = || parsed(event.detail.as_ref());
        match event.r#type.as_str() {
            kind @ ("node_entered" | "join_reached") => {
                self.visited.extend((kind == "node_entered").then(|| event.node_id.clone()));
                self.taken.extend(detail()["edge"].as_str().map(String::from));
            }
            "case_migrated" => {
                let detail = detail();
                for (ids, new_ids) in [(&mut self.visited, &detail["nodes"]), (&mut self.taken, &detail["edges"])] {
                    *ids = ids.iter().map(|id| new_ids[id].as_str().unwrap_or(id).to_owned()).collect();
                }
            }
            _ => {}
        }
    }

    /// The path so far, and where the view says that the case is.
    pub fn marks(&self, view: &pb::View) -> Marks {
        let mut marks = Marks { taken: self.taken.clone(), ..Marks::default() };
        self.visited.iter().for_each(|id| marks.node(id).standing = Some(Standing::Visited));
        for owed in view.obligations.chunk_by(|one, next| one.node_id == next.node_id) {
            let is_stopped = owed.iter().any(|owed| matches!(owed.kind, Some(Kind::Incident(_))));
            let mark = marks.node(&owed[0].node_id);
            mark.standing = Some(if is_stopped { Standing::Stopped } else { Standing::Active });
            if owed.len() > 1 {
                let (text, meaning) = (owed.len().to_string(), counted(owed.len(), "open item"));
                mark.badges.push(Badge { text, tone: "info", meaning, link: None });
            }
        }
        if let Some(outcome) = &view.outcome {
            let is_good = outcome.status() == pb::CaseStatus::Completed;
            marks.node(&outcome.node_id).standing = Some(if is_good { Standing::Finished } else { Standing::Stopped });
        }
        marks
    }
}
