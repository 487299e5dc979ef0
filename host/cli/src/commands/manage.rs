//! The commands that change a stored run.

use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use stipend::{Budget, Dimension, Money, RunStatus, Tokens};

use super::merged;
use crate::{backend::Backend, context::Context, show};

#[derive(clap::Args)]
pub(crate) struct Cancel {
    /// The run's ID
    id: String,
}

#[derive(clap::Args)]
pub(crate) struct Report {
    /// The run's ID
    id: String,
    /// The task that spent it, or one element, like rows[3]
    #[arg(long, value_name = "KEY")]
    task: String,
    /// A name for this usage. The same receipt again counts nothing
    #[arg(long, allow_hyphen_values = true)]
    receipt: String,
    /// The model that spent the tokens, which prices them if there is no cost
    #[arg(long)]
    model: Option<String>,
    /// Who served the model
    #[arg(long, requires = "model")]
    provider: Option<String>,
    /// Any of input, cached, cache_written, output and cost, like input=1200 cost=0.02
    #[arg(value_name = "COUNTER=VALUE", required = true)]
    counters: Vec<Budget>,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Purge {
    /// The run's ID
    id: Option<String>,
    /// Every run that last ran longer ago than this, like 30d. With --account, only those under it
    #[arg(long, value_name = "AGE", value_parser = stipend::parse_duration)]
    older_than: Option<Duration>,
}

impl Cancel {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        match context.backend()?.cancel(&context.run_id(&self.id)).await? {
            RunStatus::Running | RunStatus::Queued | RunStatus::Interrupted | RunStatus::Paused => {
                show::out(format!("Cancelled run `{}`.\n", self.id))
            }
            status => show::out(format!("Run `{}` had already ended: it is {status}.\n", self.id)),
        }
    }
}

impl Report {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (mut tokens, mut cost) = (Tokens::default(), None);
        for (dimension, amount) in merged(&self.counters).entries() {
            let amount = amount.with_context(|| format!("`{dimension}` needs a number"))?;
            let count = amount.try_into().unwrap_or(u64::MAX);
            match dimension {
                Dimension::Input => tokens.input = count,
                Dimension::Cached => tokens.cached = count,
                Dimension::CacheWritten => tokens.cache_written = count,
                Dimension::Output => tokens.output = count,
                Dimension::Cost => cost = Some(Money::from_nanos(amount)),
                _ => bail!("`{dimension}` cannot be reported: give input, cached, cache_written, output or cost"),
            }
        }
        let report = stipend::Report { tokens, provider: self.provider, model: self.model, cost, incomplete: false };
        let host = context.backend()?;
        let is_unpriced = cost.is_none()
            && tokens != Tokens::default()
            && matches!(&host, Backend::Local(host) if host.price(&report).is_none());
        let added = host.report(&context.run_id(&self.id), &self.task, &self.receipt, report).await?;
        if added && is_unpriced {
            show::warning(
                "these tokens have no price, so the cost is now a lower bound: give cost=…, or a --model that has one",
            );
        }
        show::undelivered(&host.close().await);
        show::out(if added { "Counted.\n" } else { "That receipt was counted before, so nothing was added.\n" })
    }
}

impl Purge {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let id = context.run_id(&self.id.unwrap_or_default());
        let count = match (context.backend()?, self.older_than) {
            (Backend::Local(host), Some(age)) => host.purge_older_than(context.account(), age).await?.runs.len(),
            (Backend::Local(host), None) => host.purge(id).await?.runs.len(),
            (Backend::Remote(client), None) => client.purge(&id).await?.into(),
            (Backend::Remote(_), Some(_)) => {
                bail!("a server purges by age with `stipend serve --keep AGE`: name one run")
            }
        };
        show::out(format!("Purged {}. Totals and charges stay.\n", show::count(count, "run")))
    }
}
