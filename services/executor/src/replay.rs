//! Going over a case's history again: to show a past revision, and to verify what is stored.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;

use casework_core::case::{CaseState, STATE_FORMAT, Snapshot};
use casework_core::decide::{CaseLimits, Occasion, WorkingState};
use casework_core::definition::WorkflowDefinition;
use casework_core::json;
use casework_service::Failure;
use futures::TryStreamExt;
use parking_lot::Mutex;

use crate::case::{Case, Identity};
use crate::engine::Engine;
use crate::store::{self, CaseRow, Entry, Row, Summary};

/// How many times a verification starts over because the case moved while it was being read.
const VERIFY_TRIES: usize = 10;
const MAX_DIFFERENCES: usize = 20;

impl Engine {
    /// The case as it was at an earlier revision.
    pub async fn case_at(&self, identity: &Arc<Identity>, revision: u32) -> Result<Case, Failure> {
        let (mut state, mut last, mut entries) =
            (CaseState::default(), None, pin!(self.store.history_until(identity, revision)));
        while let Some(entry) = entries.try_next().await? {
            entry.events.iter().for_each(|event| state.evolve(event));
            last = Some((entry.revision, entry.version, entry.at));
        }
        let missing = || Failure::Internal(format!("revision {revision} is missing from the history"));
        let (revision, version, updated_at) = last.filter(|(last, ..)| *last == revision).ok_or_else(missing)?;
        let definition = self.definition(&identity.case.tenant, &identity.workflow, version).await?;
        Ok(Case {
            identity: identity.clone(),
            version,
            definition,
            revision,
            state: state.into(),
            updated_at,
            bytes: 0,
            view: Mutex::default(),
        })
    }

    /// Decides every revision again, and lists where the store disagrees.
    pub async fn verify(&self, mut row: CaseRow) -> Result<(u32, Vec<String>), Failure> {
        let identity = Identity::of(&row);
        for _ in 0..VERIFY_TRIES {
            let rows = self.store.rows_of(&row.tenant, row.key, &row.id).await?;
            let deliveries = self.store.deliveries(&identity).await?;
            let beyond = self.store.history(&identity, row.revision as u32, 1).await;
            match self.row(&identity.case).await? {
                Some(newer) if newer.revision != row.revision && newer.key == row.key => row = newer,
                _ => {
                    let mut differences = Vec::new();
                    if !beyond.is_ok_and(|entries| entries.is_empty()) {
                        differences.push(format!("the history goes on past revision {}", row.revision));
                    }
                    match self.compare(&identity, &row, (rows, deliveries), &mut differences).await {
                        Err(failure @ (Failure::Internal(_) | Failure::Refused(_))) => {
                            differences.push(failure.to_string())
                        }
                        compared => compared?,
                    }
                    differences.truncate(MAX_DIFFERENCES);
                    return Ok((row.revision as u32, differences));
                }
            }
        }
        Err(Failure::OVERLOADED)
    }

    /// Whether the store holds this definition, which may have come from memory, with the digest that it was published under.
    async fn is_stored(&self, of: &Identity, version: u32, definition: &WorkflowDefinition) -> Result<bool, Failure> {
        let text = self.store.definition(&of.case.tenant, &of.workflow, version).await?;
        let row = self.store.version(&of.case.tenant, &of.workflow, version).await?;
        Ok(text
            .zip(row)
            .is_some_and(|((text, _), row)| *text == **definition.text() && row.digest == definition.digest()))
    }

    async fn compare(
        &self,
        identity: &Identity,
        row: &CaseRow,
        (rows, deliveries): (Vec<Option<Row>>, Vec<(String, String)>),
        differences: &mut Vec<String>,
    ) -> Result<(), Failure> {
        let mut replayed: Option<(Snapshot, u32, Arc<WorkflowDefinition>)> = None;
        let (mut entries, mut taken) = (pin!(self.store.history_until(identity, row.revision as u32)), BTreeSet::new());
        while let Some(Entry { revision, at, version, subject, input, events, .. }) = entries.try_next().await? {
            let before = replayed.as_ref().map(|(snapshot, ..)| snapshot);
            if revision != before.map_or(1, |before| before.revision + 1) {
                return Err(Failure::Internal(format!("the history has a gap before revision {revision}")));
            }
            let definition = self.definition(&identity.case.tenant, &identity.workflow, version).await?;
            if replayed.as_ref().is_none_or(|(_, last, _)| *last != version)
                && !self.is_stored(identity, version, &definition).await?
            {
                differences.push(format!("the text of version {version} is not the one that was published"));
            }
            let mut working = WorkingState::new(before.map(|before| before.state.clone()));
            let occasion =
                Occasion { case: &identity.case, reference_time: at, subject: &subject, limits: &CaseLimits::NONE };
            let refused = |refusal| Failure::Internal(format!("revision {revision} is refused on replay: {refusal}"));
            let (decided, state) =
                (definition.decide(occasion, &mut working, &input).map_err(refused)?, working.into_state());
            if json::text(&decided) != json::text(&events) {
                differences.push(format!("the events of revision {revision} are not those that its input gives"));
            }
            taken.extend(state.deliveries(&decided).map(|(by, key)| (by.to_string(), key.to_string())));
            replayed = Some((Snapshot { revision, state, reference_time: at }, version, definition));
        }
        let (snapshot, version, definition) =
            replayed.ok_or_else(|| Failure::Internal("the case has no history".into()))?;
        let view = definition.project(&identity.case, Some(&snapshot));
        let expected = Row::all_of(&view);
        let checks = [
            (i64::from(snapshot.revision) == row.revision, "the stored revision is not the history's last"),
            (i64::from(version) == row.version, "the stored version is not that of the last revision"),
            (
                store::micros(snapshot.reference_time) == row.updated_at,
                "the stored time is not that of the last revision",
            ),
            (json::text(&snapshot.state) == row.state, "the stored state is not the one that the history gives"),
            (Summary::of(&view) == row.summary, "the stored status, phase or outcome is not the view's"),
            (row.format == i64::from(STATE_FORMAT), "the stored state's format is not known"),
            (self.store.is_labelled(identity).await?, "a search by the case's labels does not find it"),
            // Retention forgets which events a closed case took.
            (
                view.outcome.is_some() || taken == BTreeSet::from_iter(deliveries),
                "the events marked as taken are not the history's",
            ),
            (rows.iter().all(Option::is_some), "an obligation's row is not one that a commit writes"),
        ];
        differences.extend(checks.into_iter().filter(|(holds, _)| !holds).map(|(_, difference)| difference.to_owned()));
        let stored: BTreeSet<Row> = rows.into_iter().flatten().collect();
        let describe = |row: &Row, what| {
            format!("the {} row for '{}' (serial {}) is {what}", <&str>::from(row.kind), row.node, row.serial)
        };
        differences.extend(expected.difference(&stored).map(|row| describe(row, "missing or changed")));
        differences.extend(stored.difference(&expected).map(|row| describe(row, "not in the view")));
        Ok(())
    }
}
