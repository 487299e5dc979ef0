//! A folder in which to run `stipend`, and the guests that the tests share.

use std::fs::{self, File};
use std::mem;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use stipend_tests::{Outcome, Project, Running, root, target};

/// In the environment of each build by [`component`].
pub(crate) const BUILDERS_SECRET: &str = "only-the-builder-knows-this";

/// A [`Project`] with registry logins of its own, whose Rust builds share their dependencies.
pub(crate) struct Workshop(Project);

impl Deref for Workshop {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.0
    }
}

impl Workshop {
    pub(crate) fn new() -> Self {
        Self(Project::new())
    }

    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.0.command(arguments);
        command.env("DOCKER_CONFIG", self.path("docker")).env("REGISTRY_AUTH_FILE", self.path("podman.json"));
        command.env("CARGO_TARGET_DIR", shared("cargo"));
        command
    }

    /// What a command that must succeed prints on stdout.
    #[track_caller]
    pub(crate) fn stipend(&self, arguments: &[&str]) -> String {
        finish(&mut self.command(arguments), 0).stdout
    }

    /// The command that runs `workflow` as a new run.
    pub(crate) fn start(&self, workflow: &Value) -> Command {
        let mut workflow = workflow.clone();
        workflow["name"] = json!("test");
        self.write_toml("workflow.toml", &workflow);
        self.command(&["run", "workflow.toml", "--json"])
    }

    /// The result of `workflow`, which must end with the exit code `code`.
    #[track_caller]
    pub(crate) fn run(&self, workflow: &Value, code: i32) -> Value {
        result(self.start(workflow).arg("--new"), code)
    }
}

/// Runs `command`, which is used up, and must end with the exit code `code`.
#[track_caller]
pub(crate) fn finish(command: &mut Command, code: i32) -> Outcome {
    Running::spawn(mem::replace(command, Command::new(""))).wait().exits(code)
}

#[track_caller]
pub(crate) fn result(command: &mut Command, code: i32) -> Value {
    finish(command, code).json(code)
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// A task that gives `input` to the conformance guest of `language`, with further `settings`.
pub(crate) fn task(language: &str, input: Value, mut settings: Value) -> Value {
    settings["component"] = json!(component(&format!("tests/languages/{language}")));
    // TOML has no null, so the input is written as an expression, of which JSON is one.
    settings["input_from"] = json!(input.to_string());
    settings
}

/// A workflow of one [`task`], whose key is `only`.
pub(crate) fn single(language: &str, input: Value, settings: Value) -> Value {
    json!({ "tasks": { "only": task(language, input, settings) } })
}

/// Builds and compiles a copy of one of the repository's projects, unless another test has.
pub(crate) fn component(project: &str) -> PathBuf {
    let copy = shared(project);
    fs::create_dir_all(&copy).unwrap();
    let lock = File::create(copy.join(".lock")).unwrap();
    lock.lock().unwrap();
    copy_sources(&root().join(project), &copy);
    let component = copy.join("task.wasm");
    let workshop = Workshop::new();
    let secrets = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "DEPLOY_TOKEN"].map(|name| (name, BUILDERS_SECRET));
    finish(workshop.command(&["build", copy.to_str().unwrap()]).envs(secrets), 0);
    workshop.stipend(&["inspect", component.to_str().unwrap()]);
    component
}

fn copy_sources(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (source, copy) = (entry.path(), to.join(entry.file_name()));
        if [".stipend", "task.wasm", "node_modules", "target"].iter().any(|built| entry.file_name() == *built) {
            continue;
        } else if source.is_dir() {
            copy_sources(&source, &copy);
        } else if fs::read(&source).ok() != fs::read(&copy).ok() {
            fs::copy(source, copy).unwrap();
        }
    }
}

pub(crate) fn shared(name: &str) -> PathBuf {
    target().join("test-projects").join(name)
}
