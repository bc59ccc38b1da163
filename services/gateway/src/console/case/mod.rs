//! A case, as it is or as it was at any revision.

mod commands;
mod history;
mod owed;
mod timeline;

use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;

use axum::extract::{Path, Query};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use casework_core::definition::Node;
use casework_proto as pb;
use futures::{StreamExt, stream};
use http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;

pub use self::commands::act;
use self::history::History;
use super::page::{Page, Section};
use super::pictures::Picture;
use super::posted::Attempt;
use super::trouble::Trouble;
use super::visitor::Visitor;
use super::{links, parts};

#[derive(Deserialize)]
pub struct Asked {
    #[serde(default)]
    revision: u32,
}

/// What the parts of the page are made from.
struct Scene<'a> {
    visitor: &'a Visitor,
    case: pb::GetCaseResponse,
    view: pb::View,
    latest_revision: u32,
    /// A revision was picked, so the page neither changes nor takes commands.
    is_pinned: bool,
    /// `None` for someone who sees the case only through its tasks.
    picture: Option<Arc<Picture>>,
    history: History,
    attempt: Option<&'a Attempt>,
}

pub async fn show(visitor: Visitor, Path(id): Path<String>, Query(asked): Query<Asked>) -> Response {
    visitor.frame(Section::Cases, page(&visitor, &id, asked.revision, None).await)
}

/// The number of each revision as it commits, and `end` when there will be no more.
pub async fn follow(visitor: Visitor, Path(case_id): Path<String>) -> Result<Response, Trouble> {
    let revisions =
        visitor.cases().watch_case(pb::WatchCaseRequest { case_id, after_revision: None }).await?.into_inner();
    let events = revisions.map(|message| Some(Event::default().data(message.ok()?.entry?.revision.to_string())));
    let events = events.chain(stream::once(ready(Some(Event::default().event("end").data("end")))));
    // After a failure the stream just stops, and the browser connects again.
    let events = events.scan((), |(), event| ready(event.map(Ok::<_, Infallible>)));
    let events = Sse::new(events.take_until(visitor.console.stopping.clone().cancelled_owned()));
    Ok(([("x-accel-buffering", "no")], events.keep_alive(KeepAlive::new())).into_response())
}

async fn read(visitor: &Visitor, id: &str, revision: u32) -> Result<pb::GetCaseResponse, Trouble> {
    Ok(visitor.cases().get_case(pb::GetCaseRequest { case_id: id.into(), revision, wait: None }).await?.into_inner())
}

async fn page(visitor: &Visitor, id: &str, revision: u32, attempt: Option<&Attempt>) -> Result<Page, Trouble> {
    let mut case = read(visitor, id, revision).await?;
    let latest_revision = if revision == 0 { case.revision } else { read(visitor, id, 0).await?.revision };
    let request =
        pb::GetWorkflowRequest { workflow_id: case.workflow_id.clone(), version: case.version, count_cases: false };
    let picture = match visitor.workflows().get_workflow(request).await.map_err(Trouble::from) {
        Ok(workflow) => Some(visitor.console.pictures.of(workflow.get_ref()).await?),
        Err(trouble) if trouble.status == StatusCode::NOT_FOUND => None,
        Err(trouble) => return Err(trouble),
    };
    let history = History::read(visitor, id, case.revision, latest_revision).await?;
    let view = case.view.take().unwrap_or_default();
    let scene = Scene { visitor, case, view, latest_revision, is_pinned: revision > 0, picture, history, attempt };
    Ok(Page { status: Attempt::status(attempt), ..Page::new(id, scene.render()) })
}

