//! Why a command was turned away. A refusal writes nothing.

use serde::{Deserialize, Serialize};

/// One thing wrong with one field.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FieldError {
    /// The path to the field: its name, then keys and list positions inside it. Empty for the form as a whole.
    pub loc: Vec<String>,
    /// A stable code, such as `missing`, `wrong_type` or `rule`.
    #[serde(rename = "type")]
    pub kind: String,
    pub msg: String,
}

impl FieldError {
    pub fn new(loc: impl IntoIterator<Item = impl Into<String>>, kind: &str, msg: impl Into<String>) -> Self {
        Self { loc: loc.into_iter().map(Into::into).collect(), kind: kind.to_owned(), msg: msg.into() }
    }
}

impl std::fmt::Display for FieldError {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.loc.is_empty() { out.write_str(&self.msg) } else { write!(out, "{}: {}", self.loc.join("."), self.msg) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Refusal {
    /// Correct the fields and send the command again.
    #[error("{}", summary(.0))]
    ValidationFailed(Vec<FieldError>),
    /// The case is not in a state to take the command. Read it again before deciding what to do.
    #[error("{message}")]
    InvalidState { reason: Reason, message: String },
    /// The case has moved on since the caller read it.
    #[error("the case is at revision {current}, not {expected}")]
    VersionConflict { expected: u32, current: u32 },
    /// A case id or a request id was used before, for something else.
    #[error("{0}")]
    AlreadyExists(String),
    /// There is no such thing, or the caller may not see it.
    #[error("{0}")]
    NotFound(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    Unauthenticated(String),
    /// Send the same command again after a pause.
    #[error("the service is overloaded; try again in {retry_after_ms} ms")]
    Overloaded { retry_after_ms: u32 },
}

/// Which kind of [`Refusal::InvalidState`] it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    /// The task, incident, proposal or case is over.
    Closed,
    /// What the task shows is no longer what the etag stands for.
    Changed,
    /// Another worker holds the job now, or the attempt has ended.
    LeaseLost,
    /// The command collides with someone else's: a claim, or a write to a key that a proposal also writes.
    Conflict,
    /// The view doesn't offer this command on this target.
    NotOffered,
    /// The case is still open, and the command is for closed ones.
    Open,
    /// The case has something that the other version has no place for.
    Unmappable,
    /// The change feed no longer reaches back to this cursor.
    CursorExpired,
}

impl Refusal {
    /// The stable code, such as `validation_failed`.
    pub fn code(&self) -> &'static str {
        self.into()
    }

    pub fn state(reason: Reason, message: impl Into<String>) -> Self {
        Self::InvalidState { reason, message: message.into() }
    }

    /// A refusal of one field.
    pub fn field(name: &str, kind: &str, msg: impl Into<String>) -> Self {
        Self::ValidationFailed(vec![FieldError::new([name], kind, msg)])
    }

    /// Refuses if there are any errors.
    pub fn unless_empty(errors: Vec<FieldError>) -> Result<(), Self> {
        if errors.is_empty() { Ok(()) } else { Err(Self::ValidationFailed(errors)) }
    }
}

/// The first few errors on one line.
pub(crate) fn summary(errors: &[FieldError]) -> String {
    const SHOWN: usize = 5;
    let mut parts: Vec<String> = errors.iter().take(SHOWN).map(ToString::to_string).collect();
    if errors.len() > SHOWN {
        parts.push(format!("and {} more", errors.len() - SHOWN));
    }
    parts.join("; ")
}
