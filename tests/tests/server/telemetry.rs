//! Health checks, metrics, the log and traces.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::mpsc,
};

use rustix::process::Signal;
use stipend_tests::Served;

use crate::support::*;

/// Each sample by its name and labels. Every one must belong to a family that has been declared.
fn metrics(rig: &Rig) -> BTreeMap<String, f64> {
    let reply = rig.operator().ask("GET /metrics");
    let (mut family, mut samples) = ("?", BTreeMap::new());
    for line in reply.text.strip_suffix("# EOF\n").unwrap().lines() {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["#", "HELP", ..] => {}
            ["#", "TYPE", name, "counter" | "gauge" | "histogram"] => family = name,
            [name, value] if name.starts_with(family) => {
                assert!(samples.insert(name.to_owned(), value.parse().unwrap()).is_none())
            }
            _ => panic!("{line}"),
        }
    }
    samples
}

#[test]
fn metrics_and_the_log_follow_the_work() {
    let rig = Rig::new();
    for path in ["healthz", "readyz"] {
        assert_eq!(rig.holder("").ask(&format!("GET /{path}")).text, "ok\n");
    }
    let acme = rig.tenant("acme", funded(json!({ "concurrency": 1 })));
    assert_eq!(metrics(&rig)["stipend_live_runs"], 0.0);
    let workflow = with(solo(asking("Now wait.")), json!({ "name": "a \"quoted\" \\ name" }));
    for id in ["first", "second"] {
        acme.start(id, &workflow).json(201);
    }
    let busy = metrics(&rig);
    assert_eq!((busy["stipend_live_runs"], busy["stipend_waiting_runs"]), (1.0, 1.0));
    rig.mock.release();
    acme.ask("GET /v1/runs/made-up-by-a-tenant").refused(404, "not-found");
    acme.ask("GET /made-up-by-a-tenant").refused(404, "not-found");
    acme.ended("second");
    until(|| metrics(&rig)["stipend_live_runs"] == 0.0);
    let after = metrics(&rig);
    for (name, value) in [
        ("waiting_runs", 0.0),
        (r#"runs_total{status="done"}"#, 2.0),
        (r#"attempts_total{outcome="done"}"#, 2.0),
        ("attempt_seconds_count", 2.0),
        (r#"model_requests_total{provider="mock",charge="metered"}"#, 2.0),
        (r#"model_tokens_total{provider="mock",kind="output"}"#, 40.0),
        (r#"model_dollars_total{provider="mock"}"#, 0.00066),
        (r#"http_requests_total{route="/v1/runs",status="201"}"#, 2.0),
    ] {
        assert_eq!(after.get(&format!("stipend_{name}")), Some(&value), "{name} in {after:#?}");
    }
    assert!(!after.keys().any(|name| name.contains("made-up") || name.contains("acme")));

    rig.server.process.signal(Signal::TERM);
    let log = rig.server.process.wait().exits(0).stderr;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["timestamp"].is_string() && line["level"] == "INFO"), "{log}");
    let ran = |run| json!({ "account": "acme", "run": run, "workflow": workflow["name"], "status": "done" });
    assert_has(
        &lines.into_iter().filter(|line| line["message"] == "run").collect(),
        json!([ran("first"), ran("second")]),
    );
}

/// A Protocol Buffers message.
#[derive(Clone, Copy)]
struct Message<'a>(&'a [u8]);

impl<'a> Message<'a> {
    fn number(&mut self) -> u64 {
        let (digits, rest) = self.0.split_at(self.0.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1);
        self.0 = rest;
        digits.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f))
    }

    /// The bytes of each field with the number `wanted`.
    fn all(mut self, wanted: u64) -> Vec<Self> {
        let mut found = Vec::new();
        while !self.0.is_empty() {
            let key = self.number();
            let length = match key & 7 {
                0 => self.0.iter().position(|byte| byte & 0x80 == 0).unwrap() + 1,
                1 => 8,
                2 => self.number() as usize,
                _ => 4,
            };
            found.extend((key >> 3 == wanted).then(|| Self(&self.0[..length])));
            self.0 = &self.0[length..];
        }
        found
    }

    fn bytes(self, field: u64) -> &'a [u8] {
        self.all(field).pop().map_or(&[], |field| field.0)
    }

    fn text(self, field: u64) -> &'a str {
        str::from_utf8(self.bytes(field)).unwrap()
    }

    /// The `KeyValue`s of a field, which hold text or integers.
    fn attributes(self, field: u64) -> Value {
        let entry = |pair: Self| {
            let value = Self(pair.bytes(2));
            (pair.text(1), value.all(3).pop().map_or_else(|| json!(value.text(1)), |mut digits| json!(digits.number())))
        };
        self.all(field).into_iter().map(entry).collect()
    }
}

