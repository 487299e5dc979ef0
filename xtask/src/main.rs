//! The project's own commands. They use the standard library alone, so they start at once.

mod agent_clis;
mod bench;
mod crash;
mod demo;
mod dist;
mod fuzz;
mod guests;
mod llama;
mod packages;
mod peers;
mod sdks;
mod server;
#[allow(dead_code, unreachable_pub, reason = "the tests use the rest")]
mod services;
mod shell;
mod soak;

use std::process::ExitCode;

use crate::shell::{Outcome, cargo, command, run, target};

const HELP: &str = "\
usage: cargo xtask COMMAND

  demo            build the host and guests, and show budgets stopping runs
  test [FILTER]   build all that the tests need, and run them on SQLite and on PostgreSQL
  bench [FILTER] [--json] [--chart FILE] [--no-peers] [--smoke]
                  measure an optimised build beside its floors and its peers
  guests          build the examples' and the tests' guests
  crash [KILLS]   kill runs at seeded moments, 500 times by default, and audit the ledger
  soak [ATTEMPTS] put a million attempts through one server, and test the largest limits
  fuzz [TARGET] [SECONDS]
                  fuzz what the host parses itself, each target for a minute by default
  llama           set up a small real model (1.5 GB), and run the tests that need it
  agent-clis      install two real agent programs, and test them under `exec` with only loopback
  packages        package the crates, then install and embed stipend from them and from git
  dist            make a release's archive, wheel and npm package; $STIPEND names a binary to use
";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.split_first().map(|(name, rest)| (name.as_str(), rest)) {
        Some(("agent-clis", [])) => agent_clis::test(),
        Some(("demo", [])) => demo::run(),
        Some(("test", filter)) => test(filter),
        Some(("bench", arguments)) => bench::run(arguments),
        Some(("guests", [])) => guests::build(),
        Some(("crash", [])) => crash::campaign("500"),
        Some(("crash", [kills])) => crash::campaign(kills),
        Some(("soak", [])) => soak::campaign("1000000"),
        Some(("soak", [attempts])) => soak::campaign(attempts),
        Some(("fuzz", arguments)) => fuzz::campaign(arguments),
        Some(("llama", [])) => llama::test(),
        Some(("packages", [])) => packages::check(),
        Some(("dist", [])) => dist::make(),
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
    guests::build_with_host()?;
    let tests = ["test", "--workspace", "--locked", "--no-fail-fast"];
    run(cargo().args(tests).args(filter))?;
    println!("The end-to-end suites again, on PostgreSQL");
    let (postgres, suites) =
        (services::Postgres::start(false), ["runs", "flows", "agents", "server"].map(|name| ["--test", name]));
    run(cargo()
        .args(tests)
        .args(suites.as_flattened())
        .args(filter)
        .env("STIPEND_TEST_POSTGRES", postgres.database()))?;
    drop(postgres);
    if filter.is_empty() { test_from_outside() } else { Ok(()) }
}

/// The suites that are not Rust: the dashboard in Chromium, the API under schemathesis, and the manual.
fn test_from_outside() -> Outcome {
    let suites = [("sh", "tests/browser/run"), ("bash", "tests/api/run"), ("python3", "tests/manual/test_manual.py")];
    suites.into_iter().try_for_each(|(interpreter, suite)| {
        run(command(interpreter)
            .arg(suite)
            .env("STIPEND", target().join("debug/stipend"))
            .env("STIPEND_GUESTS", target().join("guests/wasm32-wasip2/release")))
    })
}
