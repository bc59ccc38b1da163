//! Text that isn't a workflow at all, the limits, and where in the text a problem points.

use super::*;

fn only_problem(text: &str, limits: DefinitionLimits) -> Problem {
    let Validation { mut problems, definition } = validate(text, &limits);
    assert_eq!(problems.len(), 1, "{problems:?}");
    assert_eq!(definition.is_none(), problems[0].severity == Severity::Error);
    problems.remove(0)
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let workflow = workflow("start>größe größe>end", &[]);
    let saved = format!("\u{feff}{workflow:#}\n").replace('\n', "\r\n");
    let definition = validate(&saved, &DefinitionLimits::default()).definition.unwrap();
    assert_eq!(definition.digest(), loaded(&workflow).digest());
    assert_eq!(definition.node_index("größe"), Some(1));
}

#[test]
fn a_syntax_error_is_placed_by_line_and_character() {
    let text = "\u{feff}{\r\n  \"näme\": 'x'\r\n}";
    let problem = only_problem(text, DefinitionLimits::default());
    assert_eq!(problem.message, "not valid JSON at line 2, column 11: expected value");
    assert_eq!(&text[problem.span(text).start..], "'x'\r\n}");
}

#[test]
fn text_cut_off_anywhere_is_one_problem_with_a_span() {
    let whole = format!("{:#}", workflow("start>é😀 é😀>end", &[]));
    for text in whole.char_indices().map(|(end, _)| &whole[..end]) {
        let problem = only_problem(text, DefinitionLimits::default());
        assert_eq!(problem.code, Code::InvalidJson);
        assert!(text.get(problem.span(text)).is_some(), "{text}");
    }
}

#[test]
fn each_limit_is_named() {
    let (text, unlimited) = (workflow("start>end", &[]).to_string(), DefinitionLimits::UNLIMITED);
    let exact = DefinitionLimits { max_bytes: text.len(), max_nodes: 2, max_depth: 5 };
    assert!(validate(&text, &exact).problems.is_empty());
    for (text, limits, named) in [
        (text.as_str(), DefinitionLimits { max_bytes: 9, ..exact }, "limit of 9 bytes"),
        (&text, DefinitionLimits { max_nodes: 1, ..exact }, "limit of 1 nodes"),
        (&text, DefinitionLimits { max_depth: 4, ..exact }, "limit of 4 levels"),
        (&"[".repeat(100_000), unlimited, "limit of 127 levels"),
        ("{\"version\": 123456789012345678901}", unlimited, "limit of 64 bits"),
    ] {
        let problem = only_problem(text, limits);
        assert!(problem.code == Code::LimitExceeded && problem.message.contains(named), "{problem}");
    }
}

#[test]
fn a_key_written_twice_is_an_error_however_it_is_spelt() {
    let text =
        around("wait", json!({"duration": "P1D"})).to_string().replace("\"P1D\"", r#""P1D","\u0064uration":"P2D""#);
    let problem = only_problem(&text, DefinitionLimits::default());
    assert_eq!((problem.code, problem.path.as_str()), (Code::DuplicateKey, "$.nodes[1].config.duration"));
    assert_eq!(&text[problem.span(&text)], "\"P2D\"");
}

#[test]
fn a_span_inside_an_expression_allows_for_escapes() {
    let template = around("action", json!({"inputs": {"Loan Amount": "SOURCE"}})).to_string();
    for (source, marked) in [
        (r#"\"\u00e9\ud83d\ude00é\" +=\n #"#, "#"),
        (r"1 + \u0023", r"\u0023"),
        (r"\t1 +", "\""),
        (r"'\\\\' += mystery", "m"),
    ] {
        let text = template.replace("SOURCE", source);
        let problem = only_problem(&text, DefinitionLimits::default());
        assert_eq!(problem.path, "$.nodes[1].config.inputs['Loan Amount']");
        assert_eq!(&text[problem.span(&text)], marked, "{source}");
    }
}

#[test]
fn a_span_is_the_value_or_the_parent_of_a_missing_key() {
    let given = [node("a", "wait", json!({"x-y": 1})), node("b", "wait", json!({"duration": "soon"}))];
    let text = format!("\u{feff} {}", workflow("start>a a>b b>end", &given));
    let problems = validate(&text, &DefinitionLimits::default()).problems;
    let marked: Vec<_> = spans(&text, &problems).into_iter().map(|span| &text[span]).collect();
    assert_eq!(marked, [r#"{"x-y":1}"#, r#""soon""#]);
}

#[test]
fn a_wrong_value_anywhere_is_judged_without_a_panic() {
    let fixture = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../conformance/config-v1.json"));
    let fixture: Value = serde_json::from_str(fixture).unwrap();
    let junk = [json!(null), json!(""), json!("\0 ("), json!(-1.5), json!(true), json!([null]), json!({"é": {}})];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..500 {
        let mut workflow = fixture["workflow"].clone();
        let mut place = &mut workflow[if random.u8(0..4) > 0 { "nodes" } else { "edges" }];
        while random.u8(0..12) > 0 && json::depth(place) > 0 {
            let size = place.as_array().map(Vec::len).or(place.as_object().map(|it| it.len())).unwrap();
            let Some(at) = random.choice(0..size) else { break };
            place = match place {
                Value::Object(object) => object.values_mut().nth(at).unwrap(),
                array => &mut array[at],
            };
        }
        *place = random.choice(&junk).unwrap().clone();
        let (text, Validation { problems, definition }) = (workflow.to_string(), check(&workflow));
        assert_eq!(definition.is_none(), problems.iter().any(|problem| problem.severity == Severity::Error));
        assert!(spans(&text, &problems).into_iter().all(|span| text.get(span).is_some_and(|it| !it.is_empty())));
    }
}
