//! A refusal in each of its forms: the core's enum, a message inside a batch, a gRPC status and HTTP problem JSON.

use std::collections::HashMap;
use std::time::Duration;

use casework_core::refusal::{FieldError, Refusal};
use casework_proto as pb;
use serde_json::{Value, json};
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, FieldViolation, StatusExt};

use crate::Malformed;

pub const PROBLEM_MEDIA_TYPE: &str = "application/problem+json";

const DOMAIN: &str = "casework";

/// gRPC libraries drop a reply whose trailers pass 8 KiB, and the details travel there in base64, beside the message.
const DETAIL_BUDGET: usize = 4600;
const MAX_MESSAGE_BYTES: usize = 300;

/// Each refusal's code, with its gRPC and HTTP status.
const STATUSES: [(&str, Code, u16); 8] = [
    ("validation_failed", Code::InvalidArgument, 422),
    ("invalid_state", Code::FailedPrecondition, 409),
    ("version_conflict", Code::Aborted, 409),
    ("already_exists", Code::AlreadyExists, 409),
    ("not_found", Code::NotFound, 404),
    ("forbidden", Code::PermissionDenied, 403),
    ("unauthenticated", Code::Unauthenticated, 401),
    ("overloaded", Code::ResourceExhausted, 429),
];

pub fn to_wire(refusal: &Refusal) -> pb::Refusal {
    let mut wire = pb::Refusal { code: refusal.code().into(), message: refusal.to_string(), ..Default::default() };
    match refusal {
        Refusal::ValidationFailed(errors) => wire.errors = errors.iter().cloned().map(field_to_wire).collect(),
        Refusal::InvalidState { reason, .. } => wire.reason = <&str>::from(reason).into(),
        Refusal::VersionConflict { expected, current } => {
            (wire.expected_revision, wire.current_revision) = (*expected, *current)
        }
        Refusal::Overloaded { retry_after_ms } => {
            wire.retry_after = Duration::from_millis((*retry_after_ms).into()).try_into().ok()
        }
        _ => {}
    }
    wire
}

/// Reads a refusal that the checks gave.
pub fn from_wire(refusal: pb::Refusal) -> Result<Refusal, Malformed> {
    match (refusal.code.as_str(), refusal.reason.parse()) {
        ("validation_failed", _) => {
            Ok(Refusal::ValidationFailed(refusal.errors.into_iter().map(field_from_wire).collect()))
        }
        ("invalid_state", Ok(reason)) => Ok(Refusal::state(reason, refusal.message)),
        (code, _) => Err(Malformed(format!("refusal '{code}'"))),
    }
}

