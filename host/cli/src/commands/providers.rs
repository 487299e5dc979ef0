//! The commands about model providers.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use stipend::{
    files::{Source, read_input_file},
    meter::{PRICES_DATE, PRICES_SOURCE},
};
use stipend_mock::Script;

use crate::{
    context::Context,
    show::{self, Table},
};

#[derive(clap::Args)]
pub(crate) struct Prices {
    /// Only the models or providers whose name has this in it
    model: Option<String>,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(crate) struct Mock {
    /// The port on 127.0.0.1. With 0, any free one
    #[arg(long, default_value_t = 8099)]
    port: u16,
    /// A TOML or JSON file of replies
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
}

impl Prices {
    pub(super) fn run(self, context: &Context) -> Result<()> {
        let rows = context.builder(context.settings()?)?.build()?.prices(self.model.as_deref());
        if let (true, Some(model)) = (rows.is_empty(), &self.model) {
            bail!("no price is known for `{model}`: add [prices.{model:?}] with `input` and `output` to the settings");
        }
        if self.json {
            return show::json(&rows);
        }
        let mut table = Table::new(["provider", "model", "input", "cached", "cache_written", "output", "from"]);
        for row in rows {
            let prices = [row.input, row.cached, row.cache_written, row.output].map(|price| price.show());
            table.row(
                [row.provider.unwrap_or_else(|| "any".to_owned()), row.model]
                    .into_iter()
                    .chain(prices)
                    .chain([row.source.to_owned()]),
            );
        }
        show::out(format!(
            "{table}\nDollars for a million tokens. Built-in prices: {PRICES_SOURCE}, as of {PRICES_DATE}.\n"
        ))
    }
}

impl Mock {
    pub(super) async fn run(self) -> Result<()> {
        let script = match &self.script {
            None => Script::default(),
            Some(path) if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) => {
                read_input_file(path, None)?.read().with_context(|| path.display().to_string())?
            }
            Some(path) => Source::read(path)?.parse()?,
        };
        let started = stipend_mock::Mock::start_on(self.port, script).await;
        let mock =
            started.with_context(|| format!("cannot listen on port {}: choose another with --port", self.port))?;
        show::out(format!("{}\n", mock.url()))?;
        show::note("The mock is listening. Its bill is at /bill, and Ctrl-C ends it.");
        tokio::signal::ctrl_c().await?;
        show::json(&mock.bill())
    }
}
