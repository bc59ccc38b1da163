use super::*;

#[test]
fn values_are_found_for_schemas() {
    let row = json!({"type": "object", "required": ["id"], "properties": {"id": {"type": "string", "format": "uuid"}}});
    for (kind, schema) in [
        ("string", json!({"pattern": r"^[A-Z]{2}\d{2}(-\w+)+$", "minLength": 12})),
        ("string", json!({"format": "date"})),
        ("string", json!({"minLength": 3, "maxLength": 3})),
        ("number", json!({"exclusiveMinimum": 0, "exclusiveMaximum": 1})),
        ("number", json!({"minimum": 101, "multipleOf": 25})),
        ("number", json!({"anyOf": [{"maximum": -5}, {"const": 77}]})),
        ("object", json!({"type": "array", "minItems": 3, "uniqueItems": true, "items": row})),
        ("object", json!({"$defs": {"row": row}, "required": ["a"], "properties": {"a": {"$ref": "#/$defs/row"}}})),
    ] {
        assert_eq!(
            found(&[task("t", json!([shaped("v", kind, schema.clone())]))], &["start t", "t done"]),
            CLEAN,
            "{schema}"
        );
    }
}

#[test]
fn values_are_found_for_rules_that_relate_fields_to_each_other_and_to_the_case() {
    let names = shaped("names", "object", json!({"type": "array", "minItems": 1, "items": {"type": "string"}}));
    let first = start(json!([field("limit", "number"), names]));
    let form =
        task("t", json!([field("a", "number"), field("b", "number"), field("x", "string"), field("y", "string")]));
    for rule in [
        "values.a < values.b",
        "values.a > context.limit",
        "values.x == values.y",
        "context.names.contains(values.x)",
        "values.x.startsWith('INV-')",
        "values.x.length() > 20",
    ] {
        assert_eq!(found(&[first.clone(), with_rule(form.clone(), rule)], &["start t", "t done"]), CLEAN, "{rule}");
    }
    let capped = [first, with_rule(form, "values.a <= context.limit")];
    assert_eq!(found(&capped, &["start t", "t large context.a > 5000", "t done else"]), CLEAN);
}

#[test]
fn events_are_made_to_match_and_to_carry_what_is_routed_by() {
    let edges = ["start e", "e yes context.state == 'ok' && context.sum > 9", "e no else", "e late timeout"];
    let mappings = json!([
        {"contextKey": "state", "expression": "event.data.state"},
        {"contextKey": "sum", "expression": "event.sum"},
    ]);
    for outputs in [mappings, Value::Null] {
        let matches = ["event.data.ref == 'order-' += context.id", "event.kind != 'test' && event.live"];
        let listen = node(
            "e",
            "receive-event",
            json!({"eventType": "x", "match": matches, "outputs": outputs, "timeout": "P1D"}),
        );
        assert_eq!(found(&[start(json!([field("id", "string")])), listen], &edges), CLEAN, "{outputs}");
    }
}

#[test]
fn the_shape_of_an_undeclared_object_is_taken_from_its_use() {
    let each = json!({"forEach": {"items": "context.order.lines", "key": "item.sku", "into": "picks"}});
    let pick = node(
        "pick",
        "action",
        json!({"actionType": "t", "outputs": [], "inputs": {"n": "item.count * 2"}, "x-casework": each}),
    );
    let edges = ["start pick", "pick rush context.order.buyer.tier == 'gold'", "pick done else"];
    assert_eq!(found(&[start(json!([field("order", "object")])), pick], &edges), CLEAN);
}

#[test]
fn four_eyes_are_found_for_a_task_that_excludes_the_last_answerer() {
    let mut review = task("t", json!([field("again", "boolean")]));
    review["config"]["x-casework"] =
        json!({"candidateGroups": "'g'", "exclude": "empty completedBy['t'] ? [] : completedBy['t']"});
    assert_eq!(found(&[review], &["start t", "t t context.again", "t done else"]), CLEAN);
}

#[test]
fn a_due_answer_is_waited_for_where_a_condition_can_tell_it_from_a_person() {
    let mut review = task("t", json!([field("ok", "boolean")]));
    review["config"]["x-casework"] = json!({"due": {"after": "P1D", "answer": {"ok": false}}});
    assert_eq!(found(&[review], &["start t", "t lapsed completedBy['t'] == 'casework:timer'", "t done else"]), CLEAN);
}
