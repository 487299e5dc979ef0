use anyhow::Result;
use serde::Serialize;
use stipend::{Dimension, RunResult, Spending};

use crate::{
    context::Context,
    show::{self, Table},
};

#[derive(clap::Args)]
pub(crate) struct Status {
    /// The run's ID
    id: String,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// With --json, add `spending`: what is spent, held and estimated, by task and model
    #[arg(long, requires = "json")]
    spending: bool,
}

#[derive(clap::Args)]
pub(crate) struct List {
    /// How many runs to show
    #[arg(long, default_value_t = 20)]
    limit: usize,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

impl Status {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        #[derive(Serialize)]
        struct WithSpending {
            #[serde(flatten)]
            result: RunResult,
            spending: Vec<Spending>,
        }
        let (host, id) = (context.backend()?, context.run_id(&self.id));
        let result = host.status(&id).await?;
        if self.json && !self.spending {
            return show::json(&result);
        }
        let spending = host.spending(&id).await?;
        if self.json {
            return show::json(&WithSpending { result, spending });
        }
        show::status(&result, &spending)?;
        show::problems(&result, context);
        Ok(())
    }
}

impl List {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let runs = context.backend()?.list(context.account(), self.limit).await?;
        if self.json {
            return show::json(&runs);
        }
        let mut table =
            Table::new(["run", "account", "workflow", "status", "started", "resumes", "attempts", "tokens", "cost"]);
        for run in runs {
            let status = if run.purged { format!("{}, purged", run.status) } else { run.status.to_string() };
            let names = [
                run.run,
                run.account.unwrap_or_default(),
                run.workflow,
                status,
                run.started.map(show::moment).unwrap_or_default(),
            ];
            let amounts = [Dimension::Resumes, Dimension::Attempts, Dimension::Tokens, Dimension::Cost]
                .map(|dimension| show::amount(&run.usage, dimension));
            table.row(names.into_iter().chain(amounts));
        }
        show::out(table.or("There are no runs yet.\n"))
    }
}
