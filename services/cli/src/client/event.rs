//! `casework event`.

use casework_proto as pb;

use super::Client;
use crate::input::JsonArgument;
use crate::render::counted;
use crate::terminal::text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store an event and give it to every node that waits for it
    Send {
        /// A JSON object with a string `type`, @FILE or - for standard input
        #[arg(value_name = "JSON")]
        event: JsonArgument,
        /// Makes the event safe to send again [default: --request-id, the event's own `id`, or a UUID]
        #[arg(long)]
        id: Option<String>,
    },
}

impl Command {
    pub async fn run(self, client: &Client) -> anyhow::Result<()> {
        let Self::Send { event, id } = self;
        let event_id = id.unwrap_or_else(|| client.request_id.clone());
        let sent = client.events().send_event(pb::SendEventRequest { event: Some(event.read()?), event_id }).await?;
        let pb::SendEventResponse { event_id, duplicate, delivered } = sent.get_ref();
        client.show(sent.get_ref(), || match (duplicate, delivered) {
            (true, _) => text!("Event {event_id} was stored already."),
            (false, 0) => text!("Stored event {event_id}. No node took it now; one with a lookback still may."),
            (false, _) => {
                text!("Stored event {event_id}, and {} took it.", counted(*delivered as usize, "node")).good()
            }
        });
        Ok(())
    }
}
