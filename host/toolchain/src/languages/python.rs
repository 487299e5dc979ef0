//! Python tasks. componentize-py imports the project in a WebAssembly CPython and saves its memory,
//! guided by the SDK's `stipend_runtime` package.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::job::{Job, Tool};
use crate::project::COMPONENT;
use crate::{Error, assets, files, sources};

const PYTHON: Tool = Tool {
    name: "Python 3.9 or later, with pip",
    install: "`sudo apt install python3-pip`, `brew install python`, or see https://www.python.org/downloads",
};
const INTERPRETER: &str = "python3";

const COMPONENTIZE_PY: &str = "0.25.1";
const UV: &str = "0.14.0";
/// The CPython inside componentize-py. A fixed platform makes the lock file the same everywhere.
const TARGET: [&str; 4] = ["--python-version", "3.14", "--python-platform", "linux"];

const MAIN: &str = "main.py";
const REQUIREMENTS: [&str; 2] = ["pyproject.toml", "requirements.txt"];
const LOCK: &str = "requirements.lock";
/// Under `.stipend`, laid out as in a virtual environment.
const PACKAGES: &str = "lib/site-packages";
/// The native package that the SDK replaces.
const STOOD_IN_FOR: &str = "jiter";
/// The runtime puts its account of a failed import between two of these.
const REPORT_MARK: &str = "--stipend--";

pub(super) fn write_sdk(work: &Path) -> Result<(), Error> {
    assets::unpack("sdk/wit", &work.join("wit"))?;
    assets::unpack("sdk/python", &work.join("sdk"))
}

pub(super) fn build(job: &mut Job) -> Result<Vec<u8>, Error> {
    if !job.folder.join(MAIN).is_file() {
        let problem = format!("no `{MAIN}`: add one with a function marked `@stipend.task`");
        return Err(Error::Project { path: job.folder.clone(), problem });
    }
    require(job, "import sys; sys.exit(sys.version_info < (3, 9))")?;
    let tools = install_tools(job)?;
    install_dependencies(job, &tools)?;
    name_native_modules(job)?;
    copy_project(job)?;

    job.say("Making the component");
    files::empty_folder(&job.work.join("bindings"))?;
    job.run(&PYTHON, componentize_py(job, &tools).args(["bindings", "bindings"]))?;
    let arguments = ["componentize", "-p", "project", "-p", "sdk", "-o", "component.wasm", "stipend_runtime.app"];
    job.run(&PYTHON, componentize_py(job, &tools).args(arguments)).map_err(|error| explain(error, &job.folder))?;
    files::read(&job.work.join("component.wasm"))
}

fn require(job: &Job, check: &str) -> Result<(), Error> {
    job.run(&PYTHON, Command::new(INTERPRETER).args(["-c", check])).map(drop).map_err(|_| PYTHON.missing())
}

fn install_tools(job: &mut Job) -> Result<PathBuf, Error> {
    job.cached(&format!("componentize-py-{COMPONENTIZE_PY}-uv-{UV}"), |job, folder| {
        require(job, "import pip")?;
        job.say("Fetching componentize-py and uv (once)");
        let mut pip = Command::new(INTERPRETER);
        pip.args(["-m", "pip", "install", "--quiet", "--only-binary=:all:", "--no-deps", "--target"]).arg(folder);
        pip.args([format!("componentize-py=={COMPONENTIZE_PY}"), format!("uv=={UV}")]);
        job.run(&PYTHON, pip.env("PIP_REQUIRE_VIRTUALENV", "0").env("PIP_USER", "0"))?;
        // The launcher that pip writes is tied to today's interpreter.
        files::write(&folder.join("componentize.py"), b"import componentize_py\n\ncomponentize_py.script()\n")
    })
}

fn componentize_py(job: &Job, tools: &Path) -> Command {
    let mut command = Command::new(INTERPRETER);
    command.arg(tools.join("componentize.py")).current_dir(&job.work);
    command.args(["--quiet", "--wit-path=wit", "--world=guest", "--world-module=stipend_bindings"]);
    // Gives it the project's packages. Without this it would take those of the builder's own Python.
    command.env("VIRTUAL_ENV", &job.work).env("PYTHONPATH", tools);
    command
}

