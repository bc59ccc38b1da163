//! Events from outside, and how they meet the nodes that wait for them.
//!
//! An event and a subscription are each committed with a mark. After its commit each looks for the other, and only then
//! is its mark cleared, so whichever commits second finds the first, and the scheduler resumes a look that a crash cut off.

mod lookback;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use casework_core::case::{CaseRef, Serial};
use casework_core::definition::{NodeConfig, ReceiveConfig, WorkflowDefinition};
use casework_core::json::{self, Object};
use casework_core::refusal::Refusal;
use casework_core::subscription::Selector;
use casework_service::Failure;
use casework_service::batch::Batcher;
use casework_service::trace::Span;
use futures::future::join_all;

use crate::case::Case;
use crate::engine::{Engine, coalesced};
use crate::scheduler::CLAIM;
use crate::store::{Due, EventRow, NewEvent, Store, SubscriberCursor, Topic};

/// How many subscriptions an event is offered to at a time. A sender waits for the first such page only.
const SUBSCRIBERS_PER_PAGE: u32 = 64;

pub struct Events {
    inserts: Batcher<Arc<NewEvent>, bool>,
    event_marks: Batcher<(String, String), ()>,
    pub subscription_marks: Batcher<Due, ()>,
    bookmarks: lookback::Bookmarks,
}

pub struct Arrival {
    pub tenant: Arc<str>,
    /// A digest of what the event is deduplicated by.
    pub key: String,
    pub id: String,
    pub event_type: String,
    pub body: Object,
}

/// An event that is being offered to subscriptions.
struct Offer {
    row: EventRow,
    body: Object,
    /// The ranges of topics that are left, each as the place that it has been walked to and its last topic.
    ranges: Vec<(SubscriberCursor, String)>,
    span: Span,
}

impl Events {
    pub fn new(store: &Arc<Store>) -> Self {
        Self {
            bookmarks: lookback::Bookmarks::new(4096),
            inserts: coalesced("event", store, |store, events| async move { store.insert_events(&events).await }),
            event_marks: coalesced("mark", store, |store, keys| async move {
                store.clear_event_marks(&keys).await.map(|()| vec![(); keys.len()])
            }),
            subscription_marks: coalesced("mark", store, |store, seen| async move {
                store.clear_marks(&seen).await.map(|()| vec![(); seen.len()])
            }),
        }
    }
}

/// Each event type that a definition waits for, with a selector that it looks them up by.
pub fn selectors_of(definition: &WorkflowDefinition) -> Vec<(&str, String)> {
    let receivers = definition
        .nodes
        .iter()
        .filter_map(|node| if let NodeConfig::Receive(receive) = &node.config { Some(receive) } else { None });
    let selectors: BTreeSet<_> = receivers
        .filter_map(|receive| Some((receive.event_type.as_deref()?, receive.selectors().0.to_string())))
        .collect();
    selectors.into_iter().collect()
}

fn topic_of(event_type: &str, selector: &str, event: &Object) -> Option<String> {
    Topic::of_key(event_type, selector, &Selector::parse(selector).ok()?.key_of_event(event))
}

fn body_of(row: &EventRow) -> Object {
    serde_json::from_str(&row.body).unwrap_or_default()
}

fn receiver(case: &Case, serial: Serial) -> Option<&ReceiveConfig> {
    if let NodeConfig::Receive(receive) = &case.definition.node(&case.state.owed(serial)?.node)?.config {
        Some(receive)
    } else {
        None
    }
}

impl Engine {
    /// Stores an event, and returns how many nodes took it at once. `None` where it was already stored.
    pub async fn send_event(self: Arc<Self>, arrival: Arrival, span: Span) -> Result<Option<u32>, Failure> {
        let Arrival { tenant, key, id, event_type, body } = arrival;
        // The time is read before the selectors. A version that is published in between has only cases that start
        // after this time, and those never look back this far.
        let received_at = self.store.read_clock().await?;
        let topics = self.topics(&tenant, &event_type, &body).await?;
        let (wake_at, trace) = (Some(received_at + CLAIM.as_micros() as i64), span.traceparent());
        let row = EventRow {
            tenant: tenant.to_string(),
            key,
            id,
            event_type,
            received_at,
            wake_at,
            trace,
            body: json::text(&body),
        };
        let event = Arc::new(NewEvent { row, topics });
        let unknown =
            |failure| if let Failure::Unavailable(why) = failure { Failure::OutcomeUnknown(why) } else { failure };
        if !self.events.inserts.call(event.clone(), event.row.body.len()).await.map_err(unknown)? {
            return match self.store.event(&tenant, &event.row.key).await? {
                Some(first) if body_of(&first) != body => {
                    Err(Refusal::AlreadyExists("another event has this id; give each event an id of its own".into())
                        .into())
                }
                _ => Ok(None),
            };
        }
        let NewEvent { row, topics } = Arc::unwrap_or_clone(event);
        let mut offer = Offer::new(row, body, &topics, span);
        // The event is on disk, so a failure from here on only leaves it to the scheduler.
        let first_page = self.offer_to_page(&mut offer).await;
        if first_page.is_ok() {
            self.in_background(self.clone().finish_offer(offer));
        }
        Ok(Some(first_page.unwrap_or(0)))
    }

