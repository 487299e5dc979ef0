//! `each` and `each_file`.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use stipend_tests::{Project, until};

use crate::support::*;

fn attempts(result: &Value) -> Vec<u64> {
    let items = result["tasks"]["t"]["items"].as_array().unwrap();
    items.iter().map(|item| item["usage"]["attempts"].as_u64().unwrap()).collect()
}

#[test]
fn outputs_keep_the_order_of_the_list_and_reach_dependents() {
    let tasks = json!({
        "list": puppet(json!({ "input": [3, 2, 1] })),
        "t": puppet(json!({ "after": ["list"], "each": "tasks.list", "input_from": "[{'sleep': item * 20}, {'return': item * 2}]" })),
        "none": puppet(json!({ "each": [] })),
        "sum": puppet(json!({ "after": ["t", "none"], "input_from": "tasks.t + tasks.none" })),
    });
    let result = Project::new().run("r", &json!({ "tasks": tasks }), &[]).json(0);
    assert_has(&result["tasks"], json!({ "none": { "output": [], "items": [] }, "sum": { "output": [6, 4, 2] } }));
    assert_eq!(result["usage"]["attempts"], 5);
}

#[test]
fn each_element_has_its_own_retries_receipts_and_idempotency_key() {
    let once = json!({ "report_once": { "receipt": "same", "usage": { "output": 5 } } });
    let flaky = json!([once, at_first(json!([{ "fail": {} }])), "context"]);
    let task = json!({ "each": [flaky, flaky, [once, "context"]], "retry": { "attempts": 2, "delay": "1ms" } });
    let result = Project::new().run("r", &solo(task), &[]).json(0);
    assert_eq!((attempts(&result), &result["usage"]["tokens"]["output"]), (vec![2, 2, 1], &json!(15)));
    let outputs = &result["tasks"]["t"]["output"];
    assert_has(outputs, json!([[false, { "attempt": 2 }], [false, { "attempt": 2 }], [true, { "attempt": 1 }]]));
    assert_ne!(outputs[0][1]["idempotency_key"], outputs[1][1]["idempotency_key"]);
}

#[test]
fn up_to_max_failures_elements_fail_as_null() {
    let (project, bad) = (Project::new(), json!([{ "fail": { "code": "bad-row" } }]));
    let workflow =
        |most| with(solo(json!({ "each": [1, bad, ["trap"], 4], "max_failures": most })), json!({ "concurrency": 1 }));
    let items = json!([{ "error": null }, { "error": { "code": "bad-row" } }, { "error": { "kind": "trap" } }, {}]);
    let task = json!({ "status": "done", "output": [1, null, null, 4], "items": items });
    assert_has(&project.run("two", &workflow(2), &[]).json(0), json!({ "errors": [], "tasks": { "t": task } }));

    let failed = project.run("one", &workflow(1), &[]).json(1);
    assert_eq!(column(&failed["tasks"]["t"]["items"], "status"), ["done", "failed", "failed", "cancelled"]);
    assert_error(&failed, "trap", &["element 2", "`max_failures` is 1"]);
    assert_has(&project.run("zero", &workflow(0), &[]).json(1)["errors"], json!([{ "task": "t", "code": "bad-row" }]));
}

#[test]
fn an_element_that_cannot_be_evaluated_or_passes_its_budget_is_one_failure() {
    let each = json!([{ "n": 1 }, {}, { "n": 50 }]);
    let keys =
        json!({ "input_from": "[{'report': {'output': item.n}}]", "item_budget": { "output": 10 }, "max_failures": 2 });
    let result = Project::new().run("r", &solo(with(keys, json!({ "each": each }))), &[]).json(0);
    let items = json!([{ "status": "done" }, { "error": { "kind": "expression" } }, { "error": { "kind": "budget-exceeded" } }]);
    assert_has(&result["tasks"]["t"]["items"], items);

    let none_ran = solo(json!({ "each": [{}], "input_from": "item.n", "max_failures": 1 }));
    assert_eq!(Project::new().run("r", &none_ran, &[]).json(0)["tasks"]["t"]["cached"], false);
}

#[test]
fn a_resume_runs_only_the_unfinished_and_output_gives_the_finished() {
    let (project, stalls) = (Project::new(), json!([at_first(stall()), { "return": 2 }]));
    let run = project.launch("r", &solo(json!({ "each": [1, stalls, 3] })), &[]);
    until(|| column(&project.status("r")["tasks"]["t"]["items"], "status") == ["done", "running", "done"]);
    run.crash();
    assert_eq!(project.stipend(&["output", "r", "t"]).json(0), json!([1, null, 3]));
    let result = project.resume("r", &[]).json(0);
    assert_eq!((attempts(&result), &result["tasks"]["t"]["output"]), (vec![1, 2, 1], &json!([1, 2, 3])));
}

