//! The project that `stipend new` writes, in one language.

use std::fs;

use anyhow::{Result, ensure};
use rusqlite::Connection;
use serde_json::{Map, json};
use stipend::{Component, Host, Task};
use stipend_tests::Project;

use super::wide::{self, Case};
use crate::{
    bare, process,
    report::{Row, Target, Unit},
    rig::{Rig, Samples, workflow},
};

pub(super) const ALL: [&str; 6] = ["rust", "python", "js", "ts", "go", "c"];

const INPUT: &str = r#"{"name":"world"}"#;
const COMPONENT: &str = "hello/task.wasm";

pub(super) fn measure(rig: &Rig, language: &str) -> Result<Vec<Row>> {
    let project = Project::on_sqlite();
    let stipend = |arguments: &[&str]| process::measure(&project.command(arguments), 0);
    stipend(&["new", "hello", "--lang", language])?;
    let build = stipend(&["build", "hello"])?.seconds;
    let bytes = fs::metadata(project.path(COMPONENT))?.len();

    // Tools come from the shared cache, and compiled code from one that starts empty.
    let compile = stipend(&["inspect", COMPONENT, "--cache-dir", "cache"])?.seconds;
    let [warm] = Samples::take(rig.size(11, 1), || {
        let run = stipend(&["run", "hello", "--json", "--cache-dir", "cache"])?;
        ensure!(run.json()?["tasks"]["greet"]["output"]["greeting"] == "Hello, world!");
        Ok([run.seconds])
    })?;
    let (floor, attempt) = attempt(rig, &project)?;

    let is_interpreted = matches!(language, "python" | "js" | "ts");
    let target = |seconds| is_interpreted.then_some(Target::AtMost(seconds));
    let rows = [
        Row::new(format!("{language}: size"), Unit::Bytes, bytes as f64),
        Row::time(format!("{language}: build"), build),
        Row::time(format!("{language}: first compile"), compile),
        Row::time(format!("{language}: a warm `stipend run`"), warm.median()).target(target(150e-3)),
        Row::time(format!("{language}: a fresh attempt in memory"), attempt).floor(floor).target(target(2e-3)),
        Row::new(format!("{language}: copies compiled or stored for 3 tasks"), Unit::Count, copies(&project, bytes)?)
            .target(Target::AtMost(1.0)),
    ];
    Ok(rows.into_iter().chain(batch(rig, &project, language)?).collect())
}

/// A batch of the task through each interface, at two sizes.
fn batch(rig: &Rig, project: &Project, language: &str) -> Result<Vec<Row>> {
    let (bytes, name) = (fs::read(project.path(COMPONENT))?, format!("{language}: a batch of {{}}"));
    let case = Case::new(&name, 100, |stage, count| {
        let task = json!({ "component": "hello.wasm", "each": vec![json!({ "name": "world" }); count] });
        vec![stage.run(json!({ "tasks": { "greet": task } })).gives("/usage/tokens/output", 5 * count)]
    });
    let case = case.cache(project.path("cache")).after(move |stage, _| {
        stage.project.write("hello.wasm", &bytes);
        Ok(())
    });
    wide::measure(rig, &case)
}

/// The seconds of a bare call, and of an attempt.
fn attempt(rig: &Rig, project: &Project) -> Result<(f64, f64)> {
    let (count, file) = (rig.size(200, 3), project.path(COMPONENT));
    let (host, bare) = (Host::builder().cache(project.path("cache/compiled")).build()?, bare::Guest::load(&file)?);
    let task = Task::new(&Component::from_file(&file)?).each(vec![stipend::Json::parse(INPUT)?; count]);
    let (output, _) = rig.runtime.block_on(bare.call(INPUT))?;
    let [floor, attempt] = Samples::take(rig.size(5, 1), || {
        let floor = rig.runtime.block_on(bare.clone().repeat(count, INPUT, &output))?;
        let (seconds, result) = rig.run(&host, workflow().concurrency(1).task("greet", task.clone()))?;
        ensure!(result.usage.output == 5 * count as u128);
        Ok([floor, seconds / count as f64])
    })?;
    Ok((floor.median(), attempt.median()))
}

/// How often the ledger or the cache has the component, once three tasks have named it by three names.
fn copies(project: &Project, bytes: u64) -> Result<f64> {
    let mut tasks = Map::new();
    for key in ["a", "b", "c"] {
        fs::copy(project.path(COMPONENT), project.path(format!("{key}.wasm")))?;
        tasks.insert(key.into(), json!({ "component": format!("{key}.wasm"), "input": { "name": key } }));
    }
    project.write_toml("three.toml", &json!({ "tasks": tasks }));
    process::measure(&project.command(&["run", "three.toml", "--cache-dir", "cache"]), 0)?;
    let query = "SELECT count(*) FROM blobs WHERE length(bytes) = ?";
    let stored: u32 =
        Connection::open(project.path("ledger.db"))?.query_one(query, [bytes as i64], |row| row.get(0))?;
    let compiled = project.path("cache/compiled").read_dir()?.count() as u32;
    ensure!(stored > 0 && compiled > 0, "the component is not in both the ledger and the cache");
    Ok(stored.max(compiled).into())
}
