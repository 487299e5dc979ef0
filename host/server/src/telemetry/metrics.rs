//! Prometheus metrics. No label comes from a tenant, so none can make them grow.

use std::{sync::atomic::AtomicU64, time::Duration};

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};
use stipend::{Observation, RunStatus, Work};

type By<const N: usize, M = Counter> = Family<[(&'static str, String); N], M>;

pub(super) struct Metrics {
    registry: Registry,
    runs: By<1>,
    live_runs: Gauge,
    waiting_runs: Gauge,
    takeovers: By<1>,
    attempts: Family<[(&'static str, &'static str); 1], Counter>,
    attempt_seconds: Histogram,
    model_requests: By<2>,
    model_seconds: Histogram,
    tokens: By<2>,
    dollars: By<1, Counter<f64, AtomicU64>>,
    requests: By<2>,
    request_seconds: Histogram,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub(super) fn new() -> Self {
        // From 0.1 ms to 7 minutes.
        let (mut registry, seconds) =
            (Registry::with_prefix("stipend"), || Histogram::new(exponential_buckets(0.0001, 4.0, 12)));
        let all = &mut registry;
        Self {
            runs: add(all, "runs", "Runs that left this process, by their status then", Family::default()),
            live_runs: add(all, "live_runs", "Runs that this process has now", Gauge::default()),
            waiting_runs: add(all, "waiting_runs", "Runs in the whole ledger that wait for a worker", Gauge::default()),
            takeovers: add(
                all,
                "takeovers",
                "Runs of dead workers that this process found, by their status after",
                Family::default(),
            ),
            attempts: add(all, "attempts", "Attempts, by how they ended", Family::default()),
            attempt_seconds: add(all, "attempt_seconds", "How long attempts took", seconds()),
            model_requests: add(all, "model_requests", "Requests to providers", Family::default()),
            model_seconds: add(all, "model_request_seconds", "How long they took, with the wait for a hold", seconds()),
            tokens: add(all, "model_tokens", "Tokens that providers counted", Family::default()),
            dollars: add(all, "model_dollars", "What those cost", Family::default()),
            requests: add(all, "http_requests", "Requests to this process", Family::default()),
            request_seconds: add(all, "http_request_seconds", "How long their replies took to begin", seconds()),
            registry,
        }
    }

    pub(super) fn count(&self, seen: &Observation<'_>) {
        match seen.work {
            Work::Run { status, .. } => drop(self.runs.get_or_create(&[("status", status.to_string())]).inc()),
            Work::Attempt { failure, was_interrupted, .. } => {
                let outcome = failure.map_or(if was_interrupted { "interrupted" } else { "done" }, |kind| kind.name());
                self.attempts.get_or_create(&[("outcome", outcome)]).inc();
                self.attempt_seconds.observe(seen.took.as_secs_f64());
            }
            Work::Request { model, usage, .. } => {
                let provider = || ("provider", model.split('/').next().unwrap_or_default().to_owned());
                let charge = ("charge", if usage.is_some() { "metered" } else { "estimated" }.to_owned());
                self.model_requests.get_or_create(&[provider(), charge]).inc();
                self.model_seconds.observe(seen.took.as_secs_f64());
                let Some(usage) = usage else { return };
                for (kind, count) in [("input", usage.input), ("cached", usage.cached), ("output", usage.output)] {
                    self.tokens.get_or_create(&[provider(), ("kind", kind.to_owned())]).inc_by(count as u64);
                }
                self.dollars.get_or_create(&[provider()]).inc_by(usage.cost.nanos() as f64 / 1e9);
            }
        }
    }

    pub(super) fn count_request(&self, route: &str, status: u16, took: Duration) {
        self.requests.get_or_create(&[("route", route.to_owned()), ("status", status.to_string())]).inc();
        self.request_seconds.observe(took.as_secs_f64());
    }

    pub(super) fn count_takeover(&self, status: RunStatus) {
        self.takeovers.get_or_create(&[("status", status.to_string())]).inc();
    }

    pub(super) fn text(&self, live_runs: usize, waiting_runs: u64) -> String {
        self.live_runs.set(live_runs as i64);
        self.waiting_runs.set(waiting_runs as i64);
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = encode(&mut text, &self.registry);
        text
    }
}
