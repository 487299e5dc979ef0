//! One process of a service, from its start to its drain.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use stipend::{
    Host,
    service::{Service, ServiceOptions, Upkeep},
};
use tokio::{net::TcpListener, sync::watch, task::JoinSet, time::timeout};

use crate::{Nats, Telemetry, api, dispatch, listen};

/// Every server looks this often for dead workers and lost hints.
const SERVER_UPKEEP: Duration = Duration::from_secs(1);
/// Workers may be many, and only have to do it while no server does.
const WORKER_UPKEEP: Duration = Duration::from_secs(10);

/// What a [`Node`] does.
#[derive(Clone, Debug)]
pub struct NodeOptions {
    /// Where it listens, if it does.
    pub listen: Option<SocketAddr>,
    /// It serves only health and metrics.
    pub is_worker: bool,
    /// How it hears of runs that other processes accept. Without that, it runs what it accepts.
    pub nats: Option<Nats>,
    /// What it runs.
    pub service: ServiceOptions,
    /// Purges runs once they have ended this long ago.
    pub keep: Option<Duration>,
    /// How long running attempts and open requests have to end once it is told to stop.
    pub drain: Duration,
}

/// Why a [`Node`] cannot start.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum NodeError {
    #[error("cannot listen on {0}: {1}. Choose another address with --listen")]
    Listen(SocketAddr, io::Error),
    #[error("cannot use NATS at `{url}`: {cause}. Check --nats, and that the server runs with JetStream")]
    Nats { url: String, cause: String },
    #[error("cannot export traces: {0}. Check the OTEL_EXPORTER_OTLP variables")]
    Traces(String),
}

/// A process that is accepting runs, running them, or both.
pub struct Node {
    service: Service,
    address: Option<SocketAddr>,
    drain: Duration,
    stop: watch::Sender<bool>,
    /// What must end in order, and what may be dropped.
    listening: JoinSet<()>,
    _background: JoinSet<()>,
}

impl Node {
    /// Starts it. `host` should have `telemetry` as its observer.
    pub async fn start(host: Host, telemetry: Arc<Telemetry>, options: NodeOptions) -> Result<Self, NodeError> {
        let queues = options.service.queues.clone().unwrap_or_default();
        let (service, hints) = Service::new(host, options.service);
        let (stop, mut listening, mut background) = (watch::Sender::new(false), JoinSet::new(), JoinSet::new());
        let mut address = None;
        if let Some(wanted) = options.listen {
            let listener = TcpListener::bind(wanted).await.map_err(|error| NodeError::Listen(wanted, error))?;
            let (router, mut stopped) =
                (api::router(service.clone(), telemetry.clone(), options.is_worker), stop.subscribe());
            address = listener.local_addr().ok();
            listening.spawn(listen::serve(listener, router, async move { drop(stopped.changed().await) }));
        }
        match options.nats {
            Some(nats) => nats.connect().await?.start(&service, hints, queues, &mut background),
            None => drop(background.spawn(dispatch::in_process(service.clone(), hints))),
        }
        let interval = if options.is_worker { WORKER_UPKEEP } else { SERVER_UPKEEP };
        background.spawn(rescue(service.clone(), telemetry, interval));
        background.spawn(tidy(Upkeep::new(service.clone(), options.keep), interval));
        tracing::info!(
            version = env!("CARGO_PKG_VERSION"),
            address = address.map(|address| address.to_string()),
            "started"
        );
        Ok(Self { service, address, drain: options.drain, stop, listening, _background: background })
    }

    /// Where it listens.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    /// Takes no more work, and lets what is running end or go back to the queue. Returns whether all of it did.
    pub async fn drain(self) -> bool {
        tracing::info!(runs = self.service.live_runs(), "draining");
        self.stop.send_replace(true);
        let answered = async {
            self.listening.join_all().await;
            self.service.close_gateway().await;
        };
        let (left, answered) = tokio::join!(self.service.drain(self.drain), timeout(self.drain, answered));
        for cause in self.service.host().clone().close().await {
            tracing::warn!(cause, "a notification was not delivered");
        }
        tracing::info!(runs_left = left, "stopped");
        left == 0 && answered.is_ok()
    }
}

async fn rescue(service: Service, telemetry: Arc<Telemetry>, interval: Duration) {
    loop {
        match service.rescue().await {
            Ok(rescued) => {
                for (run, status) in rescued {
                    telemetry.count_takeover(status);
                    tracing::warn!(
                        account = run.account,
                        run = run.id,
                        status = status.name(),
                        "a run's worker has died"
                    );
                }
            }
            Err(error) => tracing::error!(cause = error.to_string(), "cannot look for dead workers"),
        }
        for cause in service.host().undelivered() {
            tracing::warn!(cause, "a notification was not delivered");
        }
        tokio::time::sleep(interval).await;
    }
}

async fn tidy(mut upkeep: Upkeep, interval: Duration) {
    loop {
        tokio::time::sleep(interval).await;
        if let Err(error) = upkeep.tidy().await {
            tracing::error!(cause = error.to_string(), "cannot purge old runs");
        }
    }
}
