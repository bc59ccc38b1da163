//! Workflows: the list, and one version with its graph.

mod findings;
mod start;

use axum::extract::{Path, Query};
use axum::response::Response;
use casework_proto as pb;
use http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;

use self::findings::Review;
pub use self::start::{start, start_form};
use super::page::{Icon, Page, Section};
use super::trouble::Trouble;
use super::visitor::Visitor;
use super::{links, parts};
use crate::graph::{Badge, Marks};

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Asked {
    version: u32,
    page: String,
}

pub async fn list(visitor: Visitor, Query(asked): Query<Asked>) -> Response {
    visitor.frame(Section::Workflows, list_page(&visitor, &asked).await)
}

pub async fn show(visitor: Visitor, Path(id): Path<String>, Query(asked): Query<Asked>) -> Response {
    visitor.frame(Section::Workflows, page(&visitor, &id, &asked).await)
}

async fn versions(visitor: &Visitor, id: &str, asked: &Asked) -> Result<pb::ListWorkflowsResponse, Trouble> {
    let request = pb::ListWorkflowsRequest { workflow_id: id.into(), page_token: asked.page.clone(), page_size: 0 };
    Ok(visitor.workflows().list_workflows(request).await?.into_inner())
}

async fn read(
    visitor: &Visitor,
    id: &str,
    version: u32,
    count_cases: bool,
) -> Result<pb::GetWorkflowResponse, Trouble> {
    let request = pb::GetWorkflowRequest { workflow_id: id.into(), version, count_cases };
    Ok(visitor.workflows().get_workflow(request).await?.into_inner())
}

async fn list_page(visitor: &Visitor, asked: &Asked) -> Result<Page, Trouble> {
    let found = versions(visitor, "", asked).await?;
    let content = html! {
        header.top { div { h1 { "Workflows" } p.muted { "The version of each that new cases use." } } }
        section.card {
            @if found.workflows.is_empty() {
                (parts::empty(Icon::Workflows, "No workflows yet", html! {
                    p { "Publish one with " code { "casework publish FILE" } "." }
                }))
            } @else {
                table.rows {
                    thead { tr { th { "Workflow" } th { "Version" } th { "Published" } th { "By" } } }
                    tbody { @for workflow in &found.workflows {
                        tr {
                            td.lead {
                                a.whole href=(links::workflow(&workflow.workflow_id)) { (workflow.name) } small {
                                    (workflow.workflow_id)
                                }
                            }
                            td { span.tag { "v" (workflow.version) } }
                            td.muted data-label="Published" { (parts::time(workflow.publish_time)) }
                            td.muted data-label="By" { (workflow.published_by) }
                        }
                    } }
                }
            }
        }
        (parts::pager(&asked.page, &found.next_page_token, |page| links::with("/workflows", &[("page", page)])))
    };
    Ok(Page::new("Workflows", content))
}

async fn page(visitor: &Visitor, id: &str, asked: &Asked) -> Result<Page, Trouble> {
    // Not everyone who may read a workflow may count its cases.
    let found = match read(visitor, id, asked.version, visitor.reads_cases()).await {
        Err(trouble) if trouble.status == StatusCode::FORBIDDEN => read(visitor, id, asked.version, false).await?,
        found => found?,
    };
    let (shown, versions) = (found.workflow.clone().unwrap_or_default(), versions(visitor, id, asked).await?);
    let picture = visitor.console.pictures.of(&found).await?;
    let review = Review::of(&visitor.console.pictures, &picture).await;
    let (mut marks, version) = (Marks::default(), shown.version.to_string());
    for (node, count) in &found.waiting_cases {
        let link = Some(links::with("/cases", &[("workflow", id), ("version", &version), ("node", node)]));
        let meaning = format!("{} waiting here", parts::counted(*count as usize, "case"));
        marks.node(node).badges.push(Badge { text: count.to_string(), tone: "info", meaning, link });
    }
    review.mark(&mut marks);
    let older = |page: &str| links::with(&links::workflow(id), &[("version", &version), ("page", page)]);
    let content = html! {
        header.top {
            div {
                p.crumbs { a href="/workflows" { "Workflows" } }
                .titled { h1 { (shown.name) } (currency(&shown)) }
                @if let Some(description) = &picture.definition.description { p.muted { (description) } }
            }
            .actions {
                @if visitor.reads_cases() { a.button href=(links::with("/cases", &[("workflow", id)])) { "See cases" } }
                @if visitor.holds_any(&["starter"]) {
                    a.button.primary href={ (links::workflow(id)) "/start" } { "Start a case" }
                }
            }
        }
        .columns.narrow {
            (parts::graph_card(picture.draw(&marks), &[("info", "Cases waiting"), ("warn", "Warning"), ("bad", "Error")]))
            .stack {
                (review.card(&picture.definition))
                section.card {
                    header { h2 { "Versions" } }
                    ul.versions { @for other in &versions.workflows {
                        li { a href=(links::version(id, other.version)) aria-current=[(other.version == shown.version).then_some("page")] {
                            strong { "Version " (other.version) }
                            @if other.current { (parts::badge("good", "Current")) }
                            small { (other.published_by) " · " (parts::time(other.publish_time)) " · " (digest(other)) }
                        } }
                    } }
                }
                (parts::pager(&asked.page, &versions.next_page_token, older))
            }
        }
    };
    Ok(Page::new(shown.name, content))
}

fn digest(version: &pb::WorkflowVersion) -> Markup {
    html! { span.mono title=(version.digest) { (version.digest.get(..8).unwrap_or_default()) } }
}

fn currency(version: &pb::WorkflowVersion) -> Markup {
    let (tone, word) = if version.current { ("good", "current") } else { ("warn", "not current") };
    parts::badge(tone, &format!("Version {}, {word}", version.version))
}
