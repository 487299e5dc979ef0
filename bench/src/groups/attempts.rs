//! An attempt, a report and plain computing in memory, beside bare wasmtime on the same guests.

use anyhow::{Result, ensure};
use serde_json::json;
use stipend::{Host, RunResult, Task};
use stipend_tests::{guest, guest_file};

use crate::{
    bare,
    report::{Row, Target, many},
    rig::{Rig, Samples, chain, host, puppet, run_to_end, timed, workflow},
};

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let host = host().build()?;
    let mut rows = attempts(rig, &host)?;
    rows.extend([reports(rig, &host)?, computing(rig, &host)?]);
    Ok(rows)
}

fn attempts(rig: &Rig, host: &Host) -> Result<Vec<Row>> {
    let (count, runs) = (rig.size(10_000, 20), rig.size(1_000, 3));
    let (noop, bare) = (Task::new(&guest("noop")), bare::Guest::load(&guest_file("noop"))?);
    let echoed = |result: &RunResult, task: &str| result.output(task).is_some_and(|output| output.as_str() == "7");
    let (task, items) = (noop.clone().input(json!(7)), vec![json!(7); count]);

    let [floor, chained, element, whole] = Samples::take(rig.size(9, 1), || {
        // On a worker, as attempts are.
        let floor = rig.runtime.block_on(rig.runtime.spawn(bare.clone().repeat(count, "7", "7")))??;

        let (chained, result) = rig.run(host, chain(&task, count))?;
        ensure!(result.usage.attempts == count as u64 && result.tasks.keys().all(|key| echoed(&result, key)));

        let (each, result) = rig.run(host, workflow().concurrency(1).task("all", noop.clone().each(items.clone())))?;
        ensure!(result.usage.attempts == count as u64 && result.output("all") == Some(&json!(items).into()));

        let (host, one) = (host.clone(), chain(&task, 1));
        let one_by_one = async move {
            for _ in 0..runs {
                ensure!(echoed(&run_to_end(&host, one.clone()).await?, "t0"));
            }
            Ok(())
        };
        let (whole, ran) = timed(|| rig.runtime.block_on(rig.runtime.spawn(one_by_one)));
        ran??;
        Ok([floor, chained / count as f64, each / count as f64, whole / runs as f64])
    })?
    .map(|samples| samples.median());

    let extism = rig.peers.as_ref().map(|peers| peers.extism(rig.size(500, 10))).transpose()?.unwrap_or_default();
    Ok(vec![
        Row::time("An attempt in memory, in a chain", chained)
            .floor(floor)
            .target(Target::Ratio(2.0))
            .beside(extism, 10.0),
        Row::time("An attempt in memory, in an `each` at concurrency 1", element)
            .floor(floor)
            .target(Target::Ratio(2.0)),
        Row::time("A whole run of one task in memory", whole).floor(floor),
    ])
}

fn reports(rig: &Rig, host: &Host) -> Result<Row> {
    let count = rig.size(1_000_000, 100) as u64;
    let steps = json!([{ "repeat": { "times": count, "steps": [{ "report": { "input": 2, "output": 1 } }] } }]);
    let bare = bare::Guest::load(&guest_file("puppet"))?;
    let [floor, report] = Samples::take(rig.size(7, 1), || {
        let (floor, called) = timed(|| rig.runtime.block_on(bare.call(&steps.to_string())));
        let (seconds, result) = rig.run(host, workflow().task("report", puppet(steps.clone())))?;
        ensure!(called?.1 == count && result.usage.output == count.into());
        Ok([floor, seconds])
    })?
    .map(|samples| samples.median() / count as f64);
    Ok(Row::time("`report-usage`, with the guest's loop", report).floor(floor).target(Target::AtMost(250e-9)))
}

fn computing(rig: &Rig, host: &Host) -> Result<Row> {
    let rounds = rig.size(100_000_000, 1_000);
    let (steps, bare) = (json!([{ "compute": rounds }]), bare::Guest::load(&guest_file("puppet"))?);
    let [floor, seconds] = Samples::take(rig.size(11, 1), || {
        let (floor, called) = timed(|| rig.runtime.block_on(bare.call(&steps.to_string())));
        called?;
        Ok([floor, rig.run(host, workflow().task("compute", puppet(steps.clone())))?.0])
    })?;
    let name = format!("A guest that only computes, {} rounds", many(rounds));
    Ok(Row::time(name, seconds.median()).floor(floor.median()).target(Target::Ratio(1.03)))
}
