//! Plain WASI programs as tasks.

use serde_json::{Value, json};
use stipend_tests::Project;

use crate::support::*;

/// Runs a preview 1 program whose `_start` is `body`, as a task with `keys`.
fn module(project: &Project, id: &str, body: &str, keys: Value) -> stipend_tests::Outcome {
    let text = format!(
        r#"(module
          (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
          (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
          (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
          (memory (export "memory") 1)
          ;; One buffer: 100 bytes at 16.
          (data (i32.const 0) "\10\00\00\00\64\00\00\00")
          (func (export "_start") {body}))"#
    );
    project.write("module.wasm", wat::parse_str(text).unwrap());
    project.run(id, &solo(with(json!({ "component": "module.wasm" }), keys)), &[])
}

#[test]
fn a_command_takes_stdin_and_gives_stdout() {
    let project = Project::new();
    project.add_guest("command");
    let each =
        json!([{ "n": [1, "é"] }, { "stdout": "plain text\n", "stderr": "a note" }, { "stdout": "" }, { "exit": 0 }]);
    let result = project.run("r", &solo(json!({ "component": "command.wasm", "each": each })), &[]).json(0);
    assert_eq!(result["tasks"]["t"]["output"], json!([each[0], "plain text", null, each[3]]));
    assert_says(&project.stipend(&["logs", "r"]).stdout, &["t[1] #1 stderr | a note"]);
}

#[test]
fn a_command_fails_by_its_exit_status_and_is_under_the_same_limits() {
    let project = Project::new();
    project.add_guest("command");
    let run = |id, keys| project.run(id, &solo(with(json!({ "component": "command.wasm" }), keys)), &[]);
    let failed =
        run("exit", json!({ "input": { "exit": 3, "stderr": "no such row" }, "retry": { "attempts": 2 } })).json(1);
    assert_error(&failed, "task-failed", &["no such row"]);
    assert_eq!(failed["usage"]["attempts"], 2);
    let spins = |keys| with(json!({ "input": { "spin": true } }), keys);
    assert_error(&run("timeout", spins(json!({ "timeout": "50ms" }))).json(1), "timeout", &[]);
    assert_error(&run("idle", spins(json!({ "idle": "50ms" }))).json(1), "idle", &[]);
    assert_error(&run("cpu", spins(json!({ "budget": { "cpu": "20ms" } }))).json(3), "budget-exceeded", &["cpu"]);
    assert_error(&run("memory", json!({ "memory": "64KiB" })).json(1), "memory", &[]);
}

#[test]
fn a_preview_1_module_is_a_task_under_the_same_limits() {
    let project = Project::new();
    let copy = "(drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 4)))
                (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))";
    let copied = module(&project, "copy", copy, json!({ "input": { "n": 1 } })).json(0);
    assert_eq!(copied["tasks"]["t"]["output"], json!({ "n": 1 }));
    let not_text = "(i32.store (i32.const 16) (i32.const -1))
                    (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))";
    for (kind, body, keys) in [
        ("task-failed", "(call $exit (i32.const 7))", json!({})),
        ("trap", "unreachable", json!({})),
        ("invalid-output", not_text, json!({})),
        ("timeout", "(loop (br 0))", json!({ "timeout": "50ms" })),
        (
            "memory",
            "(loop (br_if 0 (i32.ne (memory.grow (i32.const 16)) (i32.const -1)))) unreachable",
            json!({ "memory": "8MiB" }),
        ),
    ] {
        assert_error(&module(&project, kind, body, keys).json(1), kind, &[]);
    }
}
