//! The commands that run a service.

use std::{
    io::{self, IsTerminal},
    net::SocketAddr,
    path::PathBuf,
    time::Duration,
};

use anyhow::{Result, bail};
use stipend::{
    Host, NewToken, Role,
    files::{DEFAULT_QUEUE, check_queue_name},
    ledger::{self, FORMAT_VERSION, without_secrets},
    parse_duration,
    service::ServiceOptions,
};
use stipend_server::{LogFormat, Nats, Node, NodeOptions, Telemetry};

use crate::{Exit, context::Context, platform::Signals, show};

#[derive(clap::Args)]
pub(crate) struct Serve {
    /// The address of the API and the dashboard. It speaks plain HTTP, so put any other behind a proxy with TLS
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7420")]
    listen: SocketAddr,
    /// Purge runs once they have ended this long ago, like 30d [default: never]
    #[arg(long, value_name = "AGE", value_parser = parse_duration)]
    keep: Option<Duration>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
pub(crate) struct Worker {
    /// Run the tasks of this queue. Give it once for each
    #[arg(long = "queue", value_name = "NAME", default_value = DEFAULT_QUEUE, value_parser = plain_name)]
    queues: Vec<String>,
    /// Serve health checks and metrics at this address
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
struct Shared {
    /// The NATS server that tells workers of runs. With one, `serve` runs no task itself [default: $STIPEND_NATS]
    #[arg(long, value_name = "URL")]
    nats: Option<String>,
    /// Its .creds file
    #[arg(long, value_name = "FILE")]
    nats_credentials: Option<PathBuf>,
    /// The certificates to trust for it
    #[arg(long, value_name = "FILE")]
    nats_ca: Option<PathBuf>,
    /// The JetStream stream. Each ledger needs its own
    #[arg(long, value_name = "NAME", default_value = "stipend", value_parser = plain_name)]
    nats_stream: String,
    /// How many runs this process has at once. More stay queued
    #[arg(long, value_name = "COUNT", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    runs: u32,
    /// How many guests are alive at once. More wait
    #[arg(long, value_name = "COUNT", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(16..=16_384))]
    slots: u32,
    /// How often a run is taken from a dead worker before it waits for a person
    #[arg(long, value_name = "COUNT", default_value_t = 3)]
    takeovers: u32,
    /// How long running attempts have to end after SIGTERM
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = parse_duration)]
    drain: Duration,
    /// How to write the log [default: text on a terminal, and otherwise json]
    #[arg(long, value_name = "FORMAT")]
    log: Option<Log>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Log {
    Json,
    Text,
}

#[derive(clap::Args)]
pub(crate) struct Migrate {
    /// Copy this SQLite ledger into the empty PostgreSQL one that --ledger names
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

fn plain_name(name: &str) -> Result<String, &'static str> {
    check_queue_name(name).map(|()| name.to_owned())
}

impl Serve {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let queues = self.shared.nats().map(|_| Vec::new());
        let options = NodeOptions { keep: self.keep, ..self.shared.options(Some(self.listen), queues, false) };
        self.shared.run(context, options).await
    }
}

impl Worker {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        if self.shared.nats().is_none() {
            bail!("a worker hears of runs from NATS: name its server with --nats, or use `stipend serve` alone");
        }
        self.shared.run(context, self.shared.options(self.listen, Some(self.queues), true)).await
    }
}

impl Shared {
    fn nats(&self) -> Option<Nats> {
        let urls = self.nats.clone().or_else(|| std::env::var("STIPEND_NATS").ok()).filter(|urls| !urls.is_empty())?;
        let (credentials, ca_file) = (self.nats_credentials.clone(), self.nats_ca.clone());
        Some(Nats { urls, credentials, ca_file, stream: self.nats_stream.clone() })
    }

    fn options(&self, listen: Option<SocketAddr>, queues: Option<Vec<String>>, is_worker: bool) -> NodeOptions {
        let service = ServiceOptions { queues, runs: self.runs, takeovers: self.takeovers };
        NodeOptions { listen, is_worker, nats: self.nats(), service, keep: None, drain: self.drain }
    }

    async fn run(&self, context: &Context, options: NodeOptions) -> Result<Exit> {
        match self.log {
            Some(Log::Text) => LogFormat::Text,
            None if io::stderr().is_terminal() => LogFormat::Text,
            _ => LogFormat::Json,
        }
        .start();
        let (mut signals, telemetry, mut settings) = (Signals::listen()?, Telemetry::new()?, context.settings()?);
        // A run that was made on this machine can be resumed through the API.
        settings.commands.enabled = false;
        let host = context
            .builder(settings)?
            .ledger(context.ledger()?)
            .slots(self.slots)
            .observer(telemetry.clone())
            .build()?;
        let is_worker = options.is_worker;
        let node = Node::start(host.clone(), telemetry.clone(), options).await?;
        if let Some(address) = node.address() {
            show::out(format!("http://{address}\n"))?;
            if !is_worker && io::stderr().is_terminal() {
                welcome(&host, address, context).await?;
            }
        }
        signals.next().await;
        let has_drained = tokio::select! {
            has_drained = node.drain() => has_drained,
            () = signals.next() => false,
        };
        tokio::task::spawn_blocking(move || telemetry.flush()).await?;
        Ok(if has_drained { Exit::Done } else { Exit::Failed })
    }
}

/// Gives the person at the terminal a first token. One that went to a log would stay there.
async fn welcome(host: &Host, address: SocketAddr, context: &Context) -> Result<()> {
    if !host.tokens("").await?.is_empty() {
        show::note(&format!("For a token: stipend token create --operator{}", context.flags()));
        return Ok(());
    }
    let (_, secret) =
        host.create_token(NewToken { role: Role::Operator, name: "first".to_owned(), ..NewToken::default() }).await?;
    show::note(&format!(
        "This operator's token is shown once:\n\n  export STIPEND_SERVER=http://{address} STIPEND_TOKEN={secret}\n\n\
         The dashboard: http://{address}/#token={secret}\n"
    ));
    Ok(())
}

impl Migrate {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let location = context.ledger()?;
        let shown = without_secrets(&location.to_string_lossy());
        let Some(file) = self.from else {
            ledger::migrate(location).await?;
            return show::out(format!("{shown} has format {FORMAT_VERSION}.\n"));
        };
        let runs = ledger::copy(file.clone(), location).await?;
        show::out(format!(
            "Copied {} to {shown}. Use only that from now on: {} would count the same budgets apart.\n",
            show::count(runs as usize, "run"),
            file.display()
        ))
    }
}
