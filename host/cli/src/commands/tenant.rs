//! The commands that let others use a server.

use std::time::Duration;

use anyhow::{Result, bail};
use indicatif::BinaryBytes;
use stipend::{AccountStatus, Dimension, NewToken, Role, TermsChange, files::parse_size, parse_duration};

use crate::{
    context::Context,
    show::{self, Table},
};

#[derive(clap::Subcommand)]
pub(crate) enum Tenant {
    /// Make an account a tenant, or change its grants and ceilings. Those not named stay
    Set(Box<Terms>),
    /// List the tenants
    List {
        /// Print a JSON list
        #[arg(long)]
        json: bool,
    },
}

/// Each grant takes the whole list, with commas between, or "" for none.
#[derive(clap::Args)]
pub(crate) struct Terms {
    /// Like acme or customers/acme
    path: String,
    /// The model providers that it may call, with commas between, or "" for none
    #[arg(long = "provider", value_name = "NAMES", value_delimiter = ',')]
    providers: Option<Vec<String>>,
    /// The credentials that its tasks may use
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    credentials: Option<Vec<String>>,
    /// What its tasks may name in `allow`
    #[arg(long = "origin", value_name = "ORIGINS", value_delimiter = ',')]
    origins: Option<Vec<String>>,
    /// What its tasks may name in `queue`
    #[arg(long = "worker-queue", value_name = "NAMES", value_delimiter = ',')]
    worker_queues: Option<Vec<String>>,
    /// The memory of one attempt [at first: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    memory: Option<u64>,
    /// The longest attempt [at first: 10m]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    time: Option<Duration>,
    /// Runs at once over all workers, and guests at once in each [at first: 16]
    #[arg(long, value_name = "COUNT")]
    concurrency: Option<u32>,
    /// Runs that may wait for their turn [at first: 1000]
    #[arg(long, value_name = "COUNT")]
    queue: Option<u32>,
    /// Its components, inputs, outputs and logs together [at first: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    storage: Option<u64>,
}

#[derive(clap::Subcommand)]
pub(crate) enum Token {
    /// Make a token for the --account, and print its secret, which cannot be shown again
    Create {
        /// Make one that may do anything, in every account
        #[arg(long, conflicts_with = "gateway")]
        operator: bool,
        /// Make one that can only send requests to models
        #[arg(long)]
        gateway: bool,
        /// What it is for
        #[arg(long, default_value = "")]
        name: String,
    },
    /// List the tokens
    List {
        /// Print a JSON list
        #[arg(long)]
        json: bool,
    },
    /// Revoke a token, and those that it made
    Revoke {
        /// Its ID, as `token list` shows it
        id: String,
    },
}

impl Tenant {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let backend = context.backend()?;
        match self {
            Self::Set(terms) => {
                let tidy = |names: Vec<String>| {
                    names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
                };
                let change = TermsChange {
                    providers: terms.providers.map(tidy),
                    credentials: terms.credentials.map(tidy),
                    origins: terms.origins.map(tidy),
                    worker_queues: terms.worker_queues.map(tidy),
                    memory: terms.memory,
                    time: terms.time.map(|time| time.as_millis().try_into().unwrap_or(u64::MAX)),
                    concurrency: terms.concurrency,
                    queue: terms.queue,
                    storage: terms.storage,
                };
                show::out(terms_of(&backend.set_terms(&terms.path, change).await?))
            }
            Self::List { json } => {
                let mut tenants = backend.accounts_within(context.account()).await?;
                tenants.retain(|account| account.tenant.is_some());
                match json {
                    true => show::json(&tenants),
                    false if tenants.is_empty() => show::out("There are no tenants yet.\n"),
                    false => show::out(tenants.iter().map(terms_of).collect::<Vec<_>>().join("\n")),
                }
            }
        }
    }
}

/// Empty for an account that is no tenant.
pub(super) fn terms_of(account: &AccountStatus) -> String {
    let Some(stipend::Tenant { terms, stored }) = &account.tenant else { return String::new() };
    let list = |names: &[String]| if names.is_empty() { "none".to_owned() } else { names.join(", ") };
    let mut table = Table::new(["tenant", &account.account]);
    for (name, value) in [
        ("providers", list(&terms.providers)),
        ("credentials", list(&terms.credentials)),
        ("origins", list(&terms.origins)),
        ("worker queues", list(&terms.worker_queues)),
        ("memory", format!("{} an attempt", BinaryBytes(terms.memory))),
        ("time", format!("{} an attempt", Dimension::Time.show(terms.time.into()))),
        ("concurrency", terms.concurrency.to_string()),
        ("queue", show::count(terms.queue as usize, "run")),
        ("storage", format!("{} of {}", BinaryBytes(*stored), BinaryBytes(terms.storage))),
    ] {
        table.row([name.to_owned(), value]);
    }
    table.to_string()
}

impl Token {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (backend, account) = (context.backend()?, context.account().to_owned());
        match self {
            Self::Create { operator, gateway, name } => {
                let role = match (operator, gateway) {
                    (true, _) => Role::Operator,
                    (_, true) => Role::Gateway,
                    _ if account.is_empty() => bail!("say whose token it is: --account PATH, or --operator"),
                    _ => Role::Account,
                };
                let (token, secret) = backend.create_token(NewToken { account, role, name, maker: None }).await?;
                show::note(&format!("Made token {}. Its secret is shown once:", token.id));
                show::out(format!("{secret}\n"))
            }
            Self::List { json: true } => show::json(&backend.tokens(&account).await?),
            Self::List { .. } => {
                let mut table = Table::new(["token", "role", "account", "made", "name"]);
                for token in backend.tokens(&account).await? {
                    table.row([
                        token.id,
                        format!("{:?}", token.role).to_lowercase(),
                        token.account,
                        show::moment(token.created),
                        token.name,
                    ]);
                }
                show::out(table.or("There are no tokens yet.\n"))
            }
            Self::Revoke { id } => {
                backend.revoke_token(&id).await?;
                show::out(format!("Revoked token {id}.\n"))
            }
        }
    }
}
