//! A case's events.

use casework_core::case::{Event, Status};
use casework_proto as pb;

use crate::json_of;
use crate::view::Ids;

pub fn to_wire(event: &Event, ids: Ids<'_>, with_detail: bool) -> pb::CaseEvent {
    let task = event.opened().filter(|owed| matches!(owed.status, Status::Task(_)));
    pb::CaseEvent {
        r#type: event.kind().into(),
        node_id: event.node().map(ToString::to_string).unwrap_or_default(),
        obligation_id: event.subject().map(|subject| subject.obligation.to_string()).unwrap_or_default(),
        task_id: task.map(|task| ids(task.serial)).unwrap_or_default(),
        detail: with_detail.then(|| json_of(event)).flatten(),
    }
}
