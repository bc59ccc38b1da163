//! `casework publish` and `casework workflow`.

use std::path::PathBuf;

use anyhow::Context;
use casework_core::validate::DefinitionLimits;
use casework_proto as pb;

use super::Client;
use super::paging::Paging;
use super::reply::DryRun;
use crate::offline::Checked;
use crate::terminal::{self, Reported, Text, text};
use crate::{input, render};

#[derive(clap::Args)]
pub struct Publish {
    /// A workflow-v1 definition, or - for standard input
    file: PathBuf,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Publish {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let Self { file, dry_run } = self;
        let text = input::read_text(&file, pb::MAX_MESSAGE_BYTES)
            .with_context(|| format!("cannot read {}", file.display()))?;
        if !client.json {
            // The limits are the server's settings, so it alone applies them.
            let checked = Checked::text(&file, text.clone(), &DefinitionLimits::UNLIMITED);
            if !checked.problems.is_empty() {
                terminal::note(checked.report());
            }
            Reported::unless(checked.is_publishable())?;
        }
        let request =
            pb::PublishWorkflowRequest { definition: Some(text.into()), validate_only: dry_run.validate_only };
        let reply = client.workflows().publish_workflow(request).await?.into_inner();
        let pb::WorkflowVersion { workflow_id, version, .. } = reply.workflow.clone().unwrap_or_default();
        client.show(&reply, || match (dry_run.validate_only, reply.created) {
            (true, _) => dry_run.headline(&format!("published {workflow_id}")),
            (false, true) => dry_run.headline(&format!("published {workflow_id} as version {version}")),
            (false, false) => text!("Version {version} of {workflow_id} has this content, and is now the current one."),
        });
        Ok(())
    }
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the current version of each workflow
    List(Paging),
    /// Show one version, with its start form and where its cases wait
    Show {
        workflow: String,
        /// The version [default: the current one]
        #[arg(long, value_name = "N")]
        version: Option<u32>,
        /// Also count the open cases at each node
        #[arg(long)]
        count: bool,
        /// Print only the definition, ready to edit and publish
        #[arg(long, conflicts_with = "count")]
        definition: bool,
    },
    /// List a workflow's versions, newest first
    Versions {
        workflow: String,
        #[command(flatten)]
        paging: Paging,
    },
}

impl Command {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        match self {
            Self::List(paging) => list(client, "", paging).await,
            Self::Versions { workflow, paging } => list(client, &workflow, paging).await,
            Self::Show { workflow, version, count, definition } => {
                let version = version.unwrap_or_default();
                let request = pb::GetWorkflowRequest { workflow_id: workflow, version, count_cases: count };
                let found = client.workflows().get_workflow(request).await?.into_inner();
                if definition {
                    terminal::print_json(&render::parsed(found.definition.as_ref()));
                } else {
                    client.show(&found, || readable(&found));
                }
                Ok(())
            }
        }
    }
}

async fn list(client: &Client, workflow: &str, paging: Paging) -> anyhow::Result<()> {
    let fetch = async |page_size, page_token| {
        let request = pb::ListWorkflowsRequest { workflow_id: workflow.to_owned(), page_size, page_token };
        client.workflows().list_workflows(request).await
    };
    let row = |listed: &pb::WorkflowVersion| {
        let current = if listed.current && !workflow.is_empty() { " (current)" } else { "" };
        [
            (&listed.workflow_id).into(),
            text!("{}{current}", listed.version),
            render::clipped(&listed.name, 60).into(),
            render::time::relative(listed.publish_time).into(),
            (&listed.published_by).into(),
        ]
    };
    let header = ["WORKFLOW", "VERSION", "NAME", "PUBLISHED", "BY"];
    let none = match workflow {
        "" => "No workflows. Publish one with `casework publish FILE`.",
        _ => "No such workflow. `casework workflow list` shows those that there are.",
    };
    paging.list(client, fetch, none, |page| Text::table(header, page.workflows.iter().map(row))).await
}

fn readable(found: &pb::GetWorkflowResponse) -> Text {
    let workflow = found.workflow.clone().unwrap_or_default();
    let definition = render::parsed(found.definition.as_ref());
    let current = if workflow.current { "current" } else { "not current" };
    let node = |node: &serde_json::Value| {
        let [id, kind, name] = ["id", "type", "name"].map(|key| node[key].as_str().unwrap_or_default());
        let waiting = found.waiting_cases.get(id).map(|cases| text!("{cases} waiting").notable());
        [id.into(), Text::from(kind).dim(), render::clipped(name, 60).into(), waiting.unwrap_or_default()]
    };
    let form = found.view.as_ref().and_then(|view| view.blocking_interaction.as_ref()?.form.as_ref());
    let form = render::form::Form::of(form);
    let start = format!("casework case start {} --input {}", render::word(&workflow.workflow_id), form.example());
    Text::blocks([
        render::facts([
            (
                "Workflow",
                Text::from(&workflow.workflow_id).bold() + text!(", version {} ({current})", workflow.version),
            ),
            ("Name", (&workflow.name).into()),
            ("Published", text!("{} by {}", render::time::both(workflow.publish_time), workflow.published_by)),
            ("Digest", (&workflow.digest).into()),
        ]),
        Text::paragraph(definition["description"].as_str().unwrap_or_default()),
        Text::columns(definition["nodes"].as_array().into_iter().flatten().map(node)).under("Nodes"),
        form.fields().under("Start form"),
        if workflow.current { Text::from(start).command() } else { Text::default() },
    ])
}
