//! What a ledger on disk costs a chain of tasks and a short run.

use anyhow::{Result, ensure};
use serde_json::json;
use stipend::Task;
use stipend_tests::{Project, guest, root};

use crate::{
    bare, fsyncs, process,
    report::{Row, Target, Unit, many},
    rig::{Rig, Samples, chain, host},
};

/// One for each task, and a few for the run's start and for SQLite's checkpoints.
const ONE_FSYNC: Target = Target::AtMost(1.05);

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    Ok(chained(rig)?.into_iter().chain(warm_run(rig)?).collect())
}

fn chained(rig: &Rig) -> Result<[Row; 2]> {
    let (project, count) = (Project::new(), rig.size(1_000, 10));
    let (host, bare) =
        (host().ledger(project.path("ledger.db")).build()?, bare::Database::create(&project.path("bare.db"))?);
    let task = Task::new(&guest("noop")).input(json!(7));
    let [floor_seconds, floor_fsyncs, seconds, fsyncs] = Samples::take(rig.size(5, 1), || {
        let (floor_seconds, floor_fsyncs) = bare.commit(count)?;
        let workflow = chain(&task, count);
        let (fsyncs, ran) = fsyncs::during(|| rig.run(&host, workflow));
        let (seconds, result) = ran?;
        let stored = rig.runtime.block_on(host.status(&*result.run))?;
        ensure!(stored.usage.attempts == count as u64 && stored.tasks.values().all(|task| task.output.is_some()));
        Ok([floor_seconds, floor_fsyncs, seconds / count as f64, fsyncs / count as f64])
    })?
    .map(|samples| samples.median());
    let name = format!("A durable task in a chain of {}", many(count));
    Ok([
        Row::time(&name, seconds).floor(floor_seconds),
        Row::new(format!("{name}, fsyncs"), Unit::Count, fsyncs).floor(floor_fsyncs).target(ONE_FSYNC),
    ])
}

fn warm_run(rig: &Rig) -> Result<[Row; 2]> {
    let project = Project::new();
    project.add_guest("meter");
    project.write("workflow.toml", std::fs::read(root().join("examples/meter/workflow.toml"))?);
    let [floor_seconds, floor_bytes, seconds, bytes] = Samples::take(rig.size(31, 1), || {
        let floor = process::measure(&project.command(&["--version"]), 0)?;
        let run = process::measure(&project.command(&["run", ".", "--json"]), 0)?;
        ensure!(run.json()?["usage"]["tokens"]["output"] == 5);
        Ok([floor.seconds, floor.peak_bytes, run.seconds, run.peak_bytes])
    })?
    .map(|samples| samples.median());
    let name = "A warm `stipend run` of `meter`";
    Ok([
        Row::time(name, seconds).floor(floor_seconds).target(Target::AtMost(30e-3)),
        Row::new(format!("{name}, peak memory"), Unit::Bytes, bytes).floor(floor_bytes).target(Target::AtMost(50e6)),
    ])
}
