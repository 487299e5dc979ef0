//! The benchmarks, optimised.

use std::fs;

use crate::{
    guests,
    shell::{self, Outcome, cargo, command, target},
};

pub(crate) fn run(arguments: &[String]) -> Outcome {
    guests::build()?;
    shell::run(cargo().args(["build", "--release", "--locked", "-p", "stipend-cli", "-p", "stipend-bench"]))?;
    // The usual temporary folder may be in memory, where an fsync costs nothing.
    let scratch = target().join("tmp");
    fs::create_dir_all(&scratch)?;
    shell::run(command(target().join("release/stipend-bench")).args(arguments).env("TMPDIR", scratch))
}
