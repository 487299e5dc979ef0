//! Durable tasks in a chain, in many runs and in a batch, beside DBOS and Temporal on the same kind of database.

use anyhow::{Result, ensure};
use serde_json::json;
use stipend::{Host, Task};
use stipend_tests::{Project, guest, services::Postgres};

use crate::{
    bare, fsyncs,
    report::{Peer, Row, Target, Unit, many},
    rig::{Rig, Samples, chain, host, run_together, timed, workflow},
};

/// One for each task, and a few for the run's start and for SQLite's checkpoints.
const ONE_FSYNC: Target = Target::AtMost(1.05);
const BATCH_CONCURRENCY: usize = 256;

struct Sizes {
    chain: usize,
    runs: usize,
    tasks: usize,
    batch: usize,
}

impl Sizes {
    fn of(rig: &Rig) -> Self {
        Self { chain: rig.size(1_000, 10), runs: rig.size(64, 4), tasks: rig.size(20, 3), batch: rig.size(100_000, 30) }
    }
}

pub(super) fn sqlite(rig: &Rig) -> Result<Vec<Row>> {
    let (project, sizes) = (Project::on_sqlite(), Sizes::of(rig));
    let (host, bare) =
        (host().ledger(project.path("ledger.db")).build()?, bare::Database::create(&project.path("bare.db"))?);
    let [floor_seconds, floor_fsyncs, seconds, fsyncs] = Samples::take(rig.size(5, 1), || {
        let (floor_seconds, floor_fsyncs) = bare.commit(sizes.chain)?;
        let (fsyncs, seconds) = fsyncs::during(|| chained(rig, &host, sizes.chain));
        Ok([floor_seconds, floor_fsyncs, seconds?, fsyncs / sizes.chain as f64])
    })?
    .map(|samples| samples.median());
    let [runs, batch] = in_flight(rig, &host, &sizes, "SQLite")?;
    drop(host);

    let [chain_peers, run_peers, batch_peers] = peers(rig, &sizes, None)?;
    let name = format!("A durable task in a chain of {}, SQLite", many(sizes.chain));
    Ok(vec![
        Row::time(&name, seconds).floor(floor_seconds).target(Target::Ratio(1.5)).beside(chain_peers, 2.0),
        Row::new(format!("{name}, fsyncs"), Unit::Count, fsyncs).floor(floor_fsyncs).target(ONE_FSYNC),
        runs.beside(run_peers, 20.0),
        batch.beside(batch_peers, 20.0),
    ])
}

pub(super) fn postgres(rig: &Rig) -> Result<Vec<Row>> {
    let (database, sizes) = (Postgres::start(true), Sizes::of(rig));
    let host = host().ledger(database.url("bench")).build()?;
    let [seconds] = Samples::take(rig.size(3, 1), || Ok([chained(rig, &host, sizes.chain)?]))?;
    let [runs, batch] = in_flight(rig, &host, &sizes, "PostgreSQL")?;
    drop(host);

    let [chain_peers, run_peers, batch_peers] = peers(rig, &sizes, Some(&database.database()))?;
    let name = format!("A durable task in a chain of {}, PostgreSQL", many(sizes.chain));
    let chained = Row::time(name, seconds.median()).beside(chain_peers, 2.0);
    Ok(vec![chained, runs.beside(run_peers, 5.0), batch.beside(batch_peers, 5.0)])
}

fn noop() -> Task {
    Task::new(&guest("noop"))
}

/// The seconds of each task in a chain.
fn chained(rig: &Rig, host: &Host, length: usize) -> Result<f64> {
    let (seconds, result) = rig.run(host, chain(&noop().input(json!(7)), length))?;
    let stored = rig.runtime.block_on(host.status(&*result.run))?;
    ensure!(stored.usage.attempts == length as u64 && stored.tasks.values().all(|task| task.output.is_some()));
    Ok(seconds / length as f64)
}

fn in_flight(rig: &Rig, host: &Host, sizes: &Sizes, ledger: &str) -> Result<[Row; 2]> {
    let &Sizes { runs, tasks, batch, .. } = sizes;
    let short = chain(&noop().input(json!(7)), tasks);
    let [together] = Samples::take(rig.size(7, 1), || {
        let (seconds, ran) = timed(|| rig.runtime.block_on(run_together(host, &short, runs, tasks)));
        ran.map(|()| [(runs * tasks) as f64 / seconds])
    })?;

    let items: Vec<_> = (0..batch).map(|item| json!(item)).collect();
    let all = workflow().concurrency(BATCH_CONCURRENCY as u32).task("all", noop().each(items.clone()));
    let (seconds, result) = rig.run(host, all)?;
    let (_, stored) = rig.runtime.block_on(host.output(&*result.run, "all"))?;
    ensure!(stored == Some(json!(items).into()), "the ledger does not have every element's output");
    Ok([
        Row::new(format!("Tasks of {runs} runs of {tasks} at once, {ledger}"), Unit::PerSecond, together.median()),
        Row::new(format!("Tasks of an `each` over {}, {ledger}", many(batch)), Unit::PerSecond, batch as f64 / seconds),
    ])
}

/// For the chain, the runs and the batch. Where a peer would take minutes it does less, and its name says so.
fn peers(rig: &Rig, sizes: &Sizes, postgres: Option<&str>) -> Result<[Vec<Peer>; 3]> {
    let mut all: [Vec<Peer>; 3] = Default::default();
    let Some(peers) = &rig.peers else {
        return Ok(all);
    };
    let works = |chain, batch| [[1, chain, 1], [sizes.runs, sizes.tasks, 1], [1, batch, BATCH_CONCURRENCY]];
    let whole = works(sizes.chain, sizes.batch);

    let dbos = works(sizes.chain, rig.size(2_048, 20));
    let mut measured = vec![(dbos, peers.dbos(postgres, &dbos)?)];
    if postgres.is_none() {
        let temporal = works(rig.size(200, 5), rig.size(512, 20));
        measured.push((temporal, peers.temporal(&temporal)?));
    }
    for (works, figures) in measured {
        ensure!(!figures.is_empty() && figures.len() % works.len() == 0, "a driver left out some work");
        for (at, figures) in figures.chunks(figures.len() / works.len()).enumerate() {
            let less = if works[at] == whole[at] { String::new() } else { format!(" (of {})", many(works[at][1])) };
            all[at].extend(figures.iter().map(|peer| Peer { name: peer.name.clone() + &less, ..*peer }));
        }
    }
    // The chain's row is a time.
    all[0].iter_mut().for_each(|peer| peer.figure = peer.figure.recip());
    Ok(all)
}
