//! Putting a program that is not wasm under a budget.

use std::time::Duration;

use stipend_workflow::{Json, NativeCommand, Task, TaskStatus, Workflow};

use crate::{Error, Host, ResumeOptions, RunHandle, RunId, RunOptions};

/// The name of the workflow that [`Host::exec`] makes, and the key of its one task.
pub const EXEC: &str = "exec";

/// A program to run under a budget.
#[derive(Clone, Debug)]
pub struct Exec {
    /// The program.
    pub command: NativeCommand,
    /// The providers that it may call, the first of each API. If empty, every one whose key is set.
    pub providers: Vec<String>,
    /// The longest that it may run.
    pub timeout: Option<Duration>,
}

impl Host {
    /// Runs a program whose requests to models go through the meter. It is not sandboxed, and the settings
    /// must allow commands. The same ID again is a resume, on the same totals, whatever the arguments.
    pub async fn exec(
        &self,
        Exec { command, mut providers, timeout }: Exec,
        options: RunOptions,
    ) -> Result<RunHandle, Error> {
        const NO_TIMEOUT: Duration = Duration::from_hours(100 * 365 * 24);
        if providers.is_empty() {
            let has_key = |name: &&String| {
                self.0
                    .gateway
                    .grant(std::slice::from_ref(*name), &[], &[])
                    .is_ok_and(|grant| grant.check_keys().is_ok())
            };
            providers = self.0.provider_names.iter().filter(has_key).cloned().collect();
        }
        let input = Json::from(serde_json::json!(command.arguments));
        // Whoever runs the same ID again has asked for it to be repeated.
        let task = Task::command(command).providers(providers).timeout(timeout.unwrap_or(NO_TIMEOUT)).idempotent();
        let workflow = Workflow::new(EXEC).task(EXEC, task);
        let Some(run) = options.id.as_ref().map(|id| RunId::new(&options.account, id)) else {
            return self.start(workflow, RunOptions { input, ..options }).await;
        };
        match self.status(&run).await {
            Err(Error::UnknownRun(_)) => self.start(workflow, RunOptions { input, ..options }).await,
            Ok(earlier) if earlier.workflow != EXEC || earlier.tasks.keys().any(|key| key != EXEC) => {
                Err(Error::Exists { run, status: earlier.status })
            }
            earlier => {
                let redo =
                    earlier?.tasks.get(EXEC).filter(|task| task.status == TaskStatus::Done).map(|_| EXEC.to_owned());
                self.resume(
                    run,
                    ResumeOptions {
                        redo,
                        workflow: Some(workflow),
                        budget: options.budget,
                        ..ResumeOptions::default()
                    },
                )
                .await
            }
        }
    }
}
