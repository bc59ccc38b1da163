use casework_core::refusal::Refusal;
use serde_json::json;

use super::*;

fn form() -> Form {
    let schema = json!({"additionalProperties": false, "properties": {
        "count": {"type": "number"},
        "level": {"type": "number", "x-options": [{"label": "Two", "value": 2}]},
        "urgent": {"type": "boolean"},
        "lines": {"type": ["object", "array"]},
        "note": {"type": "string", "default": "None"},
    }});
    Form::of_schema(Some(&schema.to_string().into()))
}

fn typed(fields: &[(&str, &str)]) -> Posted {
    Posted(fields.iter().map(|(name, text)| (format!("{FIELD}{name}"), text.to_string())).collect())
}

#[test]
fn text_becomes_a_value_of_the_fields_type_and_integers_stay_exact() {
    let posted = typed(&[("count", " 18446744073709551615"), ("level", "2"), ("lines", "[1]"), ("note", "007")]);
    let expected = r#"{"count":18446744073709551615,"level":2,"urgent":false,"lines":[1],"note":"007"}"#;
    assert_eq!(form().read(&posted).values(), Some(expected.into()));
}

#[test]
fn an_untouched_field_is_left_out_and_an_emptied_default_is_null() {
    assert_eq!(form().read(&typed(&[])).values(), Some(r#"{"urgent":false,"note":null}"#.into()));
}

#[test]
fn only_what_was_changed_in_a_proposal_is_an_edit() {
    let proposal = pb::Proposal { values: Some(r#"{"count":1.0,"urgent":true}"#.into()), ..Default::default() };
    let reading = form().proposing(&proposal).read(&typed(&[("count", "1.0"), ("note", "None")]));
    assert_eq!(reading.values(), Some(r#"{"urgent":false}"#.into()));
}

#[test]
fn unreadable_text_is_a_dry_run_that_is_refused_beside_the_executors_own_errors() {
    let reading = form().read(&typed(&[("count", "18446744073709551616")]));
    assert!(reading.is_dry_run());
    let errors =
        vec![FieldError::new(["count"], "wrong_type", "No"), FieldError::new(["level"], "missing", "Required")];
    let refused = casework_wire::refusal::to_status(&Refusal::ValidationFailed(errors));
    let errors = reading.verdict::<()>(Err(refused)).unwrap_err().errors;
    let shown: Vec<_> = errors.iter().map(ToString::to_string).collect();
    assert_eq!(shown, ["level: Required", "count: This number has too many digits"]);
}
