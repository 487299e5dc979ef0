//! `call`, `test` and `inspect`.

use serde_json::{Value, json};
use stipend_tests::{Outcome, Project};

use crate::support::*;

fn test(project: &Project, workflow: &Value, cases: Value) -> Outcome {
    project.write_toml("workflow.toml", workflow);
    project.write_toml("cases.toml", &json!({ "case": cases }));
    project.stipend(&["test"])
}

#[test]
fn call_runs_one_component_under_a_budget() {
    let rig = Metered::new(json!({ "default": { "output": 30 } }));
    let call = |arguments: &[&str]| rig.stipend(&[&["call", "puppet.wasm"], arguments].concat());
    rig.write("input.toml", "n = 1");
    assert_eq!(call(&[]).json(0), Value::Null);
    assert_eq!(call(&["--input", "-5"]).json(0), -5);
    assert_eq!(call(&["--input", "input.toml"]).json(0), json!({ "n": 1 }));
    call(&["--input", "hello"]).refused(&["neither a file nor JSON"]);
    assert_eq!(call(&["--input", r#"["spin"]"#, "--timeout", "50ms"]).exits(1).stdout, "");

    let ask = json!([rig.ask("hi", 50)]).to_string();
    let metered = |more: &[&str]| call(&[&["--provider", "mock", "--input", &ask], more].concat());
    metered(&[]).refused(&["--budget cost=1"]);
    metered(&["--budget", "output=20"]).exits(3);
    metered(&["--budget", "output=20"]).refused(&["resume", "--new"]);
    assert_eq!(metered(&["--budget", "output=99", "--new", "--json"]).json(0)["usage"]["tokens"]["output"], 30);
}

#[test]
fn run_takes_the_current_folder_and_written_input_and_points_a_component_to_call() {
    let project = Project::new();
    project.stipend(&["run"]).refused(&["has no workflow.toml"]);
    project.write_toml("workflow.toml", &solo(json!({ "input_from": "input" })));
    let result = project.stipend(&["run", "--input", r#"{"n": 1}"#, "--json"]).json(0);
    assert_eq!(result["tasks"]["t"]["output"], json!({ "n": 1 }));
    project.stipend(&["run", "--input", "{n: 1}"]).refused(&["--input", "not JSON"]);
    project.stipend(&["run", "puppet.wasm"]).refused(&["stipend call puppet.wasm"]);
}

#[test]
fn test_passes_and_fails_cases_by_output_error_and_usage() {
    let (project, spends) =
        (Project::new(), json!([{ "report": { "output": 5 } }, { "stderr": "a clue" }, { "return": 2 }]));
    let passing = json!([
        { "name": "the task's own input", "output": "own" },
        { "name": "output and usage", "input": spends, "output": 2.0, "usage": { "output": 5, "attempts": 1 } },
        { "name": "a code", "input": [{ "fail": { "code": "bad-row" } }], "error": "bad-row" },
        { "name": "a budget", "input": spends, "budget": { "output": 5 }, "error": "budget-exceeded" },
    ]);
    let workflow = solo(json!({ "input": "own" }));
    assert_says(&test(&project, &workflow, passing).exits(0).stdout, &["4 passed, 0 failed"]);
    let failing = json!([
        { "name": "output", "input": spends, "output": 3 },
        { "name": "usage", "input": spends, "usage": { "output": 6 } },
        { "name": "no error", "error": "trap" },
        { "name": "an error", "input": ["trap"] },
        { "name": "fine" },
    ]);
    let words = ["expected 3", "got 2", "a clue", "to be 6, got 5", "but the task succeeded", "1 passed, 4 failed"];
    assert_says(&test(&project, &workflow, failing).exits(1).stdout, &words);
    project.stipend(&["test", "cases.toml", "--filter", "fine"]).exits(0);
    project.stipend(&["test", "--filter", "absent"]).refused(&["`absent` in its name"]);
    test(&project, &workflow, json!([{ "name": "x", "ouput": 1 }])).refused(&["cases.toml:", "did you mean `output`"]);
    test(&project, &workflow, json!([{ "name": "x", "task": "u" }])).refused(&["set `task` to one of t"]);
    test(&project, &workflow, json!([])).refused(&["no case"]);
    assert!(!project.path("ledger.db").exists());
}

#[test]
fn test_answers_for_every_provider_wherever_the_guest_addresses_it() {
    let real = ["chat", "chat", "anthropic"].map(|dialect| Metered::speaking(dialect, json!({})));
    let provider = |at: usize, api| json!({ "api": api, "url": real[at].mock.url(), "key_env": "STIPEND_TEST_UNSET" });
    let searching = with(provider(1, "openai"), json!({ "extras": { "web_search": { "price": 1 } } }));
    let (project, providers) =
        (Project::new(), json!({ "a": provider(0, "openai"), "b": searching, "c": provider(2, "anthropic") }));
    project.write_toml("settings.toml", &json!({ "providers": providers }));
    let mut steps =
        real.each_ref().map(|rig| json!({ "http": with(rig.request("hi", 50, false), json!({ "check": true })) }));
    steps[1]["http"]["body"]["web_search_options"] = json!({});
    let replies = [1, 20, 40].map(|output| json!({ "input": 0, "output": output }));
    let case =
        json!({ "name": "asks", "input": steps, "replies": replies, "usage": { "requests": 3, "cost": "1.000915" } });
    test(&project, &under(json!({ "cost": 2 }), solo(json!({ "providers": ["a", "b", "c"] }))), json!([case])).exits(0);
    assert!(real.iter().all(|rig| rig.mock.calls().is_empty()));
}

#[test]
fn inspect_says_what_is_imported_and_whether_it_fits() {
    let project = Project::new();
    project.add_guest("command");
    project.write("alien.wasm", wat::parse_str(r#"(component (import "acme:x/y" (func)))"#).unwrap());
    let task = project.stipend(&["inspect", "puppet.wasm"]).exits(0).stdout;
    assert_says(
        &task,
        &["fits, as a task", "wasi:http/outgoing-handler", "every use is denied", "stipend:task/handler"],
    );
    assert_says(&project.stipend(&["inspect", "command.wasm"]).exits(0).stdout, &["as a WASI program"]);
    assert_has(
        &project.stipend(&["inspect", "alien.wasm", "--json"]).json(1),
        json!({ "fits": false, "imports": ["acme:x/y"] }),
    );
    project.stipend(&["inspect", "settings.toml"]).refused(&["not WebAssembly"]);
    project.stipend(&["inspect", "absent.wasm"]).refused(&["absent.wasm"]);
}

#[test]
fn a_case_has_its_elements_limits_and_needs_no_approval() {
    let keys =
        json!({ "each": [0], "budget": { "output": 9, "input": 3 }, "item_budget": { "output": 5, "input": 7 } });
    let workflow = solo(stipend_tests::with(keys, json!({ "approval": true, "answer_within": "1h" })));
    let cases = json!([
        { "name": "under both", "input": [{ "report": { "output": 4, "input": 2 } }] },
        { "name": "the element's", "input": [{ "report": { "output": 5 } }], "error": "budget-exceeded" },
        { "name": "the task's", "input": [{ "report": { "input": 3 } }], "error": "budget-exceeded" },
    ]);
    assert_says(&test(&Project::new(), &workflow, cases).exits(0).stdout, &["3 passed"]);
}
