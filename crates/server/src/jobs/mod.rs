//! Runs deliveries under a lease, and sees each through to a review or a visible failure.

mod catch_up;
mod chat;
mod error;
mod job;
mod refresh;
mod review;
mod status;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use deputy_store::{DeliveryState, Lease, StoreError};
use error::JobError;
use futures::FutureExt;
use job::{Ending, Job};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::hub::Hub;
use crate::metrics::METRICS;
use crate::services::Services;

const PURGE_EVERY: Duration = Duration::from_secs(3600);
const WATCH_FOR_CANCELLING_EVERY: Duration = Duration::from_secs(1);
const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(10 * 60);
const LONGEST_SWEEP_PAUSE: Duration = Duration::from_secs(5);

/// Takes jobs until `stop`. Jobs that are still running at `out_of_time` are put back.
pub(crate) async fn work(hub: Arc<Hub>, stop: CancellationToken, out_of_time: CancellationToken) {
    let (store, at_once) = (hub.store().clone(), hub.operator().queue.workers);
    let sweeping = stop.run_until_cancelled(futures::future::join3(
        catch_up::keep_up(Arc::clone(&hub)),
        sweep(Arc::clone(&hub)),
        purge(Arc::clone(&hub)),
    ));
    let handle = move |id: String| {
        let (hub, out_of_time) = (Arc::clone(&hub), out_of_time.clone());
        let span = tracing::error_span!("job", review_id = id);
        async move {
            if let Err(error) =
                async { run(&*hub.services().await?, &id, &out_of_time).await }.await
            {
                tracing::error!(%error, "the job stopped; the sweep will queue it again");
            }
        }
        .instrument(span)
    };
    tokio::join!(store.work(at_once, stop.clone(), handle), sweeping);
}

/// Picks up what a crash left behind: deliveries without a job, and clones without an owner.
async fn sweep(hub: Arc<Hub>) {
    let orphan_after = Duration::from_secs(hub.operator().queue.orphan_after_secs);
    loop {
        match hub.store().sweep(orphan_after).await {
            Ok(0) => {}
            Ok(count) => tracing::warn!(count, "queued deliveries that had lost their worker"),
            Err(error) => tracing::error!(%error, "the sweep failed"),
        }
        if let Ok(count @ 1..) =
            tokio::task::spawn_blocking(deputy_git::remove_abandoned_clones).await
        {
            tracing::warn!(count, "removed clones that a crash had left");
        }
        tokio::time::sleep((orphan_after / 4).min(LONGEST_SWEEP_PAUSE)).await;
    }
}

async fn purge(hub: Arc<Hub>) {
    loop {
        if let Err(error) = async {
            hub.store()
                .purge(&hub.services().await?.settings.retention)
                .await
        }
        .await
        {
            tracing::error!(%error, "old records could not be deleted");
        }
        tokio::time::sleep(PURGE_EVERY).await;
    }
}

/// Returns who has cancelled the delivery, once someone has.
async fn cancellation(services: &Services, id: &str) -> String {
    loop {
        if let Ok(Some(person)) = services.store.cancelled_by(id).await {
            return person;
        }
        tokio::time::sleep(WATCH_FOR_CANCELLING_EVERY).await;
    }
}

