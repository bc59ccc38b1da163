//! Starting a case from its workflow's start form.

use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use casework_proto as pb;
use maud::html;

use crate::console::form::Form;
use crate::console::inbox::{self, Done};
use crate::console::page::{Page, Section};
use crate::console::posted::{self, Attempt, Posted};
use crate::console::trouble::Trouble;
use crate::console::visitor::Visitor;
use crate::console::{links, markdown};

pub async fn start_form(visitor: Visitor, Path(id): Path<String>) -> Response {
    visitor.frame(Section::Workflows, page(&visitor, &id, None).await)
}

pub async fn start(visitor: Visitor, Path(id): Path<String>, posted: Posted) -> Response {
    match send(&visitor, &id, &posted).await {
        Ok(case_id) if visitor.reads_cases() => Redirect::to(&links::case(&case_id)).into_response(),
        Ok(case_id) => inbox::after(Done::Started, &case_id),
        Err(trouble) => {
            let attempt = Attempt { posted, trouble: Some(trouble) };
            visitor.frame(Section::Workflows, page(&visitor, &id, Some(&attempt)).await)
        }
    }
}

/// The workflow's name, and its start form.
async fn question(visitor: &Visitor, id: &str) -> Result<(String, pb::Interaction), Trouble> {
    let found = super::read(visitor, id, 0, false).await?;
    let question = found.view.and_then(|view| view.blocking_interaction);
    Ok((found.workflow.unwrap_or_default().name, question.unwrap_or_default()))
}

async fn send(visitor: &Visitor, id: &str, posted: &Posted) -> Result<String, Trouble> {
    let reading = Form::of_schema(question(visitor, id).await?.1.form.as_ref()).read(posted);
    let request = pb::StartCaseRequest {
        workflow_id: id.into(),
        case_id: posted.text("case").trim().into(),
        input: reading.values(),
        request_id: posted.request_id(),
        validate_only: reading.is_dry_run(),
        ..Default::default()
    };
    Ok(reading.verdict(visitor.cases().start_case(request).await)?.case_id)
}

async fn page(visitor: &Visitor, id: &str, attempt: Option<&Attempt>) -> Result<Page, Trouble> {
    let (name, question) = question(visitor, id).await?;
    let content = html! {
        header.top { div {
            p.crumbs { a href="/workflows" { "Workflows" } " / " a href=(links::workflow(id)) { (name) } }
            h1 { (question.title) }
        } }
        .columns.narrow {
            form.card.padded.stack method="post" action={ (links::workflow(id)) "/start" } {
                (posted::request_id(attempt))
                @if !question.body.is_empty() { .prose { (markdown::render(&question.body)) } }
                (Form::of_schema(question.form.as_ref()).render("start", attempt))
                label.field {
                    "Case id"
                    input name="case" value=[attempt.map(|attempt| attempt.posted.text("case"))] autocomplete="off"
                        placeholder="Leave empty for a generated one";
                }
                .actions { button.primary { "Start the case" } }
            }
        }
    };
    Ok(Page { status: Attempt::status(attempt), ..Page::new(question.title, content) })
}