fn install_dependencies(job: &mut Job, tools: &Path) -> Result<(), Error> {
    let packages = job.work.join(PACKAGES);
    files::empty_folder(&packages)?;
    let lists: Vec<_> = REQUIREMENTS.into_iter().filter(|name| job.folder.join(name).is_file()).collect();
    if lists.is_empty() {
        return Ok(());
    }
    job.say("Installing dependencies");
    let uv = |action| {
        let mut command = Command::new(tools.join("bin").join("uv"));
        command.args(["pip", action, "--quiet", "--color=never", "--no-python-downloads", "--python", INTERPRETER]);
        command.args(TARGET);
        command
    };
    let constraints = "--constraints=.stipend/sdk/constraints.txt";
    job.run(&PYTHON, uv("compile").args(lists).args([constraints, "--no-header", "--no-annotate", "-o", LOCK]))
        .map_err(|error| explain_conflict(error, &job.folder))?;
    job.run(&PYTHON, uv("sync").args([LOCK, "--allow-empty-requirements", "--target"]).arg(packages)).map(drop)
}

fn explain_conflict(error: Error, folder: &Path) -> Error {
    match error {
        Error::ToolFailed { output, .. } if output.contains("pydantic<2") => Error::Project {
            path: folder.to_owned(),
            problem: format!(
                "a dependency needs pydantic 2, whose native `pydantic-core` cannot run in a task: \
                 use versions that accept pydantic 1\n{output}"
            ),
        },
        other => other,
    }
}

/// Warns of packages with native code, and lists their modules for the runtime to refuse by name.
fn name_native_modules(job: &mut Job) -> Result<(), Error> {
    let packages = job.work.join(PACKAGES);
    let mut owners = BTreeMap::new();
    for entry in fs::read_dir(&packages).map_err(Error::io("read", &packages))?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if let Some((package, _version)) = name.strip_suffix(".dist-info").and_then(|name| name.split_once('-')) {
            let record = files::read(&entry.path().join("RECORD"))?;
            let modules = native_modules(&String::from_utf8_lossy(&record));
            owners.extend(modules.into_iter().map(|module| (module, package.to_owned())));
        }
    }
    for package in owners.values().filter(|package| *package != STOOD_IN_FOR).collect::<BTreeSet<_>>() {
        job.say(&format!("Leaving out the native code of {package:?}: what depends on it cannot be imported"));
    }
    let json = serde_json::json!(owners).to_string();
    files::write(&job.work.join("sdk/stipend_runtime/native.json"), json.as_bytes())
}

/// The modules in a wheel's `RECORD` that are machine code, with no Python source beside them.
fn native_modules(record: &str) -> Vec<String> {
    let paths: BTreeSet<_> = record.lines().filter_map(|line| line.split(',').next()).collect();
    let native = paths.iter().filter(|path| path.ends_with(".so") || path.ends_with(".pyd"));
    native
        .filter(|path| !path.ends_with("wasm32-wasi.so"))
        .filter_map(|path| path.split('.').next())
        .filter(|stem| !paths.contains(&*format!("{stem}.py")))
        .map(|stem| stem.replace('/', "."))
        .collect()
}

/// The task's top-level code can read what it is imported from, and what it reads may stay in the
/// component. So it gets a copy without hidden files, such as an `.env` with real keys.
fn copy_project(job: &Job) -> Result<(), Error> {
    let copy = job.work.join("project");
    files::empty_folder(&copy)?;
    for path in sources::under(&job.folder).filter(|path| !path.ends_with(COMPONENT)) {
        if let Ok(name) = path.strip_prefix(&job.folder) {
            files::write(&copy.join(name), &files::read(&path)?)?;
        }
    }
    Ok(())
}

/// Keeps the author's traceback, without the WebAssembly backtrace around it.
fn explain(error: Error, folder: &Path) -> Error {
    if let Error::ToolFailed { output, .. } = &error
        && let Some(report) = output.split(REPORT_MARK).nth(1)
    {
        return Error::Project { path: folder.join(MAIN), problem: report.trim().to_owned() };
    }
    error
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_machine_code_without_a_source_is_native() {
        let record = "fast/core.cpython-314-x86_64-linux-gnu.so,sha256=a,1\n\
                      fast/optional.cpython-314-x86_64-linux-gnu.so,sha256=b,1\n\
                      fast/optional.py,sha256=c,1\n\
                      fast/ported.cpython-314-wasm32-wasi.so,sha256=d,1\n\
                      _stable.abi3.so,sha256=e,1\n\
                      fast-1.0.dist-info/RECORD,,\n";
        assert_eq!(native_modules(record), ["_stable", "fast.core"]);
    }
}
