//! The ids that callers hold for tasks, proposals and leased jobs. Each names its case, so no table maps them back.

use std::str::FromStr;
use std::sync::Arc;

use casework_core::case::Serial;
use casework_core::digest;

use crate::case::Identity;

/// A task's or a proposal's id. Only someone who was shown it can know its proof, which is why it is safe to tell
/// whoever holds one that it is closed.
#[derive(Debug, Clone, PartialEq)]
pub struct Handle {
    proof: String,
    pub serial: Serial,
    pub case_id: Arc<str>,
}

/// Proves a lease on one attempt at a job.
#[derive(Debug, Clone, PartialEq)]
pub struct Token {
    pub lease: i64,
    pub job: Serial,
    pub attempt: u32,
    /// The case's revision when it was leased. Its result, if there is one, is later in the history.
    pub revision: u32,
    pub case_id: Arc<str>,
}

/// The public id of a task or a proposal, from its case's id and secret.
pub fn handle(case_id: &str, secret: i64, serial: Serial) -> String {
    format!("{}.{serial}.{case_id}", proof(secret, serial))
}

fn proof(secret: i64, serial: Serial) -> String {
    hex::encode(&digest::bytes(&(secret, serial))[..6])
}

impl Identity {
    pub fn handle(&self, serial: Serial) -> String {
        handle(&self.case.id, self.secret, serial)
    }

    pub fn issued(&self, handle: &Handle) -> bool {
        handle.proof == proof(self.secret, handle.serial)
    }

    pub fn idempotency_key(&self, job: Serial) -> String {
        digest::hex(&(self.secret, self.key, job))
    }
}

impl FromStr for Handle {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [proof, serial, case_id] = parts(text)?;
        Ok(Self { proof: proof.into(), serial: Serial(serial.parse().map_err(drop)?), case_id: case_id.into() })
    }
}

impl FromStr for Token {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let [lease, job, attempt, revision, case_id] = parts(text)?;
        let number = |text: &str| text.parse::<u32>().map_err(drop);
        let lease = u64::from_str_radix(lease, 16).map_err(drop)?.cast_signed();
        Ok(Self {
            lease,
            job: Serial(number(job)?),
            attempt: number(attempt)?,
            revision: number(revision)?,
            case_id: case_id.into(),
        })
    }
}

impl std::fmt::Display for Token {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{:016x}.{}.{}.{}.{}", self.lease, self.job, self.attempt, self.revision, self.case_id)
    }
}

/// Splits an id whose last part, a case id, may hold dots of its own.
fn parts<const N: usize>(text: &str) -> Result<[&str; N], ()> {
    let parts: [&str; N] = text.splitn(N, '.').collect::<Vec<_>>().try_into().map_err(drop)?;
    parts.iter().all(|part| casework_core::view::is_name(part)).then_some(parts).ok_or(())
}
