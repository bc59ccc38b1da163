//! What a case still owes and who owes it, or how it ended.

use casework_proto as pb;
use maud::{Markup, html};
use pb::obligation::Kind;

use super::Scene;
use crate::console::page::Icon;
use crate::console::{links, parts};
use crate::graph::icon_of;

impl Scene<'_> {
    pub(super) fn owed(&self) -> Markup {
        let (incidents, others): (Vec<_>, Vec<_>) =
            self.view.obligations.iter().partition(|owed| matches!(owed.kind, Some(Kind::Incident(_))));
        html! {
            section.card #owed data-live {
                @if let Some(outcome) = &self.view.outcome {
                    header { h2 { "Outcome" } }
                    p.padded { (self.outcome(outcome)) }
                } @else {
                    header { h2 { "Still owed" } span.tag { (self.view.obligations.len()) } }
                    ul.owed {
                        @for owed in incidents.into_iter().chain(others) { (self.obligation(owed)) }
                        @for proposal in self.view.proposals.iter().filter(|proposal| proposal.task_serial == 0) {
                            li.proposed { (self.patch_form(proposal)) }
                        }
                    }
                }
            }
        }
    }

    fn outcome(&self, outcome: &pb::Outcome) -> Markup {
        let node = self.name_of(&outcome.node_id);
        html! {
            @match outcome.status() {
                pb::CaseStatus::Cancelled => { "The case was cancelled, and all that it owed was withdrawn." }
                pb::CaseStatus::Failed => {
                    "The case failed at " strong { (node) } " with " span.tag { (outcome.error_code) }
                }
                _ => {
                    "The case ended at " strong { (node) }
                    @if let Some(name) = &outcome.outcome { " with the outcome " span.tag { (name) } }
                }
            }
        }
    }

    fn obligation(&self, owed: &pb::Obligation) -> Markup {
        let (tone, icon) = match (&owed.kind, self.node(&owed.node_id)) {
            (Some(Kind::Incident(_)), _) => ("bad", Icon::Alert),
            (_, Some(node)) => ("info", Icon::Outline(icon_of(&node.config))),
            (_, None) => ("info", Icon::Inbox),
        };
        html! {
            li {
                span class={ "tile " (tone) } { (icon) }
                div {
                    p.titled {
                        strong title=(owed.id) { (self.name_of(&owed.node_id)) }
                        @if !owed.entity_id.is_empty() { span.tag { (owed.entity_id) } }
                        @for notice in self.view.notices.iter().filter(|notice| notice.obligation_id == owed.id) {
                            (badge(notice))
                        }
                    }
                    p.muted { @if let Some(kind) = &owed.kind { (debtor(kind)) } }
                    @if let Some(Kind::Incident(incident)) = &owed.kind {
                        pre.failure { (incident.message) }
                        (self.resolve_form(owed))
                    }
                }
                @if let (Some(Kind::Task(task)), false) = (&owed.kind, self.is_pinned) {
                    a.button href=(links::task(&task.task_id)) { "Open task" }
                }
            }
        }
    }
}

/// Who or what an obligation waits for.
fn debtor(kind: &Kind) -> Markup {
    let when = |words: &str, time| {
        html! {
            @if let Some(time) = time { " · " (words) "\u{a0}" (parts::time(Some(time))) }
        }
    };
    html! {
        @match kind {
            Kind::Task(task) => { (parts::audience(task.assignment.as_ref())) (when("due", task.due_time)) }
            Kind::Job(job) => {
                "A worker for " span.tag { (job.r#type) } " · attempt " (job.attempt)
                (when("next try", job.retry_time))
            }
            Kind::Event(event) => { "An event " span.tag { (event.r#type) } (when("times out", event.timeout_time)) }
            Kind::Timer(timer) => { "A timer" (when("ends", timer.due_time)) }
            Kind::Incident(incident) => { "An operator, to resolve " span.tag { (incident.code) } }
        }
    }
}

fn badge(notice: &pb::Notice) -> Markup {
    let (tone, text) = match notice.code.as_str() {
        "overdue" => ("bad", "Overdue"),
        "escalated" => ("warn", "Escalated"),
        "retrying" => ("warn", "Retrying"),
        "proposal_pending" => ("accent", "Proposal"),
        "input_failed" => ("warn", "An input failed"),
        other => ("plain", other),
    };
    html! { span title=[notice.params.get("error")] { (parts::badge(tone, text)) } }
}
