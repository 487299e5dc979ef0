use std::time::Duration;

use anyhow::Result;
use stipend::{LogLine, Stream, printable};

use crate::{context::Context, show};

const FOLLOW_POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(crate) struct Logs {
    /// The run's ID
    id: String,
    /// Only this task, or one element of it, like rows[3]
    task: Option<String>,
    /// Go on printing until the run ends
    #[arg(long, short)]
    follow: bool,
    /// Print each entry as a line of JSON
    #[arg(long)]
    jsonl: bool,
}

impl Logs {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (host, id) = (context.backend()?, context.run_id(&self.id));
        if let Some(task) = &self.task {
            // Refuses a mistyped key, which would otherwise look like an empty log.
            host.output(&id, task).await?;
        }
        let is_wanted = |line: &&LogLine| {
            self.task.as_ref().is_none_or(|task| {
                line.task.strip_prefix(task).is_some_and(|rest| rest.is_empty() || rest.starts_with(['[', '/']))
            })
        };
        let mut after = 0;
        loop {
            let (page, is_live) = host.logs(&id, after).await?;
            page.iter()
                .filter(is_wanted)
                .try_for_each(|entry| if self.jsonl { show::json(entry) } else { show::out(lines(entry)) })?;
            match page.last() {
                Some(last) => after = last.number,
                None if self.follow && is_live => tokio::time::sleep(FOLLOW_POLL).await,
                None => return Ok(()),
            }
        }
    }
}

/// Every line carries its source, so that a guest cannot pass for another or for the host.
fn lines(entry: &LogLine) -> String {
    let stream = if entry.stream == Stream::Stdout { String::new() } else { format!(" {}", entry.stream) };
    let source = console::style(format!("{} #{}{stream} |", entry.task, entry.attempt)).dim();
    entry.text.lines().map(|line| format!("{source} {}\n", printable(line))).collect()
}
