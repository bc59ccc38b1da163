//! `casework worker`: leases jobs, runs a program for each and reports what came of it.

mod program;

use std::ffi::OsString;
use std::num::NonZeroU16;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use casework_proto as pb;
use casework_service::settings;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use self::program::{Attempt, Program};
use crate::client::Client;
use crate::client::failure::Outage;
use crate::terminal::{self, Text, text};

/// Shorter than the idle timeout of common proxies.
const LONG_POLL: prost_types::Duration = prost_types::Duration { seconds: 25, nanos: 0 };

#[derive(clap::Args)]
pub struct Command {
    /// The action type to work on
    r#type: String,
    /// How many jobs to run at once
    #[arg(long, value_name = "N", default_value = "1")]
    concurrency: NonZeroU16,
    /// How soon a job goes to another worker if this one dies. It is renewed while the program runs
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = settings::duration)]
    lease: Duration,
    /// Fail an attempt that prints more than this
    #[arg(long, value_name = "BYTES", default_value_t = 2 << 20)]
    max_output: usize,
    /// The program and its arguments. No shell reads them
    #[arg(last = true, required = true, value_name = "COMMAND")]
    program: Vec<OsString>,
}

impl Command {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        ensure!(self.lease >= Duration::from_millis(100), "--lease must be at least 100ms, to leave time to renew it");
        let worker = Worker {
            client,
            program: Program::find(self.program, self.max_output)?,
            slots: Semaphore::new(self.concurrency.get().into()),
            job_type: self.r#type,
            lease: self.lease,
            draining: CancellationToken::new(),
        };
        terminal::note(text!(
            "Working on jobs of type {} from {}, {} at a time.",
            worker.job_type,
            client.server,
            self.concurrency
        ));
        tokio::select! {
            biased;
            stopped = worker.heed_signals() => stopped,
            drained = worker.work() => drained,
        }
    }
}

struct Worker<'a> {
    client: &'a Client,
    program: Program,
    slots: Semaphore,
    job_type: String,
    lease: Duration,
    draining: CancellationToken,
}