    /// Takes up an event whose mark was not cleared in time.
    pub async fn resume_event(self: Arc<Self>, row: EventRow) {
        let (body, span) = (body_of(&row), Span::remote(&row.trace));
        if let Ok(topics) = self.topics(&row.tenant, &row.event_type, &body).await {
            self.finish_offer(Offer::new(row, body, &topics, span)).await;
        }
    }

    /// Before a case moves to this definition, files the events that it could look back to under its selectors.
    pub async fn file_earlier_events(&self, tenant: &str, definition: &WorkflowDefinition) -> Result<(), Failure> {
        for (event_type, selector) in selectors_of(definition) {
            self.store
                .complete_selector(tenant, event_type, &selector, |row| topic_of(event_type, &selector, &body_of(row)))
                .await?;
        }
        Ok(())
    }

    async fn topics(&self, tenant: &str, event_type: &str, event: &Object) -> Result<Vec<String>, Failure> {
        Ok(self
            .store
            .selectors(tenant, event_type)
            .await?
            .iter()
            .filter_map(|selector| topic_of(event_type, selector, event))
            .collect())
    }

    async fn finish_offer(self: Arc<Self>, mut offer: Offer) {
        let finished = async {
            let mut claimed_at = Instant::now();
            while !offer.ranges.is_empty() {
                if claimed_at.elapsed() > CLAIM / 4 {
                    claimed_at = Instant::now();
                    self.store
                        .extend_event_mark(&offer.row, self.store.clock.micros() + CLAIM.as_micros() as i64)
                        .await?;
                }
                self.offer_to_page(&mut offer).await?;
            }
            self.events.event_marks.call((offer.row.tenant.clone(), offer.row.key.clone()), 0).await
        };
        if let Err(error) = finished.await {
            tracing::warn!(%error, "an event's delivery will be resumed");
        }
    }

    /// Offers the event to the next page of subscriptions, and returns how many took an event.
    async fn offer_to_page(self: &Arc<Self>, offer: &mut Offer) -> Result<u32, Failure> {
        let mut page = Vec::new();
        while page.len() < SUBSCRIBERS_PER_PAGE as usize
            && let Some((after, last_topic)) = offer.ranges.last_mut()
        {
            let found = self.store.subscribers(&offer.row.tenant, after, last_topic, SUBSCRIBERS_PER_PAGE).await?;
            match found.get(SUBSCRIBERS_PER_PAGE as usize - 1) {
                Some((last, _)) => after.clone_from(last),
                None => drop(offer.ranges.pop()),
            }
            page.extend(found);
        }
        let offered =
            page.into_iter().map(|((.., serial), case_id)| self.offer_to(offer, case_id, Serial(serial as u32)));
        join_all(offered).await.into_iter().map(|taken| taken.map(u32::from)).sum()
    }

    /// The node is not handed this event directly, since an older one may be waiting for it.
    async fn offer_to(self: &Arc<Self>, offer: &Offer, case_id: String, serial: Serial) -> Result<bool, Failure> {
        match self.load(&CaseRef::new(&*offer.row.tenant, case_id)).await? {
            Some(case) if receiver(&case, serial).is_some_and(|config| config.matches(&case.state, &offer.body)) => {
                self.take_stored_event(&case, serial, &offer.span).await
            }
            _ => Ok(false),
        }
    }
}

impl Offer {
    fn new(row: EventRow, body: Object, topics: &[String], span: Span) -> Self {
        let ranges = topics.iter().flat_map(|topic| Topic::matching(topic));
        Self { row, body, ranges: ranges.map(|(first, last)| ((first, 0, 0), last)).collect(), span }
    }
}
