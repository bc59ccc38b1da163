//! Reads a retry policy. The format judges these in its semantic pass, wrong types included.

use jiff::SignedDuration;
use serde_json::Value;

use super::Reader;
use super::values::whole;
use crate::definition::{RetryPolicy, duration};
use crate::validate::Code;
use crate::validate::field::Field;

const DEFAULT_MULTIPLIER: f64 = 2.0;
const DEFAULT_MAX_DELAY: SignedDuration = SignedDuration::from_hours(365 * 24);

impl Reader<'_> {
    pub(super) fn retry(&mut self, policy: Field) -> Option<RetryPolicy> {
        self.constrained(policy, Code::InvalidRetryPolicy, "an object", Value::as_object)?;

        let (attempts, code) = (policy.get("maxAttempts"), Code::InvalidRetryMaxAttempts);
        let max_attempts = attempts.value().and_then(whole).filter(|count| *count > 0);
        if max_attempts.is_none() {
            let message = format!("`maxAttempts` must be a whole number from 1 to {}", i32::MAX);
            self.problems.add(code, attempts, message).hint("it is required, and counts the first attempt");
        }

        let delay = self.pause(policy.get("delay"), Code::InvalidRetryDelay).unwrap_or_default();

        let backoff = |it: &Value| ["fixed", "exponential"].into_iter().find(|name| it == name);
        let backoff =
            self.constrained(policy.get("backoff"), Code::InvalidRetryBackoff, "fixed or exponential", backoff);
        let exponential = backoff == Some("exponential");

        let rule = if exponential { "a number above 1" } else { "left out unless `backoff` is exponential" };
        let factor = |it: &Value| it.as_f64().filter(|factor| exponential && *factor > 1.0);
        let multiplier = self.constrained(policy.get("multiplier"), Code::InvalidRetryMultiplier, rule, factor);

        let (cap, code) = (policy.get("maxDelay"), Code::InvalidRetryMaxDelay);
        let max_delay = self.pause(cap, code);
        if max_delay.is_some_and(|max_delay| max_delay.is_zero() || max_delay < delay) {
            self.problems.add(code, cap, "`maxDelay` must be above zero and not below `delay`");
        }

        let jitter = self.constrained(policy.get("jitter"), Code::InvalidRetryJitter, "true or false", Value::as_bool);
        Some(RetryPolicy {
            max_attempts: max_attempts?.unsigned_abs(),
            delay,
            multiplier: if exponential { multiplier.unwrap_or(DEFAULT_MULTIPLIER) } else { 1.0 },
            max_delay: max_delay.unwrap_or(DEFAULT_MAX_DELAY),
            jitter: jitter.unwrap_or(false),
        })
    }

    fn pause(&mut self, field: Field, code: Code) -> Option<SignedDuration> {
        let text = self.constrained(field, code, "a duration such as \"PT30S\"", Value::as_str)?;
        self.duration(field, text, code, duration::strict)
    }

    fn constrained<'a, T>(
        &mut self,
        field: Field<'a>,
        code: Code,
        rule: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Option<T> {
        let value = read(field.value()?);
        if value.is_none() {
            self.problems.add(code, field, format!("{} must be {rule}", field.name()));
        }
        value
    }
}
