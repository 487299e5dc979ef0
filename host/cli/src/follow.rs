//! Following a run to its end: its progress, the signals, and questions for the person at the terminal.

use std::{
    io::{self, IsTerminal},
    time::Duration,
};

use anyhow::Result;
use stipend::{Host, Question, QuestionKind, Reply, RunHandle, RunId, RunResult, RunStatus};
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::{
    Exit,
    context::Context,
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
        host: Host,
        start: impl AsyncFnOnce(&Host) -> Result<RunHandle, stipend::Error>,
        print: impl FnOnce(&RunResult) -> Result<()>,
    ) -> Result<Exit> {
        let (mut signals, mut progress) = (Signals::listen()?, Progress::new(self.quiet));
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
        let id = run.id().clone();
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
        host: &Host,
        id: &RunId,
        result: &RunResult,
        signals: &mut Signals,
    ) -> Result<Option<RunHandle>> {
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

async fn watch(mut run: RunHandle, signals: &mut Signals, mut progress: Progress) -> Result<RunResult, stipend::Error> {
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
        RunStatus::Done | RunStatus::Running => Exit::Done,
        RunStatus::Paused => Exit::Paused,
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
