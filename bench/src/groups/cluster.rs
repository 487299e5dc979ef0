//! Several processes on one PostgreSQL: what one account's totals cost them, and what a worker costs.

use std::{thread, time::Duration};

use anyhow::Result;
use stipend_tests::{
    Project,
    services::{Nats, Postgres},
};

use crate::{
    load,
    report::{Row, Unit},
    rig::{Rig, timed},
    server::{DONE, Server, memory_bytes},
};

struct Cluster {
    project: Project,
    database: Postgres,
}

impl Cluster {
    fn start() -> Self {
        let database = Postgres::start(true);
        Self { project: Project::on(database.url("bench")), database }
    }

    fn number(&self, query: &str) -> Result<f64> {
        Ok(self.database.sql(query).parse()?)
    }

    /// Only a transaction that writes or locks takes an ID, so this counts those.
    fn commits(&self) -> Result<f64> {
        self.number("SELECT txid_snapshot_xmax(txid_current_snapshot())")
    }

    /// Those of stipend alone.
    fn connections(&self) -> Result<f64> {
        self.number("SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'client backend' AND application_name <> 'psql'")
    }
}

pub(super) fn accounts(rig: &Rig) -> Result<Vec<Row>> {
    let (cluster, clients) = (Cluster::start(), rig.size(32, 2));
    let time = Duration::from_millis(rig.size(3_000, 50) as u64);
    let rates = |calls: &[load::Call]| -> Result<[f64; 2]> {
        let before = cluster.commits()?;
        let (seconds, runs) = timed(|| rig.clients.block_on(load::flood(calls, DONE, clients, time)));
        Ok([(cluster.commits()? - before) / seconds, runs?])
    };

    let (mut servers, mut together, mut apart, mut rows) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for processes in [1, 2, 4] {
        while servers.len() < processes {
            let server = Server::start(rig, &cluster.project, cluster.project.command(&["serve"]));
            together.push(server.tenant("shared", 256, "1")?.one_task_run()?);
            apart.push(server.tenant(&format!("own{}", servers.len()), 256, "1")?.one_task_run()?);
            servers.push(server);
        }
        let (together, apart) = (rates(&together)?, rates(&apart)?);
        rows.extend(["Commits", "One-task runs"].into_iter().enumerate().map(|(at, what)| {
            let name = format!("{what} under one account on PostgreSQL, processes: {processes}");
            Row::new(name, Unit::PerSecond, together[at]).floor(apart[at])
        }));
    }
    Ok(rows)
}

pub(super) fn worker(rig: &Rig) -> Result<Vec<Row>> {
    let (cluster, nats) = (Cluster::start(), Nats::start());
    let (clients, time) = (rig.size(32, 2), Duration::from_millis(rig.size(3_000, 50) as u64));
    let server = Server::start(rig, &cluster.project, cluster.project.command(&["serve", "--nats", &nats.url()]));
    let tenant = server.tenant("acme", 256, "1")?;
    let worker = cluster.project.start(&["worker", "--nats", &nats.url()]);
    let call = [tenant.one_task_run()?];
    let memory = memory_bytes(worker.id())?;
    let latency = rig.clients.block_on(load::series(&call[0], DONE, rig.size(200, 2), Duration::from_millis(5)))?;
    let rate = rig.clients.block_on(load::flood(&call, DONE, clients, time))?;

    // The server's connections are those that outlast the worker. PostgreSQL takes a moment to see one close.
    let with_worker = cluster.connections()?;
    worker.crash();
    thread::sleep(Duration::from_millis(500));
    let connections = with_worker - cluster.connections()?;
    let name = "A one-task run through NATS and a worker";
    Ok(vec![
        Row::time(format!("{name}, from POST to result, median"), latency.median()),
        Row::time(format!("{name}, from POST to result, p99"), latency.percentile(99)),
        Row::new(format!("{name}, {clients} in flight"), Unit::PerSecond, rate),
        Row::new("A worker's memory, idle after one run", Unit::Bytes, memory),
        Row::new("A worker's connections to PostgreSQL, after that load", Unit::Count, connections),
    ])
}
