//! Every case through the command line, the library and a server, each beside a healthy neighbour.

use std::{env, process::Command, thread, time::Duration};

use serde_json::{Value, json};
use stipend::{Host, RunOptions, Settings, Workflow};
use stipend_tests::{Running, Served, assert_has, binary, cache, digest_of, until, with};

use crate::{
    cases::{self, Case},
    forge, process,
    stage::{Stage, upload},
};

/// Of the whole host. A guest may have 256 MiB of it.
const MOST_MIB: u64 = 768;
/// Processor time, which a busy machine does not stretch.
const MOST_CPU_MS: u64 = 20_000;
const MOST_RESULT_BYTES: usize = 64 << 10;
/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_mins(5);

/// What came of a case.
struct Seen {
    /// Its run's result, or why it was refused.
    result: Result<Value, String>,
    /// The neighbour's task.
    neighbour: Value,
    peak_mib: u64,
}

impl Seen {
    fn fault(&self, case: &Case) -> Option<String> {
        let (kind, message, cpu) = match &self.result {
            Ok(result) => {
                (&result["errors"][0]["kind"], result["errors"][0]["message"].as_str(), result["usage"]["cpu"].as_u64())
            }
            Err(refusal) => (&json!("refused"), Some(&**refusal), None),
        };
        let (message, bytes) = (message.unwrap_or_default(), format!("{:?}", self.result).len());
        println!("{:>4} MiB {:>5} ms  {}: {kind} {message:.120}", self.peak_mib, cpu.unwrap_or(0), case.name);
        let cause = match () {
            () if kind != case.kind || !message.contains(case.words) => format!("it ended with {kind}: {message:.500}"),
            () if self.peak_mib > MOST_MIB => format!("the host has taken {} MiB", self.peak_mib),
            () if cpu > Some(MOST_CPU_MS) => format!("it took {cpu:?} ms of the processor"),
            () if bytes > MOST_RESULT_BYTES => format!("its result has {bytes} bytes"),
            () if self.neighbour["output"] != "well" => format!("its neighbour came to {}", self.neighbour),
            () => return None,
        };
        Some(format!("{}: {cause}", case.name))
    }
}

