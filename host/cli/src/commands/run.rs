//! The commands that run guests.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context as _, Result};
use stipend::{
    Budget, Host, Json, ResumeOptions, RunHandle, RunOptions, RunResult, RunStatus, Task, Workflow,
    files::{InputFormat, read_input, read_input_file},
};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::merged;
use crate::{
    Exit,
    context::Context,
    show::{self, Progress},
};

/// How long a start that a signal has overtaken may take to be recorded, and so cancelled in order.
const START_GRACE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Run {
    /// A workflow file, or a folder with a workflow.toml
    file: PathBuf,
    /// The run's input: a JSON, JSONL, TOML or CSV file, or - for standard input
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
    /// Run this done task again, with its dependents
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
struct Naming {
    /// Name the run. The same ID again never starts a second budget
    #[arg(long, conflicts_with = "new")]
    id: Option<String>,
    /// Start on a fresh budget, though the same work has an unfinished run
    #[arg(long)]
    new: bool,
}

#[derive(clap::Args)]
struct Shared {
    /// Set one limit, like cost=2.50, output=10000, time=10m or attempts=none
    #[arg(long, value_name = "LIMIT=VALUE")]
    budget: Vec<Budget>,
    /// Reuse nothing from the cache of task outputs
    #[arg(long)]
    no_cache: bool,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
}

fn read(path: &Path, format: Option<InputFormat>) -> Result<Json> {
    Ok(if path == Path::new("-") {
        read_input("standard input", io::stdin(), format)?
    } else {
        read_input_file(path, format)?
    })
}

impl Run {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let workflow = context.workflow(&self.file)?;
        let input = self.input.map(|path| read(&path, self.input_format)).transpose()?.unwrap_or_default();
        let options = self.shared.options(context, self.naming, input);
        self.shared.follow(context, async |host| host.start(workflow, options).await, show::summary).await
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
        shared.follow(context, async |host| host.resume(context.run_id(&id), options).await, show::summary).await
    }
}

impl Call {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let component = context.component(&self.component)?;
        let input = self.input.map(|text| match Json::parse(&text) {
            Ok(json) => Ok(json),
            Err(_) if text == "-" || Path::new(&text).exists() => read(Path::new(&text), None),
            Err(error) => {
                Err(error).context("--input is neither a file nor JSON (a string needs its own quotes, like '\"hi\"')")
            }
        });
        let name = format!("call {}", stipend::shortened(&stipend::printable(component.name()), 150));
        let task =
            Task::new(&component).input_from("input").providers(self.providers).allow(self.allow).timeout(self.timeout);
        let workflow = Workflow::new(name).task("task", task);
        let options = self.shared.options(context, self.naming, input.transpose()?.unwrap_or_default());
        let print = |result: &RunResult| {
            show::note(&show::headline(result));
            result.output("task").map_or(Ok(()), show::json)
        };
        self.shared.follow(context, async |host| host.start(workflow, options).await, print).await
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

    /// Starts a run, shows it until it ends, and prints its result.
    async fn follow(
        &self,
        context: &Context,
        start: impl AsyncFnOnce(&Host) -> Result<RunHandle, stipend::Error>,
        print: impl FnOnce(&RunResult) -> Result<()>,
    ) -> Result<Exit> {
        let (mut signals, host) = (Signals::listen()?, context.host()?);
        let mut progress = Progress::new(self.quiet);
        let run = {
            let mut starting = std::pin::pin!(progress.while_starting(start(&host)));
            tokio::select! {
                run = &mut starting => run?,
                () = signals.next() => match tokio::time::timeout(START_GRACE, starting).await {
                    Ok(run) => run.inspect(|run| run.control().cancel())?,
                    Err(_) => return Ok(Exit::Cancelled),
                },
            }
        };
        let result = watch(run, &mut signals, progress).await?;
        let printed = if self.json { show::json(&result) } else { print(&result) };
        show::problems(&result, context);
        if signals.count < 2 {
            let undelivered = tokio::select! {
                causes = host.close() => causes,
                () = signals.next() => Vec::new(),
            };
            undelivered.iter().for_each(|cause| show::warning(&format!("a notification was not delivered: {cause}")));
        }
        // The run has happened, so its own status is the one to give.
        if let Err(error) = printed {
            return Ok(if crate::explain(&error) == Exit::Done { exit_of(&result) } else { Exit::Failed });
        }
        Ok(exit_of(&result))
    }
}

async fn watch(mut run: RunHandle, signals: &mut Signals, mut progress: Progress) -> Result<RunResult, stipend::Error> {
    let (control, mut frames) = (run.control(), tokio::time::interval(Progress::FRAME));
    frames.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
    progress.started(run.id());
    loop {
        tokio::select! {
            biased;
            () = signals.next() => match signals.count {
                1 => {
                    control.cancel();
                    progress.cancelling(&control.snapshot());
                }
                _ => control.cancel_now(),
            },
            _ = frames.tick() => progress.frame(|| control.snapshot()),
            event = run.next_event() => match event {
                Some(event) => progress.event(&event),
                None => return run.finish().await,
            },
        }
    }
}

fn exit_of(result: &RunResult) -> Exit {
    match result.status {
        RunStatus::Done => Exit::Done,
        RunStatus::Cancelled => Exit::Cancelled,
        _ if result.hit_budget() => Exit::OverBudget,
        _ => Exit::Failed,
    }
}

struct Signals {
    streams: [Signal; 3],
    count: u32,
}

impl Signals {
    fn listen() -> io::Result<Self> {
        // A write past `ulimit -f` must fail like any other, not kill the process.
        let too_large = SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw());
        Ok(Self {
            streams: [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(too_large)?],
            count: 0,
        })
    }

    async fn next(&mut self) {
        let [interrupt, terminate, _] = &mut self.streams;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        self.count += 1;
    }
}
