//! A durable `each` through the command line, and how it grows.

use anyhow::{Result, ensure};
use serde_json::json;
use stipend_tests::Project;

use crate::{
    process::{self, Measured},
    report::{IN_PROPORTION, Row, Target, Unit, many},
    rig::Rig,
};

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let count = rig.size(100_000, 30);
    let (small, large) = (batch(count)?, batch(10 * count)?);
    let [name, larger] = [count, 10 * count].map(|count| format!("`each` over {} at concurrency 256", many(count)));
    Ok(vec![
        Row::new(format!("{name}, attempts"), Unit::PerSecond, count as f64 / small.seconds)
            .target(Target::AtLeast(20_000.0)),
        Row::new(format!("{name}, peak memory"), Unit::Bytes, small.peak_bytes).target(Target::AtMost(300e6)),
        Row::new(format!("{larger}, attempts"), Unit::PerSecond, 10.0 * count as f64 / large.seconds),
        Row::time("Its time, beside 10 times the smaller's", large.seconds)
            .floor(10.0 * small.seconds)
            .target(IN_PROPORTION),
        Row::new("Its peak memory, beside 10 times the smaller's", Unit::Bytes, large.peak_bytes)
            .floor(10.0 * small.peak_bytes)
            .target(IN_PROPORTION),
    ])
}

fn batch(count: usize) -> Result<Measured> {
    let (project, rows) =
        (Project::on_sqlite(), (0..count).map(|row| format!("{{\"row\":{row}}}\n")).collect::<String>());
    let task = json!({ "component": "noop.wasm", "each": "input" });
    project.add_guest("noop");
    project.write("rows.jsonl", &rows);
    project.write_toml(
        "workflow.toml",
        &json!({ "concurrency": 256, "budget": { "attempts": count }, "tasks": { "rows": task } }),
    );
    // Compiles the guest, if no earlier run has.
    process::measure(&project.command(&["check", "."]), 0)?;
    let run =
        process::measure(&project.command(&["run", ".", "--id", "batch", "--input", "rows.jsonl", "--quiet"]), 0)?;
    let output = process::measure(&project.command(&["output", "batch", "rows", "--jsonl"]), 0)?;
    ensure!(output.stdout == rows, "the ledger does not have every row's output");
    Ok(run)
}
