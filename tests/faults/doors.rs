//! The ways into the cluster, used as a careful client uses them: the same request is sent again, to any replica, until
//! there is an answer.

use std::time::Duration;

use casework_proto as pb;
use casework_tests::{Client, Cluster};
use tonic::{Response, Status};

use crate::{Run, pause};

/// Shorter than many pauses, so that a request is often in two replicas at once.
const DEADLINE: Duration = Duration::from_secs(3);

/// The executors, and last the gateway.
pub struct Doors(Vec<Client>);

#[derive(Debug, Clone, Copy)]
pub enum Door {
    Any,
    /// This one first, and any after a failure.
    First(usize),
    Only(usize),
}

impl Doors {
    pub fn of(cluster: &Cluster) -> Self {
        Self(cluster.executors.iter().chain(&cluster.gateway).map(|process| Client::new(&process.url)).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn any(&self) -> Client {
        self.0[fastrand::usize(..self.0.len())].clone()
    }
}

impl Run {
    /// Calls until the reply or a refusal comes. An error, a silence and `overloaded` are no answer.
    pub async fn insist<Reply>(
        &self,
        mut door: Door,
        call: impl AsyncFn(Client) -> Result<Response<Reply>, Status>,
    ) -> Result<Reply, pb::Refusal> {
        for tries in 1.. {
            let client = match door {
                Door::Any => self.doors.any(),
                Door::First(at) | Door::Only(at) => self.doors.0[at % self.doors.count()].clone(),
            };
            // A machine that is merely slow must get to answer in the end.
            let status = match tokio::time::timeout(DEADLINE * (1 + tries / 4), call(client)).await {
                Ok(Ok(reply)) => return Ok(reply.into_inner()),
                Ok(Err(status)) => status,
                Err(_) => Status::deadline_exceeded(""),
            };
            if let Some(refusal) = casework_wire::refusal::from_status(&status).filter(is_final) {
                return Err(refusal);
            }
            *self.ledger.borrow_mut().retried.entry(format!("{:?}", status.code())).or_default() += 1;
            if let Door::First(_) = door {
                door = Door::Any;
            }
            pause(10..=50 * u64::from(tries.min(8))).await;
        }
        unreachable!("patience runs out long before the tries do")
    }
}

pub fn is_final(refusal: &pb::Refusal) -> bool {
    !["overloaded", "unavailable"].contains(&refusal.code.as_str())
}
