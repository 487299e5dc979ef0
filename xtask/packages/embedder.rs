//! The program of a crate outside the project. It runs the component that `stipend new` makes, and prints its output.

use anyhow::Context;
use stipend::{Budget, Component, Host, Json, RunOptions, RunStatus, Task, Workflow};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let path = std::env::args_os().nth(1).context("name a component")?;
    let task = Task::new(&Component::new("greeter", std::fs::read(path)?)).input(Json::parse(r#"{"name": "world"}"#)?);
    let workflow = Workflow::new("outside").budget(Budget::new().attempts(1)).task("greet", task);
    let result = Host::in_memory()?.start(workflow, RunOptions::default()).await?.finish().await?;
    anyhow::ensure!((result.status, result.usage.output) == (RunStatus::Done, 5), "{result:?}");
    println!("{}", result.output("greet").context("no output")?);
    Ok(())
}
