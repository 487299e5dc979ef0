//! Following a run to its end: its progress, the signals, and questions for the person at the terminal.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::Result;
use stipend::{Question, QuestionKind, Reply, RunHandle, RunId, RunResult, RunStatus};
use stipend_server::{Client, ClientError, Update};

use crate::{
    Exit,
    backend::{Backend, Going},
    context::Context,
    platform::Signals,
    show::{self, Progress},
};

/// How long a start that a signal has overtaken may take to be recorded, and so cancelled in order.
const START_GRACE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(crate) struct Display {
    /// Print the result as one JSON object
    #[arg(long)]
    pub(crate) json: bool,
    /// Show no progress, and ask no questions
    #[arg(long, short)]
    pub(crate) quiet: bool,
}

impl Display {
    /// Starts a run, shows it until it ends, and prints its result.
    pub(crate) async fn follow(
        &self,
        context: &Context,
        host: Backend,
        start: impl AsyncFnOnce(&Backend) -> Result<Going>,
        print: impl FnOnce(&RunResult) -> Result<()>,
    ) -> Result<Exit> {
        let (mut signals, mut progress) = (Signals::listen()?, Progress::new(self.quiet));
        let run = {
            let mut starting = std::pin::pin!(progress.while_starting(start(&host)));
            tokio::select! {
                           run = &mut starting => run?,
                           () = signals.next() => match tokio::time::timeout(START_GRACE, starting).await {
                               Ok(run) => {
            let run = run?;
            match &run {
            Going::Here(run) => run.control().cancel(),
            Going::There(client, _) => drop(client.cancel(&run.id()).await?),
            }
            run
            }
                               Err(_) => return Ok(Exit::Cancelled),
                           },
                       }
        };
        let id = run.id();
        progress.started(&id);
        let mut result = watch(run, &mut signals, progress).await?;
        while let Some(run) = self.ask_at_terminal(&host, &id, &result, &mut signals).await? {
            result = watch(run, &mut signals, Progress::new(self.quiet)).await?;
        }
        let printed = if self.json { show::json(&result) } else { print(&result) };
        show::problems(&result, context);
        if signals.count < 2 {
            let undelivered = tokio::select! {
                causes = host.close() => causes,
                () = signals.next() => Vec::new(),
            };
            show::undelivered(&undelivered);
        }
        // The run has happened, so its own status is the one to give.
        match printed.map_err(|error| crate::explain(&error)) {
            Ok(()) | Err(Exit::Done) => Ok(exit_of(&result)),
            Err(_) => Ok(Exit::Failed),
        }
    }

    /// Puts a paused run's first question to the person at the terminal, and goes on with their reply.
    async fn ask_at_terminal(
        &self,
        host: &Backend,
        id: &RunId,
        result: &RunResult,
        signals: &mut Signals,
    ) -> Result<Option<Going>> {
        let is_attended = !self.json && !self.quiet && io::stdin().is_terminal() && io::stderr().is_terminal();
        let Some(question) = result.questions.first().filter(|_| is_attended && result.status == RunStatus::Paused)
        else {
            return Ok(None);
        };
        show::question(question);
        let asked = question.clone();
        let reply = tokio::select! {
            reply = tokio::task::spawn_blocking(move || read_reply(&asked)) => reply??,
            () = signals.next() => {
                // Ends the prompt's line.
                show::line("");
                None
            }
        };
        match reply {
            Some(reply) => Ok(Some(host.reply(id, question.number, reply).await?)),
            None => Ok(None),
        }
    }
}

/// `None` leaves the run paused.
fn read_reply(question: &Question) -> io::Result<Option<Reply>> {
    loop {
        show::prompt(if question.kind == QuestionKind::Approval {
            "Approve? y or n, or Enter for later"
        } else {
            "Your answer, or Enter for later"
        });
        let line = io::stdin().lines().next().transpose()?.unwrap_or_default();
        return Ok(match (question.kind, &*line.trim().to_lowercase()) {
            (_, "") => None,
            (QuestionKind::Question, _) => Some(Reply::Answer(line.trim().to_owned())),
            (_, "y" | "yes") => Some(Reply::Approved),
            (_, "n" | "no") => Some(Reply::Rejected(None)),
            _ => continue,
        });
    }
}

async fn watch(run: Going, signals: &mut Signals, progress: Progress) -> Result<RunResult> {
    match run {
        Going::Here(run) => Ok(watch_here(run, signals, progress).await?),
        Going::There(_, result) if !result.status.is_active() => Ok(*result),
        Going::There(client, result) => watch_there(&client, *result, signals, progress).await,
    }
}

/// The run is on record, and goes on without this command.
#[derive(Debug)]
pub(crate) struct LostSight(RunId, ClientError);

impl std::fmt::Display for LostSight {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{}. Run `{}` was accepted, and may still be going on: see `stipend status {}`",
            self.1, self.0.id, self.0
        )
    }
}

impl std::error::Error for LostSight {}

async fn watch_there(
    client: &Client,
    known: RunResult,
    signals: &mut Signals,
    mut progress: Progress,
) -> Result<RunResult> {
    let (id, since) = (RunId::from(&known), known.invocations.last().map(|invocation| invocation.started));
    known.warnings.iter().for_each(|warning| progress.warn(warning));
    let show = |update| match update {
        Update::Progress(totals) => progress.totals(&totals),
        Update::Log(entry) if Some(entry.at) >= since => progress.log(&entry),
        Update::Log(_) => {}
    };
    let mut watching = std::pin::pin!(client.watch(&id, show));
    let ended = loop {
        tokio::select! {
            result = &mut watching => break result,
            () = signals.next() => match (signals.count, client.cancel(&id).await) {
                (_, Err(error)) => break Err(error),
                (1, _) => {}
                // The server reads the open replies by itself.
                _ => break client.status(&id).await.map(|mut result| {
                    result.status = if result.status.is_active() { RunStatus::Cancelled } else { result.status };
                    result
                }),
            },
        }
    };
    Ok(ended.map_err(|error| LostSight(id.clone(), error))?)
}

async fn watch_here(
    mut run: RunHandle,
    signals: &mut Signals,
    mut progress: Progress,
) -> Result<RunResult, stipend::Error> {
    let (control, mut frames) = (run.control(), tokio::time::interval(Progress::FRAME));
    frames.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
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
        // Another process has the run, and has taken the reply.
        RunStatus::Done | RunStatus::Running | RunStatus::Queued => Exit::Done,
        RunStatus::Paused => Exit::Paused,
        RunStatus::Cancelled => Exit::Cancelled,
        _ if result.hit_budget() => Exit::OverBudget,
        _ => Exit::Failed,
    }
}
