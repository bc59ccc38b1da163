//! Reads the config of a receive-event node.

use std::collections::HashSet;

use casework_expr::Expr;

use super::Reader;
use super::expressions::Sees;
use crate::definition::{Correlation, Lookback, Mapping, ReceiveConfig};
use crate::json;
use crate::validate::Code;
use crate::validate::field::{Field, quoted};

impl Reader<'_> {
    pub(super) fn event(&mut self, config: Field) -> ReceiveConfig {
        let (event_type, conditions, timeout) = (config.get("eventType"), config.get("match"), config.get("timeout"));
        self.expect(event_type, Code::MissingEventType, "without it, no event ever matches");
        let event = ReceiveConfig {
            event_type: self.type_name(event_type, Code::InvalidEventTypeValue),
            conditions: self.conditions(conditions),
            mappings: self.mappings(config.get("outputs")),
            timeout: self.positive_duration(timeout, Code::InvalidReceiveEventTimeout),
            lookback: self.lookback(config.get("lookback")),
            correlation: self.correlation(config.get("correlationKey")),
        };
        self.notes.has_timeout = timeout.is_set();
        self.notes.writes_unknown_keys = event.mappings.is_none();
        self.notes.listens_for = event_type.is_written().then(|| json::text(&(event_type.value(), conditions.value())));
        event
    }

    fn conditions(&mut self, list: Field) -> Vec<Expr> {
        self.array(list, Code::InvalidMatchType);
        let read = |entry: Field| {
            self.required_string(entry, Code::InvalidMatchType)?;
            self.expression(entry, Code::InvalidExpression, Sees::EVENT)
        };
        list.items().filter_map(read).collect()
    }

    fn mappings(&mut self, list: Field) -> Option<Vec<Mapping>> {
        self.array(list, Code::InvalidOutputsType).filter(|entries| !entries.is_empty())?;
        let mut keys = HashSet::new();
        Some(list.items().filter_map(|entry| self.mapping(entry, &mut keys)).collect())
    }

    fn mapping(&mut self, entry: Field, keys: &mut HashSet<String>) -> Option<Mapping> {
        self.required_object(entry, Code::MissingOutputContextKey)?;
        self.no_additions(entry);
        let (key, source) = (entry.get("contextKey"), entry.get("expression"));
        self.string(key, Code::MissingOutputContextKey);
        self.string(source, Code::MissingOutputExpression);
        let Some(context_key) = key.text() else {
            self.problems.add(Code::MissingOutputContextKey, key, "the mapping has no `contextKey`, so it is skipped");
            return None;
        };
        if !keys.insert(context_key.to_owned()) {
            let message = format!("an earlier mapping also writes {}", quoted(context_key));
            self.problems.add(Code::DuplicateOutputName, key, message);
        }
        if source.text().is_none() {
            let message = "the mapping has no `expression`, so it is skipped";
            self.problems.add(Code::MissingOutputExpression, source, message);
        }
        let expression = self.expression(source, Code::InvalidOutputExpression, Sees::EVENT)?;
        Some(Mapping { context_key: context_key.to_owned(), expression })
    }

    fn lookback(&mut self, field: Field) -> Lookback {
        match field.text() {
            Some("run-start") => Lookback::RunStart,
            Some("none") => Lookback::None,
            Some(word) if !word.contains(|symbol: char| symbol.is_ascii_digit()) => {
                self.problems.add(Code::InvalidLookback, field, "`lookback` must be run-start, none or a duration");
                Lookback::RunStart
            }
            _ => self.positive_duration(field, Code::InvalidLookback).map_or(Lookback::RunStart, Lookback::Within),
        }
    }

    fn correlation(&mut self, keys: Field) -> Option<Correlation> {
        self.object(keys, Code::InvalidCorrelationKey)?;
        let mut read = |key: Field, sees| {
            self.string(key, Code::InvalidCorrelationKey);
            if key.text().is_none() {
                let message = format!("a correlation key needs the expression {}", key.name());
                self.problems.add(Code::MissingCorrelationKeyExpression, key, message);
            }
            self.expression(key, Code::InvalidCorrelationKeyExpression, sees)
        };
        let subscription_key = read(keys.get("subscriptionKey"), Sees::CASE);
        let event_key = read(keys.get("eventKey"), Sees { case: false, ..Sees::EVENT });
        Some(Correlation { subscription_key: subscription_key?, event_key: event_key? })
    }
}
