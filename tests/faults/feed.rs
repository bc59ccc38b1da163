//! A reader of the change feed that is killed at random, and resumes on any replica from the last cursor that it kept.

use std::rc::Rc;
use std::time::Duration;

use casework_proto as pb;

use crate::ledger::Race;
use crate::{Run, pause};

pub async fn read(run: Rc<Run>) {
    let mut cursor = String::new();
    loop {
        let life = Duration::from_millis(fastrand::u64(50..3000));
        if tokio::time::timeout(life, read_until_broken(&run, &mut cursor)).await.is_err() {
            run.ledger.borrow_mut().saw(Race::FeedReaderKilled);
        }
        pause(0..=200).await;
    }
}

async fn read_until_broken(run: &Run, cursor: &mut String) -> Option<()> {
    let request =
        pb::StreamChangesRequest { cursor: cursor.clone(), from_start: cursor.is_empty(), ..Default::default() };
    let mut messages = run.doors.any().cases().stream_changes(request).await.ok()?.into_inner();
    loop {
        // The changes and their cursor are kept together, as a reader would in one transaction.
        let message = messages.message().await.ok()??;
        for change in message.changes {
            run.ledger.borrow_mut().case(&change.case_id).feed.extend(change.entry);
        }
        *cursor = message.cursor;
    }
}
