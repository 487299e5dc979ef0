//! C tasks, compiled by Clang against wasi-libc.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use wit_bindgen_c::Opts;

use crate::job::{Job, Tool};
use crate::{Error, assets, bindings, files, sources};

const CLANG: Tool = Tool {
    name: "Clang with its WebAssembly linker and wasi-libc",
    install: "`sudo apt-get install clang lld wasi-libc libclang-rt-dev-wasm32` on Debian or Ubuntu; \
              elsewhere unpack https://github.com/WebAssembly/wasi-sdk/releases and set WASI_SDK_PATH to its folder",
};

const INCLUDE: &str = "-I.stipend/sdk/include";

/// The stack comes first in memory, so that overflowing it traps and overwrites no data.
const LINKING: [&str; 2] = ["-mexec-model=reactor", "-Wl,--stack-first,-z,stack-size=1048576,--strip-debug"];

pub(super) fn write_sdk(work: &Path) -> Result<(), Error> {
    let generated = bindings::generate(Opts::default().build())?;
    let generated = generated.into_iter().map(|(path, bytes)| (format!("bindings/{path}"), bytes));
    let written = assets::under("sdk/c").map(|(path, bytes)| (path.to_owned(), bytes.to_owned()));
    files::mirror(written.chain(generated), &work.join("sdk"))
}

pub(super) fn build(job: &mut Job) -> Result<Vec<u8>, Error> {
    let sources = compiled_files(&job.folder, &["c"]);
    if sources.is_empty() {
        return Err(Error::Project { path: job.folder.clone(), problem: "there is no `.c` file to compile".into() });
    }
    job.say("Compiling with Clang");
    let sdk = job.work.join("sdk");
    let module = job.work.join("module.wasm");
    let mut command = clang();
    command.args(["-O2", "-fno-color-diagnostics"]).args(LINKING).arg(INCLUDE);
    // Relative paths keep this machine's folders out of messages and out of the component.
    let sources = sources.into_iter().chain(compiled_files(&sdk, &["c", "o"]));
    command.args(sources.map(|path| Path::new(".").join(path.strip_prefix(&job.folder).unwrap_or(&path))));
    command.args(own_flags(&job.folder)?).arg("-o").arg(&module);
    let warnings = match job.run(&CLANG, &mut command) {
        Err(Error::ToolFailed { .. }) if !can_link_for_wasi(job) => return Err(CLANG.missing()),
        other => other?,
    };
    warnings.lines().for_each(|line| job.say(line));
    job.say("Making the component");
    bindings::componentize(files::read(&module)?)
}

fn clang() -> Command {
    // Debian keeps wasi-libc under the target's older name, which wasi-sdk has deprecated.
    let (program, target) = match env::var_os("WASI_SDK_PATH") {
        Some(sdk) => (Path::new(&sdk).join("bin/clang"), "--target=wasm32-wasip1"),
        None => ("clang".into(), "--target=wasm32-wasi"),
    };
    let mut command = Command::new(program);
    command.arg(target);
    command
}

/// Tells a Clang that lacks a part from a mistake in the task, by building an empty program.
fn can_link_for_wasi(job: &Job) -> bool {
    let mut command = clang();
    command.args(LINKING).args(["-include", "stdlib.h", "-xc", "-", "-o"]).arg(job.work.join("module.wasm"));
    job.run(&CLANG, &mut command).is_ok()
}

fn compiled_files(folder: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    sources::under(folder)
        .filter(|path| extensions.iter().any(|wanted| path.extension().is_some_and(|found| found == *wanted)))
        .collect()
}

/// `compile_flags.txt` has one argument on each line. Editors read it too, through clangd.
fn own_flags(folder: &Path) -> Result<Vec<String>, Error> {
    let path = folder.join("compile_flags.txt");
    if !path.exists() {
        return Ok(Vec::new());
    }
    Ok(files::read_text(&path)?.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect())
}
