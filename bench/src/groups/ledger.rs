//! Looking at and resuming a large run.

use anyhow::{Result, ensure};
use stipend::{Budget, ResumeOptions, RunOptions, Task, Workflow};
use stipend_tests::{Project, guest};

use crate::{
    process,
    report::{Row, Target, Unit, many},
    rig::{Rig, Samples, host, timed},
};

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (project, count, samples) = (Project::on_sqlite(), rig.size(100_000, 20), rig.size(3, 1));
    let open = || host().ledger(project.path("ledger.db")).build();

    // The budget stops the run short of its last tasks, which have another component. Each resume
    // allows one more of them: the warm-up, the samples, and the one whose compilations are counted.
    let (early, late, left) = (Task::new(&guest("noop")), Task::new(&guest("meter")), samples + 2);
    let mut allowed = (count - left) as u64;
    let tasks = (0..count).map(|at| (format!("t{at}"), if at < count - left { early.clone() } else { late.clone() }));
    let large = Workflow::new("large").concurrency(256).budget(Budget::new().attempts(allowed));
    let large = tasks.fold(large, |workflow, (key, task)| workflow.task(key, task));
    rig.runtime.block_on(open()?.run(large, RunOptions { id: Some("large".into()), ..RunOptions::default() }))?;

    let [status] = Samples::take(samples, || {
        let looked = process::measure(&project.command(&["status", "large", "--json"]), 0)?;
        let result = looked.json()?;
        ensure!(result["usage"]["attempts"] == allowed);
        ensure!(result["tasks"].as_object().is_some_and(|tasks| tasks.len() == count));
        Ok([looked.seconds])
    })?;
    let [resume] = Samples::take(samples, || {
        allowed += 1;
        let options = ResumeOptions { budget: Budget::new().attempts(allowed), ..ResumeOptions::default() };
        let (seconds, run) = timed(|| rig.runtime.block_on(open()?.resume("large", options)));
        ensure!(rig.runtime.block_on(run?.finish())?.usage.attempts == allowed);
        Ok([seconds])
    })?;
    process::measure(&project.command(&["resume", "large", "--budget", "attempts=none", "--cache-dir", "empty"]), 0)?;
    let loaded = project.path("empty/compiled").read_dir()?.count() as f64;

    let (run, second) = (format!("a run of {} tasks", many(count)), Target::AtMost(1.0));
    Ok(vec![
        Row::time(format!("`status --json` of {run}"), status.median()).target(second),
        Row::time(format!("The start of a resume of {run}"), resume.median()).target(second),
        Row::new("Components that it loads, of 2 with 1 unfinished", Unit::Count, loaded).target(Target::AtMost(1.0)),
    ])
}
