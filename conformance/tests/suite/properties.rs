//! What holds at every step of every random case.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;
use std::sync::Arc;

use casework_conformance::Driver;
use casework_conformance::workflow::load;
use casework_core::case::{CaseState, Event, Input, Outcome, Status};
use casework_core::json::text;
use casework_wire::view::{NO_IDS, from_wire, to_wire};
use prost::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::graphs::calm_data;
use crate::support::patch;
use crate::walks::{Step, WALKS, settle, wake};

/// Each step, with words that say where to find it again.
fn steps() -> impl Iterator<Item = (String, &'static Step)> {
    let of = |(seed, walk): (usize, &'static Vec<Step>)| {
        walk.iter().map(move |step| (format!("seed {seed}, revision {}", step.case.revision), step))
    };
    WALKS.iter().enumerate().flat_map(of)
}

#[track_caller]
fn assert_survives_json<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(value: &T, at: &str) {
    let reread: T = serde_json::from_str(&text(value)).unwrap();
    assert_eq!((&reread, text(&reread)), (value, text(value)), "{at}");
}

#[test]
fn the_invariants_hold() {
    for (at, step) in steps() {
        assert_eq!(step.view.check_invariants(), Ok(()), "{at}");
    }
}

#[test]
fn another_process_would_decide_and_project_the_same_bytes() {
    for (seed, walk) in WALKS.iter().enumerate() {
        let reload = |case: &Driver| Arc::new(load(&serde_json::from_str(case.definition.text()).unwrap()).unwrap());
        let mut other = Driver { definition: reload(&walk[0].case), revision: 0, ..walk[0].case.clone() };
        for Step { input, events, case, view } in walk {
            if other.definition.digest() != case.definition.digest() {
                other.definition = reload(case);
            }
            other.now = case.now;
            assert_eq!(text(&other.give(input.clone()).unwrap()), text(events), "seed {seed}");
            other.save_and_reload().unwrap();
            assert_eq!(
                to_wire(&other.view(), NO_IDS).encode_to_vec(),
                to_wire(view, NO_IDS).encode_to_vec(),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_view_survives_the_wire() {
    let unstarted = WALKS.iter().map(|walk| walk[0].case.definition.project(&walk[0].case.case, None));
    let unstarted = unstarted.map(|view| ("before the start".to_owned(), view));
    for (at, view) in steps().map(|(at, step)| (at, step.view.clone())).chain(unstarted) {
        let received = casework_proto::View::decode(&*to_wire(&view, NO_IDS).encode_to_vec()).unwrap();
        assert_eq!(from_wire(view.case.tenant.clone(), received).unwrap(), view, "{at}");
    }
}

#[test]
fn inputs_events_and_the_state_survive_json() {
    for (at, step) in steps() {
        assert_survives_json(&step.input, &at);
        assert_survives_json(&step.events, &at);
        assert_survives_json(&step.case.state, &at);
    }
}

#[test]
fn folding_the_events_gives_the_decided_state() {
    for (seed, walk) in WALKS.iter().enumerate() {
        let mut state = CaseState::default();
        for step in walk {
            step.events.iter().for_each(|event| state.evolve(event));
            assert_eq!(state, *step.case.state, "seed {seed}");
        }
    }
}

#[test]
fn an_obligation_id_never_comes_to_mean_something_else() {
    for (seed, walk) in WALKS.iter().enumerate() {
        let mut meanings = BTreeMap::new();
        for step in walk {
            for obligation in &step.view.obligations {
                let item = &step.case.state.owed(obligation.serial).unwrap().item;
                let meaning = (obligation.serial, discriminant(&obligation.kind), item);
                assert_eq!(
                    *meanings.entry(&obligation.id).or_insert(meaning),
                    meaning,
                    "seed {seed}: {}",
                    obligation.id
                );
            }
        }
    }
}

#[test]
fn a_timer_that_the_view_asks_for_is_taken_once_its_time_has_come() {
    for (at, step) in steps() {
        for obligation in step.view.obligations.iter().filter(|obligation| obligation.wakes_at().is_some()) {
            let mut case = step.case.clone();
            let due = wake(&mut case, obligation);
            assert!(case.give(due).is_ok(), "{at}: {}", obligation.id);
        }
    }
}

#[test]
fn an_open_case_can_be_completed_with_commands_that_are_offered_and_pass_the_checks() {
    for (at, step) in steps().filter(|(_, step)| step.view.outcome.is_none()).step_by(12) {
        let (mut case, mut input) = (step.case.clone(), Input::Command(patch(calm_data())));
        let mut view = step.view.clone();
        case.limits = Default::default();
        for _ in 0..200 {
            if let Input::Command(command) = &input {
                assert_eq!(view.require_offered(command), Ok(()), "{at}");
                assert_eq!(case.definition.check(&case.case, Some(&case.state), command), Ok(()), "{at}");
            }
            assert_eq!(case.give(input).map(drop), Ok(()), "{at}");
            view = case.view();
            let Some(first) = view.obligations.first() else { break };
            input = settle(&mut case, first);
        }
        assert!(matches!(view.outcome, Some(Outcome::Completed { .. })), "{at}: {view:?}");
    }
}

#[test]
fn the_random_cases_reach_every_event_and_incident_and_often_an_end() {
    let events = || steps().flat_map(|(_, step)| &step.events);
    let kinds: BTreeSet<_> = events().map(Event::kind).collect();
    let missed: Vec<_> =
        <Event as strum::VariantNames>::VARIANTS.iter().filter(|kind| !kinds.contains(*kind)).collect();
    assert!(missed.is_empty(), "no case reached {missed:?}");

    let code = |event: &Event| match &event.opened()?.status {
        Status::Incident(incident) => Some(incident.code.to_string()),
        _ => None,
    };
    let codes: BTreeSet<_> = events().filter_map(code).collect();
    // The move limit has tests of its own, since each case that meets it is slow.
    let expected = "assignment deadlock due edge_condition edge_selection for_each input_resolution job_failed \
        job_timed_out output_mapping output_validation unappliable worker_lost";
    assert!(expected.split(' ').all(|code| codes.contains(code)), "only these were reached: {codes:?}");

    let count = |kind| events().filter(|event| event.kind() == kind).count();
    let completed = steps().filter(|(_, step)| matches!(step.view.outcome, Some(Outcome::Completed { .. }))).count();
    let nested = steps().filter(|(_, step)| step.case.state.arrivals.len() > 1).count();
    let reached = [completed, count("joined"), count("case_migrated"), nested];
    assert!(reached.iter().all(|times| *times >= 30), "ends, joins, migrations and nested joins: {reached:?}");
}
