//! The examples of agents, by the commands in their READMEs. Only the mock's port differs.

use std::{env, fs, path::Path};

use serde_json::{Value, json};
use stipend_tests::{Running, root};

use crate::support::*;

pub(crate) struct Example {
    pub(crate) rig: Rig,
    folder: String,
    /// What the README's commands printed.
    printed: String,
}

impl Example {
    /// A copy, whose mock follows its script.
    fn copy_of(name: &str) -> Self {
        let folder = format!("examples/{name}");
        let script: Value =
            toml::from_str(&fs::read_to_string(root().join(&folder).join("script.toml")).unwrap()).unwrap();
        let rig = Rig::speaking("openai", with(script, json!({ "key": null })));
        for file in fs::read_dir(root().join(&folder)).unwrap().map(Result::unwrap).filter(|file| file.path().is_file())
        {
            rig.write(&format!("{folder}/{}", file.file_name().display()), fs::read(file.path()).unwrap());
        }
        let settings = format!("{folder}/settings.toml");
        rig.write(&settings, rig.read(&settings).replace("http://127.0.0.1:8099", &rig.mock.url()));
        Self { rig, folder, printed: String::new() }
    }

    /// Runs the README's commands, with `programs` first in the path. Each exits with 0, or as its comment says.
    fn follow(mut self, programs: &Path) -> Self {
        let readme = self.rig.read(&format!("{}/README.md", self.folder));
        for line in
            readme.lines().filter_map(|line| line.strip_prefix("stipend ")).filter(|line| !line.starts_with("mock"))
        {
            let (words, comment) = line.split_once('#').unwrap_or((line, ""));
            let mut command = self.rig.command(&words.split_whitespace().collect::<Vec<_>>());
            command.env("PATH", format!("{}:{}", programs.display(), env::var("PATH").unwrap()));
            command.env("HOME", self.rig.path("")).env_remove("ANTHROPIC_API_KEY");
            let code = comment.strip_prefix(" exit ").map_or(0, |code| code.parse().unwrap());
            self.printed += &Running::spawn(command).wait().exits(code).stdout;
        }
        self
    }

    fn followed(name: &str) -> Self {
        let example = Self::copy_of(name);
        let nothing = example.rig.path("bin");
        example.follow(&nothing)
    }

    /// `fix-tests` in a new repository, with the `claude` in `programs`.
    pub(crate) fn fix_tests(programs: &Path) -> Self {
        let example = Self::copy_of("fix-tests");
        example.rig.shell(NEW_REPOSITORY);
        example.follow(programs)
    }
}

#[test]
fn agent() {
    let Example { rig, printed, .. } = Example::followed("agent");
    let result = rig.status("quote");
    let tools = json!([{ "name": "distance" }, { "name": "fare" }, { "name": "editor", "usage": { "requests": 1 } }]);
    let quote = json!({ "output": { "kroner": 418 }, "usage": { "attempts": 1, "requests": 5 }, "tools": tools });
    assert_has(&result["tasks"]["quote"], quote);
    assert_says(&printed, &["← distance 184 km", "← fare 418 kroner"]);
    rig.assert_billed(&result);
}

#[test]
fn triage() {
    let Example { rig, printed, .. } = Example::followed("triage");
    let result = rig.status("ticket");
    assert_has(&result, json!({ "usage": { "requests": 2 }, "tasks": { "refund": { "status": "skipped" } } }));
    assert_says(&printed, &["Exporting a PDF crashes the app."]);
    rig.assert_billed(&result);
}

#[test]
fn approval() {
    let rig = Example::followed("approval").rig;
    let result = rig.status("news");
    assert_has(&result, json!({ "resumes": 0, "tasks": { "translate": { "output": "La version 2 sort lundi." } } }));
    rig.assert_billed(&result);
}

#[test]
fn fix_tests() {
    // Stands in for the agent: it asks the model once, and gives up in its first try.
    let stand_in = Rig::new(json!([]));
    let script = r#"#!/bin/sh -e
        curl -fs -o /dev/null "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" \
            -d '{"model": "'"$2"'", "max_tokens": 99, "messages": [{"role": "user", "content": "'"$6"'"}]}'
        git commit -q --allow-empty -m "Try $STIPEND_ATTEMPT"
        test "$STIPEND_ATTEMPT" != 1"#;
    stand_in.write("script", script);
    stand_in.shell("install script claude");
    let Example { rig, printed, .. } = Example::fix_tests(&stand_in.path(""));
    assert_says(&printed, &["fix-tests/fix-2"]);
    assert_eq!(rig.shell("git log --format=%s fix-tests/fix-2; git log --format=%s main"), "Try 2\nFirst\nFirst\n");
    let result = rig.status("fix");
    assert_has(&result, json!({ "budget": { "attempts": 3, "input": 2_000_000 }, "usage": { "attempts": 2 } }));
    rig.assert_billed(&result);
}
