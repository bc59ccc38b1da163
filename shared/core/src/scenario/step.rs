//! A step of a scenario, and how it is written in JSON.

use std::fmt;

use jiff::SignedDuration;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Error, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use strum::VariantNames;

use super::{Expect, ExpectedRefusal};
use crate::case::Resolution;
use crate::definition::duration;
use crate::json::Object;

/// At most one action, then what must be true.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Step {
    /// For the reader only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    #[serde(flatten)]
    pub action: Option<Action>,
    /// Who acts. With nobody named it is an admin, whom only `exclude` binds.
    #[serde(rename = "as", skip_serializing_if = "Option::is_none")]
    pub person: Option<Person>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<ExpectedRefusal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
}

/// A task, job, incident or timer is named by its node (`review`), its item (`review[a]`) or its id (`review#2`).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, strum::IntoStaticStr, strum::VariantNames)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[strum(serialize_all = "camelCase")]
pub enum Action {
    Start(Object),
    Answer {
        task: String,
        #[serde(default)]
        values: Object,
    },
    Claim {
        task: String,
    },
    Release {
        task: String,
    },
    Assign {
        task: String,
        assignee: Option<String>,
        #[serde(default)]
        groups: Vec<String>,
    },
    Complete {
        job: String,
        #[serde(default)]
        output: Object,
    },
    Fail {
        job: String,
        error: String,
        /// False when the worker says that trying again is useless.
        #[serde(skip_serializing_if = "Option::is_none")]
        retry: Option<bool>,
    },
    TimeOut {
        job: String,
    },
    Event(Object),
    Wait(#[serde(deserialize_with = "length_of_time")] SignedDuration),
    /// Lets time pass until this obligation's timer has fired.
    WaitFor(String),
    Patch(Object),
    Cancel {},
    Resolve {
        incident: String,
        with: Resolution,
    },
    /// Proposes an answer to the task, or with no task, a patch.
    Propose {
        task: Option<String>,
        values: Object,
        #[serde(default)]
        note: String,
    },
    /// Accepts the newest proposal for the task, or with no task, the newest proposed patch.
    Accept {
        task: Option<String>,
        #[serde(default)]
        edits: Object,
    },
    Decline {
        task: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub subject: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub groups: Vec<String>,
    /// Whether they hold the `reviewer` grant.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reviewer: bool,
}

impl From<Action> for Step {
    fn from(action: Action) -> Self {
        Self { action: Some(action), ..Self::default() }
    }
}

impl Step {
    pub(super) fn summary(&self) -> String {
        use Action::*;
        let Some(action) = &self.action else { return "expect".into() };
        let verb: &str = action.into();
        match action {
            Answer { task: target, .. }
            | Claim { task: target }
            | Release { task: target }
            | Assign { task: target, .. }
            | Complete { job: target, .. }
            | Fail { job: target, .. }
            | TimeOut { job: target }
            | WaitFor(target)
            | Resolve { incident: target, .. } => format!("{verb} {target}"),
            _ => verb.to_owned(),
        }
    }
}

// Written by hand, since serde's `flatten` lets unknown keys through and loses the position of an error.
impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(StepVisitor)
    }
}

struct StepVisitor;

impl<'de> Visitor<'de> for StepVisitor {
    type Value = Step;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a step")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Step, A::Error> {
        let (mut step, mut seen) = (Step::default(), Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            match key.as_str() {
                _ if seen.contains(&key) => return Err(Error::custom(format!("duplicate key `{key}`"))),
                "note" => step.note = map.next_value()?,
                "as" => step.person = map.next_value()?,
                "refused" => step.refused = map.next_value()?,
                "expect" => step.expect = map.next_value()?,
                verb if !Action::VARIANTS.contains(&verb) => {
                    let verbs = Action::VARIANTS.join(", ");
                    let known = format!("a step has `as`, `expect`, `refused`, `note` and one of {verbs}");
                    return Err(Error::custom(format!("unknown key `{key}`; {known}")));
                }
                _ if step.action.is_some() => return Err(Error::custom(format!("`{key}` needs a step of its own"))),
                verb => step.action = Some(Action::deserialize(MapAccessDeserializer::new(Entry(verb, &mut map)))?),
            }
            seen.push(key);
        }
        match step.action.is_some() || step.expect.is_some() {
            true => Ok(step),
            false => Err(Error::custom("a step needs an action or `expect`")),
        }
    }
}

/// An entry of a map whose key has been read, offered again as a whole.
struct Entry<'a, A>(&'a str, &'a mut A);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entry<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        seed.deserialize(self.0.into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.1.next_value_seed(seed)
    }
}

pub(super) fn at_least_one<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Step>, D::Error> {
    let steps = Vec::deserialize(deserializer)?;
    if steps.is_empty() { Err(Error::custom("a scenario needs at least one step")) } else { Ok(steps) }
}

fn length_of_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SignedDuration, D::Error> {
    let text = String::deserialize(deserializer)?;
    duration::strict(&text).map_err(|error| Error::custom(format!("`{text}` {error}; write it like P2D or PT30M")))
}
