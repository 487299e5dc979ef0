//! What a second core adds, in memory.

use std::{io, mem, thread};

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use stipend::Task;
use stipend_tests::guest;
use tokio::runtime::Runtime;

use crate::{
    report::{Row, Target, Unit},
    rig::{Rig, Samples, chain, host, run_together, timed, workflow},
};

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    if thread::available_parallelism()?.get() < 2 {
        return Ok(Vec::new());
    }
    let (runs, tasks) = (rig.size(64, 2), rig.size(200, 5));
    let on = |cores| {
        let confined = || confine(cores).and_then(|()| rates(runs, tasks, rig.size(7, 1)));
        thread::scope(|scope| scope.spawn(confined).join()).map_err(|_| anyhow!("the confined thread panicked"))?
    };
    let (one, two) = (on(1)?, on(2)?);
    let row = |work: &str, at: usize| {
        let name = format!("Attempts in memory on two cores beside one, {work}");
        Row::new(name, Unit::PerSecond, two[at]).floor(one[at]).target(Target::Gain(1.7))
    };
    Ok(vec![row(&format!("in {runs} runs"), 0), row("in one `each`", 1)])
}

/// Attempts a second in many chains at once, and as many in one batch, on a host and a runtime of their own.
fn rates(runs: usize, tasks: usize, samples: usize) -> Result<[f64; 2]> {
    let (runtime, host, noop) = (Runtime::new()?, host().build()?, Task::new(&guest("noop")));
    let (all, chained) = (runs * tasks, chain(&noop.clone().input(json!(7)), tasks));
    let batch = workflow().concurrency(256).task("all", noop.each(vec![json!(7); all]));
    let rate = |workflow, runs| {
        let (seconds, ran) = timed(|| runtime.block_on(run_together(&host, workflow, runs, all / runs)));
        ran.map(|()| all as f64 / seconds)
    };
    Ok(Samples::take(samples, || Ok([rate(&chained, runs)?, rate(&batch, 1)?]))?.map(|samples| samples.median()))
}

/// Keeps this thread, and those that it starts, to the first `cores` of the processors that it may use.
fn confine(cores: usize) -> Result<()> {
    const BYTES: usize = size_of::<libc::cpu_set_t>();
    // SAFETY: all zeros is an empty set, the size is the set's own, and every index is below `CPU_SETSIZE`.
    let is_confined = unsafe {
        let (mut allowed, mut chosen): (libc::cpu_set_t, libc::cpu_set_t) = (mem::zeroed(), mem::zeroed());
        libc::sched_getaffinity(0, BYTES, &mut allowed);
        let usable = (0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &allowed));
        usable.take(cores).for_each(|cpu| libc::CPU_SET(cpu, &mut chosen));
        libc::sched_setaffinity(0, BYTES, &chosen) == 0
    };
    ensure!(is_confined, io::Error::last_os_error());
    Ok(())
}
