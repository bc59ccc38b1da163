//! A waiting node's look through the stored events.

use std::sync::Arc;

use casework_core::case::{EventName, Fact, Name, Serial};
use casework_core::json::Object;
use casework_core::refusal::{Reason, Refusal};
use casework_core::subscription::Subscription;
use casework_core::view::ObligationKind;
use casework_service::Failure;
use casework_service::trace::Span;

use super::{body_of, receiver};
use crate::case::Case;
use crate::engine::Engine;
use crate::pipeline::{Report, Source};
use crate::store::{EventRow, Topic, micros};

const EVENTS_PER_PAGE: u32 = 8;

/// For a case's secret, a receiver and a topic, a span of time whose events the receiver has all taken. It saves a node
/// in a loop from stepping over them at each visit. A topic's events commit in the order of their times, so none can
/// turn up inside the span later.
pub type Bookmarks = quick_cache::sync::Cache<(i64, Name, String), std::ops::Range<i64>>;

impl Engine {
    /// Gives a waiting node the oldest stored event that it matches and has not taken, and says whether there was one.
    pub async fn take_stored_event(
        self: &Arc<Self>,
        case: &Case,
        serial: Serial,
        span: &Span,
    ) -> Result<bool, Failure> {
        let view = self.view(case, case.updated_at, span).await?;
        let Some(ObligationKind::Event { subscription, .. }) = view.obligation(serial).map(|owed| &owed.kind) else {
            return Ok(false);
        };
        let topic = Topic::of_key(&subscription.event_type, &subscription.selector, &subscription.key);
        let matches = |event: &Object| receiver(case, serial).is_some_and(|config| config.matches(&case.state, event));
        let mut found = Vec::new();
        for topics in Topic::matching(&topic.unwrap_or_default()) {
            found.extend(self.oldest_untaken(case, subscription, topics, matches).await?);
        }
        let Some((body, row)) = found.into_iter().min_by_key(|(_, row)| row.received_at) else { return Ok(false) };
        let name = EventName { id: row.id.into(), key: row.key.into() };
        let fact = Fact::EventArrived { receiver: serial, name, event: Arc::new(body) };
        match self.apply(Report { case: case.name().clone(), fact, source: Source::Executor, span: span.clone() }).await
        {
            // The case has moved on. Whatever it waits for now has a mark of its own.
            Ok(_)
            | Err(Failure::Refused(Refusal::InvalidState { reason: Reason::Closed | Reason::NotOffered, .. })) => {
                Ok(true)
            }
            Err(failure) => Err(failure),
        }
    }

    async fn oldest_untaken(
        &self,
        case: &Case,
        subscription: &Subscription,
        topics: (String, String),
        matches: impl Fn(&Object) -> bool,
    ) -> Result<Option<(Object, EventRow)>, Failure> {
        let (since, receiver) = (micros(subscription.since), &subscription.receiver);
        let mut bookmark = (topics.0 == topics.1).then(|| (case.identity.secret, receiver.clone(), topics.0.clone()));
        let taken = bookmark
            .as_ref()
            .and_then(|bookmark| self.events.bookmarks.get(bookmark))
            .filter(|taken| taken.contains(&since));
        let mut after = (taken.map_or(since, |taken| taken.end), String::new());
        loop {
            let page =
                self.store.untaken(&case.identity, receiver, &topics, (after.0, &after.1), EVENTS_PER_PAGE).await?;
            if let Some((bookmark, first)) = bookmark.take().zip(page.first()) {
                self.events.bookmarks.insert(bookmark, since..first.received_at);
            }
            let next = page.get(EVENTS_PER_PAGE as usize - 1).map(|last| (last.received_at, last.key.clone()));
            match (page.into_iter().map(|row| (body_of(&row), row)).find(|(body, _)| matches(body)), next) {
                (None, Some(next)) => after = next,
                (matched, _) => return Ok(matched),
            }
        }
    }
}
