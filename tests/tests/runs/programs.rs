//! Components that do not fit, and the cache of compiled code.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::PathBuf,
    process::Command,
};

use serde_json::json;
use stipend::{Host, Kind};
use stipend_tests::{Project, binary, guest};

use crate::{support::*, tiny};

#[test]
fn a_missing_or_unfit_component_is_refused_before_any_task_runs() {
    let project = Project::new();
    project
        .write_toml("w.toml", &flow(json!({}), json!({ "first": task(json!(1)), "a": { "component": "unfit.wasm" } })));
    project.sh("run w.toml").refused(&["w.toml", "unfit.wasm"]);
    project.write("unfit.wasm", tiny::source("", ""));
    project.sh("run w.toml --json").refused(&["w.toml", "unfit.wasm", "not WebAssembly"]);
    assert_eq!(project.sh("list --json").json(0), json!([]));
}

/// Runs the tiny guest with a cache of the project's own, and returns its one entry with that file's identity.
fn run_and_find_entry(project: &Project) -> (PathBuf, (u64, i64, i64)) {
    project.write("tiny.wasm", tiny::guest("", ""));
    project.write_toml("w.toml", &flow(json!({}), json!({ "a": { "component": "tiny.wasm", "input": 7 } })));
    assert_eq!(project.sh("run w.toml --json --cache-dir cache").json(0)["tasks"]["a"]["output"], 7);
    let entries: Vec<_> = fs::read_dir(project.path("cache/compiled")).unwrap().map(Result::unwrap).collect();
    let [entry] = &entries[..] else { panic!("{entries:?}") };
    let about = entry.metadata().unwrap();
    (entry.path(), (about.ino(), about.mtime(), about.mtime_nsec()))
}

#[test]
fn a_second_process_compiles_nothing() {
    let project = Project::new();
    assert_eq!(run_and_find_entry(&project), run_and_find_entry(&project));
}

#[test]
fn an_entry_that_is_damaged_or_that_others_can_write_is_compiled_anew() {
    let project = Project::new();
    let (entry, _) = run_and_find_entry(&project);
    let sound = fs::read(&entry).unwrap();
    let mut one_bit_off = sound.clone();
    one_bit_off[sound.len() / 2] ^= 1;
    for damaged in [&[][..], &sound[..10], &sound[..sound.len() / 2], &one_bit_off] {
        fs::write(&entry, damaged).unwrap();
        let mended = run_and_find_entry(&project);
        assert!(fs::read(&entry).unwrap() != damaged);
        assert_eq!(run_and_find_entry(&project), mended);
    }
    fs::set_permissions(&entry, fs::Permissions::from_mode(0o666)).unwrap();
    run_and_find_entry(&project);
    assert_eq!(entry.metadata().unwrap().mode() & 0o777, 0o600);
}

#[tokio::test]
async fn a_compiler_that_runs_out_of_memory_takes_only_itself_along() {
    let project = Project::new();
    let script = format!("#!/bin/sh\nulimit -d 8000\nexec '{}' \"$@\"\n", binary().display());
    // Written by another process: a file that this one has had open may still be busy in a fork.
    let write = ["-c", r#"printf %s "$1" > starved && chmod +x starved"#, "sh", &script];
    assert!(Command::new("sh").args(write).current_dir(project.path(".")).status().unwrap().success());
    let inspect = async |compiler| Host::builder().compiler(compiler).build().unwrap().inspect(&guest("puppet")).await;
    let refusal = inspect(project.path("starved")).await.unwrap_err().to_string();
    assert!(refusal.contains("the compiler ended early"), "{refusal}");
    assert_eq!(inspect(binary()).await.unwrap().fit.unwrap(), Kind::Task);
}
