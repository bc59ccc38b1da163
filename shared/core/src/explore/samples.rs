//! A few values that fit a JSON Schema and, between them, give every answer to the comparisons that are made of them.

use std::cmp::Ordering;

use serde_json::{Value, json};

use super::hints::{Hints, add_new};
use super::pattern::text_matching;
use super::usage::ANY;
use crate::definition::compile_schema;
use crate::json::Object;

/// How many values stand for one that is opaque, or for an object.
const MAX_SAMPLES: usize = 24;
/// How many parts one field's values may have in all, which bounds schemas that refer to themselves.
const MAX_PARTS: usize = 2000;
const MAX_DEPTH: usize = 12;
const MAX_LENGTH: usize = 1000;
const INSTANT: &str = "2031-01-01T00:00:00Z";

/// The keywords that the samples cover fully. With any other, a value that was not found may still exist.
const COVERED: &str = "type enum const minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength required \
    properties additionalProperties title description default examples $schema";

pub struct Sampler<'a> {
    /// What a `$ref` points into.
    root: &'a Value,
    parts: usize,
    /// Some part has no declared type, so its type was guessed from how it is used.
    pub guessed: bool,
    /// Values that were not tried may behave differently from all that were.
    pub partial: bool,
}

/// Which value is wanted.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub name: &'a str,
    pub hints: &'a Hints,
    /// Its place in a list, from 0, by which elements are told apart.
    pub nth: usize,
    pub depth: usize,
}

