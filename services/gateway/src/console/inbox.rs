//! The inbox. The executor lists the earliest deadline first, which puts what is overdue on top.

use axum::extract::Query;
use axum::response::{IntoResponse, Redirect, Response};
use casework_proto as pb;
use maud::{Markup, html};
use serde::Deserialize;

use super::page::{Icon, Page, Section};
use super::trouble::Trouble;
use super::visitor::Visitor;
use super::{links, parts};

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Asked {
    show: String,
    page: String,
    done: String,
    case: String,
}

/// What someone has just done, on their way back to the inbox.
#[derive(Clone, Copy, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Done {
    Answered,
    Accepted,
    Started,
}

pub fn after(done: Done, case_id: &str) -> Response {
    Redirect::to(&links::with("/", &[("done", done.into()), ("case", case_id)])).into_response()
}

pub async fn show(visitor: Visitor, Query(asked): Query<Asked>) -> Response {
    visitor.frame(Section::Inbox, page(&visitor, &asked).await)
}

async fn page(visitor: &Visitor, asked: &Asked) -> Result<Page, Trouble> {
    let all = asked.show == "all";
    let request = pb::ListTasksRequest { all, page_token: asked.page.clone(), ..Default::default() };
    let found = visitor.tasks().list_tasks(request).await?.into_inner();
    let link = |page: &str| links::with("/", &[("show", &asked.show), ("page", page)]);
    let content = html! {
        header.top {
            div { h1 { "Inbox" } p.muted { "Open tasks, with the earliest deadline first." } }
            @if visitor.reads_cases() {
                nav.tabs aria-label="Whose tasks" {
                    a href="/" aria-current=[(!all).then_some("page")] { "Mine" }
                    a href="/?show=all" aria-current=[all.then_some("page")] { "Everyone's" }
                }
            }
        }
        @if let Ok(done) = asked.done.parse() { (confirmation(visitor, done, &asked.case)) }
        #tasks.stack data-live data-poll="10" {
            section.card {
                @if found.tasks.is_empty() && found.next_page_token.is_empty() {
                    (nothing(all))
                } @else {
                    table.rows {
                        thead { tr { th { "Task" } th { "Case" } th { "For" } th { "Opened" } th { "Due" } } }
                        tbody { @for task in &found.tasks { (row(task)) } }
                    }
                }
            }
            (parts::pager(&asked.page, &found.next_page_token, link))
        }
    };
    Ok(Page::new("Inbox", content))
}

fn nothing(all: bool) -> Markup {
    let (heading, when) = if all {
        ("No task is open", "a case needs an answer from anyone")
    } else {
        ("Nothing is waiting for you", "it is assigned to you or to one of your groups")
    };
    parts::empty(Icon::Inbox, heading, html! { p { "A task appears here when " (when) "." } })
}

fn confirmation(visitor: &Visitor, done: Done, case_id: &str) -> Markup {
    let heading = match done {
        Done::Answered => "Your answer is saved",
        Done::Accepted => "The proposal is accepted",
        Done::Started => "The case has started",
    };
    let case =
        html! { "Case " @if visitor.reads_cases() { a href=(links::case(case_id)) { (case_id) } } @else { (case_id) } };
    parts::banner("good", heading, case)
}

fn row(task: &pb::Task) -> Markup {
    html! {
        tr {
            td.lead {
                a.whole href=(links::task(&task.id)) { (task.title) }
                @if task.overdue { " " (parts::badge("bad", "Overdue")) }
                @if !task.proposals.is_empty() { " " (parts::badge("accent", "Proposal")) }
                small { (task.workflow_id) @if !task.entity_id.is_empty() { " · " (task.entity_id) } }
            }
            td data-label="Case" { (task.case_id) }
            td data-label="For" { (parts::audience(task.assignment.as_ref())) }
            td.muted data-label="Opened" { (parts::time(task.open_time)) }
            td.error[task.overdue] data-label="Due" { (parts::time(task.due_time)) }
        }
    }
}
