//! Runs a well-behaved plugin and then one that never returns, and cancels the second.

use stipend::{Budget, Component, Event, Host, RunOptions, Task, Workflow};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let host = Host::in_memory()?;
    let meter = Component::new("meter", std::fs::read("examples/meter/meter.wasm")?);
    let runaway = Component::new("runaway", std::fs::read("examples/runaway/runaway.wasm")?);
    let workflow = Workflow::new("embed")
        .budget(Budget::new().attempts(5).output(10_000))
        .task("meter", Task::new(&meter))
        .task("runaway", Task::new(&runaway).after(["meter"]));

    let mut run = host.start(workflow, RunOptions::default()).await?;
    while let Some(event) = run.next_event().await {
        println!("{event:?}");
        if matches!(&event, Event::Started { task, .. } if &**task == "runaway") {
            run.control().cancel();
        }
    }
    let result = run.finish().await?;
    println!("{}: {} attempts, {} output tokens", result.status, result.usage.attempts, result.usage.output);
    Ok(())
}