impl<'a> Sampler<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, parts: 0, guessed: false, partial: false }
    }

    /// The plainest value comes first.
    pub fn values(&mut self, schema: &Value, subject: Subject<'_>) -> Vec<Value> {
        self.parts += 1;
        if self.parts > MAX_PARTS || subject.depth > MAX_DEPTH {
            self.partial = true;
            return Vec::new();
        }
        let keywords = schema.as_object().into_iter().flatten();
        self.partial |= keywords.into_iter().any(|(keyword, _)| !COVERED.split(' ').any(|known| known == keyword));
        let mut values = self.candidates(schema, subject);
        // A part that refers to the rest doesn't compile alone, and is judged with the whole.
        if let Ok(validator) = compile_schema(schema) {
            values.retain(|value| validator.is_valid(value));
        }
        let (hints, finite) = (subject.hints, schema.get("enum").is_some() || schema["type"] == "boolean");
        self.partial |= hints.opaque && !finite;
        let mut distinct: Vec<Value> = Vec::new();
        for value in values {
            let is_like =
                |other: &Value| *other == value || (!hints.opaque && are_alike(other, &value, &hints.literals));
            if !distinct.iter().any(is_like) && (finite || !hints.opaque || distinct.len() < MAX_SAMPLES) {
                distinct.push(value);
            }
        }
        distinct
    }

    fn candidates(&mut self, schema: &Value, subject: Subject<'_>) -> Vec<Value> {
        if let Some(only) = schema.get("const") {
            return vec![only.clone()];
        }
        if let Some(options) = schema["enum"].as_array() {
            return options.iter().cycle().skip(subject.nth).take(options.len()).cloned().collect();
        }
        if let Some(variants) = self.unfolded(schema) {
            let deeper = Subject { depth: subject.depth + 1, ..subject };
            return variants.iter().flat_map(|variant| self.values(variant, deeper)).collect();
        }
        let mut values = Vec::new();
        for kind in self.kinds(schema, subject.hints) {
            match kind {
                "boolean" => values.extend([true.into(), false.into()]),
                "number" | "integer" => values.extend(numbers(schema, subject)),
                "string" => values.extend(texts(schema, subject)),
                "object" => values.extend(self.objects(schema, subject)),
                "array" => values.extend(self.lists(schema, subject)),
                _ => values.push(Value::Null),
            }
        }
        values.extend(schema["examples"].as_array().into_iter().flatten().chain(schema.get("default")).cloned());
        values
    }

    /// The schema with one `$ref`, `allOf`, `anyOf` or `oneOf` written out, once for each alternative.
    fn unfolded(&self, schema: &Value) -> Option<Vec<Value>> {
        let mut rest = schema.as_object()?.clone();
        let keyword = ["$ref", "allOf", "anyOf", "oneOf"].into_iter().find(|keyword| rest.contains_key(*keyword))?;
        let (parts, rest) = (rest.shift_remove(keyword)?, Value::Object(rest));
        Some(match (keyword, &parts) {
            ("allOf", Value::Array(parts)) => vec![parts.iter().fold(rest, merged)],
            (_, Value::Array(parts)) => parts.iter().map(|part| merged(rest.clone(), part)).collect(),
            _ => vec![merged(rest, self.root.pointer(parts.as_str()?.strip_prefix('#')?)?)],
        })
    }

    fn kinds<'s>(&mut self, schema: &'s Value, hints: &Hints) -> Vec<&'s str> {
        let has = |keywords: &[&str]| keywords.iter().any(|keyword| schema.get(keyword).is_some());
        let is_list = has(&["items", "minItems"]) || hints.members.contains_key(ANY);
        let container = if is_list { "array" } else { "object" };
        match &schema["type"] {
            Value::String(kind) => return vec![kind],
            Value::Array(kinds) if *kinds != ["object", "array"] => {
                return kinds.iter().flat_map(Value::as_str).collect();
            }
            _ => self.guessed = true,
        }
        if schema["type"].is_array() || is_list || has(&["properties", "required"]) || !hints.members.is_empty() {
            return vec![container];
        }
        let seen = if hints.literals.iter().all(Value::is_null) { &hints.nearby } else { &hints.literals };
        let kind = match () {
            () if hints.is_instant || has(&["pattern", "format", "minLength"]) => "string",
            () if seen.iter().any(Value::is_boolean) => "boolean",
            () if !seen.iter().any(Value::is_number) && seen.iter().any(Value::is_string) => "string",
            // A number also passes for a text and a name, so it is the guess that fails least.
            () => "number",
        };
        [kind].into_iter().chain(hints.literals.contains(&Value::Null).then_some("null")).collect()
    }

    fn objects(&mut self, schema: &Value, subject: Subject<'_>) -> Vec<Value> {
        let required: Vec<&str> = schema["required"].as_array().into_iter().flatten().flat_map(Value::as_str).collect();
        let (hints, declared) = (subject.hints, schema["properties"].as_object());
        let mut names = required.clone();
        let unseen = declared.into_iter().flatten().map(|(name, _)| name).filter(|_| hints.opaque);
        for name in hints.members.keys().chain(unseen).take(MAX_PARTS) {
            names.extend(Some(name.as_str()).filter(|name| *name != ANY && !names.contains(name)));
        }
        let mut members = Vec::new();
        for &name in &names {
            let mut inner = hints.handed_down();
            hints.members.get(name).into_iter().for_each(|own| inner.absorb(own));
            let own = declared.and_then(|declared| declared.get(name));
            let rule = own.or(schema.get("additionalProperties")).unwrap_or(&Value::Bool(true));
            let values = self.values(rule, Subject { name, hints: &inner, depth: subject.depth + 1, ..subject });
            let may_lack = !required.contains(&name) && (own.is_some() || values.is_empty());
            members.push(values.into_iter().map(Some).chain(may_lack.then_some(None)).collect::<Vec<_>>());
        }
        let (picks, complete) = combinations(&members, MAX_SAMPLES);
        self.partial |= !complete;
        let object = |pick: Vec<&Option<Value>>| {
            names
                .iter()
                .zip(pick)
                .filter_map(|(name, value)| Some((name.to_string(), value.clone()?)))
                .collect::<Object>()
        };
        let mut objects: Vec<Value> = picks.into_iter().map(object).map(Value::Object).collect();
        if hints.literals.contains(&"".into()) {
            objects.push(if names.is_empty() { json!({ subject.name: 1 }) } else { json!({}) });
        }
        objects
    }

    /// The shortest list with each kind of first element, a longer one and an empty one.
    fn lists(&mut self, schema: &Value, subject: Subject<'_>) -> Vec<Value> {
        let mut inner = subject.hints.handed_down();
        subject.hints.members.get(ANY).into_iter().for_each(|own| inner.absorb(own));
        let shortest = length(&schema["minItems"]).unwrap_or(0).max(1);
        let rule = schema.get("items").unwrap_or(&Value::Bool(true));
        let mut elements = |nth| self.values(rule, Subject { hints: &inner, nth, depth: subject.depth + 1, ..subject });
        let firsts = elements(0);
        let longest = subject.hints.lengths(MAX_SAMPLES).fold(shortest, usize::max);
        let others: Vec<Value> = (1..=longest).map_while(|nth| elements(nth).into_iter().next()).collect();
        let list =
            |first: &Value, length: usize| Value::from_iter([first].into_iter().chain(&others).take(length).cloned());
        let longer = firsts.first().filter(|first| !others.contains(first)).map(|first| list(first, shortest + 1));
        let measured = subject.hints.lengths(MAX_SAMPLES).filter_map(|length| Some(list(firsts.first()?, length)));
        firsts.iter().map(|first| list(first, shortest)).chain(longer).chain(measured).chain([json!([])]).collect()
    }
}

