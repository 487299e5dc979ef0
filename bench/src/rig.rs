//! What every group shares: a runtime, sizes, hosts and samples.

use std::{path::PathBuf, time::Instant};

use anyhow::{Result, ensure};
use serde_json::Value;
use stipend::{Budget, Host, HostBuilder, RunOptions, RunResult, RunStatus, Task, Workflow};
use stipend_tests::{cache, guest};
use tokio::{
    runtime::{Builder, Runtime},
    task::JoinSet,
};

use crate::peers::Peers;

pub(crate) struct Rig {
    pub(crate) runtime: Runtime,
    /// One thread for all clients of a server, which leaves the server most of the machine.
    pub(crate) clients: Runtime,
    pub(crate) peers: Option<Peers>,
    smoke: bool,
}

impl Rig {
    pub(crate) fn new(smoke: bool, peers: Option<PathBuf>) -> Result<Self> {
        let clients = Builder::new_current_thread().enable_all().build()?;
        Ok(Self { runtime: Runtime::new()?, clients, peers: peers.map(Peers), smoke })
    }

    /// `full`, or under `--smoke` `tiny`.
    pub(crate) fn size(&self, full: usize, tiny: usize) -> usize {
        if self.smoke { tiny } else { full }
    }

    /// Runs a workflow that must end as done, and returns the seconds that it took with its result.
    pub(crate) fn run(&self, host: &Host, workflow: Workflow) -> Result<(f64, RunResult)> {
        let (seconds, result) = timed(|| self.runtime.block_on(run_to_end(host, workflow)));
        Ok((seconds, result?))
    }
}

pub(crate) async fn run_to_end(host: &Host, workflow: Workflow) -> Result<RunResult> {
    done(host.run(workflow, fresh()).await?)
}

pub(crate) fn done(result: RunResult) -> Result<RunResult> {
    ensure!(result.status == RunStatus::Done, "the run is {}: {:?}", result.status, result.errors);
    Ok(result)
}

pub(crate) fn fresh() -> RunOptions {
    RunOptions { new: true, ..RunOptions::default() }
}

/// A host that shares its compiled code with the binary.
pub(crate) fn host() -> HostBuilder {
    Host::builder().cache(cache().join("compiled"))
}

/// A workflow with limits that are checked all the time and never reached.
pub(crate) fn workflow() -> Workflow {
    let budget = Budget::new().attempts(1 << 40).input(1 << 40).output(1 << 40);
    Workflow::new("bench").budget(budget)
}

pub(crate) fn puppet(steps: Value) -> Task {
    Task::new(&guest("puppet")).input(steps)
}

/// `length` tasks called `t0`, `t1` and so on, each after the one before it.
pub(crate) fn chain(task: &Task, length: usize) -> Workflow {
    (0..length).fold(workflow(), |workflow, at| {
        workflow.task(format!("t{at}"), task.clone().after(at.checked_sub(1).map(|before| format!("t{before}"))))
    })
}

/// `count` runs of `workflow` at once, each of which must make `attempts`.
pub(crate) async fn run_together(host: &Host, workflow: &Workflow, count: usize, attempts: usize) -> Result<()> {
    let mut runs = JoinSet::new();
    for _ in 0..count {
        let (host, workflow) = (host.clone(), workflow.clone());
        runs.spawn(async move { run_to_end(&host, workflow).await });
    }
    for result in runs.join_all().await {
        ensure!(result?.usage.attempts == attempts as u64, "a run did not make its {attempts} attempts");
    }
    Ok(())
}

pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let began = Instant::now();
    let value = work();
    (began.elapsed().as_secs_f64(), value)
}

pub(crate) struct Samples(Vec<f64>);

impl Samples {
    /// Takes `count` samples of each of `N` figures, after one round that warms up. The figures take
    /// turns, so that a slow spell of the machine touches a figure and its floor alike.
    pub(crate) fn take<const N: usize>(count: usize, mut round: impl FnMut() -> Result<[f64; N]>) -> Result<[Self; N]> {
        round()?;
        let rounds = (0..count).map(|_| round()).collect::<Result<Vec<_>>>()?;
        Ok(std::array::from_fn(|figure| rounds.iter().map(|round| round[figure]).collect()))
    }

    pub(crate) fn median(&self) -> f64 {
        self.percentile(50)
    }

    pub(crate) fn percentile(&self, percent: usize) -> f64 {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }
}

impl FromIterator<f64> for Samples {
    fn from_iter<I: IntoIterator<Item = f64>>(samples: I) -> Self {
        let mut sorted: Vec<f64> = samples.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        Self(sorted)
    }
}
