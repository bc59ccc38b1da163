//! The ways in which a call can fail, and what each asks of the caller.

use casework_core::refusal::Refusal;
use casework_proto as pb;
use casework_wire::{Malformed, refusal};
use tonic::Status;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    /// Nothing was written, and sending the same again would get the same answer.
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// Something that the call needs is down or slow. Nothing was written; try again.
    #[error("{0}")]
    Unavailable(String),
    /// The commit may or may not have happened. Send it again with the same request id.
    #[error("the commit's outcome is unknown ({0}); send the command again with the same request id")]
    OutcomeUnknown(String),
    /// A bug, or stored data that this version can't read. Nothing was written.
    #[error("{0}")]
    Internal(String),
}

impl Failure {
    pub const OVERLOADED: Self = Self::Refused(Refusal::Overloaded { retry_after_ms: 250 });

    /// The refusal's code, or the kind of error.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Refused(refusal) => refusal.code(),
            Self::Unavailable(_) => "unavailable",
            Self::OutcomeUnknown(_) => "outcome_unknown",
            Self::Internal(_) => "internal",
        }
    }

    /// For one item of a batch.
    pub fn to_wire(&self) -> pb::Refusal {
        match self {
            Self::Refused(refused) => refusal::to_wire(refused),
            error => {
                // Every item is safe to send again, so its sender need not tell an unknown outcome from a failure.
                let code = if matches!(error, Self::Internal(_)) { "internal" } else { "unavailable" };
                pb::Refusal { code: code.into(), message: error.to_string(), ..Default::default() }
            }
        }
    }
}

impl From<Malformed> for Failure {
    fn from(error: Malformed) -> Self {
        Self::Internal(error.to_string())
    }
}

impl From<Failure> for Status {
    fn from(failure: Failure) -> Self {
        let message = || refusal::clipped(&failure.to_string()).to_owned();
        match &failure {
            Failure::Refused(refused) => refusal::to_status(refused),
            Failure::Unavailable(_) => Self::unavailable(message()),
            // Not UNAVAILABLE, which clients retry blindly.
            Failure::OutcomeUnknown(_) => Self::unknown(message()),
            Failure::Internal(_) => Self::internal(message()),
        }
    }
}
