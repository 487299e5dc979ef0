//! `cache`. A guest's random bytes show whether it ran.

use serde_json::{Value, json};
use stipend_tests::Project;

use crate::support::*;

fn cached(keys: Value) -> Value {
    puppet(with(json!({ "cache": true, "input": [{ "report": { "output": 5 } }, { "random": 16 }] }), keys))
}

/// Runs `workflow` anew, and gives the result of its task `t`.
fn task(project: &Project, workflow: &Value, more: &[&str]) -> Value {
    project.write_toml("w.toml", workflow);
    project.stipend(&[&["run", "w.toml", "--new", "--json"], more].concat()).json(0)["tasks"]["t"].take()
}

#[test]
fn a_hit_is_free_until_anything_that_it_depends_on_changes() {
    let project = Project::new();
    let workflow = |dependency: u32, keys| {
        let dependent = cached(with(json!({ "after": ["d"] }), keys));
        json!({ "tasks": { "d": puppet(json!({ "input": dependency })), "t": dependent } })
    };
    let first = task(&project, &workflow(1, json!({})), &[]);
    let hit = task(&project, &workflow(1, json!({ "timeout": "9m" })), &["--budget", "attempts=1"]);
    let usage = json!({ "attempts": 0, "tokens": { "output": 0 } });
    assert_has(&hit, json!({ "status": "done", "cached": true, "output": first["output"], "usage": usage }));

    // An empty custom section: the same code in other bytes.
    project.write("other.wasm", [std::fs::read(project.path("puppet.wasm")).unwrap(), vec![0, 2, 1, b'x']].concat());
    for changed in [
        workflow(2, json!({})),
        workflow(1, json!({ "input": [{ "random": 8 }] })),
        workflow(1, json!({ "allow": ["http://127.0.0.1:1"] })),
        workflow(1, json!({ "component": "other.wasm" })),
        workflow(1, json!({ "cache": false })),
    ] {
        assert_eq!(task(&project, &changed, &[])["cached"], false, "{changed}");
    }
}

#[test]
fn no_cache_an_old_entry_and_a_damaged_one_are_misses_that_renew_it() {
    let (project, workflow) = (Project::on_sqlite(), solo(cached(json!({ "cache": { "max_age": "1h" } }))));
    task(&project, &workflow, &[]);
    for (damage, flags) in [
        ("at = at", &["--no-cache"][..]),
        ("at = at / 2", &[]),
        ("output = '[\"forged\"]'", &[]),
        ("output = '[\"cut'", &[]),
        ("checksum = x'00'", &[]),
    ] {
        assert_eq!(
            rusqlite::Connection::open(project.ledger())
                .unwrap()
                .execute(&format!("UPDATE cache SET {damage}"), [])
                .unwrap(),
            1
        );
        let miss = task(&project, &workflow, flags);
        assert_eq!(miss["cached"], false, "{damage}");
        assert_has(&task(&project, &workflow, &[]), json!({ "cached": true, "output": miss["output"] }));
    }
}

#[test]
fn accounts_share_no_entries() {
    let (project, workflow) = (Project::new(), solo(cached(json!({}))));
    task(&project, &workflow, &[]);
    for account in ["acme", "acme/search", "other"] {
        project.stipend(&["account", "set", account, "attempts=9"]).exits(0);
        let twice = [(); 2].map(|()| task(&project, &workflow, &["--account", account])["cached"].take());
        assert_eq!(twice, [false, true], "{account}");
    }
}

#[test]
fn simultaneous_misses_pay_once_and_each_element_has_an_entry() {
    let (project, [a, b, c]) = (Project::new(), [8, 9, 10].map(|bytes| json!([{ "random": bytes }])));
    let batch = |each| solo(json!({ "cache": true, "each": each }));
    let first = task(&project, &batch(json!([a, a, b, a])), &[]);
    assert_has(&first, json!({ "cached": false, "usage": { "attempts": 2 } }));
    assert_eq!(first["output"][0], first["output"][3]);
    let second = task(&project, &batch(json!([b, c])), &[]);
    assert_has(&second, json!({ "items": [{ "cached": true, "output": first["output"][2] }, { "cached": false }] }));
    assert_eq!(task(&project, &batch(json!([c, a])), &["--budget", "attempts=0"])["cached"], true);
}

#[test]
fn a_failure_is_not_kept_and_its_twin_tries_for_itself() {
    let (project, input) = (Project::new(), json!([{ "report": { "output": 5 } }, { "random": 16 }]));
    let tasks = json!({ "poor": cached(json!({ "budget": { "output": 5 } })), "t": cached(json!({ "input": input })) });
    let result = project.run("r", &json!({ "stop_on_error": false, "tasks": tasks }), &[]).json(3);
    assert_has(&result["tasks"], json!({ "poor": { "status": "failed" }, "t": { "status": "done", "cached": false } }));
}

#[test]
fn a_redo_really_runs_and_replaces_the_entry_unless_feedback_shaped_it() {
    let (project, workflow) = (Project::new(), solo(cached(json!({}))));
    let first = project.run("r", &workflow, &[]).json(0)["tasks"]["t"].take();
    let redone = project.resume("r", &["--redo", "t"]).json(0)["tasks"]["t"].take();
    let shaped = project.resume("r", &["--redo", "t", "--feedback", "shorter"]).json(0)["tasks"]["t"].take();
    assert!(first["output"] != redone["output"] && redone["output"] != shaped["output"]);
    assert_has(&task(&project, &workflow, &[]), json!({ "cached": true, "output": redone["output"] }));
}

#[test]
fn a_loop_and_a_race_are_reused_whole() {
    let (project, draft) = (Project::new(), json!([judged(json!({ "accept": true }))]));
    let race = |input| {
        let candidates = [puppet(json!({ "key": "a", "input": input }))];
        json!({ "tasks": { "t": { "cache": true, "budget": { "attempts": 1 }, "candidates": candidates } } })
    };
    let plain = solo(cached(json!({ "input": draft })));
    let looped = solo(cached(json!({ "input": draft, "loop": { "check": "puppet.wasm" } })));
    for workflow in [plain, looped, race(1), race(2)] {
        assert_eq!([(); 2].map(|()| task(&project, &workflow, &[])["cached"].take()), [false, true], "{workflow}");
    }
}

#[test]
fn a_provider_that_moves_is_another_reach() {
    let (rig, elsewhere) = (Metered::new(json!({})), mock(json!({})));
    let workflow = under(json!({ "requests": 1 }), solo(cached(json!({ "providers": ["mock"] }))));
    task(&rig, &workflow, &[]);
    rig.use_mock(&elsewhere, "openai");
    assert_eq!(task(&rig, &workflow, &[])["cached"], false);
}
