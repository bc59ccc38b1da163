//! `casework bulk`: one action on every open case that matches a filter, a page at a time.

use casework_proto as pb;
use indicatif::{ProgressBar, ProgressStyle};

use super::filter::Filter;
use super::reply::DryRun;
use super::steer::Migration;
use super::{Client, failure};
use crate::render::counted;
use crate::terminal::{self, Reported, Text, text};

/// Small enough that the bar moves several times a second at the default rate.
const PAGE: u32 = 100;
const REFUSALS_SHOWN: usize = 20;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Retry the incidents of the cases that match
    Retry(Selection),
    /// Cancel the cases that match
    Cancel {
        /// Needed to cancel with no filter
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        selection: Selection,
    },
    /// Move the cases that match to another version
    #[command(mut_arg("workflow", |workflow| workflow.required(true)))]
    Migrate {
        #[command(flatten)]
        migration: Migration,
        #[command(flatten)]
        selection: Selection,
    },
}

#[derive(clap::Args)]
pub struct Selection {
    #[command(flatten)]
    dry_run: DryRun,
    /// Why, for each case's history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// Take at most this many cases a second
    #[arg(long, value_name = "N", default_value_t = 500, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    #[command(flatten)]
    filter: Filter,
}

impl Command {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let all = matches!(self, Self::Cancel { all: true, .. });
        let (action, done, migration, selection) = match self {
            Self::Retry(selection) => (pb::BulkAction::Retry, "retried", None, selection),
            Self::Cancel { selection, .. } => (pb::BulkAction::Cancel, "cancelled", None, selection),
            Self::Migrate { migration, selection } => {
                (pb::BulkAction::Migrate, "moved", Some(migration.into()), selection)
            }
        };
        let request = pb::BulkUpdateCasesRequest {
            filter: Some(selection.filter.try_into()?),
            all,
            action: action.into(),
            migration,
            reason: selection.reason.unwrap_or_default(),
            validate_only: selection.dry_run.validate_only,
            max_per_second: selection.rate,
            page_size: selection.rate.min(PAGE),
            page_token: String::new(),
        };
        let all = every_page(client, request).await?;
        client.show(&all, || readable(&all.results, selection.dry_run, done));
        Reported::unless(all.results.iter().all(|result| result.refusal.is_none()))
    }
}

async fn every_page(
    client: &Client,
    mut request: pb::BulkUpdateCasesRequest,
) -> anyhow::Result<pb::BulkUpdateCasesResponse> {
    let bar = progress_bar(client, &request).await?;
    let mut all = pb::BulkUpdateCasesResponse::default();
    loop {
        let reply = client.cases().bulk_update_cases(request.clone()).await.inspect_err(|_| {
            bar.finish_and_clear();
            if !all.results.is_empty() {
                terminal::note(text!("Stopped after {}. It is safe to run again.", counted(all.results.len(), "case")));
            }
        });
        let page = reply?.into_inner();
        bar.inc(page.results.len() as u64);
        all.results.extend(page.results);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            bar.finish_and_clear();
            return Ok(all);
        }
    }
}

/// The cases are counted only where someone sees the bar.
async fn progress_bar(client: &Client, update: &pb::BulkUpdateCasesRequest) -> anyhow::Result<ProgressBar> {
    let bar =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("{bar:40} {pos}/{len} cases, {eta} left")?);
    if !bar.is_hidden() {
        let mut filter = update.filter.clone().unwrap_or_default();
        filter.set_status(pb::CaseStatus::Open);
        if update.action() == pb::BulkAction::Retry {
            filter.set_owner(pb::Owner::Operator);
        }
        let request = pb::ListCasesRequest { filter: Some(filter), page_size: 1, count: true, ..Default::default() };
        // An operator who may not list cases still gets the work done, with no total.
        if let Ok(counted) = client.cases().list_cases(request).await {
            bar.set_length(counted.get_ref().total.into());
        }
    }
    Ok(bar)
}

fn readable(results: &[pb::BulkResult], dry_run: DryRun, done: &str) -> Text {
    let refused: Vec<_> =
        results.iter().filter_map(|result| Some((&result.case_id, result.refusal.as_ref()?))).collect();
    let changed = results.iter().filter(|result| result.revision > 0).count();
    let mut lines = vec![dry_run.headline(&format!("{done} {}", counted(changed, "case")))];
    let unchanged = results.len().saturating_sub(changed + refused.len());
    if unchanged > 0 {
        lines.push(text!("{} needed nothing.", counted(unchanged, "case")));
    }
    let shown = refused.iter().take(REFUSALS_SHOWN);
    lines.extend(shown.map(|(case, refusal)| text!("{case}: ") + failure::refused(refusal)));
    if refused.len() > REFUSALS_SHOWN {
        lines.push(text!("{} were refused in all; --json lists each.", refused.len()));
    }
    Text::lines(lines)
}
