//! A run's result, for people.

use anyhow::Result;
use console::style;
use stipend::{Budget, Dimension, RunResult, RunStatus, Spending, TaskResult, TaskStatus, Usage, shortened};

use super::{Table, USAGE_HEADINGS, amount, bar, count, moment, out, totals, usage_cells};

/// Past this many tasks, only those that need attention are listed.
const MOST_ROWS: usize = 30;

pub(crate) fn headline(result: &RunResult) -> String {
    let resumes =
        if result.resumes > 0 { format!(" after {}", count(result.resumes as usize, "resume")) } else { String::new() };
    let verb = if result.status == RunStatus::Failed { "has" } else { "is" };
    let purged = if result.purged { ", and is purged" } else { "" };
    format!("run {} {verb} {}{resumes}{purged}: {}", result.run, result.status, totals(&result.usage))
}

fn styled_headline(result: &RunResult) -> String {
    let headline = style(headline(result)).bold();
    match result.status {
        RunStatus::Done => headline.green(),
        RunStatus::Failed => headline.red(),
        _ => headline.yellow(),
    }
    .to_string()
}

/// What a run prints as it ends.
pub(crate) fn summary(result: &RunResult) -> Result<()> {
    sections([
        tasks(result),
        limits(&result.budget, &result.usage, &Usage::ZERO).or(""),
        format!("{}\n", styled_headline(result)),
    ])
}

/// What `status` prints.
pub(crate) fn status(result: &RunResult, spending: &[Spending]) -> Result<()> {
    let held: Usage = spending.iter().map(|row| &row.held).sum();
    let warnings = result
        .warnings
        .iter()
        .map(|warning| format!("{} {}\n", style("warning:").yellow().bold(), warning.message))
        .collect();
    let limits = limits(&result.budget, &result.usage, &held).or("");
    sections([
        format!("{}\n", styled_headline(result)),
        tasks(result),
        by_model(spending),
        invocations(result),
        limits,
        warnings,
    ])
}

fn sections<const N: usize>(sections: [String; N]) -> Result<()> {
    out(sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n"))
}

pub(crate) fn limits(budget: &Budget, spent: &Usage, held: &Usage) -> Table {
    let mut table = Table::new(["limit", " ", "spent", "held", "left", "of"]);
    for (dimension, limit) in budget.limits() {
        let (used, held) = (spent.get(dimension), held.get(dimension));
        let left = dimension.show(limit.saturating_sub(used).saturating_sub(held));
        let held = if held > 0 { dimension.show(held) } else { String::new() };
        table.row([
            dimension.to_string(),
            bar(used, limit),
            amount(spent, dimension),
            held,
            left,
            dimension.show(limit),
        ]);
    }
    table
}

fn tasks(result: &RunResult) -> String {
    let needs_attention =
        |task: &TaskResult| matches!(task.status, TaskStatus::Failed | TaskStatus::Running | TaskStatus::Paused);
    let listed = result
        .tasks
        .iter()
        .filter(|(_, task)| result.tasks.len() <= MOST_ROWS || needs_attention(task))
        .take(MOST_ROWS);
    let mut table = Table::new(["task", "status"].into_iter().chain(USAGE_HEADINGS).chain([" "]));
    for (key, task) in listed {
        let mut cells = usage_cells(&task.usage);
        if result.usage.requests == 0 {
            cells[1].clear();
        }
        if result.usage.get(Dimension::Cost) == 0 {
            cells[4].clear();
        }
        let status = if task.cached { "cached".to_owned() } else { task.status.to_string() };
        table.row([key.clone(), status].into_iter().chain(cells).chain([detail(task)]));
    }
    let all = (result.tasks.len() > MOST_ROWS)
        .then(|| format!("{}: {}\n", count(result.tasks.len(), "task"), tally(result.tasks.values())));
    table.or("") + &all.unwrap_or_default()
}

fn detail(task: &TaskResult) -> String {
    let text = match task {
        TaskResult { items: Some(items), .. } if !items.is_empty() => {
            format!("{}: {}", count(items.len(), "element"), tally(items))
        }
        TaskResult { candidates: Some(candidates), .. } => candidates
            .iter()
            .map(|(key, candidate)| format!("{key} {}", candidate.status))
            .collect::<Vec<_>>()
            .join(", "),
        TaskResult { output: Some(output), .. } => format!("→ {}", shortened(output.as_str(), 56)),
        TaskResult { error: Some(error), .. } => error.kind.to_string(),
        _ => task.progress.clone().unwrap_or_default(),
    };
    shortened(&text, 72)
}

/// Like `98 done, 2 failed`.
fn tally<'a>(tasks: impl IntoIterator<Item = &'a TaskResult>) -> String {
    let mut counts = indexmap::IndexMap::<TaskStatus, u128>::new();
    tasks.into_iter().for_each(|task| *counts.entry(task.status).or_default() += 1);
    counts
        .iter()
        .map(|(status, &number)| format!("{} {status}", Dimension::Attempts.show(number)))
        .collect::<Vec<_>>()
        .join(", ")
}

fn by_model(spending: &[Spending]) -> String {
    let mut rows: Vec<&Spending> = spending.iter().filter(|row| !row.model.is_empty()).collect();
    rows.sort_by_key(|row| std::cmp::Reverse(row.spent.cost.saturating_add(row.held.cost)));
    let mut table =
        Table::new(["task", "model", "requests", "input", "cached", "output", "spent", "estimated", "held"]);
    let part = |usage: &Usage| {
        if usage.requests > 0 {
            format!("{} in {}", usage.cost.show(), count(usage.requests as usize, "request"))
        } else {
            String::new()
        }
    };
    for row in rows.iter().take(MOST_ROWS) {
        use Dimension::*;
        let amounts = [Requests, Input, Cached, Output, Cost].map(|dimension| amount(&row.spent, dimension));
        table.row(
            [row.task.clone(), shortened(&row.model, 60)]
                .into_iter()
                .chain(amounts)
                .chain([part(&row.estimated), part(&row.held)]),
        );
    }
    let more = (rows.len() > MOST_ROWS)
        .then(|| format!("and {} cheaper ones, which --json --spending shows\n", rows.len() - MOST_ROWS));
    table.or("") + &more.unwrap_or_default()
}

/// With their sum, which is what the limits hold.
fn invocations(result: &RunResult) -> String {
    let mut table = Table::new(["invocation", "started"].into_iter().chain(USAGE_HEADINGS).chain(["limits"]));
    for (number, invocation) in result.invocations.iter().enumerate() {
        let name = if number == 0 { "start".to_owned() } else { format!("resume {number}") };
        table.row(
            [name, moment(invocation.started)]
                .into_iter()
                .chain(usage_cells(&invocation.usage))
                .chain([invocation.budget.to_string()]),
        );
    }
    if result.invocations.len() > 1 {
        table.row(["total".to_owned(), String::new()].into_iter().chain(usage_cells(&result.usage)));
    }
    table.or("")
}
