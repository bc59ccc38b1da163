//! The small pieces that pages share.

use std::collections::BTreeMap;

use casework_proto as pb;
use jiff::Timestamp;
use maud::{Markup, html};
use serde_json::Value;

use super::links;
use super::page::Icon;

/// A longer value is cut. The API has all of it.
const MAX_VALUE_BYTES: usize = 20_000;

pub fn parsed(json: Option<&pb::Json>) -> Value {
    casework_wire::parsed(json, "value").unwrap_or_default()
}

/// A string with no quotes, or any other value as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}

pub fn capitalised(text: &str) -> String {
    let mut marks = text.chars();
    marks.next().into_iter().flat_map(char::to_uppercase).chain(marks).collect()
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// `tone` is a class of the theme: `good`, `warn`, `bad`, `info`, `accent` or `plain`.
pub fn badge(tone: &str, text: &str) -> Markup {
    html! { span class={ "badge " (tone) } { (text) } }
}

pub fn banner(tone: &str, heading: &str, body: Markup) -> Markup {
    html! {
        div class={ "banner " (tone) } role=(if tone == "bad" { "alert" } else { "status" }) {
            (if tone == "good" { Icon::Check } else { Icon::Alert })
            div { strong { (heading) } div { (body) } }
        }
    }
}

pub fn empty(icon: Icon, heading: &str, advice: Markup) -> Markup {
    html! { .empty { span.tile { (icon) } h2 { (heading) } (advice) } }
}

pub fn avatar(subject: &str) -> Markup {
    html! { span.avatar aria-hidden="true" { @if let Some(initial) = subject.chars().next() { (initial) } } }
}

pub fn tags(names: &[String]) -> Markup {
    html! { @for name in names { span.tag { (name) } " " } @if names.is_empty() { span.muted { "None" } } }
}

/// Each leads to the cases that share it.
pub fn labels(labels: &BTreeMap<String, String>) -> Markup {
    let pairs = labels.iter().map(|(name, value)| format!("{name}={value}"));
    html! { @for pair in pairs { a.tag href=(links::with("/cases", &[("label", &pair)])) { (pair) } " " } }
}

/// An object's keys and values.
pub fn data(object: &Value) -> Markup {
    let cut = |text: &str| match text.split_at(text.floor_char_boundary(MAX_VALUE_BYTES)) {
        (whole, "") => html! { (whole) },
        (head, rest) => html! { (head) span.muted { " … and " (rest.len()) " more bytes" } },
    };
    html! {
        dl.pairs.data {
            @for (key, value) in object.as_object().into_iter().flatten() {
                dt { (key) }
                @match value {
                    Value::String(text) if !text.is_empty() => dd { (cut(text)) },
                    Value::Array(_) | Value::Object(_) => dd { pre tabindex="0" { (cut(&format!("{value:#}"))) } },
                    literal => dd.literal { (literal.to_string()) },
                }
            }
        }
    }
}

pub fn has_keys(object: &Value) -> bool {
    object.as_object().is_some_and(|object| !object.is_empty())
}

/// How far from now an instant is. The script adds the local time.
pub fn time(time: Option<prost_types::Timestamp>) -> Markup {
    const DAY: f64 = 24.0 * 60.0;
    let Some(time) = time.and_then(|time| casework_wire::time::from_wire(time).ok()) else { return html! {} };
    let minutes = (time.duration_since(Timestamp::now()).as_secs_f64() / 60.0).round();
    let span = match minutes.abs() {
        long if long >= 730.0 * DAY => counted((long / (365.25 * DAY)).round() as usize, "year"),
        long if long >= 90.0 * DAY => counted((long / (30.4 * DAY)).round() as usize, "month"),
        long if long >= 1.5 * DAY => counted((long / DAY).round() as usize, "day"),
        long if long >= 60.0 => counted((long / 60.0).round() as usize, "hour"),
        short => counted(short as usize, "minute"),
    };
    html! {
        time datetime=(format!("{time:.3}")) title=(format!("{time:.0}")) {
            @if minutes > 0.0 { "in " (span) } @else if minutes < 0.0 { (span) " ago" }
            @else if time > Timestamp::now() { "in a moment" } @else { "just now" }
        }
    }
}

/// Who may answer a task.
pub fn audience(assignment: Option<&pb::Assignment>) -> Markup {
    let Some(to) = assignment else { return html! {} };
    html! {
        @if !to.failure.is_empty() { span.error { "Nobody, since " (to.failure) } }
        @else if !to.claimed_by.is_empty() { strong { (to.claimed_by) } span.muted { ", who has claimed it" } }
        @else {
            @if !to.assignee.is_empty() { strong { (to.assignee) } " " }
            @if !to.candidate_groups.is_empty() { (tags(&to.candidate_groups)) }
            @if to.reviewers { "Any reviewer " }
            @if !to.excluded.is_empty() && (!to.candidate_groups.is_empty() || to.reviewers) {
                span.muted { "but not " (to.excluded.join(", ")) }
            }
        }
    }
}

/// How a case ended, or who it waits for.
pub fn standing(status: pb::CaseStatus, owner: pb::Owner) -> Markup {
    match (status, owner) {
        (pb::CaseStatus::Completed, _) => badge("good", "Completed"),
        (pb::CaseStatus::Failed, _) => badge("bad", "Failed"),
        (pb::CaseStatus::Cancelled, _) => badge("plain", "Cancelled"),
        (_, pb::Owner::Operator) => badge("bad", "Incident"),
        (_, pb::Owner::Person) => badge("accent", "Waiting for a person"),
        (_, pb::Owner::External) => badge("warn", "Waiting for an event"),
        (_, pb::Owner::System) => badge("info", "Running"),
        _ => badge("plain", "Open"),
    }
}

/// The links under a list. `link` makes the address of the page that a token stands for.
pub fn pager(this: &str, next: &str, link: impl Fn(&str) -> String) -> Markup {
    html! {
        @if !this.is_empty() || !next.is_empty() {
            nav.actions.pager aria-label="Pages" {
                @if !this.is_empty() { a.button href=(link("")) { "First page" } }
                @if !next.is_empty() { a.button href=(link(next)) rel="next" { "Next page" } }
            }
        }
    }
}

/// A card around a workflow's picture.
pub fn graph_card(picture: Markup, legend: &[(&str, &str)]) -> Markup {
    html! {
        section.card #graph data-live {
            header {
                h2 { "Graph" }
                span.legend { @for (tone, meaning) in legend { span class=(tone) { (meaning) } } }
                label.zoom { input #actual-size type="checkbox"; "Actual size" }
            }
            .canvas #canvas tabindex="0" role="region" aria-label="Graph" { (picture) }
        }
    }
}

/// Tells the script when and from where to renew the parts of the page that are marked `data-live`.
pub fn follow(case_id: &str, shown_revision: u32, source: &str) -> Markup {
    html! {
        span role="status" hidden data-stream={ (links::case(case_id)) "/revisions" } data-revision=(shown_revision)
            data-source=(source) {}
    }
}
