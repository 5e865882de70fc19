//! What Prometheus sees. No label names a repository or a person, so the route needs no token.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use deputy_core::report::Usage;
use deputy_store::Backlog;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::hub::Hub;

type Counters<const N: usize> = Family<[(&'static str, String); N], Counter>;

/// Of this process.
pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    webhooks: Family::default(),
    attempts: Family::default(),
    tokens: Family::default(),
    calls: Counter::default(),
    seconds: Histogram::new(exponential_buckets(0.5, 2.0, 13)),
});

pub(crate) struct Metrics {
    webhooks: Counters<1>,
    attempts: Counters<2>,
    tokens: Counters<1>,
    calls: Counter,
    seconds: Histogram,
}

impl Metrics {
    pub fn count_webhook(&self, status: u16) {
        self.webhooks
            .get_or_create(&[("status", status.to_string())])
            .inc();
    }

    pub fn count_attempt(&self, kind: &str, result: &str, took: Duration) {
        self.attempts
            .get_or_create(&[("kind", kind.to_owned()), ("result", result.to_owned())])
            .inc();
        self.seconds.observe(took.as_secs_f64());
    }

    pub fn count_usage(&self, usage: Usage) {
        self.calls.inc_by(usage.calls);
        for (kind, tokens) in [
            ("input", usage.input_tokens),
            ("cached_input", usage.cached_input_tokens),
            ("output", usage.output_tokens),
        ] {
            self.tokens
                .get_or_create(&[("kind", kind.to_owned())])
                .inc_by(tokens);
        }
    }
}

pub(crate) async fn show(State(hub): State<Arc<Hub>>) -> impl IntoResponse {
    let (mut registry, backlog) = (Registry::with_prefix("deputy"), hub.store().backlog().await);
    registry.register(
        "webhooks",
        "Webhooks, by the status of our answer",
        METRICS.webhooks.clone(),
    );
    registry.register(
        "job_attempts",
        "Attempts at jobs, by kind and result",
        METRICS.attempts.clone(),
    );
    registry.register(
        "job_seconds",
        "How long an attempt took",
        METRICS.seconds.clone(),
    );
    registry.register(
        "model_calls",
        "Answers that were paid for",
        METRICS.calls.clone(),
    );
    registry.register(
        "model_tokens",
        "Tokens of those answers; input includes cached input",
        METRICS.tokens.clone(),
    );
    registry.register(
        "database_up",
        "Whether the database answers",
        ConstGauge::new(i64::from(backlog.is_ok())),
    );
    if let Ok(Backlog {
        waiting,
        running,
        since,
    }) = backlog
    {
        registry.register("jobs_waiting", "Of all processes", ConstGauge::new(waiting));
        registry.register("jobs_running", "Of all processes", ConstGauge::new(running));
        registry.register(
            "oldest_job_seconds",
            "The age of the oldest job that has not ended",
            ConstGauge::new(since.map_or(0, |since| (deputy_store::now() - since) / 1000)),
        );
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry)
        .expect("a string takes any text");
    (
        [(
            header::CONTENT_TYPE,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
        )],
        text,
    )
}
