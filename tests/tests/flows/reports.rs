//! What people are shown of spending: `status`, `check`, `prices`, `graph` and a refusal.

use serde_json::json;
use stipend_tests::Project;

use crate::support::*;

#[test]
fn status_shows_what_is_spent_estimated_and_held_by_task_and_model() {
    let rig = Metered::new(json!({ "replies": [{ "output": 30 }, { "status": 504 }, { "hold_after": 0 }] }));
    let ask = rig.ask("hi", 70);
    let _run = rig.launch("r", &calling(json!({ "output": 1000 }), json!([ask, ask, ask])), &[]);
    rig.until_billed(3);
    let part = |requests, output| json!({ "requests": requests, "tokens": { "output": output } });
    let row =
        json!({ "task": "t", "model": "mock/m", "spent": part(2, 100), "estimated": part(1, 70), "held": part(1, 70) });
    let status = rig.stipend(&["status", "r", "--json", "--spending"]).json(0);
    assert_has(&status, json!({ "status": "running", "usage": part(2, 100), "spending": [row] }));
    assert_says(
        &rig.stipend(&["status", "r"]).exits(0).stdout,
        &["mock/m", "estimated", "held", "in 1 request", " 830 "],
    );
}

#[test]
fn a_refusal_says_what_was_asked_and_left_and_gives_a_command_that_goes_on() {
    let rig = Metered::new(json!({ "default": { "output": 40 } }));
    rig.stipend(&["account", "set", "acme", "requests=2"]).exits(0);
    let workflow = calling(json!({ "requests": 1 }), json!(["a", "b", "c"].map(|prompt| rig.ask(prompt, 50))));
    let mut outcome = rig.run("r", &workflow, &["--account", "acme"]).exits(3);
    assert_says(
        &outcome.stderr,
        &["task `t` asked to send a request", "the run has 0 left of its `requests` limit of 1"],
    );
    for _ in 0..3 {
        if outcome.code == Some(0) {
            break;
        }
        let advice = outcome.stderr.lines().last().unwrap().to_owned();
        for command in advice.trim().split(" && ") {
            outcome = rig.stipend(&command.strip_prefix("stipend ").unwrap().split(' ').collect::<Vec<_>>());
        }
    }
    outcome.exits(0);
    assert_eq!(rig.mock.bill().requests, 3);
}

#[test]
fn a_race_out_of_budget_is_not_sent_to_a_resume_that_would_be_refused() {
    let candidates = [puppet(json!({ "key": "a", "input": [{ "report": { "output": 9 } }] }))];
    let workflow = json!({ "tasks": { "t": { "budget": { "output": 5 }, "candidates": candidates } } });
    let advice = Project::new().run("r", &workflow, &[]).exits(3).stderr;
    assert!(advice.contains("--new") && !advice.contains("--workflow"), "{advice}");
}

#[test]
fn check_shows_the_reach_and_the_most_that_can_be_spent_and_runs_nothing() {
    let rig = Metered::new(json!({}));
    let task = |cost| with(caller(json!([rig.ask("hi", 9)])), json!({ "budget": { "cost": cost } }));
    rig.write_toml("w.toml", &json!({ "budget": { "cost": 5 }, "tasks": { "a": task(1), "b": task(2) } }));
    let shown = rig.stipend(&["check", "w.toml"]).exits(0).stdout;
    assert_says(&shown, &[&format!("provider mock at {}", rig.mock.url()), "$3", "the tasks' own budgets"]);
    assert_says(&rig.stipend(&["check", "w.toml", "--budget", "cost=0.25"]).stdout, &["$0.25", "the run's budget"]);
    assert!(rig.mock.calls().is_empty() && !rig.path("ledger.db").exists());
}

#[test]
fn prices_are_built_in_and_the_settings_come_first() {
    let project = Project::new();
    let built_in = project.stipend(&["prices", "gpt-4o-mini", "--json"]).json(0);
    assert!(column(&built_in, "provider").contains(&"openai"), "{built_in}");
    project.write("settings.toml", "[prices.gpt-4o-mini]\ninput = 0.7\noutput = 9\n");
    let own = json!({ "model": "gpt-4o-mini", "input": "0.7", "cached": "0.7", "output": "9" });
    assert_has(&project.stipend(&["prices", "gpt-4o-mini", "--json"]).json(0)[0], own);
    assert_says(&project.stipend(&["prices", "gpt-4o-mini"]).stdout, &[stipend::meter::PRICES_DATE]);
    project.stipend(&["prices", "no-such-model"]).refused(&["[prices.\"no-such-model\"]"]);
}

#[test]
fn graph_draws_a_file_or_a_run_and_keeps_keys_as_text() {
    let (project, odd) = (Project::new(), "x\" --> <b>");
    let spends = puppet(json!({ "input": [{ "report": { "input": 7, "cost": 250_000_000 } }] }));
    project
        .run("r", &json!({ "tasks": { "a": spends, odd: puppet(json!({ "after": ["a"], "when": "false" })) } }), &[])
        .exits(0);
    let file = project.stipend(&["graph", "r.toml"]).exits(0).stdout;
    assert_eq!(file, "flowchart TD\n  t0[\"a\"]\n  t1[\"x#34; --#62; #60;b#62;<br>when false\"]\n  t0 --> t1\n");
    // A folder that only shares the run's name is no workflow.
    project.write("r/notes.txt", "");
    let run = project.stipend(&["graph", "r", "--format", "dot"]).exits(0).stdout;
    assert_says(&run, &["digraph {", r"a\ndone, 7 tokens, $0.25", r#"x\" --> <b>\nwhen false\nskipped"#, "t0 -> t1"]);
    project.stipend(&["graph", "other"]).refused(&["other"]);
}
