//! `casework case verify`.

use casework_proto as pb;
use casework_wire::json::to_json;
use futures::{StreamExt, stream};
use tonic::{Code, Status};

use super::Client;
use super::filter::Filter;
use super::paging::LARGEST_PAGE;
use crate::render::counted;
use crate::terminal::{self, Reported, Text, text};

/// Enough to hide the round trips without crowding out other callers.
const AT_ONCE: usize = 4;

#[derive(clap::Args)]
pub struct Verify {
    #[arg(required_unless_present = "all", conflicts_with_all = ["all", "Filter"])]
    id: Option<String>,
    /// Verify every case, or every case that the filters match
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    filter: Filter,
}

impl Verify {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let Some(case_id) = self.id else { return all(client, self.filter.try_into()?).await };
        let found = client.cases().verify_case(pb::VerifyCaseRequest { case_id }).await?.into_inner();
        client.show(&found, || readable(&found));
        Reported::unless(found.differences.is_empty())
    }
}

async fn all(client: &Client, filter: pb::CaseFilter) -> anyhow::Result<()> {
    let mut request = pb::ListCasesRequest { filter: Some(filter), page_size: LARGEST_PAGE, ..Default::default() };
    let (mut cases, mut revisions, mut differing) = (0, 0, Vec::new());
    loop {
        let page = client.cases().list_cases(request.clone()).await?.into_inner();
        let mut results = stream::iter(page.cases).map(|case| listed(client, case.id)).buffered(AT_ONCE);
        while let Some(result) = results.next().await {
            let Some(found) = result? else { continue };
            cases += 1;
            revisions += found.revisions as usize;
            differing.extend((!found.differences.is_empty()).then_some(found));
        }
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    if client.json {
        let differing: Vec<_> = differing.iter().map(to_json).collect();
        terminal::print_json(&serde_json::json!({ "cases": cases, "revisions": revisions, "differing": differing }));
    } else {
        let verdict = match differing.len() {
            0 => text!("replay agrees with what is stored").good(),
            count => text!("differences in {}", counted(count, "case")).bad(),
        };
        let summary = text!("Verified {} and {}: ", counted(cases, "case"), counted(revisions, "revision")) + verdict;
        terminal::print(Text::blocks(differing.iter().map(readable).chain([summary])));
    }
    Reported::unless(differing.is_empty())
}

/// Verifies one case of many. One that can't be read is a finding, and one purged since it was listed is passed over.
async fn listed(client: &Client, case_id: String) -> Result<Option<pb::VerifyCaseResponse>, Status> {
    match client.cases().verify_case(pb::VerifyCaseRequest { case_id: case_id.clone() }).await {
        Ok(found) => Ok(Some(found.into_inner())),
        Err(status) if status.code() == Code::NotFound => Ok(None),
        Err(status) if status.code() == Code::Internal && !super::failure::is_transient(&status) => {
            Ok(Some(pb::VerifyCaseResponse { case_id, revisions: 0, differences: vec![status.message().to_owned()] }))
        }
        Err(status) => Err(status),
    }
}

fn readable(found: &pb::VerifyCaseResponse) -> Text {
    if found.differences.is_empty() {
        let revisions = counted(found.revisions as usize, "revision");
        return text!("Case {}: replaying {revisions} agrees with what is stored.", found.case_id).good();
    }
    Text::lines(found.differences.iter().map(Text::from))
        .under(text!("Case {} differs from its replay", found.case_id).bad())
}
