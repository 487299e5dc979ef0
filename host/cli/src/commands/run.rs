//! The commands that run guests.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context as _, Result};
use serde_json::json;
use stipend::{
    Budget, Json, ResumeOptions, RunOptions, RunResult, Task, Workflow,
    files::{InputFormat, Source, read_input, read_input_file},
};

use super::merged;
use crate::{Exit, context::Context, follow::Display, show};

/// How the name of the workflow that `call` makes begins.
pub(crate) const CALL_PREFIX: &str = "call ";

#[derive(clap::Args)]
pub(crate) struct Run {
    /// A workflow file, or a folder with a workflow.toml
    #[arg(default_value = ".")]
    file: PathBuf,
    /// The run's input: a JSON, JSONL, TOML or CSV file, - for standard input, or a JSON object or list
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// How the input is written, where its name does not say: json, jsonl, toml or csv
    #[arg(long, value_name = "FORMAT", requires = "input")]
    input_format: Option<InputFormat>,
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
pub(crate) struct Resume {
    /// The run's ID
    id: String,
    /// Give leave to repeat tasks that may have had effects outside
    #[arg(long)]
    replay: bool,
    /// Run this done task again, with its dependents. Of a batch: rows[3], or rows[failed]
    #[arg(long, value_name = "TASK")]
    redo: Option<String>,
    /// Tell the redone task why
    #[arg(long, value_name = "TEXT", requires = "redo", allow_hyphen_values = true)]
    feedback: Option<String>,
    /// Swap in corrected tasks and components
    #[arg(long, value_name = "FILE")]
    workflow: Option<PathBuf>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
pub(crate) struct Call {
    /// A .wasm file, a project's folder, or oci://REFERENCE
    component: String,
    /// Its input: JSON text, a file, or - for standard input
    #[arg(long, value_name = "JSON|FILE", allow_hyphen_values = true)]
    input: Option<String>,
    /// A model provider that it may call
    #[arg(long = "provider", value_name = "NAME")]
    providers: Vec<String>,
    /// Another origin that it may reach
    #[arg(long, value_name = "ORIGIN")]
    allow: Vec<String>,
    /// The longest that it may take
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = stipend::parse_duration)]
    timeout: Duration,
    #[command(flatten)]
    naming: Naming,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
pub(super) struct Naming {
    /// Name the run. The same ID again never starts a second budget
    #[arg(long, conflicts_with = "new")]
    pub(super) id: Option<String>,
    /// Start on a fresh budget, though the same work has an unfinished run
    #[arg(long)]
    pub(super) new: bool,
}

#[derive(clap::Args)]
struct Shared {
    /// Set one limit, like cost=2.50, output=10000, time=10m or attempts=none
    #[arg(long, value_name = "LIMIT=VALUE")]
    budget: Vec<Budget>,
    /// Reuse nothing from the cache of task outputs
    #[arg(long)]
    no_cache: bool,
    #[command(flatten)]
    display: Display,
}

fn read(path: &Path, format: Option<InputFormat>) -> Result<Json> {
    Ok(match path.to_str() {
        Some("-") => read_input("standard input", io::stdin(), format)?,
        Some(text) if text.starts_with(['{', '[']) && !path.exists() => {
            read_input("--input", text.as_bytes(), Some(InputFormat::Json))?
        }
        _ => read_input_file(path, format)?,
    })
}

impl Run {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let workflow = context.workflow(&self.file)?;
        let input = self.input.map(|path| read(&path, self.input_format)).transpose()?.unwrap_or_default();
        let options = self.shared.options(context, self.naming, input);
        self.shared
            .display
            .follow(context, context.backend()?, async |host| host.start(workflow, options).await, show::summary)
            .await
    }
}

impl Resume {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let Self { id, replay, redo, feedback, workflow, shared } = self;
        let workflow = workflow.map(|path| context.workflow(&path)).transpose()?;
        let options = ResumeOptions {
            replay,
            redo,
            feedback,
            workflow,
            budget: merged(&shared.budget),
            no_cache: shared.no_cache,
        };
        shared
            .display
            .follow(
                context,
                context.backend()?,
                async |host| host.resume(&context.run_id(&id), options).await,
                show::summary,
            )
            .await
    }
}

impl Call {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let component = context.component(&self.component)?;
        let input = self.input.map(|text| match Json::parse(&text) {
            Ok(json) => Ok(json),
            Err(_) if text == "-" || Path::new(&text).exists() => read(Path::new(&text), None),
            Err(error) => Err(error).context(format!(
                "--input is neither a file nor JSON: there is no file `{}`, and a string needs its own quotes, like '\"hi\"'",
                stipend::shortened(&text, 80)
            )),
        });
        let name = format!("{CALL_PREFIX}{}", stipend::shortened(&stipend::printable(component.name()), 150));
        let workflow = if context.server().is_some() {
            let timeout = format!("{}ms", self.timeout.as_millis());
            let task = json!({ "component": "task", "input_from": "input", "providers": self.providers, "allow": self.allow, "timeout": timeout });
            Workflow::from_source(
                Source::of_json(&json!({ "tasks": { "task": task } }))?,
                &name,
                |_| Ok(component.clone()),
                &Default::default(),
            )?
        } else {
            let task = Task::new(&component)
                .input_from("input")
                .providers(self.providers)
                .allow(self.allow)
                .timeout(self.timeout);
            Workflow::new(name).task("task", task)
        };
        let options = self.shared.options(context, self.naming, input.transpose()?.unwrap_or_default());
        let print = |result: &RunResult| {
            show::note(&show::headline(result));
            result.output("task").map_or(Ok(()), show::json)
        };
        self.shared
            .display
            .follow(context, context.backend()?, async |host| host.start(workflow, options).await, print)
            .await
    }
}

impl Shared {
    fn options(&self, context: &Context, Naming { id, new }: Naming, input: Json) -> RunOptions {
        RunOptions {
            id,
            account: context.account().to_owned(),
            new,
            input,
            budget: merged(&self.budget),
            no_cache: self.no_cache,
        }
    }
}
