//! Many attempts with mixed faults through one server, which must not grow with them.

use std::{
    fs,
    io::Read,
    sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use stipend_tests::{Served, guest_file, until, with};

use crate::{
    process,
    stage::{Stage, begin_request},
};

const TENANTS: usize = 4;
const CLIENTS_A_TENANT: usize = 2;
const SAMPLES: u64 = 20;
const MIB: u64 = 1 << 20;

/// What a client does about its run.
#[derive(Clone, Copy)]
enum Client {
    Waits,
    Cancels,
    HangsUp,
}

/// One kind of run: a batch whose elements all do `steps`.
struct Load {
    name: &'static str,
    elements: usize,
    steps: Value,
    keys: Value,
    client: Client,
    status: &'static str,
}

fn loads(stage: &Stage) -> Vec<Load> {
    let load =
        |name, elements, steps, keys| Load { name, elements, steps, keys, client: Client::Waits, status: "done" };
    let failing = |name, elements, steps, keys| Load {
        status: "failed",
        ..load(name, elements, steps, with(keys, json!({ "max_failures": elements - 1 })))
    };
    let (spend, hang) = (
        json!({ "report_once": { "receipt": "r", "usage": { "output": 1, "model": "m" } } }),
        json!({ "sleep": 3_600_000 }),
    );
    let fail_once = json!({ "when": { "attempts": [1], "steps": [{ "fail": {} }] } });
    let ask = |stream, read| stage.ask("mock", json!({ "stream": stream }), json!({ "read": read, "check": false }));
    let asking = json!([ask(false, "count"), ask(true, "count"), ask(true, "first")]);
    vec![
        load("healthy", 400, json!([spend, { "progress": "working" }, { "stdout": "done\n" }]), json!({})),
        load("retries", 100, json!([spend, fail_once]), json!({ "retry": { "attempts": 2, "delay": "1ms" } })),
        load("metered", 8, asking, json!({ "providers": ["mock"] })),
        failing("traps", 100, json!(["trap"]), json!({})),
        failing("memory", 100, json!([{ "grow": 8 }]), json!({ "memory": "4MiB" })),
        failing("timeouts", 16, json!([hang]), json!({ "timeout": "5ms" })),
        failing("spinning", 2, json!(["spin"]), json!({ "timeout": "5ms" })),
        failing("budget stops", 200, json!([spend]), json!({ "budget": { "output": 100 } })),
        Load { client: Client::Cancels, status: "cancelled", ..load("cancels", 4, json!([spend, hang]), json!({})) },
        Load { client: Client::HangsUp, ..load("hang-ups", 100, json!([spend]), json!({})) },
    ]
}

impl Load {
    /// Sees a run to its end, and returns its attempts.
    fn run(&self, server: &Served, token: &str, components: &Value, id: usize) -> u64 {
        let task = json!({ "component": "puppet.wasm", "each": vec![0; self.elements], "input_from": "input.steps" });
        let workflow = json!({ "concurrency": 16, "tasks": { "t": with(task, self.keys.clone()) } });
        let body = json!({ "id": id.to_string(), "workflow": workflow, "components": components, "input": { "steps": self.steps, "id": id } });
        let (path, start) = (format!("/v1/runs/{id}"), "POST /v1/runs?brief=true&wait=300");
        let ended = || server.get(token, &format!("{path}?brief=true&wait=300"));
        let result = match self.client {
            Client::Waits => server.call(token, start, body).json(201),
            Client::Cancels => {
                server.call(token, "POST /v1/runs?brief=true", body).json(201);
                until(|| server.get(token, &format!("{path}?brief=true"))["usage"]["attempts"] != 0);
                server.call(token, &format!("POST {path}/cancel"), Value::Null).json(200);
                ended()
            }
            Client::HangsUp => {
                let body = body.to_string().into_bytes();
                drop(begin_request(server, token, start, &body[..body.len() / 2], body.len()));
                let waiting = begin_request(server, token, start, &body, body.len());
                until(|| server.call(token, &format!("GET {path}?brief=true"), Value::Null).status == 200);
                drop(waiting);
                begin_request(server, token, &format!("GET {path}/events"), b"", 0).read_exact(&mut [0]).unwrap();
                ended()
            }
        };
        assert_eq!(result["status"], self.status, "{}: {:.2000}", self.name, result.to_string());
        result["usage"]["attempts"].as_u64().unwrap()
    }
}

const HEADINGS: [&str; 5] = ["RSS KiB", "anon KiB", "descriptors", "threads", "ledger KiB"];
type Sample = [u64; HEADINGS.len()];

fn sample(stage: &Stage, server: u32) -> Sample {
    let status = |field| process::status(server, field).expect("the server is alive");
    let bytes = |name| fs::metadata(stage.path(name)).map_or(0, |about| about.len());
    let ledger = (bytes("ledger.db") + bytes("ledger.db-wal")) >> 10;
    [status("VmRSS"), status("RssAnon"), process::descriptors(server), status("Threads"), ledger]
}

fn highest(a: Sample, b: Sample) -> Sample {
    std::array::from_fn(|at| a[at].max(b[at]))
}

/// Prints and returns the peaks of each part of the soak, for as long as `goes_on`.
fn watch(stage: &Stage, server: u32, (done, total): (&AtomicU64, u64), goes_on: impl Fn() -> bool) -> Vec<Sample> {
    println!("{:>12}{:>12}{}", "attempts", "seconds", HEADINGS.map(|heading| format!("{heading:>12}")).concat());
    let (began, mut series) = (Instant::now(), Vec::new());
    for part in 1..=SAMPLES {
        let mut peak = sample(stage, server);
        while goes_on() && done.load(Relaxed) < total * part / SAMPLES {
            thread::sleep(Duration::from_millis(50));
            peak = highest(peak, sample(stage, server));
        }
        let figures = peak.map(|figure| format!("{figure:>12}")).concat();
        println!("{:>12}{:>12}{figures}", done.load(Relaxed), began.elapsed().as_secs());
        series.push(peak);
    }
    series
}

/// The last quarter against the second, by when pools and caches have filled. RSS counts mapped files too.
fn assert_level(series: &[Sample]) {
    let quarters: Vec<Sample> =
        series.chunks(series.len() / 4).map(|part| part.iter().copied().fold([0; 5], highest)).collect();
    for (at, slack) in [(0, 24 << 10), (1, 16 << 10), (2, 32), (3, 16)] {
        let (early, late) = (quarters[1][at], quarters[3][at]);
        assert!(late <= early + early / 10 + slack, "{} rose from {early} to {late}", HEADINGS[at]);
    }
}

/// Once all is purged, only rows of runs and their charges may be left. Returns their bytes.
fn assert_only_totals_are_kept(stage: &Stage) -> u64 {
    let ledger = rusqlite::Connection::open(stage.path("ledger.db")).unwrap();
    let count = |query: &str| ledger.query_one(query, [], |row| row.get::<_, i64>(0)).unwrap() as u64;
    until(|| count("SELECT count(*) FROM runs WHERE definition IS NOT NULL") == 0);
    // The one is the puppet.
    until(|| count("SELECT count(*) FROM blobs") == 1);
    for table in ["nodes", "large_outputs", "receipts", "holds", "replies", "logs", "mail", "blob_uses", "queue"] {
        assert_eq!(count(&format!("SELECT count(*) FROM {table}")), 0, "{table}");
    }
    let pages = "SELECT sum(pgsize) FROM dbstat JOIN sqlite_schema USING (name) WHERE tbl_name";
    let others = count(&format!("{pages} NOT IN ('runs', 'charges')"));
    assert!(others < 2 * MIB, "{others} bytes are neither runs nor charges");
    count(&format!("{pages} IN ('runs', 'charges')"))
}

#[test]
#[ignore = "takes minutes"]
fn memory_descriptors_and_disk_level_off() {
    let total = std::env::var("STIPEND_ATTEMPTS").map_or(1_000_000, |count| count.parse().unwrap());
    let stage = Stage::with_script(json!({ "faults": { "seed": 1, "error": 0.1, "broken": 0.2 } }));
    let tokens: Vec<String> = (0..TENANTS).map(|number| stage.granted(&format!("tenant-{number}"), &[])).collect();
    let (server, loads) = (stage.serve(&["--keep", "5s"]), loads(&stage));
    let components = tokens.iter().fold(Value::Null, |_, token| server.upload(token, "puppet"));

    let (attempts, runs) = (AtomicU64::new(0), AtomicUsize::new(0));
    let client = |token: &String| {
        while attempts.load(Relaxed) < total {
            let id = runs.fetch_add(1, Relaxed);
            attempts.fetch_add(loads[id % loads.len()].run(&server, token, &components, id), Relaxed);
        }
    };
    let series = thread::scope(|scope| {
        let clients = tokens.iter().cycle().take(TENANTS * CLIENTS_A_TENANT).map(|token| scope.spawn(|| client(token)));
        let clients: Vec<_> = clients.collect();
        watch(&stage, server.process.id(), (&attempts, total), || clients.iter().any(|client| !client.is_finished()))
    });
    let (attempts, runs, requests) = (attempts.into_inner(), runs.into_inner(), stage.mock.bill().requests);
    assert!(runs >= loads.len() && requests > 0, "too few attempts for every kind of fault");
    assert_level(&series);

    let kept = assert_only_totals_are_kept(&stage);
    let (on_disk, log) = (sample(&stage, server.process.id())[4] << 10, server.process.printed()[1].clone());
    println!("{attempts} attempts in {runs} runs, with {requests} metered requests");
    println!(
        "kept for good: {kept} bytes, {} an attempt and {} a run, in files of {on_disk}",
        kept / attempts,
        kept / runs as u64
    );
    // The rest is the write-ahead log, and the free pages of the runs that were live or kept at one time.
    assert!(on_disk < kept + 96 * MIB);
    let stored = server.get(&tokens[0], "/v1/account")["tenant"]["stored"].as_u64();
    assert_eq!(stored, Some(guest_file("puppet").metadata().unwrap().len()));
    assert_eq!(log.lines().find(|line| line.contains("ERROR") || line.contains("panicked")), None);
}
