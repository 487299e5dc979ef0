//! The command line through a server, beside the same command on a ledger.

use rustix::process::Signal;
use stipend_tests::{Outcome, Project, Running};

use crate::support::*;

/// One folder, whose commands go once to its own ledger and once to a server with another.
struct Pair {
    folder: Project,
    rig: Rig,
    token: String,
}

/// `value` without what depends on the clock.
fn timeless(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(timeless).collect(),
        Value::Object(entries) => {
            let kept =
                entries.into_iter().filter(|(key, _)| !["time", "cpu", "started", "at", "since"].contains(&&**key));
            kept.map(|(key, value)| (key, timeless(value))).collect()
        }
        other => other,
    }
}

impl Pair {
    fn new() -> Self {
        let (rig, folder) = (Rig::new(), Project::new());
        folder.write_toml("settings.toml", &settings(&rig.mock));
        folder.write("echo.wasm", echo(""));
        let mut pair = Self { token: rig.server.operator.clone(), folder, rig };
        pair.agree("account set acme cost=1", 0);
        pair.agree("tenant set acme --provider mock --memory 64MiB --time 5m --queue 7", 0);
        pair.token = pair.there("token create --account acme").wait().exits(0).stdout;
        pair
    }

    fn here(&self, line: &str) -> Running {
        self.folder.start(&line.split(' ').collect::<Vec<_>>())
    }

    fn there(&self, line: &str) -> Running {
        let mut command = self.folder.command(&line.split(' ').collect::<Vec<_>>());
        command.args(["--server", &self.rig.server.url]).env("STIPEND_TOKEN", &self.token);
        // A folder, which cannot be opened as a ledger.
        command.env("STIPEND_LEDGER", self.folder.path(""));
        Running::spawn(command)
    }

    fn both(&self, line: &str) -> [Running; 2] {
        let is_about_runs = !["account", "tenant", "token"].iter().any(|command| line.starts_with(command));
        let line = if is_about_runs { format!("{line} --account acme") } else { line.to_owned() };
        [self.here(&line), self.there(&line)]
    }

    /// Asserts that both exit with `code` and print the same, and returns that.
    #[track_caller]
    fn agree(&self, line: &str, code: i32) -> Value {
        same(self.both(line).map(Running::wait), line, code)
    }

    #[track_caller]
    fn refuse(&self, line: &str, words: &[&str]) {
        for process in self.both(line) {
            process.wait().refused(words);
        }
    }

