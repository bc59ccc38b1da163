//! Following one case, and following them all. Both read the store, so a slow reader costs the writers nothing.

use async_stream::try_stream;
use casework_core::case::Event;
use casework_core::refusal::{Reason, Refusal};
use casework_proto as pb;
use casework_service::Failure;
use futures::{FutureExt, Stream, StreamExt};
use strum::VariantNames;

use super::{Call, Replies, noted, paging};
use crate::auth::{Role, Sight, policy};
use crate::ids;
use crate::signals::Signal;
use crate::store::{Entry, FeedCursor};

const ENTRIES_PER_READ: u32 = 256;

/// After a signal, the feed waits this long before it reads. That gathers changes into fewer reads, and lets earlier
/// transactions end.
const FEED_GATHER: std::time::Duration = std::time::Duration::from_millis(10);

pub async fn watch(call: Call, request: pb::WatchCaseRequest) -> Result<Replies<pb::WatchCaseResponse>, Failure> {
    let mut listener = call.engine.signals.listen(Signal::changed(&call.case_ref(&request.case_id)?));
    let (mut case, mut sight) = call.visible(&request.case_id).await?;
    let mut sent = request.after_revision.unwrap_or(case.revision - 1);
    if sent > case.revision {
        return Err(Refusal::field(
            "afterRevision",
            "out_of_range",
            format!("The case has only {} revisions", case.revision),
        )
        .into());
    }
    Ok(call.clone().stream(try_stream! {
        loop {
            while sent < case.revision {
                let entries = call.engine.store.history(&case.identity, sent, ENTRIES_PER_READ.min(case.revision - sent)).await?;
                sent = entries.last().ok_or_else(policy::no_case)?.revision;
                for entry in entries {
                    let is_latest = entry.revision == case.revision;
                    let view = if is_latest { call.view(&case, &Sight::of(&call.actor, &case)).await? } else { None };
                    let shown = sight.entry(&entry, &|serial| case.identity.handle(serial));
                    if shown.is_some() || is_latest {
                        let entry = shown.or_else(|| Some(pb::HistoryEntry { revision: entry.revision, ..Default::default() }));
                        yield pb::WatchCaseResponse { entry, view };
                    }
                }
            }
            let seen_now = Sight::of(&call.actor, &case);
            if case.state.outcome.is_some() || seen_now.is_blind() {
                break;
            }
            listener.next().await;
            case = call.engine.load(case.name()).await?.filter(|newer| newer.identity.key == case.identity.key).ok_or_else(policy::no_case)?;
            // Someone who could see a task is told that it has closed.
            sight = match Sight::of(&call.actor, &case) {
                Sight::Tasks(tasks) => tasks.into_iter().fold(seen_now, |sight, task| sight.and(Some(task))),
                Sight::Whole => Sight::Whole,
            };
        }
    }))
}

pub async fn changes(
    call: Call,
    request: pb::StreamChangesRequest,
) -> Result<Replies<pb::StreamChangesResponse>, Failure> {
    call.actor.require_some(Role::Viewer)?;
    if let Some(unknown) = request.event_types.iter().find(|kind| !Event::VARIANTS.contains(&kind.as_str())) {
        return Err(Refusal::field("eventTypes", "invalid", format!("There is no event type '{unknown}'")).into());
    }
    let (store, tenant) = (call.engine.store.clone(), call.actor.tenant.clone());
    let mut listener = call.engine.signals.listen(Signal::feed(&tenant));
    // A cursor also holds the horizon that its reader began under: what was erased before then was never theirs to miss.
    let given: Option<(FeedCursor, FeedCursor)> = paging::place("cursor", &request.cursor)?;
    let horizon = store.feed_horizon(&tenant).await?;
    let mut cursor = match given {
        Some((cursor, began_under)) if cursor.max(began_under) < horizon => return Err(expired()),
        Some((cursor, _)) if store.is_beyond_feed(cursor).await? => {
            let why = "the cursor is from another store, or from after this one's backup; begin again from the start";
            return Err(Refusal::state(Reason::CursorExpired, why).into());
        }
        Some((cursor, _)) => cursor,
        None if request.from_start => FeedCursor::default(),
        None => store.feed_head(&tenant).await?,
    };
    Ok(call.clone().stream(try_stream! {
        let resumable = |cursor: FeedCursor| paging::token(&(cursor, horizon));
        yield pb::StreamChangesResponse { changes: Vec::new(), cursor: resumable(cursor) };
        loop {
            let rows = store.feed(&tenant, cursor, ENTRIES_PER_READ).await?;
            if store.feed_horizon(&tenant).await? > cursor.max(horizon) {
                Err(expired())?;
            }
            let Some(last) = rows.last() else {
                listener.next().await;
                tokio::time::sleep(FEED_GATHER).await;
                continue;
            };
            cursor = last.cursor;
            let mut changes = Vec::new();
            for row in rows {
                let is_wanted = |wanted: &[String], name: &str| wanted.is_empty() || wanted.iter().any(|other| other == name);
                if call.actor.holds(Role::Viewer, &row.workflow) && is_wanted(&request.workflow_ids, &row.workflow) {
                    let mut entry = Entry::parse(row.cursor.revision, &row.entry)?;
                    entry.events.retain(|event| is_wanted(&request.event_types, event.kind()));
                    if !entry.events.is_empty() || request.event_types.is_empty() {
                        let entry = Sight::Whole.entry(&entry, &|serial| ids::handle(&row.id, row.secret, serial));
                        changes.push(pb::Change { case_id: row.id, workflow_id: row.workflow, entry });
                    }
                }
            }
            yield pb::StreamChangesResponse { changes, cursor: resumable(cursor) };
        }
    }))
}

fn expired() -> Failure {
    Refusal::state(Reason::CursorExpired, "retention has erased changes after this cursor; begin again from the start")
        .into()
}

impl Call {
    /// Sends messages until they end, fail, or the call must end.
    pub(super) fn stream<Message: Send + 'static>(
        self,
        messages: impl Stream<Item = Result<Message, Failure>> + Send + 'static,
    ) -> Replies<Message> {
        let span = self.span.clone();
        let replies = async_stream::stream! {
            let mut messages = messages.boxed().take_until(self.ended().boxed());
            while let Some(message) = messages.next().await {
                yield message.map_err(|failure| noted(&span, failure).into());
            }
            if let Some(ended) = messages.take_result() {
                yield Err(ended.into());
            }
        };
        replies.boxed()
    }
}