fn check_all(stage: &Stage, mut run: impl FnMut(&Case) -> Seen) {
    let faults: Vec<String> = cases::all(stage).iter().filter_map(|case| run(case).fault(case)).collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn task(case: &Case, component: &str) -> Value {
    with(case.keys.clone(), json!({ "component": component }))
}

/// The case's task, with its component as a file of the stage.
fn written(stage: &Stage, case: &Case) -> Value {
    case.component.iter().for_each(|bytes| stage.write("hostile.wasm", bytes));
    task(case, if case.component.is_some() { "hostile.wasm" } else { "puppet.wasm" })
}

fn healthy(component: &str) -> Value {
    json!({ "component": component, "input": "well" })
}

#[test]
fn through_the_command_line() {
    let stage = Stage::new();
    stage.write("healthy.wasm", forge::doing(""));
    let run = |tasks: Value| {
        stage.write_toml("w.toml", &json!({ "stop_on_error": false, "tasks": tasks }));
        let (mut running, mut peak_mib) = (stage.start(&["run", "w.toml", "--new", "--json"]), 0);
        until(|| {
            peak_mib = process::peak_mib(running.id()).unwrap_or(peak_mib);
            running.has_ended()
        });
        (running.wait(), peak_mib)
    };
    check_all(&stage, |case| {
        let (outcome, peak_mib) = run(json!({ "hostile": written(&stage, case), "healthy": healthy("healthy.wasm") }));
        assert!(outcome.stderr.len() < 1 << 20, "{}: {} bytes on stderr", case.name, outcome.stderr.len());
        match serde_json::from_str::<Value>(&outcome.stdout) {
            Ok(result) => Seen { neighbour: result["tasks"]["healthy"].clone(), result: Ok(result), peak_mib },
            // A refusal is of the whole run, so the neighbour needs its own.
            Err(_) => {
                let neighbour = run(json!({ "healthy": healthy("healthy.wasm") })).0.json(0)["tasks"]["healthy"].take();
                Seen { result: Err(outcome.refused(&["w.toml", ".wasm"]).stderr), neighbour, peak_mib }
            }
        }
    });
}

#[test]
fn through_the_library() {
    // Memory is measured for a whole process, so this test needs one to itself.
    if env::var_os("STIPEND_TEST_ALONE").is_none() {
        let mut alone = Command::new(env::current_exe().unwrap());
        alone.args(["--exact", "interfaces::through_the_library", "--nocapture"]).env("STIPEND_TEST_ALONE", "1");
        let outcome = Running::spawn(alone).wait();
        println!("{}{}", outcome.stdout, outcome.stderr);
        return assert!(outcome.stdout.contains("ok. 1 passed"));
    }
    let (stage, runtime) = (Stage::new(), tokio::runtime::Runtime::new().unwrap());
    let _inside = runtime.enter();
    let settings = Settings::from_file(stage.path("settings.toml")).unwrap();
    let host = Host::builder().settings(settings).compiler(binary()).cache(cache().join("compiled")).build().unwrap();
    stage.write("healthy.wasm", forge::doing(""));
    let run = async |file: &str, task: Value| {
        stage.write_toml(file, &json!({ "tasks": { "t": task } }));
        let running =
            host.run(Workflow::from_file(stage.path(file)).unwrap(), RunOptions { new: true, ..RunOptions::default() });
        let result = tokio::time::timeout(PATIENCE, running).await.expect("the run ends");
        result.map(|result| json!(result)).map_err(|refusal| refusal.to_string())
    };
    check_all(&stage, |case| {
        let both = async {
            tokio::join!(run("hostile.toml", written(&stage, case)), run("healthy.toml", healthy("healthy.wasm")))
        };
        let (result, neighbour) = runtime.block_on(both);
        let peak_mib = process::peak_mib(std::process::id()).unwrap();
        Seen { result, neighbour: neighbour.unwrap()["tasks"]["t"].take(), peak_mib }
    });
}

/// A server with a hostile tenant and a healthy one.
struct Platform {
    server: Served,
    hostile: String,
    neighbour: String,
    puppet: String,
}

impl Platform {
    fn new(stage: &Stage) -> Self {
        let (hostile, neighbour) = (stage.granted("hostile", &[]), stage.tenant("neighbour", &[]));
        let server = stage.serve(&[]);
        upload(&server, &neighbour, &forge::doing("")).json(201);
        let puppet = server.upload(&hostile, "puppet")["puppet.wasm"].as_str().unwrap().to_owned();
        Self { server, hostile, neighbour, puppet }
    }

    /// The digest of the case's component, once the hostile tenant has it.
    fn upload(&self, case: &Case) -> Result<String, String> {
        let Some(bytes) = &case.component else { return Ok(self.puppet.clone()) };
        match upload(&self.server, &self.hostile, bytes) {
            reply if reply.status < 300 => Ok(digest_of(bytes)),
            reply => Err(reply.refused(400, "invalid")),
        }
    }

    fn start(&self, token: &str, tasks: Value, wait: Duration) -> Value {
        let body = json!({ "workflow": { "tasks": tasks }, "new": true });
        self.server.call(token, &format!("POST /v1/runs?wait={}", wait.as_secs()), body).json(201)
    }

    fn run_neighbour(&self) -> Value {
        self.start(&self.neighbour, json!({ "t": healthy(&digest_of(&forge::doing(""))) }), PATIENCE)["tasks"]["t"]
            .take()
    }

    /// With all of them running at once, and nothing to end them.
    fn check_that_endless_cases_starve_nobody(&self) {
        let unlimited = |case: &Case| {
            (
                case.name.to_owned(),
                json!({ "component": self.upload(case).unwrap(), "input": case.keys.get("input").unwrap_or(&json!(0)) }),
            )
        };
        let body = json!({ "id": "siege", "workflow": { "concurrency": 16, "tasks": Value::from_iter(cases::endless().iter().map(unlimited)) } });
        self.server.call(&self.hostile, "POST /v1/runs", body).json(201);
        let are_all_running = || {
            let siege = self.server.get(&self.hostile, "/v1/runs/siege");
            assert_eq!(siege["errors"], json!([]));
            siege["tasks"].as_object().unwrap().values().all(|task| task["status"] == "running")
        };
        until(are_all_running);
        (0..10).for_each(|_| assert_has(&self.run_neighbour(), json!({ "output": "well" })));
        assert!(are_all_running());
        self.server.call(&self.hostile, "POST /v1/runs/siege/cancel", Value::Null).json(200);
        assert_has(&self.server.get(&self.hostile, "/v1/runs/siege?wait=300"), json!({ "status": "cancelled" }));
    }
}

#[test]
fn through_a_server() {
    let stage = Stage::new();
    let platform = Platform::new(&stage);
    let peak_mib = || process::peak_mib(platform.server.process.id()).expect("the server is alive");
    platform.check_that_endless_cases_starve_nobody();
    check_all(&stage, |case| {
        thread::scope(|scope| {
            let neighbour = scope.spawn(|| platform.run_neighbour());
            let start =
                |digest: String| platform.start(&platform.hostile, json!({ "t": task(case, &digest) }), PATIENCE);
            let result = platform.upload(case).map(start);
            Seen { result, neighbour: neighbour.join().unwrap(), peak_mib: peak_mib() }
        })
    });
    assert_eq!(process::compilers(platform.server.process.id()), [0; 0]);
}
