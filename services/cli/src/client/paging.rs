//! Following page tokens.

use casework_proto as pb;
use tonic::{Response, Status};

use super::Client;
use crate::terminal::{self, Text, text};

/// The most that a server puts on a page.
pub const LARGEST_PAGE: u32 = 1000;

#[derive(clap::Args, Default)]
pub struct Paging {
    /// List at most this many, or with 0, all [default: 50, or 1000 with --json]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Go on from the nextPageToken of an earlier --json list
    #[arg(long, value_name = "TOKEN", allow_hyphen_values = true)]
    page_token: Option<String>,
}

/// The response of a list call.
pub trait Page: prost::Name {
    type Item;

    /// The items and the next page's token.
    fn parts(&mut self) -> (&mut Vec<Self::Item>, &mut String);
}

macro_rules! pages {
    ($($page:ident.$items:ident: $item:ident,)+) => {$(
        impl Page for pb::$page {
            type Item = pb::$item;

            fn parts(&mut self) -> (&mut Vec<pb::$item>, &mut String) {
                (&mut self.$items, &mut self.next_page_token)
            }
        }
    )+};
}

pages! {
    ListCasesResponse.cases: CaseSummary,
    ListHistoryResponse.entries: HistoryEntry,
    ListPurgesResponse.purges: Purge,
    ListTasksResponse.tasks: Task,
    ListWorkflowsResponse.workflows: WorkflowVersion,
}

impl Paging {
    /// Prints the pages as one. `fetch` takes a page's size and token, and `none` is said in place of an empty table.
    pub async fn list<P: Page>(
        self,
        client: &Client,
        fetch: impl AsyncFnMut(u32, String) -> Result<Response<P>, Status>,
        none: &str,
        readable: impl FnOnce(&P) -> Text,
    ) -> anyhow::Result<()> {
        let limit = match self.limit {
            Some(0) => usize::MAX,
            Some(limit) => limit,
            None if client.json => 1000,
            None => 50,
        };
        let mut all = gather(limit, self.page_token.unwrap_or_default(), fetch).await?;
        let (empty, more) = (all.parts().0.is_empty(), !all.parts().1.is_empty());
        client.show(&all, || if empty { none.into() } else { readable(&all) });
        if more {
            terminal::note(text!("There are more than these {limit}; raise --limit, or give 0 for all.").dim());
        }
        Ok(())
    }
}

/// Up to `limit` items, with a token only if there is another after them.
async fn gather<P: Page>(
    limit: usize,
    token: String,
    mut fetch: impl AsyncFnMut(u32, String) -> Result<Response<P>, Status>,
) -> Result<P, Status> {
    let size = |wanted: usize| wanted.clamp(1, LARGEST_PAGE as usize) as u32;
    let mut all = fetch(size(limit), token).await?.into_inner();
    let (items, token) = all.parts();
    while !token.is_empty() {
        let wanted = limit.saturating_sub(items.len());
        let mut page = fetch(size(wanted), token.clone()).await?.into_inner();
        let (further, next) = page.parts();
        if wanted == 0 && !further.is_empty() {
            break;
        }
        items.append(further);
        *token = std::mem::take(next);
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lists from pages of these lengths, and gives the number of items and the token.
    async fn gathered(limit: usize, lengths: &[usize]) -> (usize, String) {
        let fetch = async |_, token: String| {
            let at = token.parse().unwrap_or(0);
            let next_page_token = if at + 1 < lengths.len() { (at + 1).to_string() } else { String::new() };
            Ok(Response::new(pb::ListTasksResponse { tasks: vec![pb::Task::default(); lengths[at]], next_page_token }))
        };
        let all = gather(limit, String::new(), fetch).await.unwrap();
        (all.tasks.len(), all.next_page_token)
    }

    #[tokio::test]
    async fn short_and_empty_pages_do_not_end_a_list() {
        assert_eq!(gathered(50, &[0, 2, 0, 1]).await, (3, String::new()));
    }

    #[tokio::test]
    async fn a_full_list_keeps_its_token_only_if_an_item_follows() {
        assert_eq!(gathered(2, &[2, 0, 1]).await, (2, "2".to_owned()));
        assert_eq!(gathered(2, &[2, 0, 0]).await, (2, String::new()));
    }
}
