//! A large input and large graphs, through the command line.

use anyhow::{Result, ensure};
use serde_json::{Map, Value, json};
use stipend_tests::Project;

use crate::{
    process,
    report::{Row, Unit, many},
    rig::Rig,
};

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (bytes, count) = (rig.size(10_000_000, 10_000), rig.size(10_000, 10));
    let (key, small) = (|at: usize| format!("t{at}"), json!(7));
    let deep = (0..count).map(|at| at.checked_sub(1).map(key).into_iter().collect());
    let wide = (0..count).map(|at| if at == count - 1 { (0..at).map(key).collect() } else { Vec::new() });
    let rows = [
        run(&format!("An input of {} MB, in and out", bytes as f64 / 1e6), [Vec::new()], &json!("x".repeat(bytes)))?,
        run(&format!("A graph of {} tasks in one chain", many(count)), deep, &small)?,
        run(&format!("A graph of {} tasks, the last after all the others", many(count)), wide, &small)?,
    ];
    Ok(rows.into_iter().flatten().collect())
}

/// Runs one task for each list of dependencies in `graph`. Each must return the run's `input`.
fn run(name: &str, graph: impl IntoIterator<Item = Vec<String>>, input: &Value) -> Result<[Row; 2]> {
    let task =
        |(at, after)| (format!("t{at}"), json!({ "component": "noop.wasm", "input_from": "input", "after": after }));
    let (project, tasks) = (Project::new(), graph.into_iter().enumerate().map(task).collect::<Map<_, _>>());
    project.add_guest("noop");
    project.write("input.json", input.to_string());
    project.write_toml("workflow.toml", &json!({ "tasks": tasks }));
    // Compiles the guest, if no earlier run has.
    process::measure(&project.command(&["check", "."]), 0)?;
    let run = process::measure(&project.command(&["run", ".", "--input", "input.json", "--json", "--quiet"]), 0)?;
    let result = run.json()?;
    ensure!(tasks.keys().all(|key| result["tasks"][key]["output"] == *input), "a task lacks its output");
    Ok([Row::time(name, run.seconds), Row::new(format!("{name}, peak memory"), Unit::Bytes, run.peak_bytes)])
}
