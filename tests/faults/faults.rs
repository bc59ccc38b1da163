//! The kinds of fault, the seeded plan of a run, and what each fault does.

use std::time::Duration;

use casework_tests::Process;
use tokio::time::sleep;

use crate::postgres::Shutdown;
use crate::stage::{Stage, Store, start_again};
use crate::{Run, Settings};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Service {
    Executor,
    Projector,
    Checks,
    Gateway,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    /// `kill -9` for one replica.
    #[strum(to_string = "kill-{0}")]
    Kill(Service),
    /// SIGSTOP, and later SIGCONT.
    #[strum(to_string = "pause-{0}")]
    Pause(Service),
    KillEverything,
    /// SIGTERM, as in a rolling update.
    StopExecutor,
    RestartDatabase,
    /// An immediate shutdown, from which PostgreSQL recovers by its log.
    CrashDatabase,
    CutConnections,
    /// The open connections never answer again and are never closed, as after a failover. New ones work.
    SilenceConnections,
    /// The transaction commits, and its connection is cut in place of the reply.
    LoseCommitReplies,
    LoseNotifications,
    FillDisk,
}

pub struct Fault {
    pub kind: Kind,
    replica: usize,
    /// Between 0 and 1: where its length lies in the range for its kind.
    length: f64,
}

impl Kind {
    fn all_for(store: Store) -> Vec<Self> {
        let services = [Service::Executor, Service::Projector, Service::Checks, Service::Gateway];
        let of_store: &[Self] = match store {
            Store::Postgres => &[
                Self::RestartDatabase,
                Self::CrashDatabase,
                Self::CutConnections,
                Self::SilenceConnections,
                Self::LoseCommitReplies,
                Self::LoseNotifications,
            ],
            Store::Sqlite => &[Self::FillDisk],
        };
        [
            &services.map(Self::Kill),
            &services.map(Self::Pause),
            &[Self::KillEverything, Self::StopExecutor][..],
            of_store,
        ]
        .concat()
    }
}

/// Rounds of every kind, each round in an order of its own.
pub fn plan(settings: &Settings) -> Vec<Fault> {
    let mut random = fastrand::Rng::with_seed(settings.seed);
    let round = || {
        let mut kinds = Kind::all_for(settings.store);
        random.shuffle(&mut kinds);
        kinds
            .into_iter()
            .map(|kind| Fault { kind, replica: random.usize(..2), length: random.f64() })
            .collect::<Vec<_>>()
    };
    std::iter::repeat_with(round).flatten().take(settings.faults).collect()
}

impl Fault {
    /// Causes the fault and ends it, and says whether it touched anything.
    pub async fn inject(&self, stage: &mut Stage, run: &Run) -> anyhow::Result<bool> {
        match self.kind {
            Kind::Kill(service) => {
                let process = self.target(stage, service);
                process.kill();
                self.last(0.0, 1.5).await;
                start_again(process).await?;
            }
            Kind::Pause(service) => {
                let process = self.target(stage, service);
                process.pause();
                // An executor's pause may outlast its leases, its claims and its open transaction.
                self.last(0.5, if service == Service::Executor { 7.0 } else { 3.5 }).await;
                process.resume();
            }
            Kind::KillEverything => {
                stage.cluster.processes().for_each(Process::kill);
                for process in stage.cluster.processes() {
                    start_again(process).await?;
                }
            }
            Kind::StopExecutor => {
                let process = self.target(stage, Service::Executor);
                let status = process.stop().await;
                anyhow::ensure!(status.success(), "after SIGTERM an executor ended with {status}");
                start_again(process).await?;
            }
            Kind::RestartDatabase | Kind::CrashDatabase => {
                let server = &mut stage.postgres()?.server;
                server
                    .stop(if self.kind == Kind::CrashDatabase { Shutdown::Immediate } else { Shutdown::Fast })
                    .await?;
                self.last(0.0, 1.0).await;
                server.start().await?;
            }
            Kind::CutConnections => return Ok(stage.postgres()?.proxy.cut() > 0),
            Kind::SilenceConnections => return Ok(stage.postgres()?.proxy.silence() > 0),
            Kind::LoseCommitReplies => {
                return Ok(stage.postgres()?.proxy.commit_replies().lose_during(self.last(0.2, 1.0)).await);
            }
            Kind::LoseNotifications => {
                return Ok(stage.postgres()?.proxy.notifications().lose_during(self.last(1.0, 3.0)).await);
            }
            Kind::FillDisk => {
                let failed_calls = || run.ledger.borrow().retried.values().sum::<usize>();
                let before = failed_calls();
                stage.fill_disk_during(|| self.last(0.5, 1.5)).await?;
                return Ok(failed_calls() > before);
            }
        }
        Ok(true)
    }

    async fn last(&self, shortest: f64, longest: f64) {
        sleep(Duration::from_secs_f64(shortest + self.length * (longest - shortest))).await;
    }

    fn target<'a>(&self, stage: &'a mut Stage, service: Service) -> &'a mut Process {
        let replicas = match service {
            Service::Executor => &mut stage.cluster.executors,
            Service::Projector => &mut stage.cluster.projectors,
            Service::Checks => &mut stage.cluster.checks,
            Service::Gateway => stage.cluster.gateway.as_mut_slice(),
        };
        &mut replicas[self.replica % replicas.len()]
    }
}
