//! The folder, ledger and mock that the interfaces share, and the steps that they take there.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;
use serde_json::{Value, json};
use stipend::{AccountChange, Budget, Host, Settings};
use stipend_mock::{Mock, Reply, Script, ToolCall};
use stipend_tests::{KEY, Project, cache};

use crate::{report::Target, rig::Rig};

/// Every run is this account's.
pub(super) const ACCOUNT: &str = "acme";
/// The mock answers `(N)` by calling the tool `echo` with `(N - 1)`, from this far down to `(0)`.
const LONGEST_COUNTDOWN: usize = 100;

pub(crate) struct Stage<'a> {
    pub(super) rig: &'a Rig,
    pub(crate) project: Project,
    pub(super) mock: Mock,
    cache: PathBuf,
    /// Counts the times that the steps were taken, so that each time has its own run.
    pub(super) round: usize,
}

impl<'a> Stage<'a> {
    pub(super) fn new(rig: &'a Rig, own_cache: Option<&Path>) -> Result<Self> {
        let countdown = (1..=LONGEST_COUNTDOWN).fold(Script::always(Reply::text("Done.")), |script, left| {
            let call = ToolCall { name: "echo".into(), arguments: json!({ "left": format!("({})", left - 1) }) };
            script.then(Reply { tool_calls: vec![call], ..Reply::default() }.when_contains(format!("({left})")))
        });
        let (project, mock) = (Project::on_sqlite(), Mock::start_blocking(countdown));
        project.add_guest("noop");
        project.use_mock(&mock, "openai");
        let settings = std::fs::read_to_string(project.path("settings.toml"))?;
        project.write("settings.toml", settings + "\n[commands]\nenabled = true\n");

        let stage =
            Self { rig, cache: own_cache.map_or_else(cache, |folder| project.path(folder)), project, mock, round: 0 };
        let change = AccountChange { budget: Budget::new().tokens(1 << 50), period: None };
        rig.runtime.block_on(stage.host()?.set_account(ACCOUNT, change))?;
        Ok(stage)
    }

    pub(super) fn host(&self) -> Result<Host> {
        let mut settings = Settings::from_file(self.project.path("settings.toml"))?;
        settings.providers.values_mut().for_each(|provider| provider.key = Some(KEY.into()));
        let host = Host::builder().cache(self.cache.join("compiled")).settings(settings);
        Ok(host.ledger(self.project.path("ledger.db")).build()?)
    }

    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.project.command(arguments);
        command.env("STIPEND_CACHE", &self.cache);
        command
    }

    /// This round's run.
    pub(super) fn id(&self) -> String {
        format!("round-{}", self.round)
    }

    /// Runs `workflow`, which must end as done.
    pub(crate) fn run(&self, workflow: Value) -> Step {
        self.run_on(workflow, Value::Null)
    }

    pub(super) fn run_on(&self, workflow: Value, input: Value) -> Step {
        Step::new(Act::Run { id: self.id(), workflow, input }).gives("/status", "done")
    }
}

/// What every interface can do. Each gives JSON of the same shape.
pub(super) enum Act {
    /// Gives the result.
    Run {
        id: String,
        workflow: Value,
        input: Value,
    },
    /// With attempts to spare. Gives the result.
    Resume(String),
    Status(String),
    /// Of the task `all`.
    Output(String),
    /// A program that sends so many requests. Gives how many the mock got.
    Exec(usize),
    /// Gives how many runs were listed, of at most 20.
    List,
    Account,
    /// Gives the output tokens of all the account's charges.
    Usage,
}

pub(crate) struct Step {
    pub(super) act: Act,
    /// JSON pointers into what it gives, and what must be there.
    pub(super) expected: Vec<(String, Value)>,
    pub(super) is_timed: bool,
    /// Tells it from its case's other steps.
    pub(super) label: &'static str,
    /// In place of growing in proportion.
    pub(super) target: Option<Target>,
}

impl Step {
    pub(super) fn new(act: Act) -> Self {
        Self { act, expected: Vec::new(), is_timed: true, label: "", target: None }
    }

    pub(crate) fn gives(mut self, pointer: &str, value: impl Into<Value>) -> Self {
        self.expected.push((pointer.to_owned(), value.into()));
        self
    }

    pub(super) fn untimed(self) -> Self {
        Self { is_timed: false, ..self }
    }

    pub(super) fn label(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    pub(super) fn target(self, target: Target) -> Self {
        Self { target: Some(target), ..self }
    }
}
