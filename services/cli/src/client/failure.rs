//! What a failed call means: whether to send it again, and what to tell the user.

use std::error::Error;
use std::time::Duration;

use casework_core::refusal::{FieldError, Refusal};
use casework_proto as pb;
use casework_wire::refusal;
use tonic::{Code, Status};

use crate::terminal::{self, Reported, Text, text};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Prints a client command's failure. With `--json` even a local one is problem JSON, so a script reads one format.
pub fn report(error: anyhow::Error, server: &str, json: bool) -> anyhow::Error {
    match error.downcast::<Status>() {
        Ok(status) if json => terminal::print_json(&refusal::problem(&explained(&status, server)).1),
        Ok(status) => terminal::note(readable(&status, server)),
        Err(error) if json && !error.is::<Reported>() => {
            let unusable = FieldError::new([""; 0], "invalid_argument", format!("{error:#}"));
            terminal::print_json(&refusal::problem(&refusal::to_status(&Refusal::ValidationFailed(vec![unusable]))).1);
        }
        Err(error) => return error,
    }
    Reported.into()
}

/// Whether the call was refused as `invalid_state` for this reason.
pub fn has_reason(status: &Status, reason: casework_core::refusal::Reason) -> bool {
    refusal::from_status(status).is_some_and(|refusal| refusal.reason == <&str>::from(reason))
}

/// Whether the same call may succeed later.
pub fn is_transient(status: &Status) -> bool {
    match refusal::from_status(status) {
        Some(refusal) => refusal.code == "overloaded",
        None => {
            status.source().is_some()
                || matches!(status.code(), Code::Unavailable | Code::Unknown | Code::Cancelled | Code::DeadlineExceeded)
        }
    }
}

/// Paces the attempts to reach a server that is down, and mentions each outage once.
#[derive(Default)]
pub struct Outage {
    pause: Option<Duration>,
}

impl Outage {
    /// Pauses before the next attempt, or gives the status back if another attempt is useless.
    pub async fn wait(&mut self, status: Status, server: &str) -> Result<(), Status> {
        if !is_transient(&status) {
            return Err(status);
        }
        if self.pause.is_none() {
            terminal::note(text!("{} (retrying)", explained(&status, server).message()).notable());
        }
        let pause = self.pause.map_or(FIRST_PAUSE, |pause| LONGEST_PAUSE.min(pause * 2));
        tokio::time::sleep(*self.pause.insert(pause)).await;
        Ok(())
    }

    pub fn end(&mut self) {
        if self.pause.take().is_some() {
            terminal::note(text!("the server is back").good());
        }
    }
}

/// A transport's status says little but "transport error". Its root cause says what happened.
fn explained(status: &Status, server: &str) -> Status {
    match (std::iter::successors(status.source(), |&cause| cause.source()).last(), status.code()) {
        (None, _) => status.clone(),
        (Some(cause), Code::Unavailable) => Status::unavailable(format!("cannot reach {server}: {cause}")),
        (Some(cause), _) => Status::unknown(format!("the connection to {server} broke: {cause}")),
    }
}

fn readable(status: &Status, server: &str) -> Text {
    let (what, advice) = match refusal::from_status(status) {
        Some(refusal) => (refused(&refusal), advice_on_refusal(&refusal)),
        None => {
            let status = explained(status, server);
            (text!("error").bad() + ": " + status.message(), advice_on_error(&status))
        }
    };
    Text::lines([what].into_iter().chain(advice.map(|advice| text!("hint").command() + ": " + advice)))
}

/// A refusal, with one line for each bad field.
pub fn refused(refusal: &pb::Refusal) -> Text {
    let code = if refusal.reason.is_empty() { &refusal.code } else { &refusal.reason };
    let heading = text!("refused").bad() + text!(" ({code})");
    if refusal.errors.is_empty() {
        return heading + ": " + &refusal.message;
    }
    let field = |error: &pb::FieldError| {
        let name = if error.loc.is_empty() { "(all)".to_owned() } else { error.loc.join(".") };
        [Text::from(name).bold(), Text::from(&error.msg) + text!(" [{}]", error.r#type).dim()]
    };
    Text::lines([heading + ":", Text::columns(refusal.errors.iter().map(field)).indented()])
}

fn advice_on_refusal(refusal: &pb::Refusal) -> Option<&'static str> {
    Some(match (refusal.code.as_str(), refusal.reason.as_str()) {
        ("unauthenticated", _) => "give an API key or an OIDC token with --token or CASEWORK_TOKEN",
        ("forbidden", _) => "`casework whoami` shows your groups and grants",
        ("version_conflict", _) => "read the case again with `casework case show` before you decide",
        (_, "changed") => "read the task again with `casework task show`, and use its new etag",
        (_, "lease_lost") => "stop working on this job; `casework job lease` gives another",
        (_, "not_offered") => "`casework case show` shows what the case is waiting for",
        (_, "unmappable") => "name the node that takes each one's place with --map OLD=NEW",
        (_, "cursor_expired") => "--from-start begins with the oldest change that is still stored",
        _ => return None,
    })
}

fn advice_on_error(status: &Status) -> Option<&'static str> {
    Some(match status.code() {
        Code::Unavailable if status.message().contains("certificate") => {
            "name the authority that signed the server's certificate with --tls-ca FILE"
        }
        Code::Unavailable if status.message().contains("corrupt message") => "the server has no TLS; write http://",
        Code::Unavailable if status.message().starts_with("cannot reach") => {
            "start a server with `casework dev`, or name a running one with --server URL or CASEWORK_SERVER"
        }
        Code::Unavailable => "try again in a moment",
        Code::Unimplemented => "--server must name an executor, a gateway or `casework dev`",
        Code::Unknown | Code::Cancelled | Code::DeadlineExceeded => {
            "check that --server has the right scheme and port. A command may or may not have been applied; \
             one that had a --request-id is safe to send again"
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use casework_core::refusal::Reason;

    use super::*;

    #[test]
    fn a_refusal_has_one_line_for_each_field() {
        let errors =
            vec![FieldError::new(["amount"], "missing", "Required"), FieldError::new(["a", "0"], "rule", "No")];
        let status = refusal::to_status(&Refusal::ValidationFailed(errors));
        let expected = "refused (validation_failed):\n  amount  Required [missing]\n  a.0     No [rule]";
        assert_eq!(readable(&status, "").plain(), expected);
    }

    #[test]
    fn overload_and_outages_are_tried_again_and_other_refusals_are_not() {
        assert!(is_transient(&refusal::to_status(&Refusal::Overloaded { retry_after_ms: 1 })));
        assert!(is_transient(&Status::unavailable("down")));
        assert!(!is_transient(&refusal::to_status(&Refusal::state(Reason::LeaseLost, "gone"))));
        assert!(!is_transient(&Status::internal("bug")));
    }
}
