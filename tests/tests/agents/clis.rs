//! Real agent programs, unchanged, under `stipend exec`. `cargo xtask agent-clis` installs them and runs these.

use std::{env, fs, path::PathBuf};

use serde_json::{Value, json};
use stipend::Money;
use stipend_tests::{Outcome, Running, root, target};

use crate::{examples::Example, support::*};

const CAP: &str = "0.5";
const FIRST: &str = "Say the word";

/// The folder of the programs. Nothing may start one unless this process can reach only loopback.
fn programs() -> PathBuf {
    let interfaces = fs::read_to_string("/proc/self/net/dev").unwrap();
    let routes = fs::read_to_string("/proc/self/net/route").unwrap();
    // A kernel with tunnel modules puts their idle devices in every namespace.
    let is_idle =
        |line: &str| line.trim().starts_with("lo:") || line.split_whitespace().skip(1).all(|count| count == "0");
    assert!(
        interfaces.lines().skip(2).all(is_idle) && routes.lines().count() <= 1,
        "run these with `cargo xtask agent-clis`, which gives them a network of only loopback"
    );
    target().join("agent-clis/node_modules/.bin")
}

/// Runs a line of the shell with a home of its own, and none of this process's variables but `PATH`.
fn run(rig: &Rig, line: &str) -> Outcome {
    let (like, mut shell) = (rig.program("sh"), std::process::Command::new("sh"));
    shell.env_clear().envs(like.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.env("PATH", format!("{}:{}", programs().display(), env::var("PATH").unwrap())).env("HOME", rig.path("home"));
    shell.args(["-c", &format!("mkdir -p home work && cd work && {line} < /dev/null")]).current_dir(rig.path(""));
    Running::spawn(shell).wait()
}

/// The manual's command lines for `program`, to start and to resume, under [`CAP`] and with these prompts.
fn manual_lines(program: &str) -> [String; 2] {
    let manual = fs::read_to_string(root().join("docs/exec.md")).unwrap().replace("\\\n", "");
    let is_wanted = |line: &&str| line.starts_with(&format!("stipend exec --id {program}-1 "));
    let adapt = |line: &str| {
        let line = line.replacen("stipend", r#""$STIPEND""#, 1).replace("cost=5", &format!("cost={CAP}"));
        line.replace("Make the tests pass", FIRST)
    };
    manual.lines().filter(is_wanted).map(adapt).collect::<Vec<_>>().try_into().unwrap()
}

/// `shell_call` has the program print `abracadabra`.
fn the_cap_holds(program: &str, api: &str, model: &str, shell_call: Value) {
    let replies = json!([
        with(shell_call.clone(), json!({ "contains": FIRST, "times": 1 })),
        with(say("Said."), json!({ "contains": "abracadabra", "times": 1 })),
    ]);
    let rig = Rig::speaking(api, json!({ "replies": replies, "default": shell_call }));
    rig.configure(|settings| settings["prices"][model] = settings["prices"]["m"].clone());
    let ([start, resume], id) = (manual_lines(program), format!("{program}-1"));
    let spent = || {
        let usage = rig.status(&id)["usage"].take();
        assert_has(
            &usage,
            json!({ "estimated_requests": 0, "tokens": { "input": rig.mock.bill().input, "complete": true } }),
        );
        assert_eq!(cost(&usage), rig.mock.bill().cost);
        eprintln!("{program}: {} requests, ${}", rig.mock.bill().requests, cost(&usage));
        cost(&usage)
    };
    run(&rig, "git init -q").exits(0);
    assert_says(&run(&rig, &start).exits(0).stdout, &["Said."]);
    assert!(spent() > Money::ZERO && rig.mock.bill().requests == 2);
    assert!(!rig.stipend(&["logs", &id]).stdout.contains("was not sent"));

    // From here the model calls the tool for ever, in the conversation that the program has kept.
    let stopped = run(&rig, &resume).exits(3);
    assert_says(&stopped.stderr, &["budget-exceeded", "`cost` limit"]);
    assert_says(&rig.requests()[2].to_string(), &[FIRST, "Said."]);
    let at_the_cap = spent();
    assert!(rig.mock.bill().requests > 4 && at_the_cap <= CAP.parse().unwrap());
    run(&rig, &resume).exits(3);
    assert_eq!(spent(), at_the_cap);
    assert_eq!(rig.status(&id)["resumes"], 2);
}

#[test]
#[ignore = "needs the programs, and a network of only loopback"]
fn claude_code() {
    let shell_call = call("Bash", json!({ "command": "echo abra''cadabra" }));
    the_cap_holds("claude", "anthropic", "claude-sonnet-4-6", shell_call);
}

#[test]
#[ignore = "needs the programs, and a network of only loopback"]
fn codex() {
    the_cap_holds("codex", "openai", "gpt-5.5", call("exec_command", json!({ "cmd": "echo abra''cadabra" })));
}

#[test]
#[ignore = "needs the programs, and a network of only loopback"]
fn fix_tests_with_claude_code() {
    let example = Example::fix_tests(&programs());
    assert_eq!(example.rig.shell("git log -1 --format=%s fix-tests/fix-1"), "Fix the tests\n");
    let result = example.rig.status("fix");
    assert_eq!(result["tasks"]["fix"]["output"]["output"], "The tests pass.");
    assert_eq!(result["usage"]["tokens"]["input"], example.rig.mock.bill().input);
}
