//! Reads any text as an expression and as a template, and evaluates what parses.

#![no_main]

use std::sync::LazyLock;

use casework_core::json;
use casework_expr::{Expr, Scope, SyntaxError, Template, equality_key};
use libfuzzer_sys::fuzz_target;
use serde_json::{Value, json};

/// The keys are short, so that a mutation often hits one.
static DATA: LazyLock<Value> = LazyLock::new(|| {
    json!({
        "a": [3, 1.5, "2", null, [true], {"k": 1}], "b": true, "e": "", "f": -0.0, "h": 1e308, "i": i64::MIN,
        "l": [5, 3, 9], "m": {"k": {"k": [1]}, "1": "x"}, "n": null, "s": " Grüße, 世界 😀", "t": "42", "u": u64::MAX,
    })
});

fuzz_target!(|source: &str| {
    let scope = Scope::new().with("context", &DATA).with("event", &DATA["m"]);
    let points_into_source = |error: &SyntaxError| assert!(source.is_char_boundary(error.offset), "{error:?}");
    match Expr::parse(source) {
        Ok(expr) => evaluate(&expr, &scope),
        Err(error) => points_into_source(&error),
    }
    match Template::parse(source) {
        Ok(template) => {
            template.syntax_errors().iter().for_each(points_into_source);
            assert!(template.reads().iter().all(|read| source.is_char_boundary(read.offset)));
            template.render(&scope);
        }
        Err(error) => points_into_source(&error),
    }
});

fn evaluate(expr: &Expr, scope: &Scope) {
    assert!(expr.reads().iter().all(|read| expr.source().is_char_boundary(read.offset)));
    expr.comparisons();
    let holds = expr.holds(scope) == Ok(true);
    _ = expr.text(scope);
    if let Ok(value) = expr.value(scope) {
        assert_eq!(holds, value == true || expr.source().trim().is_empty());
        assert_eq!(serde_json::from_str::<Value>(&json::text(&value)).ok(), Some(value), "a result can be stored");
    }
    // Events are looked up by these keys, so sides that are equal must never have different ones.
    if holds && let Some((left, right)) = expr.equality("event", "context") {
        let key = |side: Expr| equality_key(&side.value(scope).ok()?);
        assert!(key(left).zip(key(right)).is_none_or(|(left, right)| left == right));
    }
}
