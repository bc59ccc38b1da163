//! Input that would run away ends in an error that names a limit, on a small stack too.

use casework_expr::{Expr, Scope};
use serde_json::{Value, json};

/// Parses, analyses and evaluates on three quarters of a thread's usual stack, with `item` a list of 20,000 numbers.
fn run(source: &str) -> Result<Value, String> {
    let work = || {
        let expr = Expr::parse(source).map_err(|error| error.to_string())?;
        std::hint::black_box((expr.comparisons(), expr.equality("item", "context")));
        expr.value(&Scope::new().with("item", &(0..20_000).collect())).map_err(|error| error.to_string())
    };
    std::thread::scope(|threads| {
        std::thread::Builder::new().stack_size(1536 * 1024).spawn_scoped(threads, work).unwrap().join().unwrap()
    })
}

#[track_caller]
fn stops(source: &str, limit: &str) {
    let error = run(source).err();
    assert!(error.as_ref().is_some_and(|error| error.contains(limit)), "{source:.80}: {error:?}");
}

fn nested(open: &str, close: &str, levels: usize) -> String {
    format!("{}1{}", open.repeat(levels), close.repeat(levels))
}

#[test]
fn the_source_is_bounded() {
    stops(&format!("'{}'", "é".repeat(40_000)), "length limit");
    stops(&format!("({}z) -> 1", "a, ".repeat(16)), "16 parameters");
}

#[test]
fn every_kind_of_nesting_is_bounded() {
    let brackets = [("(", ")"), ("[", "]"), ("{", "}"), ("{1:", "}"), ("item[", "]"), ("Math.abs(", ")")];
    for (open, close) in brackets.into_iter().chain([("-", ""), ("a=", ""), ("true?", ":0")]) {
        assert!(run(&nested(open, close, 64)).is_ok(), "{open}");
        stops(&nested(open, close, 65), "nesting limit");
        stops(&nested(open, close, 5000), "nesting limit");
    }
    stops(&nested("x->", "", 5000), "nesting limit");
}

#[test]
fn the_tallest_trees_fit_the_stack() {
    stops(&nested("0;false||true&&1==1<1+=1+1*item.get(", ")", 64), "operation depth limit");
    stops(&nested("{", ":1}.a*1+1+=1<1==1&&1||1?1:1=1;1", 64), "only a local variable");
    stops(&nested("{", ":1}.a*1+1+=1<1==1&&1||1?1:1;1", 64), "operation depth limit");
}

#[test]
fn long_chains_do_not_count_as_nesting() {
    for (link, last, expected) in [
        ("1+", "0", json!(5000)),
        ("false||", "true", json!(true)),
        ("''+=", "1", json!("1")),
        ("false?0:", "1", json!(1)),
        ("0;", "1", json!(1)),
    ] {
        assert_eq!(run(&(link.repeat(5000) + last)), Ok(expected), "{link}");
    }
    assert_eq!(run(&format!("'a'{}", ".trim()".repeat(5000))), Ok(json!("a")));
}

#[test]
fn recursion_is_bounded() {
    stops("(f -> f(f))(f -> f(f))", "call depth limit");
    for operation in ["map(f)", "reduce(f)", "sorted(f)", "max(f)", "anyMatch(f)", "findFirst().map(f)"] {
        stops(&format!("f = x -> [1, 2].stream().{operation}; f(1)"), "call depth limit");
        let deep = nested("Math.abs(", ")", 5).replace('1', &format!("[1, 2].stream().{operation}"));
        stops(&format!("f = x -> {deep}; f(1)"), "depth limit");
    }
    stops(&format!("f = x -> {}; f(1)", nested("{1:", "}", 60).replace(":1}", ":f(x)}")), "operation depth limit");
}

#[test]
fn work_is_bounded() {
    stops("f = n -> n == 0 ? 1 : f(n - 1) + f(n - 1); f(60)", "step limit");
    stops("item.stream().filter(x -> item.contains(-1)).count()", "step limit");
    stops("s = 'x'.repeat(1000000); item.stream().map(x -> s.trim()).count()", "step limit");
}

#[test]
fn values_cannot_double_without_end() {
    stops("item.stream().reduce('x', (s, x) -> s += s)", "size limit");
    stops("item.stream().reduce('x', (s, x) -> s.concat(s))", "size limit");
    stops("'x'.repeat(9223372036854775807)", "size limit");
    stops("s = 'x'.repeat(100000); s.replace('x', s)", "size limit");
    stops("'x'.repeat(1000000).split('')", "250000 items");
    stops("item.stream().reduce([1], (l, x) -> [l, l].stream().flatMap(m -> m).toList())", "250000 items");
}

#[test]
fn a_value_that_shares_its_parts_is_paid_for_when_it_is_walked() {
    for usage in ["v", "v += ''", "v == v", "{v}"] {
        stops(&format!("v = item.stream().limit(90).reduce(1, (v, x) -> [v, v]); {usage}"), " limit of");
    }
}

#[test]
fn values_cannot_nest_without_end() {
    for wrapped in ["[v]", "{'k': v}", "{v: 1}", "() -> v", "[v].stream().findFirst()"] {
        stops(&format!("item.stream().reduce(1, (v, x) -> {wrapped}); 1"), "value depth limit");
    }
    let deep = (0..200).fold(json!(1), |inner, _| Value::Array(vec![inner]));
    for source in ["item", "item += ''", "item == item", "{item}"] {
        let error = crate::parse(source).value(&Scope::new().with("item", &deep)).unwrap_err();
        assert!(error.to_string().contains("value depth limit"), "{source}");
    }
}

#[test]
fn the_budget_is_enough_for_a_list_of_20_000() {
    let rows = "item.stream().filter(x -> x >= 0 && x % 1 == 0).map(x -> {'id': 'n' += x, 'twice': x * 2}).toList()";
    assert_eq!(run(rows).unwrap()[19_999], json!({"id": "n19999", "twice": 39_998}));
    let sorted = "item.stream().map(x -> x * 7919 % 20000).distinct().sorted((a, b) -> b - a).toList()";
    assert_eq!(run(sorted), Ok((0..20_000).rev().collect()));
}