pub fn field_to_wire(FieldError { loc, kind, msg }: FieldError) -> pb::FieldError {
    pb::FieldError { loc, r#type: kind, msg }
}

pub fn field_from_wire(error: pb::FieldError) -> FieldError {
    FieldError { loc: error.loc, kind: error.r#type, msg: error.msg }
}

pub fn to_status(refusal: &Refusal) -> Status {
    let wire = to_wire(refusal);
    let mut metadata = HashMap::from([("code".to_owned(), wire.code.clone())]);
    if !wire.reason.is_empty() {
        metadata.insert("reason".into(), wire.reason.clone());
    }
    if let Refusal::VersionConflict { expected, current } = refusal {
        metadata.extend([
            ("expectedRevision".into(), expected.to_string()),
            ("currentRevision".into(), current.to_string()),
        ]);
    }
    let most_specific = if wire.reason.is_empty() { &wire.code } else { &wire.reason };
    let mut details = ErrorDetails::with_error_info(most_specific.to_uppercase(), DOMAIN, metadata);
    if !wire.errors.is_empty() {
        details.set_bad_request(violations(&wire.errors));
    }
    if let Some(pause) = wire.retry_after {
        details.set_retry_info(pause.try_into().ok());
    }
    let code = STATUSES.iter().find(|(code, ..)| *code == wire.code).map_or(Code::Unknown, |(_, code, _)| *code);
    Status::with_error_details(code, clipped(&wire.message), details)
}

/// The refusal that a status carries. `None` for any other failure, whose outcome is unknown.
pub fn from_status(status: &Status) -> Option<pb::Refusal> {
    let details = status.get_error_details();
    let metadata = &details.error_info().filter(|info| info.domain == DOMAIN)?.metadata;
    let revision = |key| metadata.get(key).and_then(|text: &String| text.parse().ok()).unwrap_or(0);
    let error = |violation: &FieldViolation| pb::FieldError {
        loc: split_path(&violation.field),
        r#type: violation.reason.clone(),
        msg: violation.description.clone(),
    };
    Some(pb::Refusal {
        code: metadata.get("code")?.clone(),
        reason: metadata.get("reason").cloned().unwrap_or_default(),
        message: status.message().into(),
        errors: details.bad_request().iter().flat_map(|bad| &bad.field_violations).map(error).collect(),
        expected_revision: revision("expectedRevision"),
        current_revision: revision("currentRevision"),
        retry_after: details.retry_info().and_then(|info| info.retry_delay?.try_into().ok()),
    })
}

/// A failed call as RFC 9457 problem JSON, with its HTTP status.
pub fn problem(status: &Status) -> (u16, Value) {
    let refusal = from_status(status);
    let known = refusal.as_ref().and_then(|refusal| STATUSES.iter().find(|(code, ..)| *code == refusal.code));
    let (code, http) = match (known, status.code()) {
        (Some((code, _, http)), _) => (*code, *http),
        (None, Code::Unavailable | Code::Cancelled) => ("unavailable", 503),
        (None, Code::DeadlineExceeded) => ("deadline_exceeded", 504),
        (None, Code::OutOfRange | Code::ResourceExhausted) => ("too_large", 413),
        (None, Code::Unknown) => ("outcome_unknown", 500),
        (None, _) => ("internal", 500),
    };
    let refusal = refusal.unwrap_or_default();
    let errors: Vec<_> = refusal.errors.into_iter().map(field_from_wire).collect();
    let mut body = plain_problem(http, code, status.message());
    (body["reason"], body["errors"]) = (refusal.reason.into(), json!(errors));
    if let Some(pause) = refusal.retry_after.and_then(|pause| Duration::try_from(pause).ok()) {
        body["retryAfterMs"] = json!(pause.as_millis());
    }
    if code == "version_conflict" {
        (body["expectedRevision"], body["currentRevision"]) =
            (refusal.expected_revision.into(), refusal.current_revision.into());
    }
    (http, body)
}

/// Problem JSON with no reason and no field errors.
pub fn plain_problem(http: u16, code: &str, detail: &str) -> Value {
    json!({
        "type": format!("urn:casework:problem:{code}"), "title": code.replace('_', " "), "status": http,
        "detail": detail, "code": code, "reason": "", "errors": [],
    })
}

fn violations(errors: &[pb::FieldError]) -> Vec<FieldViolation> {
    let violation = |field: &str, reason: &str, description: &str| FieldViolation {
        reason: clipped(reason).into(),
        ..FieldViolation::new(clipped(field), clipped(description))
    };
    let mut spent = 0;
    let within_budget = |violation: &FieldViolation| {
        spent += violation.field.len() + violation.reason.len() + violation.description.len() + 10;
        spent <= DETAIL_BUDGET
    };
    let all = errors.iter().map(|error| violation(&join_path(&error.loc), &error.r#type, &error.msg));
    let mut kept: Vec<_> = all.take_while(within_budget).collect();
    if kept.len() < errors.len() {
        kept.push(violation("", "truncated", &format!("{} more errors are not shown", errors.len() - kept.len())));
    }
    kept
}

/// The text, cut so that a status that carries it stays small.
pub fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_MESSAGE_BYTES)]
}

/// Joins a path with dots. A dot or a backslash inside a key is written after a backslash.
fn join_path(loc: &[String]) -> String {
    loc.iter().map(|key| key.replace('\\', r"\\").replace('.', r"\.")).collect::<Vec<_>>().join(".")
}

fn split_path(path: &str) -> Vec<String> {
    let (mut loc, mut key, mut marks) = (Vec::new(), String::new(), path.chars());
    while let Some(mark) = marks.next() {
        match mark {
            '.' => loc.push(std::mem::take(&mut key)),
            '\\' => key.extend(marks.next()),
            _ => key.push(mark),
        }
    }
    loc.extend((!path.is_empty()).then_some(key));
    loc
}

#[cfg(test)]
mod tests {
    use casework_core::refusal::Reason;

    use super::*;

    #[test]
    fn every_refusal_survives_a_status() {
        let errors =
            vec![FieldError::new([r"a.b\", "0"], "missing", "Required"), FieldError::new([""; 0], "rule", "No")];
        for refusal in [
            Refusal::ValidationFailed(errors),
            Refusal::state(Reason::LeaseLost, "gone"),
            Refusal::VersionConflict { expected: 2, current: 5 },
            Refusal::AlreadyExists("taken".into()),
            Refusal::NotFound("none".into()),
            Refusal::Forbidden("no".into()),
            Refusal::Unauthenticated("who".into()),
            Refusal::Overloaded { retry_after_ms: 250 },
        ] {
            assert_eq!(from_status(&to_status(&refusal)), Some(to_wire(&refusal)));
            assert_eq!(problem(&to_status(&refusal)).1["code"], refusal.code());
        }
    }

    #[test]
    fn a_flood_of_errors_still_fits_in_grpc_trailers_and_says_that_it_was_cut() {
        let errors = (0..5000).map(|at| FieldError::new([format!("ж{at}")], "missing", "ж".repeat(at))).collect();
        let status = to_status(&Refusal::ValidationFailed(errors));
        assert!(status.details().len() * 4 / 3 + status.message().len() * 3 < 8000);
        assert_eq!(from_status(&status).unwrap().errors.last().unwrap().r#type, "truncated");
    }
}
