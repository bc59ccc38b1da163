//! After a failover, open connections may neither answer nor close. The pool would wait on each of them for as long as
//! TCP keeps trying, so once the store has left one statement unanswered, every older connection is given up.

use std::sync::LazyLock;
use std::time::Instant;

use sqlx::pool::PoolConnectionMetadata;
use tokio::sync::watch;

static LAST: LazyLock<watch::Sender<Option<Instant>>> = LazyLock::new(watch::Sender::default);

pub(super) fn note() {
    LAST.send_replace(Some(Instant::now()));
}

/// Whether the connection was made after the last silence.
pub(super) fn spares(connection: &PoolConnectionMetadata) -> bool {
    LAST.borrow().is_none_or(|silence| connection.age < silence.elapsed())
}

pub(super) async fn next() {
    LAST.subscribe().changed().await.ok();
}
