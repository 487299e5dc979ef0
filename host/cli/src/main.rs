//! The `stipend` command.

mod backend;
mod commands;
mod context;
mod follow;
mod platform;
mod show;

use std::{io, process::ExitCode};

use clap::Parser;

use crate::{commands::Command, context::Context};

/// Runs are made on one thread and freed on another, which the system's allocator is slow at.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Run WebAssembly tasks under budgets that hold over retries, crashes and resumes
#[derive(Parser)]
#[command(name = "stipend", version, after_help = EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 refused (nothing ran), 3 stopped by a budget, 4 waiting for a person, 130 cancelled";

/// How the process ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Exit {
    Done,
    Failed,
    Refused,
    OverBudget,
    Paused,
    Cancelled,
    /// As the command of `exec` did.
    Like(u8),
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Done => 0,
            Exit::Failed => 1,
            Exit::Refused => 2,
            Exit::OverBudget => 3,
            Exit::Paused => 4,
            Exit::Cancelled => 130,
            Exit::Like(code) => code,
        })
    }
}

fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|argument| argument == stipend::COMPILER_ARGUMENT) {
        return stipend::serve_compiler();
    }
    let Cli { command, context } = Cli::parse();
    platform::raise_open_file_limit();
    let outcome = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(command.run(&context));
        // A compilation that a signal cut short is not worth waiting for.
        runtime.shutdown_timeout(std::time::Duration::from_millis(200));
        outcome
    });
    outcome.unwrap_or_else(|error| explain(&error)).into()
}

fn explain(error: &anyhow::Error) -> Exit {
    // As in `stipend logs ID | head`.
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return Exit::Done;
    }
    show::error(&format!("{error:#}"));
    match error.downcast_ref() {
        Some(stipend::Error::Aborted { .. }) => Exit::Failed,
        _ if error.is::<follow::LostSight>() => Exit::Failed,
        _ => Exit::Refused,
    }
}
