//! Holding what the core gives against what a fixture expects.

use anyhow::{Result, ensure};
use casework_core::validate::{Problem, Severity};
use serde::Serialize;
use serde_json::Value;

/// Compares as JSON, in which `150` equals `150.0` and the order of keys doesn't count.
pub fn expect(what: &str, actual: impl Serialize, expected: impl Serialize) -> Result<()> {
    let (actual, expected) = (serde_json::to_value(actual)?, serde_json::to_value(expected)?);
    ensure!(equal(&actual, &expected), "{what}: expected {expected}, got {actual}");
    Ok(())
}

fn equal(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Number(left), Value::Number(right)) if left.is_f64() || right.is_f64() => {
            left.as_f64() == right.as_f64()
        }
        (Value::Array(left), Value::Array(right)) => {
            left.len() == right.len() && left.iter().zip(right).all(|(left, right)| equal(left, right))
        }
        (Value::Object(left), Value::Object(right)) => {
            left.len() == right.len() && left.iter().all(|(key, it)| right.get(key).is_some_and(|to| equal(it, to)))
        }
        _ => left == right,
    }
}

/// Compares problems as `CODE:severity:id`. A warning of Casework's own counts only where the fixture names its code.
pub fn expect_problems(problems: &[Problem], expected: &[String]) -> Result<()> {
    let named = |code: &str| expected.iter().any(|problem| problem.split(':').next() == Some(code));
    let counts = |problem: &&Problem| {
        !problem.code.is_ours() || problem.severity == Severity::Error || named(problem.code.as_str())
    };
    let written = |problem: &Problem| {
        let id = problem.edge_id.as_deref().or(problem.node_id.as_deref()).unwrap_or("-");
        format!("{}:{}:{id}", problem.code, problem.severity)
    };
    expect("problems", problems.iter().filter(counts).map(written).collect::<Vec<_>>(), expected)
}