impl Worker<'_> {
    /// The first signal drains the worker. The second ends it, which kills the programs that still run.
    async fn heed_signals(&self) -> anyhow::Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut next = async || tokio::select! { _ = terminate.recv() => (), _ = interrupt.recv() => () };
        next().await;
        terminal::note("Finishing the jobs in hand. A second signal stops them.");
        self.draining.cancel();
        next().await;
        bail!("stopped with jobs in hand; they go to another worker when their leases end")
    }

    /// Works until it has drained. An error drains it too, so that the other jobs in hand are not lost.
    async fn work(&self) -> anyhow::Result<()> {
        let mut leases =
            std::pin::pin!(futures::stream::repeat(()).then(|()| self.lease()).take_until(self.draining.cancelled()));
        let (mut running, mut outcome) = (FuturesUnordered::new(), Ok(()));
        loop {
            let step = tokio::select! {
                Some(leased) = leases.next() => leased.map(|jobs| running.extend(jobs.into_iter().map(|(job, slot)| self.handle(job, slot)))),
                Some(handled) = running.next() => handled,
                else => return outcome,
            };
            if step.is_err() {
                self.draining.cancel();
                outcome = outcome.and(step);
            }
        }
    }

    /// Waits for a free slot, and then for as many jobs as there are free slots.
    async fn lease(&self) -> anyhow::Result<Vec<(pb::Job, SemaphorePermit<'_>)>> {
        let mut slots = vec![self.slots.acquire().await?];
        slots.extend(std::iter::from_fn(|| self.slots.try_acquire().ok()).take(999));
        let mut request = pb::LeaseJobsRequest {
            r#type: self.job_type.clone(),
            max_jobs: slots.len() as u32,
            wait: Some(LONG_POLL),
            lease: self.lease.try_into().ok(),
        };
        let mut outage = Outage::default();
        loop {
            match self.client.jobs().lease_jobs(request.clone()).await {
                Ok(leased) => {
                    outage.end();
                    return Ok(leased.into_inner().jobs.into_iter().zip(slots).collect());
                }
                Err(status) => outage.wait(status, &self.client.server).await?,
            }
            // With no wait, the server's return is noticed at once.
            request.wait = None;
        }
    }

    async fn handle(&self, job: pb::Job, _slot: SemaphorePermit<'_>) -> anyhow::Result<()> {
        let name = format!("{} {}", job.case_id, job.obligation_id);
        // A program that can't start is the worker's fault and not the job's, so the job is left to its lease.
        let mut running = self.program.start(&job).with_context(|| self.program.cannot_start())?;
        let attempt = tokio::select! {
            attempt = running.finish(&job, &name) => Some(attempt),
            () = self.renew_until_lost(&job.token) => None,
        };
        running.stop().await;
        let Some(attempt) = attempt else {
            self.log(&job, "lost", "the lease was lost, so the program was stopped");
            return Ok(());
        };
        // From here the report's own reply says whether the lease held.
        let give_up = async {
            self.draining.run_until_cancelled(self.renew_until_lost(&job.token)).await;
            self.draining.cancelled().await;
            sleep(self.lease).await;
        };
        tokio::select! {
            reported = self.report(&job.token, attempt) => match reported {
                Ok(None) => self.log(&job, "completed", ""),
                Ok(Some(error)) => self.log(&job, "failed", &error),
                Err(status) => self.log(&job, "unreported", status.message()),
            },
            () = give_up => self.log(&job, "unreported", "the server was still down when the lease ended"),
        }
        Ok(())
    }

    /// An outage doesn't lose a lease: the token is good until the server gives the job to another worker.
    async fn renew_until_lost(&self, token: &str) {
        let request = pb::RenewLeasesRequest { tokens: vec![token.to_owned()], lease: self.lease.try_into().ok() };
        loop {
            sleep(self.lease / 3).await;
            let renewed = timeout(self.lease, self.client.jobs().renew_leases(request.clone())).await;
            if matches!(renewed, Ok(Ok(reply)) if !reply.get_ref().lost_tokens.is_empty()) {
                return;
            }
        }
    }

    /// Reports until the server has heard. Gives the reason if the attempt counts as failed.
    async fn report(&self, token: &str, mut attempt: Attempt) -> Result<Option<String>, Status> {
        let (mut jobs, mut outage) = (self.client.jobs(), Outage::default());
        loop {
            let token = token.to_owned();
            let reported = match attempt.clone() {
                Attempt::Output(output) => {
                    let reply = jobs.complete_job(pb::CompleteJobRequest { token, output: Some(output.into()) }).await;
                    reply.map(|reply| Some(reply.into_inner().rejection).filter(|why| !why.is_empty()))
                }
                Attempt::Failed(error) => {
                    let request = pb::FailJobRequest { token, error: error.clone(), no_retry: false };
                    jobs.fail_job(request).await.map(|_| Some(error))
                }
            };
            match (reported, &attempt) {
                (Ok(failure), _) => return Ok(failure),
                (Err(status), Attempt::Output(_))
                    if matches!(status.code(), Code::InvalidArgument | Code::OutOfRange) =>
                {
                    attempt = Attempt::Failed(format!("the output was refused: {}", status.message()));
                }
                (Err(status), _) => outage.wait(status, &self.client.server).await?,
            }
        }
    }

    fn log(&self, job: &pb::Job, result: &str, detail: &str) {
        if self.client.json {
            return terminal::print_json_line(&serde_json::json!({
                "caseId": job.case_id, "obligationId": job.obligation_id, "attempt": job.attempt,
                "result": result, "detail": detail,
            }));
        }
        // The program's standard error, which follows the first line, has been shown already.
        let result = match detail.lines().next() {
            Some(detail) => Text::from(result).bad() + text!(": {detail}"),
            None => Text::from(result).good(),
        };
        terminal::note(text!("{} {} attempt {} ", job.case_id, job.obligation_id, job.attempt) + result);
    }
}
