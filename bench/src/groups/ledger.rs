//! Looking at and resuming a large run, and looking at a large ledger.

use anyhow::{Result, ensure};
use rusqlite::Connection;
use serde_json::{Value, json};
use stipend::{AccountChange, Budget, ResumeOptions, RunOptions, Task, Workflow};
use stipend_tests::{Project, guest};

use crate::{
    process,
    report::{Row, Target, Unit, many},
    rig::{Rig, Samples, done, fresh, host, puppet, timed, workflow},
};

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    Ok(large_run(rig)?.into_iter().chain(many_charges(rig)?).collect())
}

/// The median time of a command whose JSON must pass `is_right`.
fn look(rig: &Rig, project: &Project, arguments: &[&str], is_right: impl Fn(&Value) -> bool) -> Result<f64> {
    let [seconds] = Samples::take(rig.size(3, 1), || {
        let looked = process::measure(&project.command(&[arguments, &["--json"]].concat()), 0)?;
        ensure!(is_right(&looked.json()?), "{arguments:?} printed {:.500}", looked.stdout);
        Ok([looked.seconds])
    })?;
    Ok(seconds.median())
}

fn large_run(rig: &Rig) -> Result<[Row; 3]> {
    let (project, count, samples) = (Project::new(), rig.size(100_000, 20), rig.size(3, 1));
    let open = || host().ledger(project.path("ledger.db")).build();

    // The budget stops the run short of its last tasks, which have another component. Each resume
    // allows one more of them: the warm-up, the samples, and the one whose compilations are counted.
    let (early, late, left) = (Task::new(&guest("noop")), Task::new(&guest("meter")), samples + 2);
    let mut allowed = (count - left) as u64;
    let tasks = (0..count).map(|at| (format!("t{at}"), if at < count - left { early.clone() } else { late.clone() }));
    let large = Workflow::new("large").concurrency(256).budget(Budget::new().attempts(allowed));
    let large = tasks.fold(large, |workflow, (key, task)| workflow.task(key, task));
    rig.runtime.block_on(open()?.run(large, RunOptions { id: Some("large".into()), ..RunOptions::default() }))?;

    let status = look(rig, &project, &["status", "large"], |result| {
        result["usage"]["attempts"] == allowed && result["tasks"].as_object().is_some_and(|tasks| tasks.len() == count)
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
    Ok([
        Row::time(format!("`status --json` of {run}"), status).target(second),
        Row::time(format!("The start of a resume of {run}"), resume.median()).target(second),
        Row::new("Components that it loads, of 2 with 1 unfinished", Unit::Count, loaded).target(Target::AtMost(1.0)),
    ])
}

fn many_charges(rig: &Rig) -> Result<[Row; 3]> {
    const TASKS: usize = 10;
    const MODELS: usize = 100;
    let (project, runs) = (Project::new(), rig.size(1_000, 2));
    let reports = runs * TASKS * MODELS;

    // What one task reports for one model is a charge of its own.
    let report = |model| json!({ "report": { "output": 1, "cost": 1000, "model": format!("m{model}") } });
    let task = puppet((0..MODELS).map(report).collect());
    let spender = (0..TASKS).fold(workflow(), |workflow, at| workflow.task(format!("t{at}"), task.clone()));
    let host = host().ledger(project.path("ledger.db")).build()?;
    rig.runtime.block_on(async {
        host.set_account("acme", AccountChange::default()).await?;
        for _ in 0..runs {
            done(host.run(spender.clone(), RunOptions { account: "acme".into(), ..fresh() }).await?)?;
        }
        anyhow::Ok(())
    })?;
    drop(host);
    let charges: u32 =
        Connection::open(project.path("ledger.db"))?.query_one("SELECT count(*) FROM charges", [], |row| row.get(0))?;
    ensure!(charges as usize >= reports, "the ledger has only {charges} charges");

    let list = look(rig, &project, &["list"], |list| list.as_array().is_some_and(|list| list.len() == runs.min(20)))?;
    let show = look(rig, &project, &["account", "show", "acme"], |show| show["usage"]["tokens"]["output"] == reports)?;
    let usage = look(rig, &project, &["account", "usage", "acme"], |sum| sum["total"]["tokens"]["output"] == reports)?;
    let row = |command: &str, seconds| Row::time(format!("`{command}` over {} charges", many(reports)), seconds);
    let quick = Target::AtMost(50e-3);
    Ok([row("list", list).target(quick), row("account show", show).target(quick), row("account usage", usage)])
}
