//! `casework case`: starting and reading cases. The commands that change one are in `steer`.

use casework_proto as pb;

use super::filter::Filter;
use super::paging::Paging;
use super::reply::DryRun;
use super::{Client, follow, steer, verify};
use crate::input::{self, JsonArgument};
use crate::render::{self, time};
use crate::terminal::{self, Text, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start a case on a workflow's current version
    Start(Start),
    /// Show where a case is, what is owed and who is being asked what
    Show(Show),
    /// List cases, newest first
    List(List),
    /// List a case's revisions, oldest first
    History {
        id: String,
        #[command(flatten)]
        paging: Paging,
    },
    /// Print a case's revisions as they commit, until it is over
    Watch(follow::Watch),
    #[command(flatten)]
    Steer(steer::Command),
    /// Decide a case's history again and compare it with what is stored
    Verify(verify::Verify),
    /// List the audit records of purged cases
    Purges(Paging),
}

impl Command {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        match self {
            Self::Start(command) => command.run(client).await,
            Self::Show(command) => command.run(client).await,
            Self::List(command) => command.run(client).await,
            Self::History { id, paging } => history(client, &id, paging).await,
            Self::Watch(command) => command.run(client).await,
            Self::Steer(command) => command.run(client).await,
            Self::Verify(command) => command.run(client).await,
            Self::Purges(paging) => purges(client, paging).await,
        }
    }
}

#[derive(clap::Args)]
pub struct Start {
    workflow: String,
    /// The case's id [default: a UUID]
    #[arg(long)]
    id: Option<String>,
    /// The first case data: a JSON object, @FILE or - for standard input
    #[arg(long, value_name = "JSON", default_value = "{}")]
    input: JsonArgument,
    /// A label to find the case by. May be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = input::pair)]
    labels: Vec<(String, String)>,
    #[command(flatten)]
    wait: Wait,
    #[command(flatten)]
    dry_run: DryRun,
}

#[derive(clap::Args)]
struct Wait {
    /// Wait until the case is over, for at most this long [default: 5m]
    #[arg(long, value_name = "DURATION", value_parser = input::duration, num_args = 0..=1, default_missing_value = "5m")]
    wait: Option<prost_types::Duration>,
}

impl Wait {
    fn say_if_it_ran_out(&self, view: Option<&pb::View>) {
        if self.wait.is_some() && view.is_some_and(|view| view.outcome.is_none()) {
            terminal::note(text!("The wait ended first, and the case goes on.").notable());
        }
    }
}

impl Start {
    async fn run(self, client: &Client) -> anyhow::Result<()> {
        let request = pb::StartCaseRequest {
            workflow_id: self.workflow.clone(),
            case_id: self.id.unwrap_or_default(),
            input: Some(self.input.read()?),
            labels: input::labels(self.labels)?,
            wait: self.wait.wait,
            request_id: client.request_id.clone(),
            validate_only: self.dry_run.validate_only,
        };
        let started = client.cases().start_case(request).await?.into_inner();
        client.show(&started, || {
            Text::blocks([
                self.dry_run.headline(&format!("started a case of {}, version {}", self.workflow, started.version)),
                render::view::whole(started.view.as_ref()),
                render::data(started.context.as_ref()).under("Data"),
            ])
        });
        self.wait.say_if_it_ran_out(started.view.as_ref().filter(|_| !self.dry_run.validate_only));
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Show {
    id: String,
    /// Show the case as it was at this revision
    #[arg(long, value_name = "N", conflicts_with = "wait")]
    revision: Option<u32>,
    #[command(flatten)]
    wait: Wait,
}

impl Show {
    async fn run(self, client: &Client) -> anyhow::Result<()> {
        let revision = self.revision.unwrap_or_default();
        let request = pb::GetCaseRequest { case_id: self.id, revision, wait: self.wait.wait };
        let case = client.cases().get_case(request).await?.into_inner();
        client.show(&case, || {
            let facts = [
                ("Workflow", text!("{}, version {}", case.workflow_id, case.version)),
                ("Started", time::both(case.create_time).into()),
                ("Changed", time::both(case.update_time).into()),
                ("Labels", render::pairs(&case.labels).into()),
            ];
            let data = render::data(case.context.as_ref()).under("Data");
            Text::blocks([render::view::with_facts(case.view.as_ref(), facts), data])
        });
        self.wait.say_if_it_ran_out(case.view.as_ref());
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct List {
    /// Also count every match
    #[arg(long)]
    count: bool,
    #[command(flatten)]
    paging: Paging,
    #[command(flatten)]
    filter: Filter,
}

impl List {
    async fn run(self, client: &Client) -> anyhow::Result<()> {
        let (filter, mut count) = (Some(pb::CaseFilter::try_from(self.filter)?), self.count);
        let fetch = async |page_size, page_token| {
            let count = std::mem::take(&mut count);
            client
                .cases()
                .list_cases(pb::ListCasesRequest { filter: filter.clone(), page_size, page_token, count })
                .await
        };
        let row = |case: &pb::CaseSummary| {
            let phase = case.phase.clone().unwrap_or_default();
            [
                (&case.id).into(),
                text!("{} v{}", case.workflow_id, case.version),
                (&phase.id).into(),
                render::view::state(phase.owner(), case.status(), &case.outcome),
                time::relative(case.create_time).into(),
                render::clipped(&render::pairs(&case.labels), 60).into(),
            ]
        };
        let readable = |page: &pb::ListCasesResponse| {
            let table =
                Text::table(["CASE", "WORKFLOW", "PHASE", "STATE", "STARTED", "LABELS"], page.cases.iter().map(row));
            Text::blocks([table].into_iter().chain(self.count.then(|| text!("{} in all", page.total))))
        };
        self.paging.list(client, fetch, "No cases.", readable).await
    }
}

async fn history(client: &Client, id: &str, paging: Paging) -> anyhow::Result<()> {
    let fetch = async |page_size, page_token| {
        client.cases().list_history(pb::ListHistoryRequest { case_id: id.to_owned(), page_size, page_token }).await
    };
    paging
        .list(client, fetch, "No revisions.", |page| Text::lines(page.entries.iter().map(render::history::entry)))
        .await
}

async fn purges(client: &Client, paging: Paging) -> anyhow::Result<()> {
    let fetch =
        async |page_size, page_token| client.cases().list_purges(pb::ListPurgesRequest { page_size, page_token }).await;
    let row = |purge: &pb::Purge| {
        let reason = render::clipped(&purge.reason, 80);
        [&purge.case_id, &purge.workflow_id, &time::absolute(purge.purge_time), &purge.subject, &reason].map(Text::from)
    };
    let header = ["CASE", "WORKFLOW", "PURGED", "BY", "REASON"];
    paging
        .list(client, fetch, "No case has been purged.", |page| Text::table(header, page.purges.iter().map(row)))
        .await
}
