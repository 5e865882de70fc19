//! The apalis queue. A job only names a delivery, so losing or repeating one is harmless.

use std::convert::Infallible;
use std::task::Poll;
use std::time::Duration;

use apalis::prelude::{BackendExt, TaskBuilder, WorkerBuilder, WorkerBuilderExt, WorkerError};
use apalis_sqlite::{Config, SqliteStorage};
use sqlx::SqliteConnection;
use tokio_util::sync::CancellationToken;

use crate::{Result, Store, after, new_id, now};

const QUEUE: &str = "reviews";
const POLL_EVERY: Duration = Duration::from_millis(50);
const RESTART_AFTER: Duration = Duration::from_secs(1);

pub(crate) async fn enqueue(
    connection: &mut SqliteConnection,
    delivery_id: &str,
    delay: Duration,
) -> Result<()> {
    let (job_key, due_at) = (new_id(), after(delay));
    // apalis counts whole seconds, and a job that ran before its delivery is due would do nothing.
    let run_at = if delay.is_zero() {
        due_at as u64 / 1000
    } else {
        (due_at as u64).div_ceil(1000)
    };
    let task = TaskBuilder::new(serde_json::to_vec(delivery_id)?)
        .run_at_timestamp(run_at)
        .idempotency_key(&job_key)
        .max_attempts(1)
        .build();
    apalis_sqlite::queries::push_tasks(connection, QUEUE, &[task]).await?;
    sqlx::query("UPDATE deliveries SET job_key = $2, due_at = $3 WHERE id = $1")
        .bind(delivery_id)
        .bind(job_key)
        .bind(due_at)
        .execute(connection)
        .await?;
    Ok(())
}

impl Store {
    /// Queues every unfinished delivery that has neither a live worker nor a job on its way to
    /// one, and returns how many there were.
    pub async fn sweep(&self, orphan_after: Duration) -> Result<usize> {
        let orphans: Vec<String> = sqlx::query_scalar(
            "SELECT id FROM deliveries WHERE finished_at IS NULL AND due_at <= $1
             AND NOT EXISTS (SELECT 1 FROM leases WHERE delivery_id = deliveries.id AND expires_at > $1)
             AND NOT EXISTS (SELECT 1 FROM Jobs WHERE job_type = $2 AND idempotency_key = job_key
                 AND (status = 'Pending' AND lock_by IS NULL OR status IN ('Queued', 'Running') AND lock_at > $3))",
        )
        .bind(now())
        .bind(QUEUE)
        .bind(now() / 1000 - orphan_after.as_secs() as i64)
        .fetch_all(&self.pool)
        .await?;
        let mut transaction = self.begin().await?;
        for id in &orphans {
            enqueue(&mut transaction, id, Duration::ZERO).await?;
        }
        sqlx::query("DELETE FROM Jobs WHERE status IN ('Done', 'Killed', 'Failed')")
            .execute(&mut *transaction)
            .await?;
        transaction.commit().await?;
        Ok(orphans.len())
    }

    /// Calls `handle` with the id of each due delivery until `stop`, then waits for those running.
    pub async fn work<F>(
        &self,
        at_once: usize,
        stop: CancellationToken,
        handle: impl Fn(String) -> F + Clone + Send + Sync + 'static,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        // A database error ends an apalis worker, so it is supervised.
        while !stop.is_cancelled() {
            // apalis backs off for half a minute when idle, and its own interval stalls under
            // load. This stream never yields; it only wakes the worker.
            let mut ticks = tokio::time::interval(POLL_EVERY);
            let wake_up = futures::stream::poll_fn(move |context| {
                while ticks.poll_tick(context).is_ready() {}
                Poll::<Option<()>>::Pending
            });
            let backend = SqliteStorage::<String>::new(&self.pool)
                .with_config(Config::default().queue(QUEUE).batch_size(1))
                .poll_with_stream(wake_up);
            let handle = handle.clone();
            let worker = WorkerBuilder::new(format!("deputy-{}", new_id())).backend(backend).concurrency(at_once).build(move |id: String| {
                // On a task of its own, a job outlives the worker, and a panic ends only that job.
                let job = tokio::spawn(handle(id));
                async move {
                    if let Err(error) = job.await {
                        tracing::error!(%error, "a job ended abnormally; the sweep will queue it again");
                    }
                    Ok::<(), Infallible>(())
                }
            });
            let stopped = stop.clone().cancelled_owned();
            let signal = async move {
                stopped.await;
                Ok::<(), WorkerError>(())
            };
            if let Err(error) = worker.run_until(signal).await {
                tracing::error!(%error, "the queue worker ended; starting another");
                stop.run_until_cancelled(tokio::time::sleep(RESTART_AFTER))
                    .await;
            }
        }
    }
}
