use super::*;

macro_rules! example {
    ($folder:literal, $name:literal) => {
        ($name, include_str!(concat!("../../../../../examples/", $folder, "/", $name, ".json")))
    };
}

const WORKFLOWS: [(&str, &str); 3] = [
    example!("workflows", "access-review"),
    example!("workflows", "expense-claim"),
    example!("workflows", "supplier-onboarding"),
];

const SCENARIOS: [(&str, &str); 6] = [
    example!("scenarios", "access-review-silence-revokes"),
    example!("scenarios", "expense-claim-approved"),
    example!("scenarios", "expense-claim-escalated"),
    example!("scenarios", "expense-claim-small"),
    example!("scenarios", "supplier-onboarding-no-contract"),
    example!("scenarios", "supplier-onboarding-proposal"),
];

#[test]
fn every_example_validates_without_a_warning_and_explores_clean() {
    for (name, text) in WORKFLOWS {
        let validation = validate(text, &DefinitionLimits::default());
        assert_eq!(validation.problems.iter().map(ToString::to_string).collect::<Vec<_>>(), CLEAN, "{name}");
        let exploration = explore(&validation.definition.unwrap(), &ExploreLimits::default());
        assert_eq!(exploration.findings.iter().map(|it| &it.message).collect::<Vec<_>>(), CLEAN, "{name}");
        assert_eq!(exploration.cut_off, None, "{name}");
    }
}

#[test]
fn every_example_scenario_passes() {
    for (name, text) in SCENARIOS {
        let scenario = Scenario::parse(text).unwrap();
        let is_named = |id: &str| json!(scenario.workflow) == format!("../workflows/{id}.json");
        let (_, workflow) = WORKFLOWS.into_iter().find(|(id, _)| is_named(id)).unwrap();
        assert_eq!(scenario.run(&definition(&serde_json::from_str(workflow).unwrap())).err(), None, "{name}");
    }
}
