//! From a cancel until a guest that never yields is gone, beside a bare epoch interruption.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use stipend::{Event, Host, RunHandle, RunStatus};
use stipend_tests::guest_file;

use crate::{
    bare,
    report::{Row, Target},
    rig::{Rig, Samples, fresh, host, puppet, workflow},
};

fn steps() -> Value {
    json!([{ "progress": "spinning" }, "spin"])
}

pub(super) fn measure(rig: &Rig) -> Result<Vec<Row>> {
    let (count, others) = (rig.size(200, 2), rig.size(100, 3));
    let (host, bare) = (host().build()?, bare::Guest::load(&guest_file("puppet"))?);
    let cancel_one = || rig.runtime.block_on(async { cancel(spinning(&host, 1).await?, 1).await });

    let [floor, alone] = Samples::take(count, || Ok([rig.runtime.block_on(interrupt(&bare))?, cancel_one()?]))?;
    let crowd = rig.runtime.block_on(spinning(&host, others))?;
    let [crowded] = Samples::take(count, || Ok([cancel_one()?]))?;
    rig.runtime.block_on(cancel(crowd, others))?;

    let rows = [("alone".to_owned(), alone), (format!("among {others} others"), crowded)].map(|(company, samples)| {
        [(50, "median", Target::AtMost(1e-3)), (99, "p99", Target::AtMost(10e-3))].map(|(percent, name, target)| {
            Row::time(format!("Cancelling a spinning guest {company}, {name}"), samples.percentile(percent))
                .floor(floor.percentile(percent))
                .target(target)
        })
    });
    Ok(rows.into_iter().flatten().collect())
}

/// A run whose `guests` have all begun to spin.
async fn spinning(host: &Host, guests: usize) -> Result<RunHandle> {
    let task = puppet(steps());
    let workflow = (0..guests).fold(workflow(), |workflow, at| workflow.task(format!("t{at}"), task.clone()));
    let (mut run, mut begun) = (host.start(workflow.concurrency(guests as u32), fresh()).await?, 0);
    while begun < guests {
        begun += usize::from(matches!(run.next_event().await.context("a guest did not spin")?, Event::Progress { .. }));
    }
    Ok(run)
}

/// A run only ends once its guests are gone.
async fn cancel(run: RunHandle, guests: usize) -> Result<f64> {
    let began = Instant::now();
    run.control().cancel();
    let result = run.finish().await?;
    let seconds = began.elapsed().as_secs_f64();
    ensure!(result.status == RunStatus::Cancelled && result.usage.attempts == guests as u64);
    Ok(seconds)
}

async fn interrupt(bare: &bare::Guest) -> Result<f64> {
    let guest = bare.clone();
    let call = tokio::spawn(async move { guest.call(&steps().to_string()).await });
    bare.progressed.notified().await;
    let began = Instant::now();
    bare.interrupt();
    let ended = call.await?;
    let seconds = began.elapsed().as_secs_f64();
    ensure!(ended.is_err_and(|error| error.to_string().contains("wasm trap: interrupt")));
    Ok(seconds)
}