impl Scene<'_> {
    fn render(&self) -> Markup {
        let (case, data) = (&self.case, parts::parsed(self.case.context.as_ref()));
        let status = self.view.outcome.as_ref().map_or(pb::CaseStatus::Open, pb::Outcome::status);
        let owner = self.view.phase.as_ref().map_or(pb::Owner::Unspecified, pb::Phase::owner);
        html! {
            header.top {
                #heading data-live {
                    p.crumbs {
                        @if self.visitor.reads_cases() { a href="/cases" { "Cases" } } @else { a href="/" { "Inbox" } }
                    }
                    .titled { h1 { (case.case_id) } (parts::standing(status, owner)) }
                }
                .actions {
                    // A banner here would move the revision buttons from under the pointer.
                    @if self.is_pinned {
                        (parts::badge("warn", &format!("Shown as it was at revision {}", case.revision)))
                        a.button href=(links::case(&case.case_id)) { "See it as it is now" }
                    } @else if status == pb::CaseStatus::Open {
                        (parts::follow(&case.case_id, case.revision, &links::case(&case.case_id)))
                    }
                    #cancel data-live { (self.cancel_form()) }
                }
            }
            (self.orphaned_refusal())
            (self.facts())
            .columns {
                .stack {
                    @if let Some(picture) = &self.picture {
                        @let legend = [("good", "Path taken"), ("info", "Active"), ("bad", "Incident")];
                        (parts::graph_card(picture.draw(&self.history.marks(&self.view)), &legend))
                    }
                    @if case.context.is_some() {
                        section.card #data data-live {
                            header { h2 { "Data" } }
                            .padded {
                                @if parts::has_keys(&data) { (parts::data(&data)) }
                                @else { p.muted { "The case has no data." } }
                            }
                        }
                    }
                }
                .stack { (self.owed()) (self.timeline()) }
            }
        }
    }

    fn facts(&self) -> Markup {
        let case = &self.case;
        let step = |revision: u32, rel: &str, name: &str, sign: &str| {
            let link = (1..=self.latest_revision).contains(&revision).then(|| self.link(revision));
            html! { a.button.step href=[link] rel=(rel) aria-label=(name) title=(name) { (sign) } }
        };
        html! {
            dl.facts.card #facts data-live {
                div {
                    dt { "Workflow" }
                    @if let Some(picture) = &self.picture {
                        dd {
                            a href=(links::version(&case.workflow_id, case.version)) { (picture.definition.name) }
                            " " span.tag { "v" (case.version) }
                        }
                    } @else { dd { (case.workflow_id) } }
                }
                div { dt { "Started" } dd { (parts::time(case.create_time)) } }
                div { dt { "Changed" } dd { (parts::time(case.update_time)) } }
                @if !case.labels.is_empty() { div { dt { "Labels" } dd { (parts::labels(&case.labels)) } } }
                @if let Some(link) = self.trace_link(&self.history.first_trace) {
                    div { dt { "Trace" } dd { a href=(link) rel="noreferrer" target="_blank" { "Open the trace ↗" } } }
                }
                .apart {
                    dt { "Revision" }
                    dd.stepper {
                        (step(case.revision.saturating_sub(1), "prev", "Previous revision", "‹"))
                        span { (case.revision) " of " (self.latest_revision) }
                        (step(case.revision + 1, "next", "Next revision", "›"))
                    }
                }
            }
        }
    }

    /// The latest revision has the case's own address, where the page is live.
    fn link(&self, revision: u32) -> String {
        let path = links::case(&self.case.case_id);
        if revision == self.latest_revision { path } else { format!("{path}?revision={revision}") }
    }

    fn trace_link(&self, traceparent: &str) -> Option<String> {
        let trace_id = casework_service::trace::Span::remote(traceparent).trace_id()?;
        Some(self.visitor.console.trace_url.as_ref()?.replace(super::settings::TRACE_ID, &trace_id))
    }

    fn node(&self, id: &str) -> Option<&Node> {
        self.picture.as_ref()?.definition.node(id)
    }

    fn name_of<'a>(&'a self, node_id: &'a str) -> &'a str {
        self.node(node_id).map_or(node_id, |node| &node.name)
    }
}
