//! The project's own commands. They use the standard library alone, so they start at once.

mod agent_clis;
mod bench;
mod crash;
mod demo;
mod guests;
mod llama;
mod server;
mod shell;

use std::process::ExitCode;

use crate::shell::{Outcome, cargo, run};

const HELP: &str = "\
usage: cargo xtask COMMAND

  demo            build the host and guests, and show budgets stopping runs
  test [FILTER]   build all that the tests need, and run them
  bench [FILTER] [--json] [--smoke]
                  measure an optimised build beside its floors
  guests          build the examples' and the tests' guests
  crash [KILLS]   kill runs at seeded moments, 500 times by default, and audit the ledger
  llama           set up a small real model (1.5 GB), and run the tests that need it
  agent-clis      install two real agent programs, and test them under `exec` with only loopback
";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.split_first().map(|(command, rest)| (command.as_str(), rest)) {
        Some(("agent-clis", [])) => agent_clis::test(),
        Some(("demo", [])) => demo::run(),
        Some(("test", filter)) => test(filter),
        Some(("bench", arguments)) => bench::run(arguments),
        Some(("guests", [])) => guests::build(),
        Some(("crash", [])) => crash::campaign("500"),
        Some(("crash", [kills])) => crash::campaign(kills),
        Some(("llama", [])) => llama::test(),
        _ => Err(HELP.into()),
    };
    outcome.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn test(filter: &[String]) -> Outcome {
    guests::build()?;
    // The end-to-end tests run the binaries, which `cargo test` alone would not build.
    run(cargo().args(["build", "--workspace", "--locked"]))?;
    run(cargo().args(["test", "--workspace", "--locked", "--no-fail-fast"]).args(filter))
}
