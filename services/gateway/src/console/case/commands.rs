//! What can be done from a case's page: resolving an incident, answering a proposed patch, and cancelling.

use axum::extract::Path;
use axum::response::{IntoResponse, Redirect, Response};
use casework_proto as pb;
use maud::{Markup, html};

use super::Scene;
use crate::console::form::Form;
use crate::console::page::Section;
use crate::console::posted::{self, Attempt, Posted};
use crate::console::trouble::Trouble;
use crate::console::visitor::Visitor;
use crate::console::{links, parts, task};

#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Button {
    Retry,
    Supply,
    Fail,
    Accept,
    Decline,
    Cancel,
}

pub async fn act(visitor: Visitor, Path(id): Path<String>, posted: Posted) -> Response {
    let Err(trouble) = send(&visitor, &id, &posted).await else {
        return Redirect::to(&links::case(&id)).into_response();
    };
    let attempt = Attempt { posted, trouble: Some(trouble) };
    visitor.frame(Section::Cases, super::page(&visitor, &id, 0, Some(&attempt)).await)
}

async fn send(visitor: &Visitor, id: &str, posted: &Posted) -> Result<(), Trouble> {
    let (target, reason) = (posted.text("target"), posted.text("reason").trim());
    let resolving = |resolution: pb::Resolution| pb::ResolveIncidentRequest {
        case_id: id.into(),
        incident_id: target.into(),
        resolution: resolution.into(),
        request_id: posted.request_id(),
        reason: reason.into(),
        ..Default::default()
    };
    match posted.button()? {
        Button::Retry => drop(visitor.cases().resolve_incident(resolving(pb::Resolution::Retry)).await?),
        Button::Fail => drop(visitor.cases().resolve_incident(resolving(pb::Resolution::Fail)).await?),
        Button::Supply => {
            let view = super::read(visitor, id, 0).await?.view.unwrap_or_default();
            let reading = outputs_form(&view, target).read(posted);
            let (outputs, validate_only) = (reading.values(), reading.is_dry_run());
            let request = pb::ResolveIncidentRequest { outputs, validate_only, ..resolving(pb::Resolution::Supply) };
            reading.verdict(visitor.cases().resolve_incident(request).await)?;
        }
        Button::Accept => {
            let view = super::read(visitor, id, 0).await?.view.unwrap_or_default();
            task::accept(visitor, Form::of_schema(None), &view.proposals, target, posted).await?;
        }
        Button::Decline => task::decline(visitor, target, posted).await?,
        Button::Cancel => {
            let (case_id, request_id, reason) = (id.into(), posted.request_id(), reason.into());
            visitor
                .cases()
                .cancel_case(pb::CancelCaseRequest { case_id, request_id, reason, ..Default::default() })
                .await?;
        }
    }
    Ok(())
}

/// The view has a form for its first incident only. The outputs of any other are typed as JSON.
fn outputs_form(view: &pb::View, incident_id: &str) -> Form {
    let question = view.blocking_interaction.as_ref().filter(|question| question.obligation_id == incident_id);
    Form::of_schema(question.and_then(|question| question.form.as_ref()))
}

impl Scene<'_> {
    pub(super) fn cancel_form(&self) -> Markup {
        let is_offered = self.view.commands().any(|command| command == pb::CommandType::Cancel);
        html! {
            @if is_offered && self.may_use(&["operator"]) {
                details.popup #cancelling {
                    summary.button { "Cancel case…" }
                    .menu.card.padded {
                        (self.form("", None, html! {
                            p { "This ends the case for good, and withdraws all that it owes." }
                            (reason(None))
                            button.danger name="do" value="cancel" { "Cancel the case" }
                        }))
                    }
                }
            }
        }
    }

    pub(super) fn resolve_form(&self, incident: &pb::Obligation) -> Markup {
        let attempt = self.attempt_with_fields().filter(|attempt| attempt.posted.text("target") == incident.id);
        let choice = |name: &str, summary: &str, attempt: Option<&Attempt>, controls: Markup| {
            html! {
                details.choice id={ (name) "-" (incident.serial) } open[attempt.is_some()] {
                    summary { (summary) }
                    (self.form(&incident.id, attempt, controls))
                }
            }
        };
        html! {
            @if self.may_use(&["operator"]) {
                (self.form(&incident.id, None, html! {
                    .actions { button.primary name="do" value="retry" { "Retry" } }
                }))
                (choice("supply", "Supply the outputs", attempt, html! {
                    (outputs_form(&self.view, &incident.id).render(&format!("outputs-{}", incident.serial), attempt))
                    (reason(attempt))
                    .actions { button.primary name="do" value="supply" { "Go on with these" } }
                }))
                (choice("fail", "Give up on the case", None, html! {
                    (reason(None))
                    .actions { button.danger name="do" value="fail" { "Fail the case" } }
                }))
            }
        }
    }

    pub(super) fn patch_form(&self, proposal: &pb::Proposal) -> Markup {
        let attempt = self.attempt_with_fields().filter(|attempt| attempt.posted.text("target") == proposal.id);
        let may_respond = self.may_use(&["operator", "editor"]);
        self.form(
            &proposal.id,
            attempt,
            html! {
                (task::proposal_note(proposal))
                fieldset.stack disabled[!may_respond] {
                    (Form::of_schema(None).proposing(proposal).render(&format!("patch-{}", proposal.serial), attempt))
                }
                @if may_respond { .actions { (task::proposal_buttons()) } }
            },
        )
    }

    /// A refusal that has no form to be shown in.
    pub(super) fn orphaned_refusal(&self) -> Markup {
        let trouble = self.attempt.filter(|_| self.attempt_with_fields().is_none()).and_then(|it| it.trouble.as_ref());
        html! {
            @if let Some(trouble) = trouble {
                (parts::banner("bad", trouble.heading(), html! { (trouble.sentence()) }))
            }
        }
    }

    /// The refused command, if it came from a form with fields that is still on the page.
    fn attempt_with_fields(&self) -> Option<&Attempt> {
        self.attempt.filter(|attempt| {
            let target = attempt.posted.text("target");
            match attempt.posted.button() {
                Ok(Button::Supply) => {
                    self.may_use(&["operator"]) && self.view.obligations.iter().any(|owed| owed.id == target)
                }
                Ok(Button::Accept) => self.view.proposals.iter().any(|proposal| proposal.id == target),
                _ => false,
            }
        })
    }

    fn may_use(&self, roles: &[&str]) -> bool {
        !self.is_pinned && self.visitor.holds_any(roles)
    }

    fn form(&self, target: &str, attempt: Option<&Attempt>, controls: Markup) -> Markup {
        html! {
            form.stack method="post" action=(links::case(&self.case.case_id)) data-edited[attempt.is_some()] {
                (posted::request_id(attempt))
                input type="hidden" name="target" value=(target);
                (controls)
            }
        }
    }
}

fn reason(attempt: Option<&Attempt>) -> Markup {
    let typed = attempt.map(|attempt| attempt.posted.text("reason"));
    html! { label.field { "Reason, for the history" input name="reason" value=[typed]; } }
}
