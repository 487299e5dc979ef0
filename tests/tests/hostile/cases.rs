//! The hostile guests, and how each must end.

use serde_json::{Value, json};
use stipend_tests::with;

use crate::{
    forge::{self, TEXT, doing, filled, made_of, times, with_instances},
    stage::Stage,
};

const MIB: usize = 1 << 20;

pub(crate) struct Case {
    pub(crate) name: &'static str,
    /// `None` for the puppet.
    pub(crate) component: Option<Vec<u8>>,
    /// Its task's keys, but for `component`.
    pub(crate) keys: Value,
    /// The kind of its task's error, or `refused`.
    pub(crate) kind: &'static str,
    /// Part of the message.
    pub(crate) words: &'static str,
}

impl Case {
    fn with(self, keys: Value) -> Self {
        Self { keys: with(self.keys, keys), ..self }
    }

    fn ends(self, kind: &'static str, words: &'static str) -> Self {
        Self { kind, words, ..self }
    }

    fn refused(self, words: &'static str) -> Self {
        self.ends("refused", words)
    }

    fn times_out(self) -> Self {
        self.with(json!({ "timeout": "200ms" })).ends("timeout", "`timeout`")
    }

    /// A flood is given processor time, so that it is as large on a busy machine.
    fn floods(self) -> Self {
        self.with(json!({ "budget": { "cpu": "300ms" } })).ends("budget-exceeded", "cpu")
    }
}

fn forged(name: &'static str, bytes: Vec<u8>) -> Case {
    Case { name, component: Some(bytes), keys: json!({}), kind: "", words: "" }
}

fn puppet(name: &'static str, step: Value) -> Case {
    Case { name, component: None, keys: json!({ "input": [step] }), kind: "", words: "" }
}

fn for_ever(step: Value) -> Value {
    json!({ "repeat": { "steps": [step] } })
}

/// Code that polls a list of `count` times the same timer, for ever. The list lies above the answer.
fn polling(count: usize) -> String {
    let list = "(i32.store offset=8388608 (i32.shl (local.get $round) (i32.const 2)) (local.get $kept))";
    format!(
        "(drop (memory.grow (i32.const 3200))) (local.set $kept (call $timer (i64.const 0))) {} \
         (loop (call $poll (i32.const 8388608) (i32.const {count}) (i32.const 80)) (br 0))",
        times(count, list)
    )
}

pub(crate) fn all(stage: &Stage) -> Vec<Case> {
    [endless(), memory(), handed_over(), host_resources(), requests(stage), files()].into_iter().flatten().collect()
}

/// Those that nothing ends but the limits in their keys.
pub(crate) fn endless() -> Vec<Case> {
    let sleep = "(i32.store (i32.const 64) (call $timer (i64.const -1))) (call $poll (i32.const 64) (i32.const 1) (i32.const 80))";
    let fill =
        format!("{} (loop (memory.fill {TEXT} (i32.const 0) (i32.const {})) (br 0))", filled(64 * MIB), 64 * MIB);
    vec![
        forged("a loop", doing("(loop (br 0))")).times_out(),
        forged("a loop in a start function", made_of("", "(func $spin (loop (br 0))) (start $spin)", "")).times_out(),
        forged("a loop of tail calls", made_of("", "(func $spin (return_call $spin))", "(call $spin)"))
            .with(json!({ "idle": "100ms" }))
            .ends("idle", "`idle`"),
        forged("a loop of bulk writes", doing(&fill)).times_out(),
        forged(
            "a loop of growth that fails",
            made_of("", "(memory 0 0)", "(loop (drop (memory.grow 1 (i32.const 1))) (br 0))"),
        )
        .times_out(),
        forged("the longest sleep", doing(sleep)).times_out(),
        forged("a flood of progress", doing("(loop (call $progress (i32.const 2048) (i32.const 2000)) (br 0))"))
            .floods(),
        forged("a flood of long polls", doing(&polling(16_000))).floods(),
        puppet("a flood of reports", for_ever(json!({ "report": { "output": 1 } }))).floods(),
        puppet("a flood of printing", for_ever(json!({ "stderr": 1 }))).floods(),
        puppet("a flood of short lines", json!({ "repeat": { "steps": [{ "stdout": "a" }, { "stderr": "b" }] } }))
            .floods(),
        puppet("a flood of random bytes", for_ever(json!({ "random": MIB }))).floods(),
    ]
}

