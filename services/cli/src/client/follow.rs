//! `casework case watch` and `casework feed`. Once a stream has begun, it resumes by itself after a server's restart.

use casework_proto as pb;
use casework_wire::json::to_json;
use tonic::Status;

use super::Client;
use super::failure::Outage;
use crate::render;
use crate::terminal::{self, Text, text};

#[derive(clap::Args)]
pub struct Watch {
    id: String,
    /// Begin after this revision, or with 0, at the start [default: begin with the latest]
    #[arg(long, value_name = "REVISION")]
    after: Option<u32>,
}

impl Watch {
    pub async fn run(mut self, client: &Client) -> anyhow::Result<()> {
        let mut outage = None;
        while let Err(status) = self.stream(client, &mut outage).await {
            outage.as_mut().ok_or_else(|| status.clone())?.wait(status, &client.server).await?;
        }
        Ok(())
    }

    /// Prints revisions until the case is over. `outage` is set once the server has been reached.
    async fn stream(&mut self, client: &Client, outage: &mut Option<Outage>) -> Result<(), Status> {
        let request = pb::WatchCaseRequest { case_id: self.id.clone(), after_revision: self.after };
        let mut revisions = client.cases().watch_case(request).await?.into_inner();
        outage.get_or_insert_default().end();
        while let Some(revision) = revisions.message().await? {
            self.after = revision.entry.as_ref().map(|entry| entry.revision).or(self.after);
            if client.json {
                terminal::print_json_line(&to_json(&revision));
            } else {
                let entry = revision.entry.iter().map(render::history::entry);
                let phase = revision.view.iter().map(|view| (text!("now ") + render::view::phase(view)).indented());
                terminal::print(Text::lines(entry.chain(phase)));
            }
            if revision.view.is_some_and(|view| view.outcome.is_some()) {
                return Ok(());
            }
        }
        // A stream also ends when its server stops.
        let request = pb::GetCaseRequest { case_id: self.id.clone(), ..Default::default() };
        let view = client.cases().get_case(request).await?.into_inner().view.unwrap_or_default();
        if view.outcome.is_some() && self.after >= Some(view.revision) { Ok(()) } else { Err(ended()) }
    }
}

#[derive(clap::Args)]
pub struct Feed {
    /// Go on after this cursor [default: begin with the next change to commit]
    #[arg(long, allow_hyphen_values = true)]
    cursor: Option<String>,
    /// Begin with the oldest change that is stored
    #[arg(long, conflicts_with = "cursor")]
    from_start: bool,
    /// Only events of this type, such as task_opened. May be repeated
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
    /// Only cases of this workflow. May be repeated
    #[arg(long = "workflow", value_name = "ID")]
    workflows: Vec<String>,
}

impl Feed {
    pub async fn run(mut self, client: &Client) -> anyhow::Result<()> {
        let outcome = tokio::select! {
            status = self.follow(client) => Err(status.into()),
            interrupted = tokio::signal::ctrl_c() => interrupted.map_err(anyhow::Error::from),
        };
        if let Some(cursor) = self.cursor.filter(|_| outcome.is_ok() && !client.json) {
            terminal::note(text!("To go on from here, add --cursor {}", render::word(&cursor)).dim());
        }
        outcome
    }

    async fn follow(&mut self, client: &Client) -> Status {
        let mut outage = None;
        loop {
            let status = self.stream(client, &mut outage).await.err().unwrap_or_else(ended);
            // Before the first cursor, another stream would silently skip what committed in between.
            let Some(outage) = &mut outage else { return status };
            if let Err(status) = outage.wait(status, &client.server).await {
                return status;
            }
        }
    }

    /// Prints changes until the stream ends. `outage` is set once there is a place to resume from.
    async fn stream(&mut self, client: &Client, outage: &mut Option<Outage>) -> Result<(), Status> {
        let request = pb::StreamChangesRequest {
            cursor: self.cursor.clone().unwrap_or_default(),
            from_start: self.from_start && self.cursor.is_none(),
            event_types: self.types.clone(),
            workflow_ids: self.workflows.clone(),
        };
        let mut stretches = client.cases().stream_changes(request).await?.into_inner();
        if self.cursor.is_some() || self.from_start {
            outage.get_or_insert_default().end();
        }
        while let Some(stretch) = stretches.message().await? {
            if client.json {
                terminal::print_json_line(&to_json(&stretch));
            } else {
                stretch.changes.iter().flat_map(render::history::change).for_each(terminal::print);
            }
            self.cursor = Some(stretch.cursor);
            outage.get_or_insert_default();
        }
        Ok(())
    }
}

fn ended() -> Status {
    Status::unavailable("the server ended the stream")
}
