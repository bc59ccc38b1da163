//! The flags that pick cases.

use casework_proto as pb;
use clap::builder::NonEmptyStringValueParser as NonEmpty;

use crate::input;

// An empty value or a zero would match every case, so an unset shell variable is refused here.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filter {
    /// Of this workflow
    #[arg(long, value_name = "ID", value_parser = NonEmpty::new())]
    workflow: Option<String>,
    /// On this version
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    version: Option<u32>,
    /// Open, or ended in this way
    #[arg(long)]
    status: Option<Status>,
    /// Waiting for this kind of actor
    #[arg(long)]
    owner: Option<Owner>,
    /// Owing something at this node
    #[arg(long, value_name = "ID", value_parser = NonEmpty::new())]
    node: Option<String>,
    /// Completed with this outcome
    #[arg(long, value_parser = NonEmpty::new())]
    outcome: Option<String>,
    /// With an open incident of this code, or with --status failed, failed at one
    #[arg(long, value_name = "CODE", value_parser = NonEmpty::new())]
    error_code: Option<String>,
    /// Started at or after this time: 2025-03-01T09:30:00Z, 2025-03-01, or 2h for 2 hours ago
    #[arg(long, value_name = "TIME", value_parser = input::instant)]
    created_after: Option<prost_types::Timestamp>,
    /// Started before this time
    #[arg(long, value_name = "TIME", value_parser = input::instant)]
    created_before: Option<prost_types::Timestamp>,
    /// With this label. May be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = input::pair)]
    labels: Vec<(String, String)>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Status {
    Open = pb::CaseStatus::Open as isize,
    Completed = pb::CaseStatus::Completed as isize,
    Failed = pb::CaseStatus::Failed as isize,
    Cancelled = pb::CaseStatus::Cancelled as isize,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Owner {
    Person = pb::Owner::Person as isize,
    System = pb::Owner::System as isize,
    External = pb::Owner::External as isize,
    Operator = pb::Owner::Operator as isize,
    Terminal = pb::Owner::Terminal as isize,
}

impl TryFrom<Filter> for pb::CaseFilter {
    type Error = anyhow::Error;

    fn try_from(filter: Filter) -> anyhow::Result<Self> {
        Ok(Self {
            workflow_id: filter.workflow.unwrap_or_default(),
            version: filter.version.unwrap_or_default(),
            status: filter.status.map_or(0, |status| status as i32),
            owner: filter.owner.map_or(0, |owner| owner as i32),
            node_id: filter.node.unwrap_or_default(),
            outcome: filter.outcome.unwrap_or_default(),
            error_code: filter.error_code.unwrap_or_default(),
            created_after: filter.created_after,
            created_before: filter.created_before,
            labels: input::labels(filter.labels)?,
        })
    }
}
