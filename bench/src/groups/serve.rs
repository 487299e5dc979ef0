//! `stipend serve` on SQLite: many runs, many sleepers, and a neighbour that spins.

use std::{thread, time::Duration};

use anyhow::{Context, Result, ensure};
use hyper::Method;
use serde_json::{Value, json};
use stipend_tests::{Project, until};

use crate::{
    load,
    report::{Row, Target, Unit, many},
    rig::Rig,
    server::{DONE, Server},
};

pub(super) fn runs(rig: &Rig) -> Result<Vec<Row>> {
    let (project, clients) = (Project::on_sqlite(), rig.size(256, 4));
    let server = Server::start(rig, &project, project.command(&["serve"]));
    let call = [server.tenant("acme", 256, "1")?.one_task_run()?];
    let alone = rig.clients.block_on(load::series(&call[0], DONE, rig.size(500, 2), Duration::ZERO))?;
    let time = Duration::from_millis(rig.size(5_000, 50) as u64);
    let rate = rig.clients.block_on(load::flood(&call, DONE, clients, time))?;
    Ok(vec![
        Row::time("A one-task run through the API, from POST to result", alone.median()),
        Row::new(format!("One-task runs through the API, {clients} in flight"), Unit::PerSecond, rate)
            .target(Target::AtLeast(2_000.0)),
    ])
}

pub(super) fn sleepers(rig: &Rig) -> Result<Vec<Row>> {
    let (project, count, sleep_ms) = (Project::on_sqlite(), rig.size(10_000, 16), rig.size(8_000, 200));
    let server = Server::start(rig, &project, project.command(&["serve", "--slots", &count.to_string()]));
    let tenant = server.tenant("acme", count, "1")?;
    let steps = json!(["clock", { "sleep": sleep_ms }, "clock"]);
    let task = json!({ "component": tenant.upload_guest("puppet")?, "each": vec![steps; count] });
    let start = json!({ "id": "sleepers", "workflow": { "concurrency": count, "tasks": { "sleep": task } } });
    tenant.send(&tenant.call(Method::POST, "/v1/runs?brief=true")?.json(&start))?;

    let mut bytes = 0f64;
    loop {
        thread::sleep(Duration::from_millis(sleep_ms as u64 / 4));
        bytes = bytes.max(server.memory_bytes()?);
        let run = tenant.get("/v1/runs/sleepers?brief=true")?.json()?;
        if run["status"] != "running" && run["status"] != "queued" {
            ensure!(run["status"] == "done", "the run is {}: {}", run["status"], run["errors"]);
            break;
        }
    }
    let output = tenant.get("/v1/runs/sleepers/output?task=sleep")?.json()?;
    let alive = most_at_once(&output["output"]).context("a sleeper did not read the clock twice")?;
    let name = format!("Of {} sleeping attempts", many(count));
    Ok(vec![
        Row::new(format!("{name}, alive together"), Unit::Count, alive.into()).target(Target::AtLeast(count as f64)),
        Row::new(format!("{name}, the server's memory"), Unit::Bytes, bytes),
    ])
}

/// The most sleepers that were between their two readings of the clock at any moment.
fn most_at_once(sleepers: &Value) -> Option<i32> {
    let mut changes = Vec::new();
    for seen in sleepers.as_array()? {
        changes.extend([(seen[0]["wall_ms"].as_u64()?, 1), (seen[1]["wall_ms"].as_u64()?, -1)]);
    }
    changes.sort_unstable();
    let alive = changes.iter().scan(0, |alive, (_, change)| {
        *alive += change;
        Some(*alive)
    });
    alive.max()
}

pub(super) fn neighbours(rig: &Rig) -> Result<Vec<Row>> {
    let (project, spinners) = (Project::on_sqlite(), rig.size(256, 2));
    let server = Server::start(rig, &project, project.command(&["serve"]));
    let (quiet, loud) = (server.tenant("quiet", 8, "1")?.one_task_run()?, server.tenant("loud", spinners, "1")?);
    let series = || rig.clients.block_on(load::series(&quiet, DONE, rig.size(300, 2), Duration::from_millis(5)));
    let alone = series()?;

    let task = json!({ "component": loud.upload_guest("puppet")?, "each": vec![["spin"]; spinners] });
    let start = json!({ "id": "spin", "workflow": { "concurrency": spinners, "tasks": { "spin": task } } });
    loud.send(&loud.call(Method::POST, "/v1/runs")?.json(&start))?;
    let is_spinning = || {
        let run = loud.get("/v1/runs/spin?brief=true").and_then(|answer| answer.json());
        run.is_ok_and(|run| run["status"] == "running" && run["usage"]["attempts"] == spinners)
    };
    until(is_spinning);
    let crowded = series()?;
    ensure!(is_spinning(), "the neighbour stopped spinning");

    let row = |percent, name: &str| {
        let name = format!("A quiet tenant's run beside {spinners} guests that spin, {name}");
        Row::time(name, crowded.percentile(percent)).floor(alone.percentile(percent))
    };
    Ok(vec![row(50, "median"), row(99, "p99").target(Target::AtMost(50e-3))])
}
