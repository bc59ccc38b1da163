//! A task: what it asks, its form, and the proposals made for it.

use axum::extract::{Path, Query};
use axum::response::{IntoResponse, Redirect, Response};
use casework_core::refusal::Reason;
use casework_proto as pb;
use http::StatusCode;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use super::form::{FIELD, Form};
use super::inbox::{self, Done};
use super::page::{Page, Section};
use super::posted::{self, Attempt, Posted};
use super::trouble::Trouble;
use super::visitor::Visitor;
use super::{links, markdown, parts};

/// In place of a proposal's id: the person answers for themselves.
const NO_PROPOSAL: &str = "none";

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Asked {
    /// The proposal to fill in. The latest, if it is empty.
    proposal: String,
    /// The etag of the task as the person last saw it.
    etag: String,
}

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Button {
    Answer,
    Accept,
    Decline,
    Claim,
    Release,
}

pub async fn show(visitor: Visitor, Path(id): Path<String>, Query(asked): Query<Asked>) -> Response {
    visitor.frame(Section::Inbox, page(&visitor, &id, &asked, None).await)
}

pub async fn act(visitor: Visitor, Path(id): Path<String>, posted: Posted) -> Response {
    let trouble = match send(&visitor, &id, &posted).await {
        Ok(Some(onward)) => return onward,
        staying => staying.err(),
    };
    let asked = Asked { proposal: posted.text("proposal").into(), etag: posted.text("etag").into() };
    // The page has its own words for a task that has changed.
    let changed =
        trouble.as_ref().is_some_and(|it| it.reason == Some(Reason::Changed)) && asked.proposal == NO_PROPOSAL;
    let attempt = Attempt { posted, trouble: trouble.filter(|_| !changed) };
    let page = page(&visitor, &id, &asked, Some(&attempt)).await;
    visitor.frame(
        Section::Inbox,
        page.map(|page| if changed { Page { status: StatusCode::CONFLICT, ..page } } else { page }),
    )
}

async fn read(visitor: &Visitor, id: &str) -> Result<pb::Task, Trouble> {
    Ok(visitor.tasks().get_task(pb::GetTaskRequest { task_id: id.into() }).await?.into_inner().task.unwrap_or_default())
}

/// Gives the command. A claim or a release stays on the page, so that what was typed is kept.
async fn send(visitor: &Visitor, id: &str, posted: &Posted) -> Result<Option<Response>, Trouble> {
    let (task_id, proposal_id, request_id) = (id.to_owned(), posted.text("proposal"), posted.request_id());
    match posted.button()? {
        Button::Answer => {
            let task = read(visitor, id).await?;
            let reading = Form::of_schema(task.form.as_ref()).read(posted);
            let (values, etag, validate_only) = (reading.values(), posted.text("etag").into(), reading.is_dry_run());
            let request =
                pb::AnswerTaskRequest { task_id, values, etag, request_id, validate_only, ..Default::default() };
            reading.verdict(visitor.tasks().answer_task(request).await)?;
            return Ok(Some(inbox::after(Done::Answered, &task.case_id)));
        }
        Button::Accept => {
            let task = read(visitor, id).await?;
            accept(visitor, Form::of_schema(task.form.as_ref()), &task.proposals, proposal_id, posted).await?;
            return Ok(Some(inbox::after(Done::Accepted, &task.case_id)));
        }
        Button::Decline => {
            decline(visitor, proposal_id, posted).await?;
            return Ok(Some(Redirect::to(&links::task(id)).into_response()));
        }
        Button::Claim => {
            visitor.tasks().claim_task(pb::ClaimTaskRequest { task_id, request_id, ..Default::default() }).await?;
        }
        Button::Release => {
            visitor.tasks().release_task(pb::ReleaseTaskRequest { task_id, request_id, ..Default::default() }).await?;
        }
    }
    Ok(None)
}