    fn uploads(&self) -> usize {
        self.rig.server.process.printed()[1].matches(r#""method":"PUT""#).count()
    }
}

#[track_caller]
fn same(outcomes: [Outcome; 2], line: &str, code: i32) -> Value {
    assert!(outcomes.iter().all(|outcome| outcome.code == Some(code)), "{line}: {outcomes:#?}");
    let [here, there] = outcomes.map(|it| serde_json::from_str(&it.stdout).map_or(Value::String(it.stdout), timeless));
    assert_eq!(here, there, "{line}");
    there
}

#[test]
fn runs_give_the_same_results_and_exit_codes() {
    let pair = Pair::new();
    let write = |name, workflow| pair.folder.write_toml(name, &workflow);
    pair.folder.write("docs/a.md", "Ærø\r\n");
    pair.folder.write("docs/b.md", "=b");
    pair.folder.write("rows.csv", "name;count\nx;18446744073709551615\n");
    let tasks = json!({
        "files": { "component": "echo.wasm", "each_file": "docs/*.md" },
        "rows": { "component": "echo.wasm", "input_from": "input", "after": ["files"] },
        "nothing": { "component": "echo.wasm" },
        "skipped": { "component": "echo.wasm", "when": "false" },
        "model": asking("Go."),
    });
    write("data.toml", json!({ "budget": { "cost": "0.5", "time": "1h", "attempts": "none" }, "tasks": tasks }));
    let result = pair.agree("run data.toml --id data --input rows.csv --budget cpu=90s --json", 0);
    assert_has(&result["tasks"]["files"]["output"], json!([{ "path": "docs/a.md" }, { "text": "=b" }]));
    assert_eq!(pair.agree("run data.toml --id data --input rows.csv --json", 0), result);
    assert_eq!(pair.agree("status data --json", 0), result);
    pair.refuse("run data.toml --id data", &["already exists", "stipend resume data"]);
    assert_eq!(pair.agree("call echo.wasm --id called --input {\"a\":[1.5,null]}", 0), json!({ "a": [1.5, null] }));
    assert_eq!(pair.uploads(), 1);

    let steps =
        json!([{ "stdout": "one\n" }, { "stderr": "two\u{1b}[2J\n" }, { "report": { "output": 5, "cost": 7 } }]);
    let tasks = json!({ "t": puppet(steps), "last": with(echoing(json!(1)), json!({ "after": ["t"] })) });
    write("spend.toml", json!({ "budget": { "output": 5, "resumes": 2 }, "tasks": tasks }));
    pair.agree("run spend.toml --id spend --json", 3);
    assert_eq!(pair.uploads(), 2);
    pair.refuse("run spend.toml --id spend", &["stipend resume spend"]);
    pair.refuse("run spend.toml", &["--new"]);
    pair.agree("resume spend --budget output=99 --json", 0);
    assert_eq!(
        pair.agree("resume spend --redo last --feedback Again --json", 0)["warnings"][0]["kind"],
        "resumed-repeatedly"
    );
    pair.agree("resume spend --redo last --json", 3);

    write("broken.toml", solo(puppet(json!([{ "fail": { "message": "No.", "code": "no" } }]))));
    pair.agree("run broken.toml --id broken --json", 1);
    pair.agree("call puppet.wasm --id trap --input [\"trap\"]", 1);
    pair.folder.write("fixed.wasm", echo("fixed"));
    write("fixed.toml", solo(json!({ "component": "fixed.wasm" })));
    pair.agree("resume broken --workflow fixed.toml --json", 0);
    assert_eq!(pair.uploads(), 3);
    pair.folder.write("fixed.wasm", "text");
    pair.refuse("run fixed.toml", &["fixed.wasm", "not WebAssembly"]);
    pair.refuse("call echo.wasm --provider reserved", &["has not granted"]);

    let gated = |after: &[&str]| with(echoing(json!(1)), json!({ "approval": true, "after": after }));
    write("gated.toml", json!({ "tasks": { "a": gated(&[]), "b": gated(&["a"]) } }));
    pair.agree("run gated.toml --id gated --json", 4);
    pair.agree("resume gated --json", 4);
    pair.refuse("answer gated 1 Yes", &["approve"]);
    pair.agree("approve gated 1 --json", 4);
    pair.agree("reject gated 2 --reason No --json", 1);

    let report = "report spend --task t --receipt late --model m output=3";
    for line in [
        "output data files --csv",
        "output data files --jsonl",
        "output data files[1]",
        "output data rows",
        "output data nothing",
        "logs spend",
        "logs spend last --follow",
        "graph data",
        "graph gated --format dot",
        "cancel data",
        report,
        report,
        "status spend --json --spending",
        "purge trap",
        "purge trap",
        "status trap --json",
        "list --json",
        "list --json --limit 2",
        "account usage acme --by model --json",
    ] {
        pair.agree(line, 0);
    }
    for line in ["status", "resume", "logs", "graph", "cancel", "purge"] {
        pair.refuse(&format!("{line} absent"), &["there is no run `absent`"]);
    }
    pair.refuse("output data file", &["did you mean `files`"]);
    pair.refuse("output data skipped", &["no output"]);
    pair.refuse("resume trap", &["purged"]);

    write("hang.toml", solo(puppet(json!([{ "progress": "begun" }, hang()]))));
    for id in ["signalled", "cancelled"] {
        let following = pair.both(&format!("run hang.toml --id {id} --json"));
        until(|| pair.both(&format!("logs {id}")).map(Running::wait).iter().all(|it| it.stdout.contains("begun")));
        match id {
            "signalled" => following.iter().for_each(|process| process.signal(Signal::INT)),
            _ => drop(pair.agree("cancel cancelled", 0)),
        }
        let result = same(following.map(Running::wait), id, 130);
        assert_eq!(pair.agree(&format!("status {id} --json"), 0), result);
    }
}

#[test]
fn accounts_tenants_and_tokens_are_managed_the_same_way() {
    let mut pair = Pair::new();
    pair.agree("account set acme/team cost=0.25 time=90s output=none", 0);
    pair.agree("account set acme/team --period none", 0);
    for line in
        ["account show acme/team --json", "account list --json", "account list", "tenant list --json", "tenant list"]
    {
        pair.agree(line, 0);
    }
    pair.refuse("account show acme/teem", &["did you mean `acme/team`"]);
    pair.there("account set acme cost=none").wait().refused(&["operator"]);
    pair.there("tenant set acme/team").wait().refused(&["operator"]);
    pair.there("token create --operator").wait().refused(&["gateway tokens"]);

    let tenants = std::mem::replace(&mut pair.token, pair.rig.server.operator.clone());
    pair.refuse("tenant set acme --provider absent", &["unknown provider"]);
    pair.refuse("tenant set acme --concurrency 0", &["above 0"]);
    pair.refuse("token revoke absent", &["there is no token"]);
    pair.both("token create --gateway --name bot --account acme/team")
        .into_iter()
        .for_each(|it| drop(it.wait().exits(0)));
    for listed in pair.both("token list --json --account acme/team") {
        assert_has(&listed.wait().json(0), json!([{ "account": "acme/team", "role": "gateway", "name": "bot" }]));
    }
    pair.there(&format!("token revoke {}", pair.rig.holder(tenants.trim()).id())).wait().exits(0);
    pair.token = tenants;
    pair.there("list").wait().refused(&["revoked"]);
}
