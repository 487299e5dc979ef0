use std::path::PathBuf;

use anyhow::Result;
use stipend::{Budget, Dimension, RunOptions};

use super::merged;
use crate::{
    context::Context,
    show::{self, Table},
};

#[derive(clap::Args)]
pub(crate) struct Check {
    /// A workflow file, or a folder with a workflow.toml
    #[arg(default_value = ".")]
    file: PathBuf,
    /// Set one limit, as `run` would
    #[arg(long, value_name = "LIMIT=VALUE")]
    budget: Vec<Budget>,
}

impl Check {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (workflow, account) = (context.workflow(&self.file)?, context.account());
        let host = if account.is_empty() {
            context.builder(context.settings()?)?.build()?
        } else {
            context.host_with(context.settings()?)?
        };
        let options = RunOptions { account: account.to_owned(), budget: merged(&self.budget), ..RunOptions::default() };
        let checked = host.check(workflow, &options).await?;
        let (plan, mut tasks) = (&checked.plan, Table::new(["task", "after", "may reach", "how"]));
        for ((position, key), reach) in plan.workflow().keys().enumerate().zip(&checked.reach) {
            let reach = if reach.is_empty() { "nothing".to_owned() } else { reach.join(", ") };
            tasks.row([
                key.to_owned(),
                plan.after(position).collect::<Vec<_>>().join(", "),
                reach,
                plan.traits(position).join(", "),
            ]);
        }
        let mut most = Table::new(["at most", "", "because of"]);
        for dimension in Dimension::ALL {
            match checked.most(dimension) {
                Some((amount, whose)) => most.row([dimension.to_string(), dimension.show(amount), whose]),
                None if dimension == Dimension::Cost => most.row(["cost", "no limit", ""].map(String::from)),
                None => {}
            }
        }
        checked.missing.iter().for_each(|missing| show::warning(&format!("a run would not get through: {missing}")));
        show::out(format!("`{}` is valid\n\n{tasks}\n{most}", plan.workflow().name()))
    }
}
