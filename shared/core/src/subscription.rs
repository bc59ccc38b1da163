//! Which events an event node takes, and the keys by which a store finds them without trying every pair.

use casework_expr::{Expr, Scope, SyntaxError, equality_key};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::case::{CaseState, Name, Owed, shifted};
use crate::definition::{Lookback, ReceiveConfig};
use crate::digest;
use crate::json::Object;

/// How an event and a waiting case each give a key. They can match only if their keys do.
#[derive(Debug, Clone)]
pub enum Selector {
    /// The node has nothing to look up by, so every event of its type is tried.
    Every,
    /// A `correlationKey`, whose sides are compared as text.
    Text(Expr),
    /// One side of an `event.… == context.…` term.
    Equal(Expr),
}

/// What one side offers to be looked up by.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    Exact(String),
    /// A value that `==` finds equal to very different ones, such as a boolean. It meets every key.
    Any,
    /// The key can't be worked out, so nothing matches.
    None,
}

/// What a waiting event node is looking for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Subscription {
    pub event_type: String,
    /// The event's side of the lookup, as [`Selector::parse`] reads it.
    pub selector: String,
    pub key: Key,
    /// Events received before this are not eligible.
    pub since: Timestamp,
    /// The name under which the events that this node has taken are filed.
    pub receiver: Name,
    /// Changes whenever `match` could give another answer for the same event.
    pub stamp: u32,
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        Ok(match text.split_once(':') {
            Some(("text", source)) => Self::Text(Expr::parse(source)?),
            Some((_, source)) => Self::Equal(Expr::parse(source)?),
            None => Self::Every,
        })
    }

    pub fn key_of_event(&self, event: &Object) -> Key {
        self.key(&Scope::new().with_object("context", &Object::new()).with_object("event", event))
    }

    fn key(&self, scope: &Scope<'_>) -> Key {
        match self {
            Self::Every => Key::Exact(String::new()),
            Self::Text(expression) => expression.text(scope).ok().flatten().map_or(Key::None, Key::Exact),
            // A value that JSON can't hold, such as infinity, still compares, so a failure here rules nothing out.
            Self::Equal(expression) => match expression.value(scope) {
                Ok(value) => equality_key(&value).map_or(Key::Any, Key::Exact),
                Err(_) if expression.text(scope).is_ok() => Key::Any,
                Err(_) => Key::None,
            },
        }
    }
}

impl std::fmt::Display for Selector {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Every => Ok(()),
            Self::Text(expression) => write!(out, "text:{}", expression.source()),
            Self::Equal(expression) => write!(out, "equal:{}", expression.source()),
        }
    }
}

impl ReceiveConfig {
    /// Whether the node takes this event. An expression that fails means that it doesn't.
    pub fn matches(&self, state: &CaseState, event: &Object) -> bool {
        let keys_agree = || {
            let (of_event, of_case) = self.selectors();
            matches!(of_event.key_of_event(event), key @ Key::Exact(_) if key == of_case.key(&state.scope(None)))
        };
        let scope = state.scope(None).with_object("event", event);
        self.event_type.as_deref().is_some_and(|wanted| event.get("type").and_then(Value::as_str) == Some(wanted))
            && (self.correlation.is_none() || keys_agree())
            && self.conditions.iter().all(|condition| condition.holds(&scope).unwrap_or(false))
    }

    /// The event's side and the case's side of the lookup.
    pub fn selectors(&self) -> (Selector, Selector) {
        if let Some(keys) = &self.correlation {
            return (Selector::Text(keys.event_key.clone()), Selector::Text(keys.subscription_key.clone()));
        }
        match self.conditions.iter().find_map(|condition| condition.equality("event", "context")) {
            Some((of_event, of_case)) => (Selector::Equal(of_event), Selector::Equal(of_case)),
            None => (Selector::Every, Selector::Every),
        }
    }

    pub(crate) fn subscription(&self, state: &CaseState, owed: &Owed) -> Subscription {
        let (of_event, of_case) = self.selectors();
        let since = match self.lookback {
            Lookback::RunStart => state.started_at,
            Lookback::None => owed.opened_at,
            Lookback::Within(duration) => shifted(owed.opened_at, -duration).max(state.started_at),
        };
        Subscription {
            event_type: self.event_type.clone().unwrap_or_default(),
            selector: of_event.to_string(),
            key: if self.event_type.is_some() { of_case.key(&state.scope(None)) } else { Key::None },
            since,
            receiver: state.receiver_name(&owed.node).clone(),
            stamp: self.stamp(state),
        }
    }

    fn stamp(&self, state: &CaseState) -> u32 {
        let stamp_of = |condition: &Expr| {
            let read = condition.reads().into_iter().map(|read| match (read.variable.as_str(), read.path.first()) {
                ("event", _) => 0,
                ("context", Some(key)) => digest::number(&state.context.get(key)),
                _ => digest::number(&(&state.context, &state.completed_by)),
            });
            digest::number(&(condition.source(), read.collect::<Vec<_>>()))
        };
        self.conditions.iter().map(stamp_of).fold(0_u64, |all, one| all.rotate_left(1) ^ one) as u32
    }
}