/// Ways of picking one from each list, and whether those are all of them. Past the limit, each option is tried with
/// the first of the others, and the rest are spread evenly.
pub fn combinations<T>(options: &[Vec<T>], limit: usize) -> (Vec<Vec<&T>>, bool) {
    let total = options.iter().fold(1usize, |total, options| total.saturating_mul(options.len()));
    let pick = |choose: &mut dyn FnMut(usize, usize) -> usize| {
        options.iter().enumerate().map(|(at, list)| &list[choose(at, list.len())]).collect::<Vec<_>>()
    };
    if total <= limit {
        let counted = |mut number: usize| {
            pick(&mut |_, size| {
                let digit = number % size;
                number /= size;
                digit
            })
        };
        return ((0..total).map(counted).collect(), true);
    }
    let changes = options.iter().enumerate().flat_map(|(at, list)| (1..list.len()).map(move |option| (at, option)));
    let singles = [(0, 0)].into_iter().chain(changes);
    let singles = singles.map(|(changed, option)| pick(&mut |at, _| if at == changed { option } else { 0 }));
    let spread = (0..limit).map(|nth| pick(&mut |at, size| crate::digest::number(&(nth, at)) as usize % size));
    (singles.chain(spread).take(limit).collect(), false)
}

/// A schema with another's keywords added. It only guides the choice of values, which the real schemas then judge.
pub fn merged(mut schema: Value, more: &Value) -> Value {
    for (keyword, value) in more.as_object().filter(|_| schema.is_object()).into_iter().flatten() {
        match (&mut schema[keyword], value) {
            (Value::Array(names), Value::Array(more)) if keyword == "required" => add_new(names, more, usize::MAX),
            (Value::Object(members), Value::Object(more)) => members.extend(more.clone()),
            (slot, _) => *slot = value.clone(),
        }
    }
    schema
}

/// Whether no comparison with one of the literals tells two scalars apart.
fn are_alike(one: &Value, other: &Value, literals: &[Value]) -> bool {
    let order = |value: &Value, literal: &Value| match number(value).zip(number(literal)) {
        Some((value, literal)) => value.partial_cmp(&literal),
        None => (text(value) == text(literal)).then_some(Ordering::Equal),
    };
    ((one.is_number() && other.is_number()) || (one.is_string() && other.is_string()))
        && literals.iter().all(|literal| order(one, literal) == order(other, literal))
}

