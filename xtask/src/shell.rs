//! What a shell script would do: running programs from the project's root, and handling files.

use std::{
    env, fs,
    ops::Deref,
    path::{Path, PathBuf},
    process::{self, Command, ExitStatus, Stdio},
};

pub(crate) type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
pub(crate) const LICENSES: [&str; 2] = ["LICENSE-APACHE", "LICENSE-MIT"];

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
    let status = command.status();
    check(command, status, code)
}

/// What a successful command prints on its standard output.
pub(crate) fn output(command: &mut Command) -> Outcome<String> {
    let mut printed = Vec::new();
    let status = command.stderr(Stdio::inherit()).output().map(|output| {
        printed = output.stdout;
        output.status
    });
    let printed = String::from_utf8(printed)?;
    check(command, status, 0).map_err(|error| format!("{printed}{error}"))?;
    Ok(printed)
}

fn check(command: &Command, status: std::io::Result<ExitStatus>, code: i32) -> Outcome {
    let name = command.get_program().display();
    match status.map_err(|error| format!("cannot run `{name}`: {error}"))? {
        status if status.code() == Some(code) => Ok(()),
        status => Err(format!("`{name}` ended with {status}, not {code}").into()),
    }
}

/// Builds the `stipend` binary with one of the optimised profiles, and returns its path.
pub(crate) fn host_binary(profile: &str) -> Outcome<PathBuf> {
    run(cargo().args(["build", "--locked", "--profile", profile]))?;
    Ok(target().join(profile).join("stipend"))
}

/// Makes a Python environment, and returns its interpreter.
pub(crate) fn virtual_environment(folder: &Path) -> Outcome<PathBuf> {
    run(command("python3").args(["-m", "venv"]).arg(folder))?;
    Ok(folder.join("bin/python"))
}

pub(crate) fn empty_folder(folder: &Path) -> Outcome {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}

/// Copies files of the project into `folder`, each under its own name.
pub(crate) fn copy_from_root(files: &[impl AsRef<Path>], folder: &Path) -> Outcome {
    for file in files.iter().map(AsRef::as_ref) {
        fs::copy(root().join(file), folder.join(file.file_name().unwrap_or_default()))
            .map_err(|error| format!("cannot copy {}: {error}", file.display()))?;
    }
    Ok(())
}

/// A folder outside the project, which is removed when this is dropped.
pub(crate) struct Scratch(PathBuf);

impl Scratch {
    pub(crate) fn new(purpose: &str) -> Outcome<Self> {
        let folder = env::temp_dir().join(format!("stipend-{purpose}-{}", process::id()));
        fs::create_dir(&folder).map_err(|error| format!("cannot create {}: {error}", folder.display()))?;
        Ok(Self(folder))
    }
}

impl Deref for Scratch {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
