//! The runner, as a program: it passes our fixtures, and nothing that is wrong or that it doesn't understand.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const OURS: &str = env!("CARGO_MANIFEST_DIR");

#[track_caller]
fn assert_exits(code: i32, folder: impl AsRef<Path>, flags: &[&str], saying: &str) {
    let output = Command::new(env!("CARGO_BIN_EXE_casework-conformance")).arg(folder.as_ref()).args(flags).output();
    let output = output.unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.code() == Some(code) && said.contains(saying), "expected {code} and `{saying}`:\n{said}");
}

fn ours(file: &str) -> Value {
    serde_json::from_slice(&fs::read(Path::new(OURS).join(file)).unwrap()).unwrap()
}

fn folder(files: &[(&str, &Value)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("behaviour")).unwrap();
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content.to_string()).unwrap());
    folder
}

#[test]
fn our_own_fixtures_pass() {
    assert_exits(0, OURS, &[], "passed, 2 different by design\n");
}

#[test]
fn one_wrong_expectation_of_any_kind_fails_the_run() {
    let wrong = [
        ("expressions.json", "/0/value", json!("other")),
        ("validation.json", "/0/problems", json!(["INVALID_WAIT_DURATION:error:wait"])),
        ("retry-validation.json", "/0/retry/maxAttempts", json!(0)),
        ("config-v1.json", "/workflow/nodes/0/type", json!("begin")),
        ("config-invalid-v1.json", "/0/code", json!("INVALID_LOOKBACK")),
        ("content-revision.json", "/0/workflow/name", json!("Other")),
        ("routing.json", "/0/inputs/pack/weight", json!(0)),
        ("routing.json", "/0/steps/1/activeBranches/0/branchId", json!("root")),
        ("routing.json", "/0/steps/1/joinArrivals", json!({})),
        ("routing.json", "/0/steps/1/context", json!({})),
        ("routing.json", "/0/steps/1/visited/0", json!("other")),
        ("parallel-topology.json", "/0/cases/0/visits", json!({"start": 1})),
        ("parallel-topology.json", "/0/cases/1/context", json!({"choose": false})),
        ("parallel-topology.json", "/1/visits/end", json!(2)),
        ("parallel-topology.json", "/2/problem/nodeId", json!("end")),
        ("budgets.json", "/0/status", json!("failed")),
        ("fork-budgets.json", "/0/arrived", json!(1)),
        ("behaviour/retry-backoff.json", "/steps/0/expect/owner", json!("person")),
    ];
    for (file, pointer, value) in wrong {
        let mut content = ours(file);
        *content.pointer_mut(pointer).unwrap_or_else(|| panic!("{file} has no {pointer}")) = value;
        assert_exits(1, folder(&[(file, &content)]), &["--update"], "1 failed");
    }
}

#[test]
fn what_the_runner_does_not_understand_is_not_run_and_fails_the_run() {
    let (case, unknown_key) =
        (json!({"expression": "1", "value": 1}), json!({"expression": "1", "value": 1, "text": "1"}));
    assert_exits(1, folder(&[("expressions.json", &json!([case, unknown_key]))]), &[], "1 passed, 1 not run");
    for (file, content) in
        [("sums.json", json!([case])), ("routing.json", json!([])), ("behaviour/a.views.json", json!([]))]
    {
        assert_exits(1, folder(&[("expressions.json", &json!([case])), (file, &content)]), &[], "1 passed, 1 not run");
    }
    assert_exits(1, folder(&[]), &[], "holds no fixtures");
    assert_exits(1, folder(&[]).path().join("missing"), &[], "cannot read");
}

#[test]
fn a_golden_view_that_is_missing_or_stale_fails_until_it_is_rewritten() {
    let (scenario, golden) = ("behaviour/retry-backoff.json", "behaviour/retry-backoff.views.json");
    assert_exits(1, folder(&[(scenario, &ours(scenario))]), &[], "cannot read its golden views");
    let mut stale = ours(golden);
    stale[1]["revision"] = 7.into();
    let folder = folder(&[(scenario, &ours(scenario)), (golden, &stale)]);
    assert_exits(1, &folder, &[], "the golden view of step 2");
    assert_exits(0, &folder, &["--update"], "1 passed");
    assert_exits(0, &folder, &[], "1 passed");
}
