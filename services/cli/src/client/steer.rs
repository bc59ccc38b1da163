//! The commands by which an operator changes one case.

use anyhow::bail;
use casework_core::refusal::{Reason, Refusal};
use casework_proto::{self as pb, obligation::Kind};
use casework_wire::refusal;

use super::Client;
use super::paging::LARGEST_PAGE;
use super::reply::{Change, DryRun, request};
use crate::input::{self, JsonArgument};
use crate::render;
use crate::terminal::{Text, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Overwrite top-level keys of a case's data
    Patch {
        id: String,
        /// The keys to write: a JSON object, @FILE or - for standard input
        #[arg(long, value_name = "JSON")]
        data: JsonArgument,
        #[command(flatten)]
        change: Change,
    },
    /// End a case and withdraw everything that it owes
    Cancel {
        id: String,
        #[command(flatten)]
        change: Change,
    },
    /// Retry the work that an incident stopped, supply its outputs, or fail the case
    Resolve {
        id: String,
        /// The incident's id. It may be left out if the case has only one
        incident: Option<String>,
        #[command(flatten)]
        resolution: Resolution,
        #[command(flatten)]
        change: Change,
    },
    /// Move a case to another version of its workflow
    Migrate {
        id: String,
        #[command(flatten)]
        migration: Migration,
        #[command(flatten)]
        change: Change,
    },
    /// Erase a closed case for good, leaving only an audit record
    Purge {
        id: String,
        /// Why, for the audit record. It outlives the case, so keep personal data out of it
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
        #[command(flatten)]
        dry_run: DryRun,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Resolution {
    /// Try again, from the case data as it is now
    #[arg(long)]
    retry: bool,
    /// Go on as if the node had given these outputs: a JSON object, @FILE or -
    #[arg(long, value_name = "JSON")]
    outputs: Option<JsonArgument>,
    /// End the whole case as failed
    #[arg(long)]
    fail: bool,
}

#[derive(clap::Args)]
pub struct Migration {
    /// The version to move to
    #[arg(long, value_name = "VERSION")]
    to: u32,
    /// The new id of a node. May be repeated; other nodes keep theirs
    #[arg(long = "map", value_name = "OLD=NEW", value_parser = input::pair)]
    nodes: Vec<(String, String)>,
}

impl From<Migration> for pb::Migration {
    fn from(migration: Migration) -> Self {
        Self { version: migration.to, nodes: migration.nodes.into_iter().collect() }
    }
}

impl Command {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let mut cases = client.cases();
        match self {
            Self::Patch { id, data, change } => {
                let request = request!(client, change, PatchCaseRequest { case_id: id, data: Some(data.read()?) });
                client.show_reply(cases.patch_case(request).await?.get_ref(), change.dry_run, "patched the case");
            }
            Self::Cancel { id, change } => {
                let request = request!(client, change, CancelCaseRequest { case_id: id });
                client.show_reply(cases.cancel_case(request).await?.get_ref(), change.dry_run, "cancelled the case");
            }
            Self::Resolve { id, incident, resolution, change } => {
                let incident_id = match incident {
                    Some(incident) => incident,
                    None => only_incident(client, &id).await?,
                };
                let done = format!("resolved {incident_id}");
                let outputs = resolution.outputs.as_ref().map(JsonArgument::read).transpose()?;
                let resolution = match resolution {
                    Resolution { retry: true, .. } => pb::Resolution::Retry,
                    Resolution { fail: true, .. } => pb::Resolution::Fail,
                    _ => pb::Resolution::Supply,
                } as i32;
                let request =
                    request!(client, change, ResolveIncidentRequest { case_id: id, incident_id, resolution, outputs });
                client.show_reply(cases.resolve_incident(request).await?.get_ref(), change.dry_run, &done);
            }
            Self::Migrate { id, migration, change } => {
                let headline = change.dry_run.headline(&format!("moved the case to version {}", migration.to));
                let request =
                    request!(client, change, MigrateCaseRequest { case_id: id, migration: Some(migration.into()) });
                let moved = cases.migrate_case(request).await?.into_inner();
                client.show(&moved, || Text::blocks([headline, migrated(&moved, change.dry_run)]));
            }
            Self::Purge { id, reason, dry_run } => {
                let headline = dry_run.headline(&format!("erased case {id}"));
                let (reason, validate_only) = (reason.unwrap_or_default(), dry_run.validate_only);
                let purged = cases.purge_case(pb::PurgeCaseRequest { case_id: id, reason, validate_only }).await?;
                client.show(purged.get_ref(), || headline);
            }
        }
        Ok(())
    }
}

async fn only_incident(client: &Client, case: &str) -> anyhow::Result<String> {
    if let Some(incident) = resolved_before(client, case).await? {
        return Ok(incident);
    }
    let request = pb::GetCaseRequest { case_id: case.to_owned(), ..Default::default() };
    let owed = client.cases().get_case(request).await?.into_inner().view.unwrap_or_default().obligations;
    let incidents: Vec<_> = owed.iter().filter(|owed| matches!(owed.kind, Some(Kind::Incident(_)))).collect();
    match incidents[..] {
        [] => Err(refusal::to_status(&Refusal::state(Reason::NotOffered, "the case has no open incident")).into()),
        [only] => Ok(only.id.clone()),
        _ => {
            let ids: Vec<_> = incidents.iter().map(|incident| render::word(&incident.id)).collect();
            bail!("case {case} has {} incidents; name one of them: {}", ids.len(), ids.join(" "))
        }
    }
}

/// The incident that this request id has resolved already. A repeat must name it again, and not one raised since.
async fn resolved_before(client: &Client, case: &str) -> anyhow::Result<Option<String>> {
    let mut request =
        pb::ListHistoryRequest { case_id: case.to_owned(), page_size: LARGEST_PAGE, page_token: String::new() };
    while !client.request_id.is_empty() {
        let page = client.cases().list_history(request.clone()).await?.into_inner();
        let repeated = page.entries.into_iter().filter(|entry| entry.request_id == client.request_id);
        let resolved = repeated.flat_map(|entry| entry.events).find(|event| event.r#type == "incident_resolved");
        if resolved.is_some() || page.next_page_token.is_empty() {
            return Ok(resolved.map(|event| event.obligation_id));
        }
        request.page_token = page.next_page_token;
    }
    Ok(None)
}

fn migrated(moved: &pb::MigrateCaseResponse, dry_run: DryRun) -> Text {
    let fates = [
        (text!("kept"), &moved.kept),
        (text!("added").good(), &moved.added),
        (text!("withdrawn").bad(), &moved.withdrawn),
    ];
    let rows = fates.iter().flat_map(|(fate, ids)| ids.iter().map(|id| [fate.clone(), id.into()]));
    let (fates, after) = (Text::columns(rows).under("Obligations"), render::view::whole(moved.view.as_ref()));
    if !dry_run.validate_only {
        return Text::blocks([fates, after]);
    }
    Text::blocks([fates, render::view::whole(moved.previous_view.as_ref()).under("Before"), after.under("After")])
}
