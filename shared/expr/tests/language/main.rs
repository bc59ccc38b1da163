//! The language as its users see it, through the public API.

mod analysis;
mod limits;
mod methods;
mod operators;
mod properties;
mod syntax;
mod templates;

use casework_expr::{EvalError, Expr, Scope};
use serde_json::{Value, json};

fn context() -> Value {
    json!({
        "name": "Ada",
        "count": 3,
        "rate": 0.5,
        "big": u64::MAX,
        "nothing": null,
        "list": [1],
        "tags": ["b", "a", "b"],
        "order": {"id": "o-1", "lines": [{"sku": "x", "price": 7}, {"sku": "y", "price": 5}]},
        "digits": {"1": "one"},
        "empty": true,
        "größe": 9,
    })
}

#[track_caller]
fn parse(source: &str) -> Expr {
    Expr::parse(source).unwrap_or_else(|error| panic!("{source}: {error}"))
}

#[track_caller]
fn evaluate(source: &str) -> Result<Value, EvalError> {
    parse(source).value(&Scope::new().with("context", &context()))
}

/// Each row is an expression and its result as JSON text, in which `3` and `3.0` differ.
#[track_caller]
fn gives(rows: &[(&str, &str)]) {
    for (source, expected) in rows {
        assert_eq!(evaluate(source).map(|value| value.to_string()).as_deref(), Ok(*expected), "{source}");
    }
}

#[track_caller]
fn all_give(expected: bool, sources: &[&str]) {
    for source in sources {
        assert_eq!(evaluate(source), Ok(json!(expected)), "{source}");
    }
}

/// Each row is an expression and a part of its error.
#[track_caller]
fn fails(rows: &[(&str, &str)]) {
    for (source, expected) in rows {
        let result = evaluate(source).map_err(|error| error.to_string());
        assert!(result.as_ref().is_err_and(|error| error.contains(expected)), "{source}: {result:?}");
    }
}
