use std::path::Path;

use anyhow::Result;
use stipend::{Dimension, Plan, TaskOutline, TaskStatus, shortened};

use crate::{
    context::{Context, WORKFLOW_FILE},
    show,
};

#[derive(clap::Args)]
pub(crate) struct Graph {
    /// A workflow file or folder, or else a run's ID
    #[arg(value_name = "FILE|ID")]
    subject: String,
    /// The language to write
    #[arg(long, default_value = "mermaid")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Mermaid,
    Dot,
}

struct Node {
    lines: Vec<String>,
    fill: Option<&'static str>,
    after: Vec<usize>,
}

impl Graph {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let path = Path::new(&self.subject);
        let is_workflow = path.is_file() || path.join(WORKFLOW_FILE).is_file();
        let nodes = match is_workflow || path.extension().is_some_and(|extension| extension == "toml") {
            true => nodes(&Plan::new(context.workflow(path)?)?.outline(), false),
            false => nodes(&context.backend()?.outline(&context.run_id(&self.subject)).await?, true),
        };
        show::out(match self.format {
            Format::Mermaid => mermaid(&nodes),
            Format::Dot => dot(&nodes),
        })
    }
}

fn nodes(tasks: &[TaskOutline], has_run: bool) -> Vec<Node> {
    let keys: indexmap::IndexSet<&str> = tasks.iter().map(|task| &*task.key).collect();
    let node = |outline: &TaskOutline| {
        let (key, task) = (&outline.key, Some(outline).filter(|_| has_run));
        let standing = task.map(|task| {
            let [tokens, cost] =
                [Dimension::Tokens, Dimension::Cost].map(|dimension| show::amount(&task.usage, dimension));
            format!("{}, {tokens} tokens, {cost}", task.status)
        });
        let traits = outline.traits.iter().map(|line| shortened(line, 60));
        let lines = [key.to_string()].into_iter().chain(traits).chain(standing).map(|line| show::one_line(&line));
        let fill = task.map(|task| match task.status {
            TaskStatus::Done => "#d3f1d8",
            TaskStatus::Failed => "#f9d4d4",
            TaskStatus::Running => "#d4e4fb",
            TaskStatus::Cancelled => "#fbeccb",
            _ => "#eeeeee",
        });
        Node {
            lines: lines.collect(),
            fill,
            after: outline.after.iter().filter_map(|key| keys.get_index_of(&**key)).collect(),
        }
    };
    tasks.iter().map(node).collect()
}

/// Nodes go by number and every sign in a label by its code, so that no key can be read as syntax.
fn mermaid(nodes: &[Node]) -> String {
    let escape = |c: char| {
        if c.is_alphanumeric() || " .,_-=".contains(c) { c.to_string() } else { format!("#{};", u32::from(c)) }
    };
    let mut text = "flowchart TD\n".to_owned();
    for (id, node) in nodes.iter().enumerate() {
        let lines: Vec<String> = node.lines.iter().map(|line| line.chars().map(escape).collect()).collect();
        text += &format!("  t{id}[\"{}\"]\n", lines.join("<br>"));
        text.extend(node.fill.map(|fill| format!("  style t{id} fill:{fill},color:#111\n")));
        text.extend(node.after.iter().map(|other| format!("  t{other} --> t{id}\n")));
    }
    text
}

fn dot(nodes: &[Node]) -> String {
    let mut text = "digraph {\n  node [shape=box, style=\"rounded,filled\"]\n".to_owned();
    for (id, node) in nodes.iter().enumerate() {
        let lines: Vec<String> = node
            .lines
            .iter()
            .map(|line| line.replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;"))
            .collect();
        text += &format!("  t{id} [label=\"{}\", fillcolor=\"{}\"]\n", lines.join(r"\n"), node.fill.unwrap_or("white"));
        text.extend(node.after.iter().map(|other| format!("  t{other} -> t{id}\n")));
    }
    text + "}\n"
}