/// Accepts one of the open proposals, with what was changed in its form as the edits.
pub async fn accept(
    visitor: &Visitor,
    form: Form,
    open: &[pb::Proposal],
    id: &str,
    posted: &Posted,
) -> Result<(), Trouble> {
    let proposal = open.iter().find(|proposal| proposal.id == id);
    let proposal = proposal.ok_or_else(|| Trouble::new(StatusCode::CONFLICT, "the proposal is no longer open"))?;
    let reading = form.proposing(proposal).read(posted);
    let request = pb::AcceptProposalRequest {
        proposal_id: id.into(),
        edits: reading.values(),
        request_id: posted.request_id(),
        validate_only: reading.is_dry_run(),
        ..Default::default()
    };
    reading.verdict(visitor.proposals().accept_proposal(request).await).map(drop)
}

pub async fn decline(visitor: &Visitor, id: &str, posted: &Posted) -> Result<(), Trouble> {
    let request =
        pb::DeclineProposalRequest { proposal_id: id.into(), request_id: posted.request_id(), ..Default::default() };
    visitor.proposals().decline_proposal(request).await?;
    Ok(())
}

async fn page(visitor: &Visitor, id: &str, asked: &Asked, attempt: Option<&Attempt>) -> Result<Page, Trouble> {
    let task = match read(visitor, id).await {
        Ok(task) => task,
        Err(trouble) if trouble.reason == Some(Reason::Closed) || !asked.etag.is_empty() => {
            return Ok(gone(&trouble, attempt));
        }
        Err(trouble) => return Err(trouble),
    };
    let proposal = task.proposals.iter().rfind(|proposal| asked.proposal.is_empty() || proposal.id == asked.proposal);
    let proposal_id = proposal.map_or(NO_PROPOSAL, |proposal| &proposal.id);
    let (inputs, path) = (parts::parsed(task.inputs.as_ref()), links::task(id));
    let has_changed = !asked.etag.is_empty() && asked.etag != task.etag;
    let changed = |advice| parts::banner("warn", "This task has changed", advice);
    let content = html! {
        header.top {
            div {
                p.crumbs { a href="/" { "Inbox" } }
                h1 { (task.title) }
            }
            (parts::follow(&task.case_id, 0, &links::with(&path, &[("proposal", proposal_id), ("etag", &task.etag)])))
        }
        @if has_changed && attempt.is_some() {
            (changed(html! { "It now shows what is below. What you typed is kept: check it and send it again." }))
        }
        #news data-live {
            @if has_changed && attempt.is_none() {
                (changed(html! { "What you see here is out of date. " a href=(path) { "Load it again" } "." }))
            }
        }
        .columns.narrow {
            .stack {
                @if !task.body.is_empty() || parts::has_keys(&inputs) {
                    section.card.padded.stack {
                        @if !task.body.is_empty() { .prose { (markdown::render(&task.body)) } }
                        @if parts::has_keys(&inputs) { (parts::data(&inputs)) }
                    }
                }
                (answer_card(visitor, &task, proposal, attempt))
            }
            (about(visitor, &task))
        }
    };
    Ok(Page { status: Attempt::status(attempt), ..Page::new(&task.title, content) })
}

