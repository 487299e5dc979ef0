//! Running other programs from the project's root.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub(crate) fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the project")
}

pub(crate) fn target() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

pub(crate) fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(root());
    // `cargo run` describes this package in the environment. Build scripts that watch those variables
    // would run again whenever a build moves between here and the shell.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command
}

pub(crate) fn cargo() -> Command {
    command(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

pub(crate) fn run(command: &mut Command) -> Outcome {
    expect_exit(command, 0)
}

pub(crate) fn expect_exit(command: &mut Command, code: i32) -> Outcome {
    let name = command.get_program().display().to_string();
    match command.status().map_err(|error| format!("cannot run `{name}`: {error}"))? {
        status if status.code() == Some(code) => Ok(()),
        status => Err(format!("`{name}` ended with {status}, not {code}").into()),
    }
}

/// Builds the `stipend` binary with optimisations, and returns its path.
pub(crate) fn release_binary() -> Outcome<PathBuf> {
    run(cargo().args(["build", "--release", "--locked"]))?;
    Ok(target().join("release/stipend"))
}
