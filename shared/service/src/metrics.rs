//! Every metric, declared once. No label takes its value from a caller or a definition, so each has few values.

use std::sync::LazyLock;
use std::time::Duration;

use opentelemetry::metrics::{Counter, Gauge, Histogram};
use opentelemetry::{KeyValue, global};

pub(crate) static REGISTRY: LazyLock<prometheus::Registry> = LazyLock::new(prometheus::Registry::new);

const SECONDS: [f64; 15] =
    [1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0, 300.0];
const SIZES: [f64; 9] = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 128.0, 256.0];

struct Instruments {
    inputs: Counter<u64>,
    refusals: Counter<u64>,
    conflicts: Counter<u64>,
    finished: Counter<u64>,
    input_duration: Histogram<f64>,
    step_duration: Histogram<f64>,
    batch_size: Histogram<f64>,
    timer_lag: Histogram<f64>,
    backlog: Gauge<u64>,
    job_age: Gauge<f64>,
}

/// Made at first use, which is after [`crate::telemetry`] has installed the provider.
static ALL: LazyLock<Instruments> = LazyLock::new(|| {
    let meter = global::meter("casework");
    let counter = |name, about| meter.u64_counter(name).with_description(about).build();
    let histogram = |name, about, unit, bounds: &[f64]| {
        meter.f64_histogram(name).with_description(about).with_unit(unit).with_boundaries(bounds.to_vec()).build()
    };
    Instruments {
        inputs: counter("casework.inputs", "Commands and facts, by type and result"),
        refusals: counter("casework.refusals", "Refused calls and items, by code"),
        conflicts: counter("casework.conflicts", "Writes that found their case changed and were tried again"),
        finished: counter("casework.cases.finished", "Cases that have ended, by status"),
        input_duration: histogram(
            "casework.input.duration",
            "Time from a command's or a fact's arrival to its reply",
            "s",
            &SECONDS,
        ),
        step_duration: histogram("casework.step.duration", "Time in each step of the write path", "s", &SECONDS),
        batch_size: histogram(
            "casework.batch.size",
            "Items in each coalesced load, projection or commit",
            "{item}",
            &SIZES,
        ),
        timer_lag: histogram("casework.timer.lag", "How long after its time a timer was taken up", "s", &SECONDS),
        backlog: meter.u64_gauge("casework.backlog").with_description("What the whole store owes, by kind").build(),
        job_age: meter
            .f64_gauge("casework.job.oldest.age")
            .with_description("How long the oldest unleased job has waited")
            .with_unit("s")
            .build(),
    }
});

/// `result` is `committed`, `replayed`, `validated`, `refused` or `error`.
pub fn input(kind: &'static str, result: &'static str, took: Duration) {
    ALL.inputs.add(1, &[KeyValue::new("result", result), KeyValue::new("type", kind)]);
    ALL.input_duration.record(took.as_secs_f64(), &[KeyValue::new("type", kind)]);
}

pub fn refusal(code: &'static str) {
    ALL.refusals.add(1, &[KeyValue::new("code", code)]);
}

pub fn conflicts(count: u64) {
    ALL.conflicts.add(count, &[]);
}

pub fn case_finished(status: &'static str) {
    ALL.finished.add(1, &[KeyValue::new("status", status)]);
}

pub fn step(step: &'static str, took: Duration) {
    ALL.step_duration.record(took.as_secs_f64(), &[KeyValue::new("step", step)]);
}

pub fn batch(batch: &'static str, items: usize) {
    ALL.batch_size.record(items as f64, &[KeyValue::new("batch", batch)]);
}

pub fn timer_lag(lag: Duration) {
    ALL.timer_lag.record(lag.as_secs_f64(), &[]);
}

/// `kind` is `waiting_jobs`, `leased_jobs`, `open_tasks`, `overdue_tasks`, `incidents` or `due_timers`. Every executor
/// reports the same store, so take the maximum over replicas.
pub fn backlog(kind: &'static str, count: u64) {
    ALL.backlog.record(count, &[KeyValue::new("kind", kind)]);
}

pub fn oldest_job_age(age: Duration) {
    ALL.job_age.record(age.as_secs_f64(), &[]);
}

pub(crate) fn prometheus_text() -> String {
    prometheus::TextEncoder::new().encode_to_string(&REGISTRY.gather()).unwrap_or_default()
}
