//! Coalesces concurrent requests: a batch takes what is waiting, and never waits for more.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc, oneshot};

use crate::{Failure, metrics};

/// The most items in one batch.
const MAX_ITEMS: usize = 256;

/// A batch takes no more items once it has this many bytes.
const MAX_BYTES: usize = 4 << 20;

/// Past this many waiting items, new ones are refused as `overloaded`.
const MAX_WAITING: usize = 16_384;

/// A batch costs much the same for a few items as for many. So fewer than this don't start one beside a batch that is
/// running, but go after it, unless it keeps them waiting for longer than [`PATIENCE`].
const WORTH_ANOTHER: usize = 32;
const PATIENCE: Duration = Duration::from_millis(3);

type Reply<Output> = oneshot::Sender<Result<Output, Failure>>;

/// A cheap handle to a queue whose items are handled in batches.
pub struct Batcher<Item, Output> {
    queue: mpsc::Sender<(Item, usize, Reply<Output>)>,
}

impl<Item: Send + 'static, Output: Send + 'static> Batcher<Item, Output> {
    /// Runs `handle` on up to `concurrency` batches at once, until every handle is dropped. It returns one result for
    /// each item, in order, or one failure for all of them.
    pub fn spawn<Handled>(
        name: &'static str,
        concurrency: usize,
        handle: impl Fn(Vec<Item>) -> Handled + Send + 'static,
    ) -> Self
    where
        Handled: Future<Output = Result<Vec<Result<Output, Failure>>, Failure>> + Send + 'static,
    {
        let (queue, mut waiting) = mpsc::channel::<(Item, usize, Reply<Output>)>(MAX_WAITING);
        let slots = Arc::new(Semaphore::new(concurrency));
        tokio::spawn(async move {
            while let Ok(slot) = slots.clone().acquire_owned().await
                && let Some(first) = waiting.recv().await
            {
                let others = concurrency - 1;
                if slots.available_permits() < others && waiting.len() < WORTH_ANOTHER {
                    drop(tokio::time::timeout(PATIENCE, slots.acquire_many(others as u32)).await);
                }
                // Tasks that are ready to run get to join a lone item. No item that is not ready is waited for.
                if waiting.is_empty() {
                    tokio::task::yield_now().await;
                }
                let (mut items, mut replies, mut bytes) = (Vec::new(), Vec::new(), 0);
                for (item, size, reply) in std::iter::once(first).chain(std::iter::from_fn(|| waiting.try_recv().ok()))
                {
                    items.push(item);
                    replies.push(reply);
                    bytes += size;
                    if items.len() == MAX_ITEMS || bytes >= MAX_BYTES {
                        break;
                    }
                }
                metrics::batch(name, items.len());
                let handled = handle(items);
                tokio::spawn(async move {
                    match handled.await {
                        Ok(results) => {
                            replies.into_iter().zip(results).for_each(|(reply, result)| drop(reply.send(result)))
                        }
                        Err(failure) => replies.into_iter().for_each(|reply| drop(reply.send(Err(failure.clone())))),
                    }
                    drop(slot);
                });
            }
        });
        Self { queue }
    }

    /// Queues an item of about this many bytes, and waits for its result.
    pub async fn call(&self, item: Item, bytes: usize) -> Result<Output, Failure> {
        let (reply, result) = oneshot::channel();
        self.queue.try_send((item, bytes, reply)).map_err(|_| Failure::OVERLOADED)?;
        result.await.unwrap_or_else(|_| Err(Failure::OutcomeUnknown("its batch was dropped".into())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn concurrent_calls_share_a_batch_and_each_gets_its_own_result() {
        let batcher = Batcher::spawn("test", 1, |items: Vec<usize>| async move {
            Ok(items.iter().map(|item| Ok((item * 2, items.len()))).collect())
        });
        let results = futures::future::join_all((0..10).map(|item| batcher.call(item, 0))).await;
        let results: Vec<_> = results.into_iter().map(Result::unwrap).collect();
        assert_eq!(results, (0..10).map(|item| (item * 2, 10)).collect::<Vec<_>>());
    }

    #[tokio::test]
    async fn a_batch_that_hangs_does_not_hold_up_the_next() {
        let (began, mut has_begun) = mpsc::unbounded_channel();
        let batcher = Batcher::spawn("test", 2, move |hangs: Vec<bool>| {
            began.send(()).unwrap();
            async move { if hangs[0] { std::future::pending().await } else { Ok(vec![Ok(())]) } }
        });
        let next = async {
            has_begun.recv().await;
            tokio::time::timeout(Duration::from_secs(30), batcher.call(false, 0)).await
        };
        tokio::select! {
            _ = batcher.call(true, 0) => panic!("it was to hang"),
            next = next => next.unwrap().unwrap(),
        }
    }

    #[tokio::test]
    async fn a_full_queue_refuses_as_overloaded() {
        let batcher = Batcher::<(), ()>::spawn("test", 1, |_| std::future::pending());
        let calls = (0..=MAX_WAITING + MAX_ITEMS).map(|_| Box::pin(batcher.call((), 0)));
        let (first, ..) = futures::future::select_all(calls).await;
        assert_eq!(first.unwrap_err().code(), "overloaded");
    }
}