/// Each literal and bound, and a number on either side of it.
fn numbers(schema: &Value, Subject { hints, nth, .. }: Subject<'_>) -> Vec<Value> {
    let bounds = ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"].map(|bound| &schema[bound]);
    let mut marks: Vec<f64> = hints.literals.iter().chain(&hints.nearby).chain(bounds).filter_map(number).collect();
    marks.sort_by(f64::total_cmp);
    let (step, nth) = (schema["multipleOf"].as_f64().unwrap_or(1.0), nth as f64);
    let beside = |mark: &f64| [((mark / step).floor() + 1.0 + nth) * step, *mark, ((mark / step).ceil() - 1.0) * step];
    let between = marks.windows(2).filter(|pair| pair[1] - pair[0] <= 1.0).map(|pair| pair[0].midpoint(pair[1]));
    let all = [(1.0 + nth) * step, (2.0 + nth) * step].into_iter().chain(marks.iter().flat_map(beside)).chain(between);
    let exact = hints.literals.iter().filter(|literal| literal.is_number()).cloned();
    all.map(json_number).chain(exact).collect()
}

fn texts(schema: &Value, Subject { name, hints, nth, .. }: Subject<'_>) -> Vec<Value> {
    let (shortest, longest) = (length(&schema["minLength"]).unwrap_or(0), length(&schema["maxLength"]));
    let fitted = |text: String| {
        let excess = longest.map_or(0, |longest| text.chars().count().saturating_sub(longest));
        format!("{:x<shortest$}", text.chars().skip(excess).collect::<String>())
    };
    let formatted =
        schema["format"].as_str().or(hints.is_instant.then_some("date-time")).and_then(|it| formatted(it, nth));
    let matching = schema["pattern"].as_str().and_then(|pattern| text_matching(pattern, shortest, nth));
    let plain = formatted.or(matching).unwrap_or_else(|| fitted(format!("{name}-{}", nth + 1)));
    let literals = hints.literals.iter().chain(&hints.nearby).filter(|literal| !literal.is_null());
    let literals = literals.filter(|literal| literal.is_string() || hints.literals.contains(literal));
    // Two fields that are tested together may have to be equal.
    let common = (!hints.peers.is_empty()).then(|| fitted("same".into()));
    let around = hints.literals.iter().filter(|literal| literal.is_number()).flat_map(|literal| {
        number(literal).into_iter().flat_map(|mark| [mark - 1.0, mark + 1.0]).map(|it| json_number(it).to_string())
    });
    [plain]
        .into_iter()
        .chain(literals.map(text))
        .chain(around)
        .chain(common)
        .chain(hints.lengths(MAX_LENGTH).map(|length| "x".repeat(length)))
        .map(Value::String)
        .collect()
}

fn formatted(format: &str, nth: usize) -> Option<String> {
    Some(match format {
        "date-time" => INSTANT.into(),
        "date" => INSTANT[..10].into(),
        "time" => INSTANT[11..].into(),
        "duration" => "P1D".into(),
        "email" | "idn-email" => format!("user{nth}@example.com"),
        "hostname" | "idn-hostname" => format!("host{nth}.example.com"),
        "uri" | "iri" | "uri-reference" | "iri-reference" => format!("https://example.com/{nth}"),
        "uuid" => format!("00000000-0000-4000-8000-{nth:012}"),
        "ipv4" => format!("192.0.2.{}", nth % 256),
        "ipv6" => format!("2001:db8::{nth}"),
        _ => return None,
    })
}

/// A whole number is written as an integer, since `1.0` and `1` differ as text.
pub fn json_number(number: f64) -> Value {
    if number.fract() == 0.0 && number.abs() < 9e15 { (number as i64).into() } else { number.into() }
}

fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite())
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn length(keyword: &Value) -> Option<usize> {
    keyword.as_u64().map(|length| length.min(MAX_LENGTH as u64) as usize)
}
