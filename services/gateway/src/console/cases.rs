//! Searching for cases.

use axum::extract::Query;
use axum::response::{IntoResponse, Redirect, Response};
use casework_proto as pb;
use maud::{Markup, html};
use serde::Deserialize;

use super::page::{Icon, Page, Section};
use super::trouble::Trouble;
use super::visitor::Visitor;
use super::{links, parts};

/// The choices of the status filter: its value in the address, its name, and what it asks for.
const STATES: [(&str, &str, pb::CaseStatus, pb::Owner); 8] = [
    ("open", "Open", pb::CaseStatus::Open, pb::Owner::Unspecified),
    ("incident", "Incident", pb::CaseStatus::Open, pb::Owner::Operator),
    ("person", "Waiting for a person", pb::CaseStatus::Open, pb::Owner::Person),
    ("event", "Waiting for an event", pb::CaseStatus::Open, pb::Owner::External),
    ("running", "Running", pb::CaseStatus::Open, pb::Owner::System),
    ("completed", "Completed", pb::CaseStatus::Completed, pb::Owner::Unspecified),
    ("failed", "Failed", pb::CaseStatus::Failed, pb::Owner::Unspecified),
    ("cancelled", "Cancelled", pb::CaseStatus::Cancelled, pb::Owner::Unspecified),
];

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Search {
    id: String,
    workflow: String,
    version: String,
    state: String,
    node: String,
    /// Such as `customer=17`.
    label: String,
    page: String,
}

pub async fn search(visitor: Visitor, Query(search): Query<Search>) -> Response {
    if !search.id.trim().is_empty() {
        return Redirect::to(&links::case(search.id.trim())).into_response();
    }
    visitor.frame(Section::Cases, page(&visitor, &search).await)
}

async fn page(visitor: &Visitor, search: &Search) -> Result<Page, Trouble> {
    let request =
        pb::ListCasesRequest { filter: Some(search.filter()), page_token: search.page.clone(), ..Default::default() };
    let found = match visitor.cases().list_cases(request).await.map_err(Trouble::from) {
        Err(trouble) if trouble.errors.is_empty() => return Err(trouble),
        found => found.map(tonic::Response::into_inner),
    };
    let request = pb::ListWorkflowsRequest { page_size: 1000, ..Default::default() };
    let workflows = visitor.workflows().list_workflows(request).await?.into_inner().workflows;
    let is_filtered = search.link("") != "/cases";
    let content = html! {
        header.top {
            div { h1 { "Cases" } p.muted { "Newest first." } }
            form.actions action="/cases" role="search" {
                input name="id" placeholder="Case id" aria-label="Case id" required autocapitalize="none";
                button { "Open" }
            }
        }
        (search.controls(&workflows, is_filtered))
        @match found {
            Err(trouble) => (parts::banner("bad", "That search can't be made", html! { (trouble.sentence()) })),
            Ok(found) if found.cases.is_empty() && found.next_page_token.is_empty() => section.card {
                @if is_filtered { (parts::empty(Icon::Cases, "No case matches", html! { p { "Try fewer filters." } })) }
                @else {
                    (parts::empty(Icon::Cases, "No cases yet", html! {
                        p { "Start one from a " a href="/workflows" { "workflow" } "." }
                    }))
                }
            },
            Ok(found) => {
                section.card {
                    table.rows {
                        thead { tr { th { "Case" } th { "Status" } th { "At" } th { "Started" } th { "Changed" } } }
                        tbody { @for case in &found.cases { (row(case)) } }
                    }
                }
                (parts::pager(&search.page, &found.next_page_token, |page| search.link(page)))
            }
        }
    };
    Ok(Page::new("Cases", content))
}

impl Search {
    fn filter(&self) -> pb::CaseFilter {
        let state = STATES.iter().find(|(value, ..)| *value == self.state);
        let (status, owner) = state.map(|&(_, _, status, owner)| (status.into(), owner.into())).unwrap_or_default();
        let label = (!self.label.trim().is_empty()).then(|| self.label.split_once('=').unwrap_or((&self.label, "")));
        pb::CaseFilter {
            workflow_id: self.workflow.clone(),
            version: self.version.trim().parse().unwrap_or_default(),
            status,
            owner,
            node_id: self.node.trim().into(),
            labels: label.iter().map(|(name, value)| (name.trim().into(), value.trim().into())).collect(),
            ..Default::default()
        }
    }

    fn link(&self, page: &str) -> String {
        let Self { workflow, version, state, node, label, .. } = self;
        let filters =
            [("workflow", &**workflow), ("version", version), ("state", state), ("node", node), ("label", label)];
        links::with("/cases", &[&filters[..], &[("page", page)]].concat())
    }

    fn controls(&self, workflows: &[pb::WorkflowVersion], is_filtered: bool) -> Markup {
        html! {
            form.filters action="/cases" {
                label.field { "Workflow" select name="workflow" {
                    option value="" { "Any" }
                    @for known in workflows {
                        option value=(known.workflow_id) selected[known.workflow_id == self.workflow] { (known.name) }
                    }
                } }
                label.field { "Status" select name="state" {
                    option value="" { "Any" }
                    @for (value, name, ..) in STATES { option value=(value) selected[value == self.state] { (name) } }
                } }
                label.field {
                    "Version" input name="version" type="number" min="1" value=(self.version) placeholder="Any";
                }
                label.field {
                    "Waiting at" input name="node" value=(self.node) placeholder="Node id" autocapitalize="none";
                }
                label.field {
                    "Label" input name="label" value=(self.label) placeholder="name=value" autocapitalize="none"
                        pattern=".+=.+" title="A name and a value, such as customer=17";
                }
                .actions { button.primary { "Search" } @if is_filtered { a.button href="/cases" { "Clear" } } }
            }
        }
    }
}

fn row(case: &pb::CaseSummary) -> Markup {
    let phase = case.phase.clone().unwrap_or_default();
    html! {
        tr {
            td.lead {
                a.whole href=(links::case(&case.id)) { (case.id) }
                small { (case.workflow_id) " · v" (case.version) " " (parts::labels(&case.labels)) }
            }
            td { (parts::standing(case.status(), phase.owner())) }
            td data-label="At" { (if case.outcome.is_empty() { &phase.id } else { &case.outcome }) }
            td.muted data-label="Started" { (parts::time(case.create_time)) }
            td.muted data-label="Changed" { (parts::time(case.update_time)) }
        }
    }
}