fn answer_card(
    visitor: &Visitor,
    task: &pb::Task,
    proposal: Option<&pb::Proposal>,
    attempt: Option<&Attempt>,
) -> Markup {
    let form = proposal.into_iter().fold(Form::of_schema(task.form.as_ref()), Form::proposing);
    let chosen = proposal.map_or(NO_PROPOSAL, |proposal| &proposal.id);
    let tab = |id: &str, name: &str| {
        let link = links::with(&links::task(&task.id), &[("proposal", id)]);
        html! { a href=(link) aria-current=[(id == chosen).then_some("page")] { (name) } }
    };
    let is_claimed = task.assignment.as_ref().is_some_and(|to| !to.claimed_by.is_empty());
    html! {
        section.card {
            header {
                h2 { "Answer" }
                @if !task.proposals.is_empty() {
                    nav.tabs aria-label="Whose answer" {
                        @for open in &task.proposals { (tab(&open.id, &format!("From {}", open.author))) }
                        (tab(NO_PROPOSAL, "My own"))
                    }
                }
            }
            form.padded.stack method="post" action=(links::task(&task.id)) {
                (posted::request_id(attempt))
                input type="hidden" name="etag" value=(task.etag);
                input type="hidden" name="proposal" value=(chosen);
                @if let Some(proposal) = proposal {
                    (proposal_note(proposal))
                    @if proposal.etag != task.etag {
                        (parts::banner("warn", "This proposal is out of date", html! {
                            "The task has changed since it was made."
                        }))
                    }
                }
                fieldset.stack disabled[!task.answerable] { (form.render("answer", attempt)) }
                .actions {
                    @if !task.answerable { p.muted { "You can read this task, but it is not yours to answer." } }
                    @else if proposal.is_some() { (proposal_buttons()) }
                    @else { button.primary name="do" value="answer" { "Send answer" } }
                    @if is_claimed && (task.answerable || visitor.holds_any(&["operator"])) {
                        button.apart name="do" value="release" title="Give the task back" { "Release" }
                    } @else if task.answerable {
                        button.apart name="do" value="claim" title="Keep others from answering" { "Claim" }
                    }
                }
            }
        }
    }
}

pub fn proposal_note(proposal: &pb::Proposal) -> Markup {
    html! {
        .proposal {
            (parts::avatar(&proposal.author))
            div {
                p { strong { (proposal.author) } " proposed these values " (parts::time(proposal.create_time)) "." }
                @if !proposal.note.is_empty() { blockquote { (proposal.note) } }
            }
        }
    }
}

pub fn proposal_buttons() -> Markup {
    html! {
        button.primary name="do" value="accept" { "Accept proposal" }
        button name="do" value="decline" { "Decline" }
        span.hint { "Your edits are accepted with it." }
    }
}

fn about(visitor: &Visitor, task: &pb::Task) -> Markup {
    html! {
        aside.card.padded #about data-live aria-label="About this task" {
            dl.pairs {
                dt { "Case" }
                dd {
                    @if visitor.reads_cases() { a href=(links::case(&task.case_id)) { (task.case_id) } }
                    @else { (task.case_id) }
                }
                dt { "Workflow" } dd { (task.workflow_id) }
                @if !task.entity_id.is_empty() { dt { "About" } dd { (task.entity_id) } }
                dt { "For" } dd { (parts::audience(task.assignment.as_ref())) }
                dt { "Opened" } dd { (parts::time(task.open_time)) }
                @if task.due_time.is_some() {
                    dt { "Due" }
                    dd { (parts::time(task.due_time)) @if task.overdue { " " (parts::badge("bad", "Overdue")) } }
                }
            }
        }
    }
}

/// A task that can no longer be read, with what the person had typed, so that it is not lost.
fn gone(trouble: &Trouble, attempt: Option<&Attempt>) -> Page {
    let (heading, why) = match trouble.status {
        _ if trouble.reason == Some(Reason::Closed) => {
            ("This task is closed", "It has been answered or withdrawn.".into())
        }
        StatusCode::NOT_FOUND => ("This task is no longer yours", "It has been claimed or reassigned.".into()),
        _ => (trouble.heading(), trouble.sentence()),
    };
    let typed = attempt.iter().flat_map(|attempt| &attempt.posted.0).filter(|(_, text)| !text.is_empty());
    let typed: Value = typed.filter_map(|(name, text)| Some((name.strip_prefix(FIELD)?, text.as_str()))).collect();
    let content = html! {
        header.top { div { p.crumbs { a href="/" { "Inbox" } } h1 { "Task" } } }
        #news data-live { (parts::banner("warn", heading, html! { (why) " " a href="/" { "Go to the inbox" } "." })) }
        @if parts::has_keys(&typed) {
            section.card { header { h2 { "What you had typed" } } .padded { (parts::data(&typed)) } }
        }
    };
    Page { status: trouble.status, ..Page::new(heading, content) }
}
