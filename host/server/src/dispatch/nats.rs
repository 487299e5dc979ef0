//! Hints over NATS JetStream: one work-queue stream, with a durable pull consumer for each queue.

use std::{path::PathBuf, time::Duration};

use async_nats::{
    ConnectOptions, ServerAddr,
    jetstream::{
        self, Context,
        consumer::{PullConsumer, pull},
        stream::{Config, RetentionPolicy},
    },
};
use futures_util::StreamExt;
use stipend::{
    Digest,
    ledger::without_secrets,
    service::{Hint, Service},
};
use tokio::{sync::mpsc::UnboundedReceiver, task::JoinSet};

use super::{MOST_HINTS_KEPT, take};
use crate::NodeError;

/// Upkeep gives a hint again every second for as long as its run waits.
const HINT_LIFE: Duration = Duration::from_mins(1);
const PULL_TIME: Duration = Duration::from_secs(2);
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// How to reach NATS.
#[derive(Clone)]
pub struct Nats {
    /// `nats://` or `tls://` URLs with commas between. The first may hold `USER:PASSWORD@` or `TOKEN@`.
    pub urls: String,
    /// A `.creds` file.
    pub credentials: Option<PathBuf>,
    /// Certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// The stream's name, and the first word of its subjects. Each ledger needs its own.
    pub stream: String,
}

impl std::fmt::Debug for Nats {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} at {}", self.stream, without_secrets(&self.urls))
    }
}

#[derive(Clone)]
pub(crate) struct Link {
    client: async_nats::Client,
    jetstream: Context,
    stream: String,
}

impl Nats {
    pub(crate) async fn connect(&self) -> Result<Link, NodeError> {
        let link = self.try_connect().await;
        link.map_err(|error| NodeError::Nats { url: without_secrets(&self.urls), cause: error.to_string() })
    }

    async fn try_connect(&self) -> Result<Link, async_nats::Error> {
        let servers = self.urls.split(',').map(str::parse).collect::<Result<Vec<ServerAddr>, _>>()?;
        let mut options = match servers.first().map(|first| (first.username(), first.password())) {
            Some((Some(user), Some(password))) => ConnectOptions::with_user_and_password(user.into(), password.into()),
            Some((Some(token), None)) => ConnectOptions::with_token(token.into()),
            _ => ConnectOptions::new(),
        };
        if let Some(file) = &self.credentials {
            options = options.credentials_file(file).await?;
        }
        if let Some(file) = &self.ca_file {
            options = options.add_root_certificates(file.clone()).require_tls(true);
        }
        let client = options.name("stipend").connect(servers).await?;
        let link = Link { jetstream: jetstream::new(client.clone()), client, stream: self.stream.clone() };
        link.open_stream().await.map(|_| link)
    }
}

impl Link {
    pub(crate) fn start(
        self,
        service: &Service,
        hints: UnboundedReceiver<Hint>,
        queues: Vec<String>,
        tasks: &mut JoinSet<()>,
    ) {
        for queue in queues {
            tasks.spawn(self.clone().follow(service.clone(), queue));
        }
        tasks.spawn(self.publish(hints));
    }

    async fn open_stream(&self) -> Result<jetstream::stream::Stream, async_nats::Error> {
        let config = Config {
            name: self.stream.clone(),
            subjects: vec![format!("{}.work.>", self.stream)],
            retention: RetentionPolicy::WorkQueue,
            max_age: HINT_LIFE,
            // A subject is one tenant's, so none can fill the stream.
            max_messages_per_subject: MOST_HINTS_KEPT.into(),
            ..Config::default()
        };
        Ok(self.jetstream.get_or_create_stream(config).await?)
    }

    /// Waits for no acknowledgement, since a hint that is lost is given again.
    async fn publish(self, mut hints: UnboundedReceiver<Hint>) {
        while let Some(hint) = hints.recv().await {
            if self.client.connection_state() == async_nats::connection::State::Connected {
                let subject = format!("{}.work.{}.{:.16}", self.stream, hint.queue, Digest::of(&hint.tenant));
                let _ = self.client.publish(subject, hint.tenant.into()).await;
            }
        }
    }

    async fn follow(self, service: Service, queue: String) {
        while let Err(error) = self.pull(&service, &queue).await {
            tracing::warn!(queue, cause = error.to_string(), "cannot pull from NATS");
            tokio::time::sleep(RETRY_DELAY).await;
        }
    }

    /// Returns once the process drains. A server that has lost its data gets the stream and the consumer anew.
    async fn pull(&self, service: &Service, queue: &str) -> Result<(), async_nats::Error> {
        let (durable_name, filter_subject) = (Some(queue.to_owned()), format!("{}.work.{queue}.*", self.stream));
        let config = pull::Config {
            durable_name,
            filter_subject,
            max_waiting: 65_536,
            max_ack_pending: 65_536,
            ..pull::Config::default()
        };
        let consumer: PullConsumer = self.open_stream().await?.get_or_create_consumer(queue, config).await?;
        // The place is not kept during the pull, or an idle queue would keep it from a busy one.
        while service.place().await.is_some() {
            let pulled = async {
                consumer.batch().max_messages(1).expires(PULL_TIME).messages().await?.next().await.transpose()
            };
            let Some(message) = tokio::time::timeout(PULL_TIME * 2, pulled).await?? else {
                consumer.get_info().await?;
                continue;
            };
            let Some(place) = service.place().await else { break };
            let (service, queue) = (service.clone(), queue.to_owned());
            tokio::spawn(async move {
                take(&service, Hint { tenant: String::from_utf8_lossy(&message.payload).into_owned(), queue }, place)
                    .await;
                let _ = message.ack().await;
            });
        }
        Ok(())
    }
}
