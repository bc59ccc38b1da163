//! PostgreSQL's notifications, by which replicas wake each other. They may be lost, and polling covers that.

use sqlx::postgres::{PgListener, PgPoolOptions};

use super::sql::{Batch, Result};
use super::{Store, silence};

const CHANNEL: &str = "casework";

static NOTIFY: Batch = Batch::new("payload", "SELECT count(pg_notify($2, payload)) FROM {rows} AS notes");

impl Store {
    /// Sends the payloads, each under 8,000 bytes, to every replica, this one included.
    pub async fn notify(&self, payloads: &[String]) -> Result<()> {
        NOTIFY.over(payloads.iter().map(|payload| [payload])).bind(CHANNEL).run(&self.writer).await.map(drop)
    }

    /// Hears payloads until the connection breaks or the store falls silent.
    pub async fn listen(&self, mut hear: impl FnMut(&str)) -> std::result::Result<(), sqlx::Error> {
        // A listener that is dropped on a silent connection never gives it back, so it has a pool of its own.
        let options = self.reader.get_postgres_connection_pool().connect_options();
        let pool = PgPoolOptions::new().max_connections(1).connect_lazy_with((*options).clone());
        let hearing = async {
            let mut listener = PgListener::connect_with(&pool).await?;
            listener.listen(CHANNEL).await?;
            while let Some(notification) = listener.try_recv().await? {
                hear(notification.payload());
            }
            Ok(())
        };
        tokio::select! {
            ended = hearing => ended,
            () = silence::next() => Ok(()),
        }
    }
}