/// An OTLP collector: its URL, and the body of each export that it has taken.
fn collector() -> (String, mpsc::Receiver<Vec<u8>>) {
    let (listener, (tell, told)) = (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> =
                stream.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            assert_says(&head.join("\n"), &["POST /v1/traces ", "application/x-protobuf"]);
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            tell.send(body).unwrap();
            stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 0\r\n\r\n").unwrap();
        }
    });
    (url, told)
}

#[test]
fn spans_reach_a_collector_with_their_parents_and_no_prompt() {
    let call = json!({ "tool_calls": [{ "name": "helper", "arguments": { "prompt": "Confidential too." } }] });
    let usage = json!({ "input": 10, "cached": 4, "output": 20 });
    let ((project, mock), (url, exports)) = (project_with(json!([with(call, usage)])), collector());
    let mut command = project.command(&["serve", "--listen", "127.0.0.1:0"]);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", url);
    let rig = Rig { server: Served::start(&project, command), project, mock };
    let acme = rig.tenant("acme", funded(json!({})));
    let mut agent = asking("Confidential.");
    agent["agent"]["tools"] = json!({ "helper": { "description": "Helps.", "agent": { "model": "mock/m" } } });
    let failing = with(echoing(json!(1)), json!({ "after": ["think"], "memory": "64KiB" }));
    acme.run("r", &json!({ "name": "job", "tasks": { "think": agent, "fail": failing } }));
    let chat = json!({ "model": "m", "max_tokens": 50, "messages": [{ "role": "user", "content": "Confidential." }] });
    acme.call("POST /gateway/mock/v1/chat/completions", chat).json(200);
    rig.server.process.signal(Signal::TERM);
    let log = rig.server.process.wait().exits(0).stderr;

    // Messages that are put end to end merge into one.
    let exported = exports.try_iter().flatten().collect::<Vec<u8>>();
    assert!(!String::from_utf8_lossy(&exported).contains("Confidential"));
    let resources = Message(&exported).all(1);
    assert_eq!(Message(resources[0].bytes(1)).attributes(1)["service.name"], "stipend");
    let spans: Vec<_> = resources.iter().flat_map(|resource| resource.all(2)).flat_map(|scope| scope.all(2)).collect();
    let [trace, id, parent, name, attributes] = [1, 2, 4, 5, 9];
    let parent_of = |span: &Message<'_>| {
        let is_it =
            |other: &&Message<'_>| (other.bytes(trace), other.bytes(id)) == (span.bytes(trace), span.bytes(parent));
        if span.bytes(parent).is_empty() { "" } else { spans.iter().find(is_it).unwrap().text(name) }
    };
    let mut tree: Vec<_> = spans.iter().map(|span| format!("{} < {}", span.text(name), parent_of(span))).collect();
    tree.sort();
    let request = "chat m < attempt think";
    let expected = [
        "attempt fail < run job",
        "attempt gateway < run gateway",
        "attempt think < run job",
        request,
        request,
        request,
        "chat m < run gateway",
        "run gateway < ",
        "run job < ",
    ];
    assert_eq!(tree, expected);
    let first = |wanted| spans.iter().find(|span| span.text(name) == wanted).unwrap();
    let expected = json!({
        "gen_ai.operation.name": "chat", "gen_ai.provider.name": "mock", "gen_ai.request.model": "m",
        "gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 20, "gen_ai.usage.cache_read.input_tokens": 4,
        "stipend.account": "acme", "stipend.run": "r", "stipend.cost.usd": "0.00033",
    });
    assert_has(&first("chat m").attributes(attributes), expected);
    assert_eq!(first("attempt fail").attributes(attributes)["error.type"], "memory");
    assert_says(&log, &[&first("run job").bytes(trace).iter().map(|byte| format!("{byte:02x}")).collect::<String>()]);
}
