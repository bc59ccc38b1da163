//! What a step says must be true, and how that is compared with what is.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

use super::rehearsal::is_named;
use super::{Mismatch, Rehearsal};
use crate::case::{IncidentCode, Status};
use crate::json::Object;
use crate::refusal::Refusal;
use crate::view::ObligationKind;

/// What is left out is not compared.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Expect {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// All of them, in the view's order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obligations: Option<Vec<String>>,
    /// The codes of all of them, in the view's order.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notices: Option<Vec<String>>,
    /// Null says that there is none.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "nullable")]
    pub blocking: Option<Option<ExpectedInteraction>>,
    /// The code of the first incident. Null says that there is none.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "nullable")]
    pub incident: Option<Option<IncidentCode>>,
    /// `open`, `completed`, `failed` or `cancelled`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// The `outcome` of the end node. Null says that there is none.
    #[serde(skip_serializing_if = "Option::is_none", deserialize_with = "nullable")]
    pub outcome: Option<Option<String>>,
    /// Part of the case data.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<Object>,
    /// Part of the inputs of each job that is named.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub job_inputs: Object,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedInteraction {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub obligation: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Object>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ExpectedRefusal {
    pub code: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// Every field that is named, in any order, with dots in a path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fields: Option<Vec<String>>,
}

impl Expect {
    pub(super) fn compare(&self, rehearsal: &Rehearsal<'_>) -> Result<(), Mismatch> {
        let (view, state) = (&rehearsal.view, rehearsal.state());
        // An obligation that answers to the expected name goes by that name, so that only real differences show.
        let obligations = view.obligations.iter().enumerate().map(|(at, obligation)| {
            let expected = self.obligations.as_ref().and_then(|names| names.get(at));
            expected.filter(|name| is_named(obligation, name)).map_or(&*obligation.id, String::as_str)
        });
        let incident = view.obligations.iter().find_map(|obligation| match &obligation.kind {
            ObligationKind::Incident { code, .. } => Some(code),
            _ => None,
        });
        let inputs_of = |name: &String| {
            let job = view.obligations.iter().find(|obligation| is_named(obligation, name))?;
            let Status::Job { inputs, .. } = &state?.owed(job.serial)?.status else { return None };
            Some((name.clone(), json!(inputs)))
        };
        let outcome = json!(view.outcome);
        let found = json!({
            "phase": view.phase.id,
            "owner": view.phase.owner,
            "obligations": obligations.collect::<Vec<_>>(),
            "notices": view.notices.iter().map(|notice| notice.code).collect::<Vec<_>>(),
            "blocking": view.blocking_interaction,
            "incident": incident,
            "status": outcome["status"].as_str().unwrap_or("open"),
            "outcome": outcome["outcome"],
            "context": state.map(|state| &state.context),
            "jobInputs": self.job_inputs.keys().filter_map(inputs_of).collect::<Object>(),
        });
        is_part_of("", &json!(self), &found).map_err(|mismatch| match rehearsal.first_incident() {
            Some(incident) => Mismatch { found: format!("{} ({incident})", mismatch.found), ..mismatch },
            None => mismatch,
        })
    }
}

impl ExpectedRefusal {
    pub(super) fn compare(&self, refusal: &Refusal) -> Result<(), Mismatch> {
        let mut expected = self.clone();
        expected.fields.iter_mut().for_each(|fields| fields.sort());
        let found = json!({"code": refusal.code(), "reason": reason(refusal), "fields": fields(refusal)});
        is_part_of("refused", &json!(expected), &found)
            .map_err(|mismatch| Mismatch { found: format!("{} ({refusal})", mismatch.found), ..mismatch })
    }
}

pub(super) fn describe(refusal: &Refusal) -> String {
    let reason = reason(refusal).map(|reason| format!(", {reason}")).unwrap_or_default();
    format!("the refusal {}{reason} ({refusal})", refusal.code())
}

fn reason(refusal: &Refusal) -> Option<&'static str> {
    if let Refusal::InvalidState { reason, .. } = refusal { Some(reason.into()) } else { None }
}

fn fields(refusal: &Refusal) -> std::collections::BTreeSet<String> {
    let Refusal::ValidationFailed(errors) = refusal else { return Default::default() };
    errors.iter().map(|error| error.loc.join(".")).collect()
}

/// An object may have more keys than expected, at any depth, and null stands for an absent one too.
fn is_part_of(path: &str, expected: &Value, found: &Value) -> Result<(), Mismatch> {
    let holds = match (expected, found) {
        (Value::Object(members), Value::Object(_)) => {
            let inside = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
            return members.iter().try_for_each(|(key, member)| is_part_of(&inside(key), member, &found[key]));
        }
        (Value::Array(expected), Value::Array(found)) => {
            expected.len() == found.len() && expected.iter().zip(found).all(|(a, b)| is_part_of(path, a, b).is_ok())
        }
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        _ => expected == found,
    };
    if holds { Ok(()) } else { Err(Mismatch::new(format!("{path} to be {expected}"), found)) }
}

fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<Option<T>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}
