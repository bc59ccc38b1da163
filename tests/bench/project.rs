//! What `project` costs: `cargo bench -p casework-tests`.

use std::hint::black_box;

use casework_core::case::{CaseRef, Command, Input, Snapshot};
use casework_core::decide::{CaseLimits, Occasion, WorkingState};
use casework_core::validate::{DefinitionLimits, validate};
use casework_tests::graph::{action, line, parallel, task};
use criterion::{Criterion, criterion_group, criterion_main};
use serde_json::{Value, json};

fn projection(criterion: &mut Criterion) {
    let question = |more: Value| {
        let outputs = json!([{"name": "approved", "type": "boolean", "required": true}]);
        task(
            "review",
            json!({"title": "'Claim from ' += context.who", "inputs": {"Amount": "context.amount"}, "outputs": outputs, "x-casework": more}),
        )
    };
    let each = json!({"candidateGroups": "['staff']", "forEach": {"items": "context.items", "key": "item", "into": "answers"}});
    let branches: Vec<_> =
        (0..32).map(|at| action(&format!("a{at}"), json!({}))).chain([question(json!({}))]).collect();
    for (name, document) in [
        ("one job", line("w", &[action("a", json!({}))])),
        ("one task", line("w", &[question(json!({"candidateGroups": "['staff']"}))])),
        ("33 tasks of a forEach", line("w", &[question(each)])),
        ("33 parallel branches", parallel("w", &branches)),
    ] {
        let definition = validate(&document.to_string(), &DefinitionLimits::default()).definition.unwrap();
        let (case, reference_time) = (CaseRef::new("default", "claim-1001"), jiff::Timestamp::now());
        let data = serde_json::from_value(json!({"who": "Noor", "amount": 480, "items": (0..33).collect::<Vec<_>>()}))
            .unwrap();
        let occasion = Occasion { case: &case, reference_time, subject: "ann", limits: &CaseLimits::default() };
        let mut working = WorkingState::new(None);
        definition.decide(occasion, &mut working, &Input::Command(Command::Start { data })).unwrap();
        let snapshot = Snapshot { revision: 1, state: working.into_state(), reference_time };
        criterion
            .bench_function(name, |bencher| bencher.iter(|| definition.project(&case, Some(black_box(&snapshot)))));
    }
}

criterion_group!(benches, projection);
criterion_main!(benches);
