//! `casework job`.

use casework_proto as pb;

use super::Client;
use crate::input::{self, JsonArgument};
use crate::render::{self, time};
use crate::terminal::{Reported, Text, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Take jobs of one type, oldest first
    Lease {
        r#type: String,
        /// How long to wait if there are none
        #[arg(long, value_name = "DURATION", value_parser = input::duration)]
        wait: Option<prost_types::Duration>,
        /// How long you have before the jobs go to another worker
        #[arg(long, value_name = "DURATION", value_parser = input::duration, default_value = "30s")]
        lease: prost_types::Duration,
        /// How many to take
        #[arg(long, value_name = "N", default_value_t = 1)]
        max: u32,
    },
    /// Report a job's outputs
    Complete {
        #[arg(value_name = "TOKEN")]
        job: String,
        /// A JSON object, @FILE or - for standard input
        #[arg(long, value_name = "JSON", default_value = "{}")]
        output: JsonArgument,
    },
    /// Report that an attempt failed
    Fail {
        #[arg(value_name = "TOKEN")]
        job: String,
        /// What went wrong, for an operator to read
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        error: String,
        /// Raise an incident now, whatever the retry policy allows
        #[arg(long)]
        no_retry: bool,
    },
    /// Extend leases. Exits with 1 if one was lost
    Renew {
        #[arg(value_name = "TOKEN", required = true)]
        jobs: Vec<String>,
        /// How long from now they last
        #[arg(long, value_name = "DURATION", value_parser = input::duration, default_value = "30s")]
        lease: prost_types::Duration,
    },
    /// Stop the leasing of a job type. Its jobs keep queueing
    Hold {
        r#type: String,
        /// Why, for other operators to read
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Resume the leasing of a job type
    Release { r#type: String },
    /// List the job types that have jobs or are held
    Types,
}

impl Command {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let mut service = client.jobs();
        match self {
            Self::Lease { r#type, wait, lease, max } => {
                let none = text!("No job of type {type} is free. `casework job types` lists what there is.");
                let request = pb::LeaseJobsRequest { r#type, max_jobs: max, wait, lease: Some(lease) };
                let leased = service.lease_jobs(request).await?.into_inner();
                let jobs = || Text::blocks(leased.jobs.iter().map(readable));
                client.show(&leased, || if leased.jobs.is_empty() { none } else { jobs() });
            }
            Self::Complete { job, output } => {
                let request = pb::CompleteJobRequest { token: job, output: Some(output.read()?) };
                let reply = service.complete_job(request).await?.into_inner();
                client.show(&reply, || match reply.rejection.as_str() {
                    "" => text!("Completed the job, at revision {} of its case.", reply.revision).good(),
                    why => {
                        text!("Recorded at revision {}, but the output was unusable: {why}", reply.revision).notable()
                    }
                });
            }
            Self::Fail { job, error, no_retry } => {
                let reply = service.fail_job(pb::FailJobRequest { token: job, error, no_retry }).await?.into_inner();
                client.show(&reply, || text!("Recorded the failure, at revision {} of its case.", reply.revision));
            }
            Self::Renew { jobs, lease } => {
                let request = pb::RenewLeasesRequest { tokens: jobs.clone(), lease: Some(lease) };
                let reply = service.renew_leases(request).await?.into_inner();
                let renewed = text!("renewed until {}", time::both(reply.lease_expire_time)).good();
                let fate = |job| if reply.lost_tokens.contains(job) { text!("lost").bad() } else { renewed.clone() };
                client.show(&reply, || Text::columns(jobs.iter().map(|job| [job.into(), fate(job)])));
                Reported::unless(reply.lost_tokens.is_empty())?;
            }
            Self::Hold { r#type, reason } => {
                let held =
                    text!("Jobs of type {type} are held until `casework job release {}`.", render::word(&r#type));
                let request = pb::HoldJobsRequest { r#type, release: false, reason: reason.unwrap_or_default() };
                client.show(service.hold_jobs(request).await?.get_ref(), || held);
            }
            Self::Release { r#type } => {
                let released = text!("Jobs of type {type} can be leased.");
                let request = pb::HoldJobsRequest { r#type, release: true, reason: String::new() };
                client.show(service.hold_jobs(request).await?.get_ref(), || released);
            }
            Self::Types => {
                let listed = service.list_job_types(pb::ListJobTypesRequest {}).await?.into_inner();
                client.show(&listed, || types(&listed.types));
            }
        }
        Ok(())
    }
}

fn readable(job: &pb::Job) -> Text {
    let facts = render::facts([
        ("Job", Text::from(&job.obligation_id).bold() + text!(", attempt {}", job.attempt)),
        ("Case", text!("{} of {}", job.case_id, job.workflow_id)),
        ("Token", (&job.token).into()),
        ("Lease ends", time::both(job.lease_expire_time).into()),
        ("Idempotency key", (&job.idempotency_key).into()),
    ]);
    let complete = text!("casework job complete {} --output '{{…}}'", render::word(&job.token)).command();
    Text::blocks([facts, render::data(job.inputs.as_ref()).under("Inputs"), complete])
}

fn types(types: &[pb::JobType]) -> Text {
    let row = |listed: &pb::JobType| {
        let held = match (listed.held_by.as_str(), listed.hold_reason.as_str()) {
            ("", _) => Text::default(),
            (holder, "") => text!("by {holder}"),
            (holder, reason) => text!("by {holder}: {}", render::clipped(reason, 80)),
        };
        [(&listed.r#type).into(), text!("{}", listed.waiting), text!("{}", listed.leased), held.notable()]
    };
    if types.is_empty() {
        text!("No jobs.")
    } else {
        Text::table(["TYPE", "WAITING", "LEASED", "HELD"], types.iter().map(row))
    }
}
