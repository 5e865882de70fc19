//! The apalis queues. A job only names a delivery, so losing or repeating one is harmless.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use apalis::prelude::{BackendExt, WorkerBuilder, WorkerBuilderExt, WorkerError};
use apalis_postgres::PostgresStorage;
use apalis_sqlite::SqliteStorage;
use sqlx::AnyConnection;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::connect::QueuePool;
use crate::{Result, Store, after, new_id, now};

const REVIEWS: &str = "reviews";
/// Has workers of its own, so that no answer waits for a review.
const CHAT: &str = "chat";
const FEWEST_CHAT_WORKERS: usize = 4;
/// For jobs from other processes, and delayed ones. Our own webhooks wake the worker at once.
const POLL_EVERY: Duration = Duration::from_millis(200);
const RESTART_AFTER: Duration = Duration::from_secs(1);

/// The deliveries that have not ended.
#[derive(Debug, Clone, Copy, sqlx::FromRow)]
pub struct Backlog {
    pub waiting: i64,
    pub running: i64,
    /// When the oldest came.
    pub since: Option<i64>,
}

impl Store {
    /// apalis's own call cannot join a transaction that is the same on both databases.
    pub(crate) async fn enqueue(
        &self,
        connection: &mut AnyConnection,
        delivery_id: &str,
        delay: Duration,
    ) -> Result<()> {
        let (job_key, due_at) = (new_id(), after(delay));
        let (kind, ahead): (String, i64) = sqlx::query_as(
            "UPDATE deliveries SET job_key = $2, due_at = $3 WHERE id = $1
             RETURNING kind, (SELECT count(*) FROM deliveries AS other WHERE other.forge = deliveries.forge AND other.repository = deliveries.repository AND other.finished_at IS NULL AND other.id < $1)",
        ).bind(delivery_id).bind(&job_key).bind(due_at).fetch_one(&mut *connection).await?;
        // The more of its own repository's are ahead of a job, the more of other repositories' may pass it.
        let priority = i64::from(i64::BITS - (ahead + 1).ilog2());
        // On SQLite apalis counts whole seconds, and a job that ran before its delivery is due would do nothing.
        let run_at = if delay.is_zero() {
            due_at
        } else {
            due_at + 999
        } / 1000;
        let insert = self.by_dialect(
            "INSERT INTO Jobs (id, job_type, job, max_attempts, run_at, priority, metadata, idempotency_key) VALUES ($1, $2, $3, 1, $4, $5, '{}', $6)",
            "INSERT INTO apalis.jobs (id, job_type, job, max_attempts, run_at, priority, metadata, idempotency_key) VALUES ($1, $2, $3, 1, to_timestamp($4), $5, '', $6)",
        );
        sqlx::query(insert)
            .bind(ulid::Ulid::generate().to_string())
            .bind(if kind == CHAT { CHAT } else { REVIEWS })
            .bind(serde_json::to_vec(delivery_id)?)
            .bind(run_at)
            .bind(priority)
            .bind(job_key)
            .execute(connection)
            .await?;
        Ok(())
    }

    /// Queues every unfinished delivery that has neither a live worker nor a job on its way to
    /// one, and returns how many there were.
    pub async fn sweep(&self, orphan_after: Duration) -> Result<usize> {
        macro_rules! orphans {
            ($jobs:literal, $time:literal) => {
                concat!(
                    "SELECT id FROM deliveries WHERE finished_at IS NULL AND due_at <= $1
                     AND NOT EXISTS (SELECT 1 FROM leases WHERE delivery_id = deliveries.id AND expires_at > $1)
                     AND NOT EXISTS (SELECT 1 FROM ", $jobs, " WHERE job_type IN ('reviews', 'chat') AND idempotency_key = job_key
                         AND (status = 'Pending' AND lock_by IS NULL OR status IN ('Queued', 'Running') AND lock_at > ", $time, "))"
                )
            };
        }
        let orphans = self.by_dialect(
            orphans!("Jobs", "$2"),
            orphans!("apalis.jobs", "to_timestamp($2)"),
        );
        let orphans: Vec<String> = sqlx::query_scalar(orphans)
            .bind(now())
            .bind(now() / 1000 - orphan_after.as_secs() as i64)
            .fetch_all(&self.pool)
            .await?;
        for id in &orphans {
            let mut transaction = self.begin().await?;
            self.enqueue(&mut transaction, id, Duration::ZERO).await?;
            transaction.commit().await?;
        }
        let tidy = self.by_dialect(
            "DELETE FROM Jobs WHERE status IN ('Done', 'Killed', 'Failed')",
            "DELETE FROM apalis.jobs WHERE status IN ('Done', 'Killed', 'Failed')",
        );
        sqlx::query(tidy).execute(&self.pool).await?;
        Ok(orphans.len())
    }

