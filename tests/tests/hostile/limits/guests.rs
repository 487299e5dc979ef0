//! Limits on what a component is made of, and on what it hands the host.

use super::*;
use crate::forge::{doing, filled, made_of, times, with_instances};

#[test]
fn of_components() {
    let stage = Stage::new();
    let runs = |bytes| stage.runs_forged(bytes);
    let grow =
        |n| format!("(if (i32.lt_s (table.grow (ref.null func) (i32.const {n})) (i32.const 0)) (then unreachable))");
    let within_4_mib = |pages: usize| {
        stage.write("forged.wasm", made_of("", &format!("(memory {}) (table 131072 funcref)", pages - 17), ""));
        stage.runs(json!({ "component": "forged.wasm", "memory": "4MiB" }))
    };
    check(&[
        ("memories", 16, "refused", &|n| runs(with_instances(n - 1, "(memory 0)"))),
        ("tables", 64, "refused", &|n| runs(with_instances(n, "(table 0 funcref)"))),
        ("core instances", 512, "refused", &|n| runs(with_instances(n - 2, ""))),
        ("a table at the start", 200_000, "refused", &|n| runs(made_of("", &format!("(table {n} funcref)"), ""))),
        ("a table that grows", 200_000, "unreachable", &|n| runs(made_of("", "(table 0 funcref)", &grow(n)))),
        ("passive elements", 10_000, "10000 passive", &|n| runs(with_instances(1, &forge::passive_elements(n)))),
        ("images of 16 MiB in a small file", 1, "more than 20 MiB", &|n| runs(forge::sparse(n))),
        ("pages of memories and tables", 64, "memory: ", &within_4_mib),
    ]);
}

#[test]
fn of_host_resources() {
    let stage = Stage::new();
    let runs = |code: String| stage.runs_forged(doing(&(filled(MIB) + &code)));
    let part = |part, n| runs(forge::request_with(part, n) + "(if (then unreachable))");
    check(&[
        ("handles", 4_096, "trap", &|n| runs(times(n, "(drop (call $fields))"))),
        ("handles with its own", 16_384, "trap", &|n| runs(times(n, "(drop (call $own (i32.const 0)))"))),
        ("random bytes", MIB, "trap", &|n| stage.runs(puppet(json!([{ "random": n }])))),
        // A header counts for 72 bytes beside its name and value.
        ("a set of headers", 32 * KIB, "trap", &|n| runs(forge::header_of(n - 73))),
        ("a method", 64, "unreachable", &|n| part("method", n)),
        ("an authority", 512, "unreachable", &|n| part("authority", n)),
        ("a path", 65_534, "unreachable", &|n| part("path", n)),
    ]);
}

#[test]
fn of_what_a_guest_says() {
    let stage = Stage::new();
    let step = |step| stage.runs(puppet(json!([step])));
    let log_of = |steps| stage.stipend(&["logs", &stage.attempt(puppet(steps)).0, "--jsonl"]).exits(0).stdout;
    let failure = |key: &str, n| whole(&step(json!({ "fail": { key: letters(n) } })).unwrap_err(), n);
    let models = |n| {
        let reports = names(n).map(|model| json!({ "report": { "output": 1, "model": model } }));
        let id = stage.attempt(puppet(reports.collect())).0;
        let spending = stage.stipend(&["status", &id, "--json", "--spending"]).exits(0).stdout;
        if spending.contains("(other)") { Err("other".to_owned()) } else { Ok(()) }
    };
    let question = |n: usize| {
        let task = stipend_tests::with(puppet(json!(7)), json!({ "approval": letters(n - "\nIts input: 7".len()) }));
        let result = stage.attempt(task).1.json(4);
        if result["questions"][0]["text"].as_str().unwrap().ends_with('7') { Ok(()) } else { Err("cut".to_owned()) }
    };
    check(&[
        ("an output's nesting", 120, "invalid-output", &|n| {
            step(json!({ "return_raw": "[".repeat(n) + &"]".repeat(n) }))
        }),
        ("a receipt", 512, "invalid-usage", &|n| step(json!({ "report_once": { "receipt": letters(n) } }))),
        ("a reported model", 512, "invalid-usage", &|n| step(json!({ "report": { "model": letters(n) } }))),
        ("a reported provider", 512, "invalid-usage", &|n| step(json!({ "report": { "provider": letters(n) } }))),
        ("a reported count", (1 << 53) - 1, "invalid-usage", &|n| step(json!({ "report": { "output": n } }))),
        ("models by name", 128, "other", &models),
        ("a progress message", KIB, "cut", &|n| whole(&log_of(json!([{ "progress": letters(n) }])), n)),
        ("a failure's message", 16 * KIB, "cut", &|n| failure("message", n)),
        ("a failure's code", 256, "cut", &|n| failure("code", n)),
        ("a question", 64 * KIB, "cut", &question),
    ]);
}
