//! Validates any text as a workflow, and runs a case of whatever is valid for a few steps.

#![no_main]

use std::sync::Arc;

use casework_core::case::{CaseRef, Command, Fact, Input, Resolution, Snapshot};
use casework_core::decide::{CaseLimits, Occasion, WorkingState};
use casework_core::definition::{Form, ValueType, WorkflowDefinition};
use casework_core::json::{self, Object};
use casework_core::validate::{DefinitionLimits, spans, validate};
use casework_core::view::{Obligation, ObligationKind};
use jiff::Timestamp;
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use serde_json::{Value, json};

const STEPS: u32 = 10;

fuzz_target!(|text: &str| {
    let validation = validate(text, &DefinitionLimits::default());
    for span in spans(text, &validation.problems) {
        assert!(text.get(span.clone()).is_some(), "{span:?} is not a part of the text");
    }
    if let Some(definition) = validation.definition {
        let stored = validate(definition.text(), &DefinitionLimits::UNLIMITED).definition;
        assert_eq!(stored.expect("a stored definition loads").digest(), definition.digest());
        definition.content_revision();
        run(&definition);
    }
});

fn run(definition: &WorkflowDefinition) {
    let (case, limits) = (CaseRef::new("tenant", "case"), CaseLimits::default());
    let (mut snapshot, mut reference_time) = (None::<Snapshot>, Timestamp::UNIX_EPOCH);
    let mut input = Input::Command(Command::Start { data: filled(definition.nodes[definition.start].config.form()) });
    assert_eq!(definition.project(&case, None).check_invariants(), Ok(()));
    for revision in 1..=STEPS {
        let state = snapshot.as_ref().map(|snapshot| &*snapshot.state);
        if let Input::Command(command) = &input {
            _ = definition.check(&case, state, command);
        }
        let occasion = Occasion { case: &case, reference_time, subject: "someone", limits: &limits };
        let mut working = WorkingState::new(snapshot.map(|snapshot| snapshot.state));
        let Ok(_) = definition.decide_or_raise(occasion, &mut working, &mut input) else { return };
        snapshot = Some(Snapshot { revision, state: working.into_state(), reference_time });
        let view = definition.project(&case, snapshot.as_ref());
        assert_eq!(view.check_invariants(), Ok(()));
        let Some(next) = view.obligations.first() else { return };
        reference_time = reference_time.max(next.wakes_at().unwrap_or_default());
        input = settle(definition, next, revision % 3 == 0);
    }
}

fn settle(definition: &WorkflowDefinition, obligation: &Obligation, fails: bool) -> Input {
    let values = filled(definition.node(&obligation.node).and_then(|node| node.config.form()));
    let serial = obligation.serial;
    match &obligation.kind {
        _ if obligation.wakes_at().is_some() => Input::Fact(Fact::TimerDue { timer: serial }),
        &ObligationKind::Job { attempt, .. } if fails => {
            Input::Fact(Fact::JobFailed { job: serial, attempt, error: String::new(), retry: true })
        }
        &ObligationKind::Job { attempt, .. } => {
            Input::Fact(Fact::JobCompleted { job: serial, attempt, output: values })
        }
        ObligationKind::Event { subscription, .. } => {
            let event = Object::from_iter([("type".into(), subscription.event_type.as_str().into())]);
            Input::Fact(Fact::EventArrived { receiver: serial, name: Default::default(), event: event.into() })
        }
        ObligationKind::Incident { .. } => {
            let resolution = if fails { Resolution::Retry } else { Resolution::Supply(values) };
            Input::Command(Command::Resolve { incident: obligation.id.clone(), resolution })
        }
        _ => Input::Command(Command::Answer { task: serial, etag: String::new(), values }),
    }
}

fn filled(form: Option<&Form>) -> Object {
    let sample = |kind| match kind {
        ValueType::Number => json!(1),
        ValueType::Boolean => json!(true),
        ValueType::Object => json!([{"id": "a"}, {"id": "b"}]),
        ValueType::String | ValueType::Other => json!("text"),
    };
    form.iter().flat_map(|form| &form.fields).map(|field| (field.name.clone(), sample(field.value_type))).collect()
}

// Changing bytes nearly always breaks the JSON, so most mutations change one value in it instead.
fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let document = serde_json::from_slice(&data[..size]).ok().filter(|_| random.u8(..4) > 0);
    let text = document.map(|document| json::text(&mutated(document, &mut random)));
    match text.filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => fuzzer_mutate(data, size, max_size),
    }
});

fn mutated(mut document: Value, random: &mut fastrand::Rng) -> Value {
    let donor = any_part(&mut document, random).clone();
    match (any_part(&mut document, random), random.bool()) {
        (Value::String(text), true) => {
            let mut bytes = [text.as_bytes(), &[0; 32]].concat();
            let room = bytes.len();
            let size = fuzzer_mutate(&mut bytes, text.len(), room);
            *text = String::from_utf8_lossy(&bytes[..size]).into_owned();
        }
        (Value::Array(items), true) => items.extend(random.choice(items.clone())),
        (Value::Object(object), true) => match donor {
            Value::Object(entries) => object.extend(random.choice(entries)),
            _ => object.retain(|_, _| random.u8(..4) > 0),
        },
        (part, _) => *part = donor,
    }
    document
}

fn any_part<'a>(value: &'a mut Value, random: &mut fastrand::Rng) -> &'a mut Value {
    let children = value.as_array().map(Vec::len).or(value.as_object().map(Object::len)).unwrap_or(0);
    if children == 0 || random.u8(..8) == 0 {
        return value;
    }
    // The larger of two draws favours `nodes`, `edges` and `config`, which are written last.
    let at = random.usize(..children).max(random.usize(..children));
    match value {
        Value::Array(items) => any_part(&mut items[at], random),
        Value::Object(object) => any_part(object.values_mut().nth(at).expect("it was counted"), random),
        scalar => scalar,
    }
}
