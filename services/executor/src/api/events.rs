//! `EventService`.

use casework_core::{digest, json};
use casework_proto as pb;
use casework_service::Failure;
use serde_json::Value;

use super::Call;
use super::request::Fields;
use crate::auth::Role;
use crate::events::Arrival;

pub async fn send(call: Call, request: pb::SendEventRequest) -> Result<pb::SendEventResponse, Failure> {
    call.actor.require_some(Role::Publisher)?;
    let mut fields = Fields::default();
    let (body, given_id) =
        (call.object(&mut fields, "event", request.event), fields.optional_id("eventId", request.event_id));
    fields.finish()?;

    let mut fields = Fields::default();
    let event_type = fields.id("type", body.get("type").and_then(Value::as_str).unwrap_or_default().to_owned());
    let own_id = match body.get("id").filter(|_| given_id.is_none()) {
        Some(Value::String(id)) => fields.optional_id("id", id.clone()),
        id => id.filter(|id| id.is_number()).map(json::text),
    };
    fields.finish()?;
    call.actor.require(Role::Publisher, &event_type)?;

    // An id is only unique within its type, so that one publisher can't use up another's.
    let source = own_id.as_ref().and(body.get("source"));
    let id = given_id.or(own_id).unwrap_or_else(|| uuid::Uuid::now_v7().to_string());
    let arrival = Arrival {
        tenant: call.actor.tenant.clone(),
        key: digest::hex(&(&event_type, source, &id)),
        id: id.clone(),
        event_type,
        body,
    };
    let delivered = call.engine.to_the_end(call.engine.clone().send_event(arrival, call.span.clone())).await?;
    Ok(pb::SendEventResponse { event_id: id, duplicate: delivered.is_none(), delivered: delivered.unwrap_or(0) })
}
