//! `casework task`.

use casework_core::refusal::Reason;
use casework_proto as pb;
use tonic::Status;

use super::paging::Paging;
use super::reply::{Change, request};
use super::{Client, failure};
use crate::input::JsonArgument;
use crate::render::{self, time};
use crate::terminal::{Text, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the open tasks that you may answer, most urgent first
    List {
        /// Only this case's tasks
        #[arg(long, value_name = "ID")]
        case: Option<String>,
        /// Also those that you may read but not answer
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        paging: Paging,
    },
    /// Show a task with its form
    Show { task: String },
    /// Answer a task
    Answer {
        #[command(flatten)]
        answer: Answer,
        #[command(flatten)]
        change: Change,
    },
    /// Take a task for yourself alone
    Claim {
        task: String,
        #[command(flatten)]
        change: Change,
    },
    /// Give a claimed task back
    Release {
        task: String,
        #[command(flatten)]
        change: Change,
    },
    /// Replace a task's assignee and groups
    Assign {
        task: String,
        /// The one person that it is for
        #[arg(long, visible_alias = "to", value_name = "SUBJECT", required_unless_present = "groups")]
        assignee: Option<String>,
        /// A group whose members may answer. May be repeated
        #[arg(long = "group", value_name = "GROUP")]
        groups: Vec<String>,
        #[command(flatten)]
        change: Change,
    },
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Answer {
    task: String,
    /// A value for each field of the form: a JSON object, @FILE or - for standard input
    #[arg(long, value_name = "JSON", default_value = "{}")]
    values: JsonArgument,
    /// Refuse if the task no longer shows what it did under this etag [default: the task as it is now]
    #[arg(long)]
    etag: Option<String>,
}

impl Answer {
    /// The task's id, the values and the etag.
    pub async fn resolve(self, client: &Client) -> anyhow::Result<(String, Option<pb::Json>, String)> {
        let values = self.values.read()?;
        let etag = match self.etag {
            Some(etag) => etag,
            None => current_etag(client, &self.task).await?,
        };
        Ok((self.task, Some(values), etag))
    }
}

async fn current_etag(client: &Client, task: &str) -> Result<String, Status> {
    match client.tasks().get_task(pb::GetTaskRequest { task_id: task.to_owned() }).await {
        Ok(found) => Ok(found.into_inner().task.unwrap_or_default().etag),
        // This may repeat the very answer that closed the task. It must get its first reply, whatever its etag.
        Err(status) if !client.request_id.is_empty() && failure::has_reason(&status, Reason::Closed) => {
            Ok("closed".into())
        }
        Err(status) => Err(status),
    }
}

impl Command {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let mut tasks = client.tasks();
        match self {
            Self::List { case, all, paging } => list(client, &case.unwrap_or_default(), all, paging).await?,
            Self::Show { task } => {
                let found = tasks.get_task(pb::GetTaskRequest { task_id: task }).await?.into_inner();
                client.show(&found, || found.task.as_ref().map(readable).unwrap_or_default());
            }
            Self::Answer { answer, change } => {
                let (task_id, values, etag) = answer.resolve(client).await?;
                let request = request!(client, change, AnswerTaskRequest { task_id, values, etag });
                client.show_reply(tasks.answer_task(request).await?.get_ref(), change.dry_run, "answered the task");
            }
            Self::Claim { task, change } => {
                let request = request!(client, change, ClaimTaskRequest { task_id: task });
                client.show_reply(tasks.claim_task(request).await?.get_ref(), change.dry_run, "claimed the task");
            }
            Self::Release { task, change } => {
                let request = request!(client, change, ReleaseTaskRequest { task_id: task });
                client.show_reply(tasks.release_task(request).await?.get_ref(), change.dry_run, "released the task");
            }
            Self::Assign { task: task_id, assignee, groups: candidate_groups, change } => {
                let assignee = assignee.unwrap_or_default();
                let request = request!(client, change, AssignTaskRequest { task_id, assignee, candidate_groups });
                client.show_reply(tasks.assign_task(request).await?.get_ref(), change.dry_run, "reassigned the task");
            }
        }
        Ok(())
    }
}

async fn list(client: &Client, case: &str, all: bool, paging: Paging) -> anyhow::Result<()> {
    let fetch = async |page_size, page_token| {
        client.tasks().list_tasks(pb::ListTasksRequest { case_id: case.to_owned(), all, page_size, page_token }).await
    };
    let row = |task: &pb::Task| {
        let proposed =
            (!task.proposals.is_empty()).then(|| text!(" ({})", render::counted(task.proposals.len(), "proposal")));
        [
            (&task.id).into(),
            (&task.case_id).into(),
            Text::from(render::clipped(&task.title, 50)) + proposed.unwrap_or_default().notable(),
            render::view::assignment(task.assignment.as_ref()),
            time::relative(task.open_time).into(),
            due(task, time::relative),
        ]
    };
    let header = ["TASK", "CASE", "TITLE", "FOR", "OPENED", "DUE"];
    let none = if all { "No open tasks." } else { "No open tasks that you may answer." };
    paging.list(client, fetch, none, |page| Text::table(header, page.tasks.iter().map(row))).await
}

fn due(task: &pb::Task, format: fn(Option<prost_types::Timestamp>) -> String) -> Text {
    let due = Text::from(format(task.due_time));
    if task.overdue { due.bad() } else { due }
}

fn readable(task: &pb::Task) -> Text {
    let question = pb::Interaction {
        task_id: task.id.clone(),
        title: task.title.clone(),
        body: task.body.clone(),
        inputs: task.inputs.clone(),
        form: task.form.clone(),
        etag: task.etag.clone(),
        ..Default::default()
    };
    Text::blocks([
        render::facts([
            ("Task", Text::from(&task.id).bold() + text!(" ({})", task.obligation_id)),
            ("Case", text!("{} of {}", task.case_id, task.workflow_id)),
            ("For", render::view::assignment(task.assignment.as_ref())),
            ("Opened", time::both(task.open_time).into()),
            ("Due", due(task, time::both)),
        ]),
        render::view::question(&question),
        render::view::proposals(&task.proposals, &[]),
        if task.answerable { Text::default() } else { text!("You may read this task, but not answer it.").notable() },
    ])
}