fn memory() -> Vec<Case> {
    let small = |name, fields: &str, code| {
        forged(name, made_of("", fields, code)).with(json!({ "memory": "4MiB" })).ends("memory", "raise `memory`")
    };
    let grow_both = "(drop (memory.grow 1 (i32.const 48))) (drop (memory.grow 0 (i32.const 48)))";
    vec![
        puppet("recursion", json!("recurse")).ends("trap", "call stack exhausted"),
        forged("recursion in a start function", made_of("", "(func $down (call $down)) (start $down)", ""))
            .ends("trap", "call stack exhausted"),
        forged("a read far past its memory", doing("(drop (i32.load offset=4000000000 (i32.const -1)))"))
            .ends("trap", "out of bounds"),
        puppet("growth without end", for_ever(json!({ "grow": 16 }))).ends("memory", "raise `memory`"),
        small("a memory of 4 GiB from the start", "(memory 65536)", ""),
        small("memories that only fit apart", &"(memory 48)".repeat(2), ""),
        small("memories that grow in turn", "(memory 0)", grow_both),
        small("a memory and a table", "(memory 48) (table 131072 funcref)", ""),
        small("tables that only fit apart", &"(table 131072 funcref)".repeat(5), ""),
        small("a table that grows", "(table 0 funcref)", "(drop (table.grow (ref.null func) (i32.const 1000000)))"),
        forged("many memories", with_instances(100, "(memory 0)")).refused("memories"),
        forged("many tables", with_instances(100, "(table 0 funcref)")).refused("tables"),
        forged("many instances", with_instances(900, "")).refused("instances"),
        forged("a huge table", made_of("", "(table 1000000000 funcref)", "")).refused("table"),
        forged("passive elements in many instances", with_instances(500, &forge::passive_elements(200_000)))
            .refused("passive elements"),
    ]
}

/// Strings and lists that the host must copy.
fn handed_over() -> Vec<Case> {
    let (huge, large) = (format!("{TEXT} (i32.const {})", 200 * MIB), format!("{TEXT} (i32.const {})", 32 * MIB));
    let (unfilled, short) = ("(drop (memory.grow (i32.const 3200)))", "(i32.const 2048) (i32.const 1)");
    let returning = |at: &str, bytes: usize| format!("(local.set $text {at}) (local.set $length (i32.const {bytes}))");
    let after_filling = |code: String| doing(&(filled(32 * MIB) + &code));
    let failure = format!(
        "(i32.store8 (i32.const 16) (i32.const 1)) (local.set $text {TEXT}) (local.set $length (i32.const {0})) \
         (i32.store8 (i32.const 32) (i32.const 1)) (i32.store (i32.const 36) {TEXT}) (i32.store (i32.const 40) (i32.const {0}))",
        16 * MIB
    );
    vec![
        forged("a huge output", doing(&(unfilled.to_owned() + &returning(TEXT, 200 * MIB))))
            .ends("invalid-output", "64 MiB"),
        forged("an output outside its memory", doing(&returning("(i32.const -16)", 8))).ends("trap", "out of bounds"),
        forged("an output that is no UTF-8", doing("(i32.store8 (local.get $text) (i32.const 255))"))
            .ends("trap", "utf-8"),
        puppet("a deep output", json!({ "return_raw": "[".repeat(100_000) + &"]".repeat(100_000) }))
            .ends("invalid-output", "120 deep"),
        forged("a huge failure", after_filling(failure)).ends("task-failed", "aaa…"),
        puppet("a huge panic", json!({ "panic": "p".repeat(100_000) })).ends("trap", "ppp"),
        forged("a huge progress message", doing(&format!("{unfilled} (call $progress {huge})")))
            .ends("invalid-output", "64 MiB"),
        forged("a huge receipt", after_filling(format!("(call $spend {large} {short})"))).ends("invalid-usage", "512"),
        forged("a huge model's name", after_filling(format!("(call $spend {short} {large})")))
            .ends("invalid-usage", "512"),
        puppet("a huge count", json!({ "report": { "output": i64::MAX } })).ends("invalid-usage", "2^53"),
        puppet("a flood of receipts", for_ever(json!({ "report_once": { "receipt": "{i}" } })))
            .ends("invalid-usage", "65536"),
    ]
}

/// What the host keeps for a guest, where no limiter sees it.
fn host_resources() -> Vec<Case> {
    let kept = |part, bytes, count| {
        doing(&format!(
            "{} {} unreachable",
            filled(bytes),
            times(count, &format!("{} drop", forge::request_with(part, bytes)))
        ))
    };
    vec![
        puppet("a flood of handles", json!({ "handles": 100_000_000 })).ends("trap", "resource table"),
        forged("a flood of timers", doing("(loop (drop (call $timer (i64.const 1000000000000))) (br 0))"))
            .ends("trap", "resource table"),
        forged("a flood of its own handles", doing("(loop (drop (call $own (i32.const 0))) (br 0))"))
            .ends("trap", "handle"),
        forged("a huge list to poll", doing(&polling(50_000_000))).ends("invalid-output", "64 MiB"),
        puppet("a huge draw of random bytes", json!({ "random": 1u64 << 40 })).ends("trap", "exceeds limit"),
        forged("a huge header", doing(&(filled(MIB) + &forge::header_of(MIB)))).ends("trap", "fields exceeds"),
        forged(
            "a flood of full header sets",
            doing(&format!("{} (loop {} (br 0))", filled(32_000), forge::header_of(32_000))),
        )
        .ends("trap", "resource table"),
        forged("huge methods", kept("method", 8 * MIB, 128)).ends("trap", "unreachable"),
        forged("huge authorities", kept("authority", 8 * MIB, 128)).ends("trap", "unreachable"),
        forged("huge paths", kept("path", 8 * MIB, 128)).ends("trap", "unreachable"),
    ]
}

