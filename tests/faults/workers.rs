//! Workers that poll and workers that stream. Some fail their jobs, some vanish with them and some answer too late.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use casework_proto::{self as pb, job_result};
use casework_tests::{json_out, seconds};
use serde_json::json;
use tokio::task::spawn_local;
use tokio::time::timeout;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::cases::{PAY, RESERVE, SETTLE};
use crate::doors::{Door, is_final};
use crate::ledger::{Lease, Race, Verdict};
use crate::{Run, pause};

const LEASE: Duration = Duration::from_secs(2);
const WORKERS_PER_TYPE: usize = 2;

/// A job in a worker's hands.
struct Held {
    job: pb::Job,
    lease: Lease,
    result: pb::JobResult,
}

pub fn start(run: &Rc<Run>) {
    for _ in 0..WORKERS_PER_TYPE {
        spawn_local(poll(run.clone(), RESERVE));
        spawn_local(poll(run.clone(), PAY));
        spawn_local(stream(run.clone(), SETTLE));
    }
}

fn demand(job_type: &str) -> pb::LeaseJobsRequest {
    pb::LeaseJobsRequest { r#type: job_type.into(), max_jobs: 8, wait: seconds(0.5), lease: LEASE.try_into().ok() }
}

fn verdict(receipt: pb::JobReceipt) -> Option<Verdict> {
    receipt.refusal.map_or(Some(Ok(receipt.revision)), |refusal| is_final(&refusal).then_some(Err(refusal)))
}

async fn poll(run: Rc<Run>, job_type: &str) {
    loop {
        let asked = Instant::now();
        let leased = run.insist(Door::Any, async |to| to.jobs().lease_jobs(demand(job_type)).await).await;
        for job in leased.map(|leased| leased.jobs).unwrap_or_default() {
            spawn_local(work(run.clone(), Held::new(&run, job, asked)));
        }
    }
}

async fn work(run: Rc<Run>, held: Held) {
    let case = &held.job.case_id;
    match fastrand::u8(..60) {
        _ if run.calm.get() => {}
        0 => return run.ledger.borrow_mut().saw(Race::WorkerVanished),
        1 | 2 => {
            let superseded = run.until(|ledger| ledger.cases[case].is_superseded(&held.lease));
            if timeout(LEASE * 3, superseded).await.is_ok() {
                run.ledger.borrow_mut().saw(Race::WorkerAnsweredLate);
            }
            return report_and_race(&run, &held).await;
        }
        _ => {}
    }
    // A job's next holder takes its time, so that a late result finds the job open and only the fence can stop it.
    if run.ledger.borrow().cases[case].leases.iter().any(|other| other.is_for_same_attempt(&held.lease)) {
        pause(200..=400).await;
    }
    report_and_race(&run, &held).await;
}

/// The result of `RESERVE` opens the receiver and the fan-out, so the event and any cancel are sent just then.
async fn report_and_race(run: &Run, held: &Held) {
    let (case, inputs) = (&held.job.case_id, json_out(&held.job.inputs));
    if held.job.r#type != RESERVE {
        return held.report(run).await;
    }
    let cancel = async {
        if inputs["cancel"] == true {
            run.cancel(case).await;
        }
    };
    let others =
        async { tokio::join!(after_a_moment(40, run.confirm(case, &inputs["key"])), after_a_moment(40, cancel)) };
    // On a slow machine the result would always lose, so it sometimes gets to finish first.
    if fastrand::u8(..3) == 0 {
        held.report(run).await;
        others.await;
    } else {
        tokio::join!(after_a_moment(10, held.report(run)), others);
    }
}

async fn after_a_moment(most_milliseconds: u64, work: impl Future<Output = ()>) {
    pause(0..=most_milliseconds).await;
    work.await;
}

async fn stream(run: Rc<Run>, job_type: &str) {
    loop {
        let mut unanswered = HashMap::new();
        // A stream from a paused replica never ends by itself.
        timeout(LEASE * 2, stream_until_broken(&run, job_type, &mut unanswered)).await.ok();
        for held in unanswered.into_values() {
            let run = run.clone();
            spawn_local(async move { held.report(&run).await });
        }
        pause(10..=100).await;
    }
}

async fn stream_until_broken(run: &Run, job_type: &str, unanswered: &mut HashMap<String, Held>) -> Option<()> {
    let (asked, (requests, outgoing)) = (Instant::now(), tokio::sync::mpsc::unbounded_channel());
    requests.send(pb::WorkJobsRequest { subscribe: Some(demand(job_type)), results: Vec::new() }).ok()?;
    let mut replies = run.doors.any().jobs().work_jobs(UnboundedReceiverStream::new(outgoing)).await.ok()?.into_inner();
    loop {
        let reply = replies.message().await.ok()??;
        for job in reply.jobs {
            let held = Held::new(run, job, asked);
            let results = vec![held.result.clone()];
            unanswered.insert(held.job.token.clone(), held);
            requests.send(pb::WorkJobsRequest { subscribe: None, results }).ok()?;
        }
        for receipt in reply.receipts {
            let token = receipt.token.clone();
            if let Some(verdict) = verdict(receipt) {
                unanswered.remove(&token)?.told(run, &verdict);
            }
        }
    }
}

impl Held {
    fn new(run: &Run, job: pb::Job, asked: Instant) -> Self {
        let mut ledger = run.ledger.borrow_mut();
        let (tag, obligation) = (ledger.new_id("lease"), job.obligation_id.clone());
        let result = match fastrand::u8(..12) {
            0 => job_result::Result::Failure(pb::JobFailure { error: tag.clone(), no_retry: fastrand::u8(..4) == 0 }),
            _ => job_result::Result::Output(json!({"tag": tag}).to_string().as_str().into()),
        };
        let lease = Lease { tag, obligation, attempt: job.attempt, asked, received: Instant::now() };
        ledger.case(&job.case_id).leases.push(lease.clone());
        Self {
            result: pb::JobResult { token: job.token.clone(), result: Some(result), ..Default::default() },
            job,
            lease,
        }
    }

    async fn report(&self, run: &Run) {
        let request = pb::ReportJobsRequest { results: vec![self.result.clone()] };
        let verdict = loop {
            let reply = run.insist(Door::Any, async |to| to.jobs().report_jobs(request.clone()).await).await;
            match reply.map_or_else(|refusal| Some(Err(refusal)), |mut reply| reply.receipts.pop().and_then(verdict)) {
                Some(verdict) => break verdict,
                None => pause(50..=300).await,
            }
        };
        self.told(run, &verdict);
    }

    fn told(&self, run: &Run, verdict: &Verdict) {
        run.ledger.borrow_mut().told(&self.job.case_id, &self.lease.tag, verdict);
    }
}
