//! `stipend exec`, with `sh` and `curl` as the agent.

use rustix::process::Signal;
use serde_json::json;
use stipend_tests::{KEY, Outcome, Running, until};

use crate::support::*;

/// Leaves two processes that ignore SIGTERM, and their IDs in `family`.
const STUBBORN: &str = "trap '' TERM; sleep 600 & echo $$ $! > family;";

fn start(rig: &Rig, options: &str, script: &str) -> Running {
    rig.write("ask.sh", ASK_SCRIPT);
    let options: Vec<&str> = options.split_whitespace().collect();
    rig.start(&[&["exec", "--id", "r"], &options[..], &["--", "sh", "-c", script]].concat())
}

fn exec(rig: &Rig, options: &str, script: &str) -> Outcome {
    start(rig, options, script).wait()
}

#[track_caller]
fn assert_family_is_gone(rig: &Rig) {
    let family = rig.read("family");
    assert_eq!(family.split_whitespace().count(), 2);
    until(|| !family.split_whitespace().any(is_alive));
}

#[test]
fn the_command_gets_a_gateway_and_no_real_key() {
    let rig = Rig::new(json!([]));
    let mut command = rig.command(&["exec", "--budget", "cost=none", "--", "env"]);
    command
        .env("OPENAI_API_KEY", "real-openai")
        .env("ANTHROPIC_AUTH_TOKEN", "real-token")
        .env("CODEX_API_KEY", "real-codex");
    command
        .env("A_COPY", format!("Bearer {KEY}"))
        .env("HARMLESS", "kept")
        .env("OPENAI_BASE_URL", "http://elsewhere.invalid");
    let seen = Running::spawn(command).wait().exits(0).stdout;
    assert!(
        ![KEY, "real-openai", "real-token", "real-codex", "elsewhere"].iter().any(|secret| seen.contains(secret)),
        "{seen}"
    );
    assert_says(&seen, &["HARMLESS=kept", "STIPEND_USAGE_FILE=/", "STIPEND_ATTEMPT=1"]);
    for name in ["OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"] {
        assert_says(&seen, &[&format!("{name}=http://127.0.0.1:")]);
    }
    for name in ["OPENAI", "CODEX", "ANTHROPIC", "GEMINI"] {
        assert_says(&seen, &[&format!("{name}_API_KEY=sk-stipend-")]);
    }
}

