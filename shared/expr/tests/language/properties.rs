//! Guarantees that must hold for any input, tried on seeded random ones.

use casework_expr::{Expr, Scope, Template, equality_key};
use fastrand::Rng;
use serde_json::{Value, json};

use crate::{context, parse};

const ATOMS: &str = "null true 0 1 2 -1 0.5 -0.0 1e308 (0/0) 18446744073709551615 -9223372036854775808 '' 'a' '1' \
    '😀é' ',' [] {} [2,1,null] [2,1,3].stream() context context.tags context.order x Math";
const OPERATORS: &str = "+ - * / % += == != < >= && || ; =";
const METHODS: &str = "length substring charAt indexOf lastIndexOf repeat replace split contains containsAll get \
    getLast subList entrySet stream filter map flatMap sorted distinct limit substream reduce min max sum average \
    anyMatch findFirst orElse toList toString equals compareTo round abs floorDiv floorMod clamp intValue";
const NOISE: &str = r#"( ) [ ] { } ${ \ ' " . , : ? -> ! e é 😀 1 empty"#;

fn pick<'a>(rng: &mut Rng, words: &'a str) -> &'a str {
    rng.choice(words.split_whitespace().collect::<Vec<_>>()).unwrap()
}

fn expression(rng: &mut Rng, depth: usize) -> String {
    if depth == 0 {
        return pick(rng, ATOMS).to_owned();
    }
    let [a, b, c] = [(); 3].map(|()| {
        let depth = rng.usize(..depth);
        expression(rng, depth)
    });
    match rng.u8(..12) {
        0..3 => format!("({a} {} {b})", pick(rng, OPERATORS)),
        3 => format!("({} {a})", pick(rng, "- ! empty")),
        4 => format!("({a} ? {b} : {c})"),
        5 => format!("({a})[{b}]"),
        6 => format!("[{{{a}: {b}}}, {{{c}}}]"),
        7 => format!("(x -> {a})({b})"),
        8 => format!("[{a}, {b}].stream().{}(x -> {c})", pick(rng, METHODS)),
        _ => format!("({a}).{}({})", pick(rng, METHODS), [b, c][..rng.usize(..3)].join(", ")),
    }
}

#[test]
fn no_source_makes_anything_panic() {
    let (mut rng, context) = (Rng::with_seed(1), context());
    let scope = Scope::new().with("context", &context);
    let (mut refused, mut evaluated) = (0, 0);
    for _ in 0..20_000 {
        let depth = rng.usize(1..=3);
        let mut source = expression(&mut rng, depth);
        while rng.u8(..4) == 0 {
            let [a, b] = [(); 2].map(|()| source.floor_char_boundary(rng.usize(..=source.len())));
            source.replace_range(a.min(b)..a.max(b), pick(&mut rng, NOISE));
        }
        match Expr::parse(&source) {
            Ok(expr) => {
                std::hint::black_box((expr.comparisons(), expr.equality("x", "context")));
                assert!(expr.reads().iter().all(|read| source[read.offset..].starts_with(&read.variable)), "{source}");
                evaluated += usize::from(expr.value(&scope).is_ok());
            }
            Err(error) => {
                assert!(source.is_char_boundary(error.offset), "{source}");
                refused += 1;
            }
        }
        if let Ok(template) = Template::parse(&format!("é${{{source}}}")) {
            assert!(template.render(&scope).starts_with('é'), "{source}");
        }
    }
    assert!(refused > 2000 && evaluated > 2000, "the sources are too uniform: {refused}, {evaluated}");
}

/// Values that are close to each other in every way that `==` cares about.
fn lookalikes(rng: &mut Rng) -> Vec<Value> {
    let mut values = vec![json!(null), json!(true), json!(false), json!([1]), json!({}), json!(-0.0), json!(0.5)];
    values.extend(["", " ", "null", "true", "[1]", "{}", "-0", "-0.0", ".5", "NaN", "1e999", "a"].map(Value::from));
    let random: Vec<i128> = (0..12).map(|_| i128::from(rng.i64(..) >> rng.u8(..64))).collect();
    for n in [0, 1, -1, 1 << 53, (1 << 53) + 1, i64::MIN.into(), u64::MAX.into()].into_iter().chain(random) {
        values.extend([json!(n), json!(n as f64)]);
        let spellings = [format!("{n}"), format!("{n:+030}"), format!(" {n}\t"), format!("{n}."), format!("{n}0E-1")];
        values.extend(spellings.map(Value::from));
    }
    values
}

#[test]
fn equal_values_never_have_different_keys() {
    let (equal, values) = (parse("a == b"), lookalikes(&mut Rng::with_seed(2)));
    let mut unlike_pairs = 0;
    for (a, b) in values.iter().flat_map(|a| values.iter().map(move |b| (a, b))) {
        if equal.holds(&Scope::new().with("a", a).with("b", b)) == Ok(true)
            && let (Some(key_a), Some(key_b)) = (equality_key(a), equality_key(b))
        {
            assert_eq!(key_a, key_b, "{a} == {b}");
            unlike_pairs += usize::from(a != b);
        }
    }
    assert!(unlike_pairs > 200, "only {unlike_pairs} pairs needed a conversion");
    for value in &values {
        assert_eq!(equality_key(value).is_none(), value.is_boolean() || value.is_array() || value.is_object());
    }
}

#[test]
fn keys_tell_ordinary_values_apart() {
    let values = [json!(null), json!("null"), json!("a"), json!("A"), json!(1), json!(2), json!(1.5), json!("n:1e0")];
    let keys: std::collections::BTreeSet<_> = values.iter().map(equality_key).collect();
    assert_eq!(keys.len(), values.len());
}
