//! The `Explore` call. A search keeps a core busy, so it runs off the async threads, and few run at once.

use std::sync::Arc;

use casework_core::explore::{ExploreLimits, Finding, explore};
use casework_core::refusal::{FieldError, Refusal};
use casework_core::validate::{DefinitionLimits, Severity, validate};
use casework_proto as pb;
use casework_service::Failure;
use casework_wire::json_of;
use tokio::sync::Semaphore;

const MAX_AT_ONCE: usize = 2;
const MAX_PROBLEMS: usize = 100;

/// Each scenario holds the whole workflow. Past this many bytes of them, findings go without.
const MAX_SCENARIO_BYTES: usize = pb::MAX_MESSAGE_BYTES / 2;

pub struct Explorer {
    turns: Arc<Semaphore>,
}

impl Default for Explorer {
    fn default() -> Self {
        Self { turns: Arc::new(Semaphore::new(MAX_AT_ONCE)) }
    }
}

impl Explorer {
    pub async fn explore(&self, request: pb::ExploreRequest) -> Result<pb::ExploreResponse, Failure> {
        let turn = self.turns.clone().try_acquire_owned().map_err(|_| Failure::OVERLOADED)?;
        // The thread holds the turn, since it works on after a caller has gone.
        let search = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            run(request)
        });
        search.await.map_err(|error| Failure::Internal(format!("the search stopped: {error}")))?.map_err(Failure::from)
    }
}

fn run(request: pb::ExploreRequest) -> Result<pb::ExploreResponse, Refusal> {
    let validation = validate(&request.definition.unwrap_or_default().text, &DefinitionLimits::default());
    let Some(definition) = validation.definition else {
        let errors = validation.problems.into_iter().filter(|problem| problem.severity == Severity::Error);
        let fields = errors.take(MAX_PROBLEMS).map(|it| FieldError::new([it.path], it.code.as_str(), it.message));
        return Err(Refusal::ValidationFailed(fields.collect()));
    };
    let mut limits = ExploreLimits::default();
    if request.max_states > 0 {
        limits.max_states = limits.max_states.min(request.max_states as usize);
    }
    let (exploration, mut bytes) = (explore(&definition, &limits), 0);
    let to_wire = |Finding { code, severity, node_id, message, scenario }| pb::Finding {
        code: code.to_string(),
        severity: severity.to_string(),
        node_id: node_id.unwrap_or_default(),
        message,
        scenario: scenario.as_ref().and_then(json_of).filter(|json| {
            bytes += json.text.len();
            bytes <= MAX_SCENARIO_BYTES
        }),
    };
    Ok(pb::ExploreResponse {
        findings: exploration.findings.into_iter().map(to_wire).collect(),
        states: u32::try_from(exploration.states).unwrap_or(u32::MAX),
        cut_off: exploration.cut_off.unwrap_or_default(),
    })
}

#[cfg(test)]
mod tests {
    use casework_core::scenario::Scenario;

    use super::*;

    const UNHANDLED_FALSE: &str = r#"{"id": "w", "name": "W",
        "nodes": [
            {"id": "s", "type": "start", "config": {"inputs": [{"name": "go", "type": "boolean", "required": true}]}},
            {"id": "e", "type": "end"}],
        "edges": [{"id": "1", "source": "s", "target": "e", "condition": "context.go"}]}"#;

    fn request(text: &str, max_states: u32) -> pb::ExploreRequest {
        pb::ExploreRequest { definition: Some(text.to_owned().into()), max_states }
    }

    #[tokio::test]
    async fn findings_come_with_their_scenarios_and_a_bound_is_kept() {
        let explorer = Explorer::default();
        let found = explorer.explore(request(UNHANDLED_FALSE, 0)).await.unwrap();
        let [finding] = &found.findings[..] else { panic!("{found:?}") };
        assert_eq!((&*finding.code, &*finding.severity, &*found.cut_off), ("incident", "error", ""));
        assert_eq!(Scenario::parse(&finding.scenario.as_ref().unwrap().text).unwrap().steps.len(), 1);
        assert!(explorer.explore(request(UNHANDLED_FALSE, 1)).await.unwrap().cut_off.contains("1 states"));
    }

    #[tokio::test]
    async fn an_invalid_definition_and_a_third_search_at_once_are_refused() {
        let explorer = Explorer::default();
        assert_eq!(explorer.explore(request("{}", 0)).await.unwrap_err().code(), "validation_failed");
        let _both = explorer.turns.try_acquire_many(2).unwrap();
        assert_eq!(explorer.explore(request(UNHANDLED_FALSE, 0)).await.unwrap_err().code(), "overloaded");
    }
}