#[test]
fn each_api_is_metered_streamed_or_not_and_the_real_key_never_comes_back() {
    let turns = r#""messages": [{"role": "user", "content": "hi"}], "model": "m", "max_tokens": 99, "stream": true"#;
    let contents = r#"-d '{"contents": [{"parts": [{"text": "hi"}]}]}'"#;
    let scripts = [
        format!(r#""$OPENAI_BASE_URL/chat/completions" -H "authorization: Bearer $OPENAI_API_KEY" -d '{{{turns}}}'"#),
        format!(r#""$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" -d '{{{turns}}}'"#),
        format!(r#""$GOOGLE_GEMINI_BASE_URL/v1beta/models/m:generateContent?key=$GEMINI_API_KEY" {contents}"#),
    ];
    for (api, script) in APIS.into_iter().zip(scripts) {
        let rig = Rig::speaking(api, json!({ "default": { "text": "hello", "echo_key": true } }));
        let printed = exec(&rig, "--budget cost=1", &format!("curl -fsi {script}")).exits(0).stdout;
        assert!(printed.contains("hello") && !printed.contains(KEY), "{printed}");
        assert_eq!((rig.mock.bill().requests, rig.mock.calls()[0].uri.query()), (1, None));
        rig.assert_billed(&rig.status("r"));
    }
}

#[test]
fn the_gateway_takes_only_this_attempts_key_and_only_inference() {
    let rig = Rig::new(json!([]));
    exec(&rig, "--budget cost=1", "echo $OPENAI_API_KEY > old; sh ask.sh").exits(0);
    let script = r#"OPENAI_API_KEY=wrong sh ask.sh; OPENAI_API_KEY=$(cat old) sh ask.sh
        try() { curl -s -o /dev/null -w '%{http_code}\n' -H "x-api-key: $OPENAI_API_KEY" "$@"; }
        try "$OPENAI_BASE_URL/models"; try "$OPENAI_BASE_URL/files" -d '{}'; try "$ANTHROPIC_BASE_URL/v1/messages" -d '{}'
        try "$OPENAI_BASE_URL/responses" -d '{"model": "unpriced", "input": "hi"}'
        try "$OPENAI_BASE_URL/responses" -H 'upgrade: websocket'; sh ask.sh"#;
    let statuses = exec(&rig, "--provider mock", script).exits(0).stdout;
    assert_eq!(
        statuses.split_whitespace().collect::<Vec<_>>(),
        ["401", "401", "404", "400", "403", "400", "426", "200"]
    );
    assert_eq!(rig.mock.calls().len(), 2);
}

#[test]
fn the_same_id_continues_the_same_totals_and_a_refusal_is_a_402() {
    let rig = Rig::new(json!([]));
    exec(&rig, "--budget requests=3", "sh ask.sh; sh ask.sh").exits(0);
    let refused = exec(&rig, "", "sh ask.sh; sh ask.sh; sh ask.sh; echo bye").exits(3);
    assert_eq!(refused.stdout, "200\n402\n402\nbye\n");
    assert_says(&rig.read("headers.txt"), &["x-should-retry: false"]);
    assert_eq!(exec(&rig, "", "sh ask.sh").exits(3).stdout, "402\n");
    assert_has(&rig.status("r"), json!({ "resumes": 2, "usage": { "attempts": 3, "requests": 3 } }));

    exec(&rig, "--budget requests=4 --budget resumes=3", "sh ask.sh").exits(0);
    assert_eq!(exec(&rig, "--budget requests=9", "echo ran").exits(3).stdout, "");
    rig.assert_billed(&rig.status("r"));
}

#[test]
fn requests_at_once_stay_under_a_cost_cap_through_a_crash() {
    let rig =
        Rig::speaking("openai", json!({ "replies": [held(json!({ "output": 100 }))], "default": { "output": 100 } }));
    rig.crash_at(start(&rig, "--budget cost=0.03", "sh ask.sh"), 1);
    let flood = "for n in 1 2 3 4; do (while test $(sh ask.sh) = 200; do :; done) & done; wait";
    exec(&rig, "", flood).exits(3);
    let result = rig.status("r");
    assert!(rig.mock.bill().requests > 8 && cost(&result["usage"]) <= "0.03".parse().unwrap());
    rig.assert_covers(&result, 1);
}

#[test]
fn an_account_is_charged_and_its_cap_holds_over_ids() {
    let rig = Rig::new(json!([]));
    rig.write("ask.sh", ASK_SCRIPT);
    rig.stipend(&["account", "set", "acme", "requests=1"]).exits(0);
    let run = || rig.stipend(&["exec", "--account", "acme", "--", "sh", "ask.sh"]);
    assert_eq!((run().exits(0).stdout, run().exits(3).stdout), ("200\n".into(), "402\n".into()));
    rig.assert_billed(&rig.stipend(&["account", "show", "acme", "--json"]).json(0));
}

#[test]
fn a_stop_or_an_ignored_refusal_kills_the_whole_group() {
    for limit in ["input=5000", "requests=0"] {
        let rig = Rig::always(json!({ "input": 5000 }));
        exec(&rig, &format!("--budget cost=1 --budget {limit}"), &format!("{STUBBORN} sh ask.sh; wait")).exits(3);
        assert_family_is_gone(&rig);
    }
}

#[test]
fn a_cancel_or_a_signal_kills_the_whole_group() {
    for by_signal in [false, true] {
        let rig = Rig::new(json!([]));
        let running = start(&rig, "--budget cost=none", &format!("{STUBBORN} wait"));
        rig.until_written("family");
        if by_signal {
            running.signal(Signal::TERM)
        } else {
            drop(rig.stipend(&["cancel", "r"]).exits(0))
        }
        running.wait().exits(130);
        assert_family_is_gone(&rig);
    }
}

#[test]
fn a_timeout_or_the_commands_own_exit_kills_the_whole_group() {
    for (options, end, code) in [("--timeout 2s", "wait", 1), ("", "exit", 0)] {
        let rig = Rig::new(json!([]));
        exec(&rig, &format!("--budget cost=none {options}"), &format!("{STUBBORN} {end}")).exits(code);
        assert_family_is_gone(&rig);
    }
}

#[test]
fn a_child_may_finish_its_own_ending_after_its_parent_has_gone() {
    let rig = Rig::new(json!([]));
    rig.write(
        "child.sh",
        "trap 'while kill -0 $PPID; do :; done; sleep 0.1; echo > saved; exit' TERM; echo > ready; sleep 600 & wait",
    );
    let running = start(&rig, "--budget cost=none", "sh child.sh; exit");
    rig.until_written("ready");
    running.signal(Signal::TERM);
    running.wait().exits(130);
    assert_eq!(rig.read("saved"), "\n");
}

#[test]
fn streams_and_the_exit_code_pass_through() {
    let rig = Rig::new(json!([]));
    assert_eq!(rig.shell(r#"echo in | "$STIPEND" exec --budget cost=none -- cat"#), "in\n");
    let failed = exec(&rig, "--budget cost=1", "echo out; echo err >&2; sh ask.sh > /dev/null; exit 42").exits(42);
    assert!(failed.stdout == "out\n" && failed.stderr.starts_with("err\n"), "{failed:?}");
    exec(&rig, "", "sh ask.sh; kill -KILL $$").exits(137);
    rig.stipend(&["exec", "--id", "r", "--", "./missing"]).exits(127);
    rig.assert_billed(&rig.status("r"));
    rig.stipend(&["exec", "--", "true"]).refused(&["--budget"]);
}

#[test]
fn counters_left_in_the_file_are_added_and_can_use_up_the_budget() {
    let rig = Rig::new(json!([]));
    let leave = r#"echo '{"input": 1000, "output": 100, "model": "m"} {"input": 5, "output": 5, "cost": "0.01"}' > $STIPEND_USAGE_FILE"#;
    exec(&rig, "--budget cost=0.025", &format!("sh ask.sh; {leave}")).exits(0);
    let (usage, bill) = (rig.status("r")["usage"].take(), rig.mock.bill());
    assert_has(&usage["tokens"], json!({ "input": bill.input + 1005, "output": bill.output + 105, "complete": true }));
    assert_eq!(cost(&usage), bill.cost.saturating_add("0.0145".parse().unwrap()));
    exec(&rig, "", leave).exits(3);
    assert_eq!(exec(&rig, "", "echo ran").exits(3).stdout, "");
}

#[test]
fn with_neither_counters_nor_a_metered_request_usage_is_incomplete() {
    let unmetered = r#"curl -s "$OPENAI_BASE_URL/responses" -H "x-api-key: $OPENAI_API_KEY" -d '{"model": "unpriced", "input": "hi"}'"#;
    for script in
        ["true", ": > $STIPEND_USAGE_FILE", "sh ask.sh; echo '{\"input\": 1}' > $STIPEND_USAGE_FILE", unmetered]
    {
        let rig = Rig::new(json!([]));
        exec(&rig, "--budget cost=1", script).exits(3);
        let expected =
            json!({ "errors": [{ "kind": "usage-unavailable" }], "usage": { "tokens": { "complete": false } } });
        assert_has(&rig.status("r"), expected);
    }
    let rig = Rig::new(json!([]));
    exec(&rig, "--budget cost=1", r#"echo '{"input": 0, "output": 0}' > $STIPEND_USAGE_FILE"#).exits(0);
    let running = start(&rig, "", "echo > ready; while kill -0 $PPID; do sleep 0.05; done");
    rig.until_written("ready");
    running.crash();
    assert_eq!(exec(&rig, "", "echo ran").exits(3).stdout, "");
}

#[test]
fn a_reply_that_is_paid_for_and_withheld_is_not_worth_a_retry() {
    let rig = Rig::always(json!({ "output": 10_000 }));
    assert_eq!(exec(&rig, "--budget cost=5", "sh ask.sh null").stdout, "400\n");
    assert_says(&rig.read("reply.json"), &["cut short"]);
    assert_says(&rig.read("headers.txt"), &["x-should-retry: false"]);
}
