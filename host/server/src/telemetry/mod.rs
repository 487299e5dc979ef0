//! What a process tells its operator: logs, metrics and traces.

mod metrics;
mod traces;

use std::{io, sync::Arc, time::Duration};

use stipend::{Observation, Observer, RunStatus, Work};
use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, layer::SubscriberExt, util::SubscriberInitExt};

use self::{metrics::Metrics, traces::Traces};
use crate::NodeError;

/// How log lines are written to standard error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    /// One object a line.
    Json,
    /// For people.
    Text,
}

impl LogFormat {
    /// Starts this process's log, unless it has one.
    pub fn start(self) {
        let (own, lines) = (
            Targets::new().with_target("stipend", Level::INFO),
            fmt::layer().with_writer(io::stderr).with_target(false),
        );
        let log = tracing_subscriber::registry().with(own);
        let _ = match self {
            Self::Json => log.with(lines.json().flatten_event(true)).try_init(),
            Self::Text => log.with(lines).try_init(),
        };
    }
}

/// Turns a host's work into metrics, and into traces if `OTEL_EXPORTER_OTLP_ENDPOINT` says where they go.
pub struct Telemetry {
    metrics: Metrics,
    traces: Option<Traces>,
}

impl Telemetry {
    /// Reads the `OTEL_` variables.
    pub fn new() -> Result<Arc<Self>, NodeError> {
        Ok(Arc::new(Self { metrics: Metrics::new(), traces: Traces::from_environment().map_err(NodeError::Traces)? }))
    }

    /// Sends the spans that are waiting. It blocks.
    pub fn flush(&self) {
        self.traces.iter().for_each(Traces::flush);
    }

    pub(crate) fn count_request(&self, route: &str, status: u16, took: Duration) {
        self.metrics.count_request(route, status, took);
    }

    pub(crate) fn count_takeover(&self, status: RunStatus) {
        self.metrics.count_takeover(status);
    }

    pub(crate) fn metrics(&self, live_runs: usize, waiting_runs: u64) -> String {
        self.metrics.text(live_runs, waiting_runs)
    }
}

impl Observer for Telemetry {
    fn observe(&self, seen: &Observation<'_>) {
        self.metrics.count(seen);
        self.traces.iter().for_each(|traces| traces.record(seen));
        if let Work::Run { workflow, status } = seen.work {
            let (account, run, ms) = (seen.account, seen.run, seen.took.as_millis() as u64);
            tracing::info!(
                account,
                run,
                workflow,
                status = status.name(),
                ms,
                trace = format!("{:032x}", seen.trace),
                "run"
            );
        }
    }
}
