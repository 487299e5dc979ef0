//! Rust tasks, built by Cargo for `wasm32-wasip2`, whose linker makes the component.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::job::{Job, Tool};
use crate::{Error, assets, files};

const TARGET: &str = "wasm32-wasip2";

const RUST: Tool = Tool { name: "Rust", install: "curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh" };
const TARGET_LIBRARY: Tool = Tool {
    name: "Rust's standard library for wasm32-wasip2",
    install: "get rustup from https://rustup.rs, then run `rustup target add wasm32-wasip2`",
};

pub(super) fn write_sdk(work: &Path) -> Result<(), Error> {
    assets::unpack("sdk/rust", &work.join("sdk"))
}

pub(super) fn build(job: &mut Job) -> Result<Vec<u8>, Error> {
    let library = library_name(&job.folder.join("Cargo.toml"))?;
    add_target(job)?;
    job.say("Compiling with Cargo");
    let target = env::var_os("CARGO_TARGET_DIR").map_or_else(|| job.work.join("target"), PathBuf::from);
    let mut cargo = Command::new("cargo");
    cargo.args(["rustc", "--lib", "--crate-type=cdylib", "--release", "--quiet", "--color=never", "--target", TARGET]);
    job.run(&RUST, cargo.arg("--target-dir").arg(&target))?;
    files::read(&job.folder.join(target).join(TARGET).join("release").join(format!("{library}.wasm")))
}

fn add_target(job: &mut Job) -> Result<(), Error> {
    let printed = job.run(&RUST, Command::new("rustc").args(["--print=target-libdir", "--target", TARGET]))?;
    // Rustup may print notices of its own first.
    if !Path::new(printed.lines().last().unwrap_or_default()).is_dir() {
        job.say("Adding Rust's wasm32-wasip2 target");
        job.run(&TARGET_LIBRARY, Command::new("rustup").args(["target", "add", TARGET]))?;
    }
    Ok(())
}

fn library_name(manifest: &Path) -> Result<String, Error> {
    let invalid = |problem: String| Error::Project { path: manifest.to_owned(), problem };
    let text = files::read_text(manifest)?;
    let table: toml::Table = toml::from_str(&text).map_err(|error| invalid(error.to_string()))?;
    let name = ["lib", "package"].into_iter().find_map(|section| table.get(section)?.get("name")?.as_str());
    Ok(name.ok_or_else(|| invalid("a task needs a `[package]` with a `name`".into()))?.replace('-', "_"))
}
