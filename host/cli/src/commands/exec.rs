use std::time::Duration;

use anyhow::{Result, bail};
use stipend::{Budget, Error, NativeCommand, ProblemKind, RunOptions, RunResult};

use super::{merged, run::Naming};
use crate::{
    Exit,
    backend::{Backend, Going},
    context::Context,
    follow::Display,
    show,
};

#[derive(clap::Args)]
pub(crate) struct Exec {
    #[command(flatten)]
    naming: Naming,
    /// Set one limit, like cost=5 or input=2000000. With an --id that exists, the others stay
    #[arg(long, value_name = "LIMIT=VALUE")]
    budget: Vec<Budget>,
    /// A provider that it may call [default: every one whose key is set]
    #[arg(long = "provider", value_name = "NAME")]
    providers: Vec<String>,
    /// The longest that it may run this time
    #[arg(long, value_name = "DURATION", value_parser = stipend::parse_duration)]
    timeout: Option<Duration>,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl Exec {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        if let Some(server) = context.server() {
            bail!(
                "`exec` meters on this machine. To meter through the server, give the program a gateway token as its key and \
                 {}/gateway/PROVIDER as its base URL. To use a ledger here, name it with --ledger",
                server.trim_end_matches('/')
            );
        }
        let (mut settings, mut command) =
            (context.settings()?, NativeCommand::new(self.command, std::env::current_dir()?));
        // Whoever types this can run the program anyway.
        (settings.commands.enabled, command.attached) = (true, true);
        let (Naming { id, new }, account) = (self.naming, context.account().to_owned());
        let options = RunOptions { id, new, account, budget: merged(&self.budget), ..RunOptions::default() };
        let exec = stipend::Exec { command, providers: self.providers, timeout: self.timeout };
        let mut own_code = None;
        let print = |result: &RunResult| {
            own_code = result
                .errors
                .iter()
                .find(|error| error.kind == ProblemKind::TaskFailed)
                .and_then(|error| error.code.as_ref()?.parse().ok());
            show::note(&format!("stipend: {}", show::headline(result)));
            Ok(())
        };
        // The terminal is the command's.
        let display = Display { json: false, quiet: true };
        let host = context.host_with(settings)?;
        match display
            .follow(
                context,
                Backend::Local(host.clone()),
                async |_| Ok(Going::Here(host.exec(exec, options).await?)),
                print,
            )
            .await
        {
            Ok(Exit::Failed) => Ok(own_code.map_or(Exit::Failed, Exit::Like)),
            Err(error) => match error.downcast_ref() {
                Some(Error::Unfinished { run, status }) => bail!(
                    "run `{}` of this command has spent tokens or money, and is {status}: resume it with `stipend exec --id {run} -- …`, or start on a fresh budget with --new",
                    run.id
                ),
                Some(Error::Exists { run, .. }) => bail!("run `{}` is a workflow's: choose another --id", run.id),
                _ => Err(error),
            },
            exit => exit,
        }
    }
}
