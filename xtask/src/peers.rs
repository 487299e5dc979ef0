//! The products that the benchmarks measure stipend beside, installed under `target/peers`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use crate::shell::{Outcome, command, root, run, target};

/// Each has its pinned packages in `bench/peers/NAME.txt`, and an environment of its own.
const PYTHON: [&str; 4] = ["extism", "dbos", "temporal", "litellm"];
/// From conda-forge. Redis is for LiteLLM's strict mode.
const PROGRAMS: [&str; 2] = ["temporalio-cli=1.7.0", "redis-server=8.8.0"];

/// Installs what is missing or has new pins, and returns the folder.
pub(crate) fn install() -> Outcome<PathBuf> {
    let peers = target().join("peers");
    for name in PYTHON {
        let (folder, pins) = (peers.join(name), root().join(format!("bench/peers/{name}.txt")));
        once(&folder, &fs::read_to_string(&pins)?, || {
            run(command("python3").args(["-m", "venv"]).arg(&folder))?;
            let arguments = ["-m", "pip", "install", "--quiet", "--no-compile", "--no-deps", "--requirement"];
            run(command(folder.join("bin/python")).args(arguments).arg(&pins))
        })?;
    }
    let folder = peers.join("programs");
    once(&folder, &PROGRAMS.join(" "), || {
        let arguments = ["create", "--quiet", "--yes", "--override-channels", "--channel", "conda-forge"];
        run(command("micromamba").args(arguments).args(PROGRAMS).arg("--prefix").arg(&folder).stdout(std::io::stderr()))
    })?;
    Ok(peers)
}

/// Fills `folder` afresh, unless an installation of the same `pins` came to its end there.
fn once(folder: &Path, pins: &str, install: impl FnOnce() -> Outcome) -> Outcome {
    let stamp = folder.join("installed-pins");
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == pins) {
        return Ok(());
    }
    eprintln!("installing {}", folder.display());
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    install().map_err(|error| {
        format!("{error}. The peers need Python 3.11 or later and micromamba; `--no-peers` leaves them out")
    })?;
    Ok(fs::write(stamp, pins)?)
}
