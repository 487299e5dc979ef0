//! The time and peak memory of one command.
//!
//! Linux starts a child's peak at its parent's, and the benchmarks grow large. So the command is the
//! child of a fresh copy of this program, which does nothing but watch it.

use std::{ffi::c_long, process::Command};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::rig::timed;

/// The first argument of that copy.
pub(crate) const WATCH: &str = "--watch";

pub(crate) struct Measured {
    pub(crate) seconds: f64,
    pub(crate) peak_bytes: f64,
    pub(crate) stdout: String,
}

impl Measured {
    pub(crate) fn json(&self) -> Result<Value> {
        Ok(serde_json::from_str(&self.stdout)?)
    }
}

/// Runs `command`, which must exit with `code`.
pub(crate) fn measure(command: &Command, code: i32) -> Result<Measured> {
    let mut watcher = Command::new(std::env::current_exe()?);
    watcher.arg(WATCH).arg(command.get_program()).args(command.get_args());
    watcher.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = watcher.current_dir(command.get_current_dir().context("the command has no folder")?).output()?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.code() == Some(code), "{:?} ended with {}: {stderr}", command.get_args(), output.status);
    let (seconds, peak_bytes) = serde_json::from_str(stderr.lines().last().unwrap_or_default())?;
    Ok(Measured { seconds, peak_bytes, stdout: String::from_utf8(output.stdout)? })
}

/// Runs `command`, adds its figures to its stderr as a last line, and exits as it did.
pub(crate) fn watch(command: &[String]) -> Result<()> {
    let (program, arguments) = command.split_first().context("there is no command to watch")?;
    let (seconds, status) = timed(|| Command::new(program).args(arguments).status());
    let code = status?.code().context("a signal killed the command")?;
    eprintln!("\n[{seconds}, {}]", children_peak_bytes()?);
    std::process::exit(code)
}

fn children_peak_bytes() -> Result<c_long> {
    // SAFETY: all zeros is a valid `rusage`, which the call only fills in.
    let (result, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage), usage)
    };
    ensure!(result == 0, std::io::Error::last_os_error());
    Ok(usage.ru_maxrss * 1024)
}
