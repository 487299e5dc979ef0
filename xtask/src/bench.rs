//! The benchmarks, optimised.

use std::fs;

use crate::{
    guests, peers,
    shell::{self, Outcome, cargo, command, target},
};

pub(crate) fn run(arguments: &[String]) -> Outcome {
    let mut bench = command(target().join("release/stipend-bench"));
    bench.args(arguments.iter().filter(|argument| *argument != "--no-peers"));
    if !arguments.iter().any(|argument| argument == "--no-peers" || argument == "--smoke") {
        bench.arg("--peers").arg(peers::install()?);
    }
    guests::build()?;
    shell::run(cargo().args(["build", "--release", "--locked", "-p", "stipend-cli", "-p", "stipend-bench"]))?;
    // The usual temporary folder may be in memory, where an fsync costs nothing.
    let scratch = target().join("tmp");
    fs::create_dir_all(&scratch)?;
    shell::run(bench.env("TMPDIR", scratch))
}