async fn run(
    services: &Services,
    id: &str,
    out_of_time: &CancellationToken,
) -> Result<(), StoreError> {
    let (store, queue) = (&services.store, &services.settings.queue);
    let Some(delivery) = store.due_delivery(id).await? else {
        return Ok(());
    };
    let Some(lease) = store
        .take_lease(&delivery, Duration::from_secs(queue.orphan_after_secs))
        .await?
    else {
        return Ok(());
    };
    // The last holder may have finished this very delivery in between.
    let Some(delivery) = store.due_delivery(id).await? else {
        return store.release(lease).await;
    };
    let earlier_attempts = delivery.attempts;
    let mut job = match Job::new(services, delivery, &lease) {
        Ok(job) => job,
        Err(reason) => return store.finish(lease, DeliveryState::Failed, &reason).await,
    };
    store.begin_attempt(&lease).await?;

    let started = Instant::now();
    let next = tokio::select! {
        next = only_while_fresh(&lease, attempt(services, &mut job, earlier_attempts + 1)) => next,
        () = keep_lease(services, &lease) => Next::LostLease,
        person = cancellation(services, id) => Next::End(Ending { state: DeliveryState::Cancelled, detail: format!("Cancelled by {person}") }),
        () = out_of_time.cancelled() => Next::Retry { delay: Duration::ZERO, counts: false, reason: "the server shut down".to_owned() },
    };
    let result = match &next {
        Next::End(ending) => ending.state.as_str(),
        Next::Retry { .. } => "retried",
        Next::LostLease => "lost",
    };
    METRICS.count_attempt(job.delivery.kind.as_str(), result, started.elapsed());
    let pull = job.describe();
    match next {
        Next::End(Ending { state, detail }) => {
            if state == DeliveryState::Cancelled {
                job.abandon_status("it was cancelled").await;
            }
            if state == DeliveryState::Failed {
                tracing::error!(pull, "{detail}");
            } else {
                tracing::info!(pull, "{detail}");
            }
            store.finish(lease, state, &detail).await
        }
        Next::Retry {
            delay,
            counts,
            reason,
        } => {
            store
                .note_moment(id, &format!("Will try again: {reason}"))
                .await;
            tracing::warn!(pull, "trying again in {} s: {reason}", delay.as_secs());
            store
                .retry_later(lease, delay, earlier_attempts + u32::from(counts), &reason)
                .await
        }
        Next::LostLease => {
            tracing::warn!(pull, "the lease was lost; another worker takes over");
            Ok(())
        }
    }
}

enum Next {
    End(Ending),
    Retry {
        delay: Duration,
        counts: bool,
        reason: String,
    },
    LostLease,
}

async fn attempt(services: &Services, job: &mut Job<'_>, number: u32) -> Next {
    let queue = &services.settings.queue;
    let result = if number > queue.max_attempts {
        Err(JobError::Crashed)
    } else {
        let (run, seconds) = (
            AssertUnwindSafe(job.run()).catch_unwind(),
            services.settings.limits.job_secs,
        );
        let result = tokio::time::timeout(Duration::from_secs(seconds), run).await;
        result.map_or(Err(JobError::TooSlow(seconds)), |result| {
            result.unwrap_or(Err(JobError::Panicked))
        })
    };
    let error = match result {
        Ok(ending) => return Next::End(ending),
        Err(JobError::LostLease) => return Next::LostLease,
        Err(error) => error,
    };
    let reason = error.to_string();
    if let Some(delay) = error.wait_that_costs_no_attempt(queue) {
        return Next::Retry {
            delay,
            counts: false,
            reason,
        };
    }
    if number < error.attempts_worth_making().min(queue.max_attempts) {
        let delay = Duration::from_secs(queue.retry_after_secs)
            .saturating_mul(3u32.saturating_pow(number - 1));
        return Next::Retry {
            delay: delay.min(LONGEST_RETRY_DELAY),
            counts: true,
            reason,
        };
    }
    if let Err(error) = job.post_failure(&error).await {
        tracing::error!(%error, "the failure could not be shown on the pull request");
    }
    Next::End(Ending {
        state: DeliveryState::Failed,
        detail: reason,
    })
}

/// A job that was paused or cut off takes no further step, and so posts nothing, until `keep_lease` has
/// learned that the lease is still ours. That also wakes it, since both run on one task.
async fn only_while_fresh<T>(lease: &Lease, job: impl Future<Output = T>) -> T {
    let is_fresh = lease.freshness();
    let mut job = std::pin::pin!(deputy_http::fenced(lease.freshness(), job));
    std::future::poll_fn(|context| {
        if is_fresh() {
            job.as_mut().poll(context)
        } else {
            Poll::Pending
        }
    })
    .await
}

/// Returns when the lease is gone, or could not be renewed for a whole term.
async fn keep_lease(services: &Services, lease: &Lease) {
    let mut failures = 0;
    while failures < 4 {
        tokio::time::sleep(lease.term() / 4).await;
        match services.store.renew(lease).await {
            Ok(true) => failures = 0,
            Ok(false) => return,
            Err(error) => {
                tracing::warn!(%error, "the lease could not be renewed");
                failures += 1;
            }
        }
        // The job's turn may have come before the renewal.
        tokio::task::yield_now().await;
    }
}
