//! Timing, and the load that several measurements share.

use std::time::{Duration, Instant};

use casework_proto::{self as pb, job_result};
use casework_tests::{Client, Cluster};
use futures::StreamExt;
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnboundedReceiverStream;

#[derive(Default)]
pub struct Latencies(pub Vec<Duration>);

impl Latencies {
    /// Times each of this many calls, made one after the other.
    pub async fn of(count: usize, mut call: impl AsyncFnMut(usize)) -> Self {
        let mut latencies = Self::default();
        for at in 0..count {
            latencies.time(call(at)).await;
        }
        latencies
    }

    pub async fn time<T>(&mut self, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        let done = work.await;
        self.0.push(began.elapsed());
        done
    }

    pub fn millis(&mut self, quantile: f64) -> f64 {
        self.0.sort();
        self.0[((self.0.len() - 1) as f64 * quantile) as usize].as_secs_f64() * 1000.0
    }

    pub fn summary(&mut self) -> String {
        format!("p50 {:.2} ms, p99 {:.2} ms", self.millis(0.5), self.millis(0.99))
    }
}

/// Does something for each number of a range, many at a time.
pub async fn for_all(range: std::ops::Range<usize>, each: impl AsyncFn(usize)) {
    futures::stream::iter(range).for_each_concurrent(256, |at| each(at)).await;
}

/// A worker that gives each job's inputs back as its output.
pub fn echo_worker(client: &Client, job_type: &str) -> JoinHandle<()> {
    let (mut jobs, (requests, outgoing)) = (client.jobs(), tokio::sync::mpsc::unbounded_channel());
    let subscribe = Some(pb::LeaseJobsRequest { r#type: job_type.into(), max_jobs: 1000, ..Default::default() });
    tokio::spawn(async move {
        requests.send(pb::WorkJobsRequest { subscribe, results: Vec::new() }).unwrap();
        let mut replies = jobs.work_jobs(UnboundedReceiverStream::new(outgoing)).await.unwrap().into_inner();
        while let Ok(Some(pb::WorkJobsResponse { jobs, receipts })) = replies.message().await {
            assert!(receipts.iter().all(|receipt| receipt.refusal.is_none()), "{receipts:?}");
            let echo = |job: pb::Job| pb::JobResult {
                token: job.token,
                result: job.inputs.map(job_result::Result::Output),
                traceparent: job.traceparent,
            };
            if !jobs.is_empty() {
                requests
                    .send(pb::WorkJobsRequest { subscribe: None, results: jobs.into_iter().map(echo).collect() })
                    .unwrap();
            }
        }
    })
}

/// The CPU time so far and the resident MiB of all the cluster's processes, without a database server.
pub fn usage(cluster: &mut Cluster) -> (Duration, u64) {
    let of = |id: u32| {
        let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap();
        let fields: Vec<u64> =
            stat.rsplit_once(')').unwrap().1.split_whitespace().map(|field| field.parse().unwrap_or(0)).collect();
        (fields[11] + fields[12], fields[21])
    };
    let (ticks, pages) = cluster
        .processes()
        .filter_map(|process| process.id())
        .map(of)
        .fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1));
    (Duration::from_millis(ticks * 10), pages / 256)
}