fn requests(stage: &Stage) -> Vec<Case> {
    let fetching = |name, step| puppet(name, step).with(json!({ "allow": [stage.site()] }));
    let asking = |name, provider, step| {
        puppet(name, step).with(json!({ "providers": [provider], "budget": { "requests": 200 } }))
    };
    let (plain, never) = (|| json!({}), json!({ "read": "never", "check": false }));
    let large = |mib: usize, parallel: usize| json!({ "body": "{pad}", "pad": mib * MIB, "parallel": parallel });
    vec![
        puppet(
            "a flood of requests that are not granted",
            for_ever(stage.fetch("/bytes/1", json!({ "read": "hang_up" }))),
        )
        .floods(),
        fetching("a flood of requests left open", for_ever(stage.fetch("/silent", never)))
            .ends("trap", "resource table"),
        fetching("a huge request", stage.fetch("/bytes/1", large(40, 1))).ends("task-failed", "HttpRequestBodySize"),
        fetching("a reply that never comes", stage.fetch("/silent", plain()))
            .with(json!({ "idle": "200ms" }))
            .ends("idle", "`idle`"),
        fetching("a reply that drips", stage.fetch("/drip", plain())).times_out(),
        fetching("a reply without end", stage.fetch("/endless", plain())).ends("task-failed", "HttpResponseBodySize"),
        fetching("a reply's head without end", stage.fetch("/head", plain()))
            .ends("task-failed", "HttpResponseIncomplete"),
        asking("a flood of metered requests", "mock", for_ever(stage.ask("mock", plain(), json!({ "parallel": 50 }))))
            .ends("budget-exceeded", "requests"),
        asking(
            "a metered stream without end",
            "endless",
            stage.ask("endless", json!({ "stream": true }), json!({ "read": "count" })),
        )
        .ends("task-failed", "HttpResponseBodySize"),
        asking(
            "a deep metered request",
            "mock",
            stage.ask("mock", plain(), json!({ "body": r#"{"a":"#.repeat(20_000) })),
        )
        .ends("request-refused", "JSON"),
    ]
}

fn files() -> Vec<Case> {
    let sound = forge::source("", "", "");
    let changed = |name, from, to| forged(name, wat::parse_str(sound.replace(from, to)).unwrap());
    let budget = "stipend:task/budget@0.1.0";
    let nested = (0..900).fold(b"\0asm\x0d\0\x01\0".to_vec(), |inner, _| {
        let size = [inner.len() as u8 | 0x80, (inner.len() >> 7) as u8];
        [b"\0asm\x0d\0\x01\0\x04", &size[..], &inner].concat()
    });
    let mut random = fastrand::Rng::with_seed(1);
    let noise = doing("")[..8].iter().copied().chain(std::iter::repeat_with(|| random.u8(..)).take(4096)).collect();
    vec![
        forged("an empty file", Vec::new()).refused("not WebAssembly"),
        forged("the text format", sound.clone().into()).refused("not WebAssembly"),
        forged("native code, as in the cache", b"\x7fELF\x02\x01\x01\xc8".repeat(100)).refused("not WebAssembly"),
        forged("a truncated file", doing("")[..200].to_vec()).refused("not a valid component"),
        forged("noise behind a header", noise).refused("not a valid component"),
        forged("a section that claims 4 GiB", b"\0asm\x0d\0\x01\0\x01\xff\xff\xff\xff\x0f".to_vec())
            .refused("not a valid component"),
        forged("components within components", nested).refused("exports neither"),
        forged("a core module", wat::parse_str(r#"(module (import "env" "escape" (func)))"#).unwrap())
            .refused("core module"),
        forged("a shared memory", made_of("", "(memory 1 1 shared)", "")).refused("not a valid component"),
        forged("a 64-bit memory", made_of("", "(memory i64 1)", "")).refused("not a valid component"),
        forged("garbage collection", made_of("", "(type (struct))", "")).refused("not a valid component"),
        forged("exceptions", made_of("", "(tag)", "(throw 0)")).refused("not a valid component"),
        changed("a foreign import", budget, "acme:secrets/vault@1.0.0").refused("acme:secrets/vault"),
        changed("an import of another version", budget, "stipend:task/budget@0.9.0").refused("budget@0.9.0"),
        changed("an import that the interface lacks", "report-usage-once", "refund-usage").refused("refund-usage"),
        changed("a foreign export", "stipend:task/handler@0.1.0", "acme:jobs/worker@1.0.0").refused("acme:jobs/worker"),
        changed("no `run`", r#"(export "run" (func $run))"#, r#"(export "go" (func $run))"#).refused("`run`"),
        changed("another failure", r#""retryable" bool"#, r#""retryable" u8"#).refused("`run`"),
        changed("another input", r#"(param "input" string)"#, r#"(param "input" (list u8))"#).refused("`run`"),
        forged("a small file that compiles hugely", forge::sparse(3)).refused("compiles to more than"),
    ]
}
