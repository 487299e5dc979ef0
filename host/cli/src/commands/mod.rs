//! One module for each group of commands.

mod account;
mod check;
mod exec;
mod graph;
mod logs;
mod manage;
mod output;
mod people;
mod project;
mod providers;
mod run;
mod schema;
mod service;
mod status;
mod tenant;
mod test;

use anyhow::{Context as _, Result};
use clap::CommandFactory;
use stipend::{Budget, Reply};

pub(crate) use self::run::CALL_PREFIX;
use crate::{Exit, context::Context, show};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a workflow
    Run(run::Run),
    /// Go on with a run, on the same totals
    Resume(run::Resume),
    /// Run one component, with no workflow file
    Call(run::Call),
    /// Run any agent program or script under a budget. It is metered, not sandboxed
    Exec(exec::Exec),
    /// Answer a run's question, and go on with it
    Answer {
        #[command(flatten)]
        asked: people::Asked,
        /// The answer
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Approve what a run asks to do, and go on with it
    Approve(people::Asked),
    /// Say no to a run's question, and go on with it
    Reject {
        #[command(flatten)]
        asked: people::Asked,
        /// Why, for the result or for the agent
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
    },
    /// Check a workflow, and show what it may reach and spend. Runs nothing
    Check(check::Check),
    /// Show where a run stands
    Status(status::Status),
    /// List the latest runs
    List(status::List),
    /// Show what a run's tasks printed
    Logs(logs::Logs),
    /// Print a task's output
    Output(output::Output),
    /// Draw a workflow or a run as Mermaid or DOT
    Graph(graph::Graph),
    /// Cancel a run, whichever process has it
    Cancel(manage::Cancel),
    /// Count usage that became known after a task ended
    Report(manage::Report),
    /// Remove runs' inputs, outputs and logs. Their charges stay
    Purge(manage::Purge),
    /// Budgets that span runs and processes
    #[command(subcommand)]
    Account(account::Account),
    /// Serve the HTTP API, the dashboard and the gateway
    Serve(service::Serve),
    /// Run what a server has queued
    Worker(service::Worker),
    /// What the accounts of a server's users may do
    #[command(subcommand)]
    Tenant(tenant::Tenant),
    /// The tokens that a server takes
    #[command(subcommand)]
    Token(tenant::Token),
    /// Upgrade a ledger, or copy one into PostgreSQL
    Migrate(service::Migrate),
    /// Show the prices of models
    Prices(providers::Prices),
    /// Serve a scriptable model provider on loopback
    Mock(providers::Mock),
    /// Start a task project in a new folder
    New(project::New),
    /// Build a task project's component
    Build(project::Build),
    /// Run a project's cases in the sandbox, with no key
    Test(test::Test),
    /// Show what a component imports, and whether it fits
    Inspect(project::Inspect),
    /// Publish a component to an OCI registry
    Push(project::Push),
    /// Print the JSON Schema of a kind of file, for editors
    Schema(schema::Schema),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages into a folder
    Man { folder: std::path::PathBuf },
}

impl Command {
    pub(crate) async fn run(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Run(command) => return command.run(context).await,
            Self::Resume(command) => return command.run(context).await,
            Self::Call(command) => return command.run(context).await,
            Self::Exec(command) => return command.run(context).await,
            Self::Answer { asked, text } => return asked.reply(Reply::Answer(text), context).await,
            Self::Approve(asked) => return asked.reply(Reply::Approved, context).await,
            Self::Reject { asked, reason } => return asked.reply(Reply::Rejected(reason), context).await,
            Self::Test(command) => return command.run(context).await,
            Self::Inspect(command) => return command.run(context).await,
            Self::Serve(command) => return command.run(context).await,
            Self::Worker(command) => return command.run(context).await,
            Self::Tenant(command) => command.run(context).await,
            Self::Token(command) => command.run(context).await,
            Self::Migrate(command) => command.run(context).await,
            Self::Check(command) => command.run(context).await,
            Self::Status(command) => command.run(context).await,
            Self::List(command) => command.run(context).await,
            Self::Logs(command) => command.run(context).await,
            Self::Output(command) => command.run(context).await,
            Self::Graph(command) => command.run(context).await,
            Self::Cancel(command) => command.run(context).await,
            Self::Report(command) => command.run(context).await,
            Self::Purge(command) => command.run(context).await,
            Self::Account(command) => command.run(context).await,
            Self::Prices(command) => command.run(context),
            Self::Mock(command) => command.run().await,
            Self::New(command) => command.run(),
            Self::Build(command) => command.run(context),
            Self::Push(command) => command.run(context).await,
            Self::Schema(command) => command.run(),
            Self::Man { folder } => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(crate::Cli::command(), &folder))
                .with_context(|| format!("cannot write to `{}`", folder.display())),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut crate::Cli::command(), "stipend", &mut script);
                show::out(String::from_utf8_lossy(&script))
            }
        }
        .map(|()| Exit::Done)
    }
}

/// Several `LIMIT=VALUE` arguments as one budget. The last for a limit wins.
fn merged(limits: &[Budget]) -> Budget {
    limits.iter().fold(Budget::new(), Budget::overlaid)
}