    pub async fn backlog(&self) -> Result<Backlog> {
        let sql = "SELECT count(CASE WHEN state = 'waiting' THEN 1 END) AS waiting, count(CASE WHEN state = 'running' THEN 1 END) AS running, min(received_at) AS since FROM deliveries WHERE finished_at IS NULL";
        Ok(sqlx::query_as(sql).fetch_one(&self.pool).await?)
    }

    /// Calls `handle` with the id of each due delivery until `stop`, then waits for those running.
    pub async fn work<F>(
        &self,
        reviews_at_once: usize,
        stop: CancellationToken,
        handle: impl Fn(String) -> F + Clone + Send + Sync + 'static,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        let jobs = TaskTracker::new();
        let supervise = async |queue: &'static str, at_once: usize| {
            // Jobs outlive a worker that fails, and still take up their places.
            let (places, jobs, handle) = (
                Arc::new(Semaphore::new(at_once)),
                jobs.clone(),
                handle.clone(),
            );
            let run = move |id: String| {
                let (places, job) = (Arc::clone(&places), handle(id));
                // On a task of its own, a panic ends only that job.
                let job = jobs.spawn(async move {
                    let _place = places.acquire().await;
                    job.await
                });
                async move {
                    if let Err(error) = job.await {
                        tracing::error!(%error, "a job ended abnormally; the sweep will queue it again");
                    }
                    Ok::<(), Infallible>(())
                }
            };
            // A database error ends an apalis worker.
            while !stop.is_cancelled() {
                let (builder, stopped) = (
                    WorkerBuilder::new(format!("deputy-{}", new_id())),
                    stop.clone().cancelled_owned(),
                );
                let signal = async move {
                    stopped.await;
                    Ok::<(), WorkerError>(())
                };
                let (run, wake_up) = (run.clone(), wake_up(self.arrivals.subscribe()));
                // apalis asks the database whenever its task is woken, so two on one task would keep each other busy.
                let ended = match &self.queue {
                    QueuePool::Sqlite(pool) => {
                        let backend = SqliteStorage::<String>::new(pool).with_config(
                            apalis_sqlite::Config::default().queue(queue).batch_size(1),
                        );
                        tokio::spawn(
                            builder
                                .backend(backend.poll_with_stream(wake_up))
                                .concurrency(at_once)
                                .build(run)
                                .run_until(signal),
                        )
                    }
                    QueuePool::Postgres(pool) => {
                        let backend = PostgresStorage::<String>::new(pool).with_config(
                            apalis_postgres::Config::default()
                                .queue(queue)
                                .batch_size(1),
                        );
                        tokio::spawn(
                            builder
                                .backend(backend.poll_with_stream(wake_up))
                                .concurrency(at_once)
                                .build(run)
                                .run_until(signal),
                        )
                    }
                }
                .await
                .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
                if let Err(error) = ended {
                    tracing::error!(%error, "the queue worker ended; starting another");
                    stop.run_until_cancelled(tokio::time::sleep(RESTART_AFTER))
                        .await;
                }
            }
        };
        tokio::join!(
            supervise(REVIEWS, reviews_at_once),
            supervise(CHAT, reviews_at_once.max(FEWEST_CHAT_WORKERS))
        );
        jobs.close();
        jobs.wait().await;
    }
}

/// apalis backs off for half a minute when idle, and its own interval stalls under load. This
/// stream never yields; it only wakes the worker.
fn wake_up(mut arrivals: watch::Receiver<()>) -> impl futures::Stream<Item = ()> + Send + Unpin {
    let mut for_ever = Box::pin(async move {
        loop {
            let _ = tokio::time::timeout(POLL_EVERY, arrivals.changed()).await;
        }
    });
    futures::stream::poll_fn(move |context| for_ever.as_mut().poll(context))
}