#[test]
fn under_a_cap_on_requests_or_money_whole_elements_are_finished() {
    // An element is three requests and $0.00468.
    for (budget, concurrency) in
        [(json!({ "requests": 15 }), 8), (json!({ "requests": 15 }), 40), (json!({ "cost": "0.025" }), 40)]
    {
        let rig = Metered::new(json!({ "default": { "input": 20, "output": 100 } }));
        let ask = rig.ask("hi", 100);
        let workflow = under(budget, solo(json!({ "providers": ["mock"], "each": vec![json!([ask, ask, ask]); 40] })));
        let result = rig.run("r", &with(workflow, json!({ "concurrency": concurrency })), &[]).json(3);
        let statuses = column(&result["tasks"]["t"]["items"], "status");
        assert_eq!(statuses.iter().filter(|status| **status == "done").count(), 5, "{statuses:?}");
    }
}

#[test]
fn with_room_to_spare_elements_spend_side_by_side() {
    let rig = Metered::new(json!({ "default": { "hold_after": 0 } }));
    let task = json!({ "providers": ["mock"], "each": vec![json!([rig.ask("hi", 100)]); 8] });
    let run = rig.launch("r", &under(json!({ "cost": 1 }), solo(task)), &[]);
    rig.until_billed(8);
    rig.mock.release();
    run.wait().exits(0);
}

#[test]
fn elements_that_wait_to_spend_do_not_keep_a_retry_from_its_slot() {
    let rig = Metered::new(json!({}));
    let element = json!([rig.ask("hi", 100), at_first(json!([{ "fail": {} }]))]);
    let task = json!({ "providers": ["mock"], "each": [element, element, element], "retry": { "attempts": 2 } });
    let workflow = with(under(json!({ "requests": 6 }), solo(task)), json!({ "concurrency": 2 }));
    assert_eq!(attempts(&rig.run("r", &workflow, &[]).json(0)), [2, 2, 2]);
}

#[test]
fn elements_loop_on_their_own_and_whole_under_a_cap_on_attempts() {
    let rejected = at_first(json!([judged(json!({ "accept": false }))]));
    let element = json!([rejected, judged(json!({ "accept": true }))]);
    let task = json!({ "each": vec![element; 10], "loop": { "check": "puppet.wasm", "rounds": 2 } });
    let project = Project::new();
    let stopped = project.run("r", &under(json!({ "attempts": 6 }), solo(task)), &[]).json(3);
    assert_eq!(attempts(&stopped), [2, 2, 2, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(attempts(&project.resume("r", &["--budget", "attempts=20"]).json(0)), [2; 10]);
}

#[test]
fn each_element_has_a_race_of_its_own() {
    let candidates = [("same", "item"), ("negated", "-item")]
        .map(|(key, score)| puppet(json!({ "key": key, "input_from": format!("{{'score': {score}}}") })));
    let task =
        json!({ "each": [2, -3], "budget": { "attempts": 4 }, "race": { "pick": "best" }, "candidates": candidates });
    let result = Project::new().run("r", &json!({ "tasks": { "t": task } }), &[]).json(0);
    assert_eq!(result["tasks"]["t"]["output"], json!([{ "score": 2 }, { "score": 3 }]));
    assert_eq!(column(&result["tasks"]["t"]["items"][1]["candidates"], "status"), ["rejected", "winner"]);
}

#[test]
fn each_file_reads_matches_in_path_order_when_the_run_starts() {
    let project = Project::new();
    for name in ["docs/b.md", "docs/a/z.md", "docs/.hidden.md", "docs/c.txt", "docs/folder.md/x", "top.md"] {
        project.write(name, format!("\u{feff}é {name}"));
    }
    symlink("../top.md", project.path("docs/link.md")).unwrap();
    symlink(".", project.path("docs/circle")).unwrap();
    let patterns = ["docs/**/*.md", "./docs//**/./*.md"];
    for (id, pattern) in ["a", "b"].into_iter().zip(patterns) {
        project.run(id, &under(json!({ "attempts": 1 }), solo(json!({ "each_file": pattern }))), &[]).exits(3);
    }
    std::fs::remove_dir_all(project.path("docs")).unwrap();
    for id in ["a", "b"] {
        let files = &project.resume(id, &["--budget", "attempts=3"]).json(0)["tasks"]["t"]["output"];
        assert_eq!(column(files, "path"), ["docs/a/z.md", "docs/b.md", "docs/link.md"]);
        assert_eq!(column(files, "text"), ["é docs/a/z.md", "é docs/b.md", "é top.md"]);
    }
}

#[test]
fn each_file_stays_under_the_workflows_folder() {
    let (project, outside) = (Project::new(), Project::new());
    outside.write("private/secret.md", "secret");
    project.write("docs/fine.md", "");
    project.write("binary/image.md", [0xff, 0xd8, 0xff]);
    symlink(outside.path("private/secret.md"), project.path("docs/leak.md")).unwrap();
    symlink(outside.path("private"), project.path("linked")).unwrap();
    let absolute = outside.path("private/*.md");
    for pattern in
        ["docs/*.md", "linked/*.md", "linked/secret.md", "../*/*.md", "docs/../../x", absolute.to_str().unwrap()]
    {
        project
            .run("r", &solo(json!({ "each_file": pattern })), &[])
            .refused(&["each_file", "leaves the workflow's folder"]);
    }
    project.run("r", &solo(json!({ "each_file": "binary/*" })), &[]).refused(&["binary/image.md", "UTF-8"]);
    assert_eq!(
        project.run("r", &solo(json!({ "each_file": "*/secret.md" })), &[]).json(0)["tasks"]["t"]["output"],
        json!([])
    );
}
