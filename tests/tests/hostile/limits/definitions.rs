//! Limits on what people write: workflows, inputs and arguments.

use stipend_tests::with;

use super::*;

#[test]
fn of_workflows() {
    let stage = Stage::new().with_echo();
    let top = |keys| stage.checks(with(json!({ "tasks": { "t": echo(json!({})) } }), keys));
    let task = |keys| top(json!({ "tasks": { "t": echo(keys) } }));
    let race = |n| {
        let candidates = Value::from_iter(names(n).map(|key| echo(json!({ "key": key }))));
        top(json!({ "tasks": { "t": { "race": {}, "budget": { "attempts": 1 }, "candidates": candidates } } }))
    };
    let origins = |n| Value::from_iter(names(n).map(|name| format!("https://{name}.invalid")));
    check(&[
        ("a workflow's name", 200, "200 bytes", &|n| top(json!({ "name": letters(n) }))),
        ("a task's key", 200, "200 bytes", &|n| top(json!({ "tasks": { letters(n): echo(json!({})) } }))),
        ("concurrency", 65_536, "65536", &|n| top(json!({ "concurrency": n }))),
        ("memory", 4 << 30, "4GiB", &|n| task(json!({ "memory": format!("{n}B") }))),
        ("a duration, in days", 36_600, "timeout", &|n| task(json!({ "timeout": format!("{n}d") }))),
        ("a duration's text", 100, "timeout", &|n| task(json!({ "timeout": format!("1s{}1s", " ".repeat(n - 4)) }))),
        ("a queue's name", 64, "1 to 64", &|n| task(json!({ "queue": letters(n) }))),
        ("origins", 256, "256 origins", &|n| task(json!({ "allow": origins(n) }))),
        ("candidates", 256, "1 to 256", &race),
        ("an expression", 16 * KIB, "16384 bytes", &|n| task(json!({ "input_from": format!("'{}'", letters(n - 2)) }))),
        ("an expression's nesting", 64, "input_from", &|n| {
            task(json!({ "input_from": "[".repeat(n) + "1" + &"]".repeat(n) }))
        }),
    ]);
}

#[test]
fn of_agents_and_decisions() {
    let stage = Stage::new().with_echo();
    let task = |task| stage.checks(json!({ "tasks": { "t": task } }));
    let agent = |keys| json!({ "agent": with(json!({ "model": "mock/m" }), keys) });
    let described = |tool| with(tool, json!({ "description": "d" }));
    let tools = |names: Vec<String>| {
        task(agent(
            json!({ "tools": Value::from_iter(names.into_iter().map(|name| (name, described(echo(json!({})))))) }),
        ))
    };
    let nested = |n| (1..n).fold(agent(json!({})), |inner, _| agent(json!({ "tools": { "sub": described(inner) } })));
    let models = |n| Value::from_iter(names(n).map(|name| (format!("mock/{name}"), "d")));
    let schema = |n: usize| json!({ "title": letters(n - r#"{"title":""}"#.len()) });
    check(&[
        ("agents within agents", 5, "5 deep", &|n| task(nested(n))),
        ("tools", 127, "127", &|n| tools(names(n).collect())),
        ("a tool's name", 64, "64 letters", &|n| tools(vec![letters(n)])),
        ("a router's models", 256, "2 to 256", &|n| {
            task(agent(json!({ "router": { "model": "mock/m", "models": models(n) } })))
        }),
        ("choices", 256, "2 to 256", &|n| {
            task(json!({ "decision": { "model": "mock/m", "question": "?", "choices": Value::from_iter(names(n)) } }))
        }),
        ("a schema", 256 * KIB, "256 KiB", &|n| task(agent(json!({ "schema": schema(n) })))),
    ]);
}

#[test]
fn of_arguments_and_data() {
    let stage = Stage::new().with_echo();
    stage.write_toml("echo.toml", &json!({ "tasks": { "t": echo(json!({ "input_from": "input" })) } }));
    let run = |more: &[&str]| succeeded(stage.stipend(&[&["run", "echo.toml", "--json"], more].concat()));
    let with_input = |id: &str, input: String| {
        stage.write("input.json", input);
        run(&["--id", id, "--input", "input.json"])
    };
    let columns = |n| {
        let id = format!("columns-{n}");
        with_input(&id, json!([Value::from_iter(names(n).map(|name| (name, 1)))]).to_string()).unwrap();
        succeeded(stage.stipend(&["output", &id, "t", "--csv"]))
    };
    let account = |path: String| succeeded(stage.stipend(&["account", "set", &path, "attempts=1"]));
    let feedback = |n| {
        let id = stage.attempt(echo(json!({}))).0;
        succeeded(stage.resume(&id, &["--redo", "t", "--feedback", &letters(n)]))
    };
    let reason = |n| {
        let id = stage.attempt(echo(json!({ "approval": true }))).0;
        let outcome = stage.stipend(&["reject", &id, "1", "--reason", &letters(n)]);
        if outcome.code == Some(1) { Ok(()) } else { succeeded(outcome) }
    };
    check(&[
        ("a run's ID", 128, "refused", &|n| run(&["--id", &letters(n)])),
        ("a level of an account", 128, "refused", &|n| account(letters(n))),
        ("an account's levels", 8, "refused", &|n| account(vec!["a"; n].join("/"))),
        ("an input's nesting", 120, "120 deep", &|n| with_input(&format!("deep-{n}"), "[".repeat(n) + &"]".repeat(n))),
        ("columns", 16_384, "refused", &columns),
        ("a redo's feedback", 64 * KIB, "65536 bytes", &feedback),
        ("a person's reply", 64 * KIB, "65536 bytes", &reason),
    ]);
}
