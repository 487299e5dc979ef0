//! Everything that reaches the terminal. Data goes to stdout, and all else to stderr.

mod advice;
mod data;
mod progress;
mod result;
mod table;

use std::{
    fmt::Display,
    io::{self, Write},
};

use anyhow::Result;
use console::{StyledObject, style};
use jiff::Timestamp;
use stipend::{Dimension, Usage, printable};

pub(crate) use self::{
    advice::{problems, question},
    data::{csv, json, json_lines},
    progress::Progress,
    result::{headline, limits, status, summary},
    table::Table,
};

pub(crate) const USAGE_HEADINGS: [&str; 6] = ["attempts", "requests", "input", "output", "cost", "time"];

pub(crate) fn out(text: impl Display) -> Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.to_string().as_bytes())?;
    Ok(stdout.flush()?)
}

/// A closed stderr is no reason to stop a run.
pub(crate) fn line(text: &str) {
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Later lines are indented, so that a guest's text cannot pass for a message of the host's.
fn labelled(label: StyledObject<&str>, text: &str) -> String {
    format!("{} {}", label.for_stderr().bold(), printable(text).replace('\n', "\n  "))
}

pub(crate) fn note(text: &str) {
    line(&printable(text));
}

pub(crate) fn prompt(text: &str) {
    let _ = write!(io::stderr(), "{text}: ");
}

pub(crate) fn warning(text: &str) {
    line(&labelled(style("warning:").yellow(), text));
}

pub(crate) fn undelivered(causes: &[String]) {
    causes.iter().for_each(|cause| warning(&format!("a notification was not delivered: {cause}")));
}

pub(crate) fn error(text: &str) {
    line(&labelled(style("error:").red(), text));
}

/// One total, marked if it is only a lower bound.
pub(crate) fn amount(usage: &Usage, dimension: Dimension) -> String {
    let shown = dimension.show(usage.get(dimension));
    match dimension {
        Dimension::Cost if usage.cost_incomplete && usage.get(dimension) == 0 => "unpriced".to_owned(),
        Dimension::Cost if usage.cost_incomplete => format!("≥{shown}"),
        _ if dimension.counts_tokens() && usage.tokens_incomplete => format!("≥{shown}"),
        _ => shown,
    }
}

/// The cells under [`USAGE_HEADINGS`].
pub(crate) fn usage_cells(usage: &Usage) -> [String; 6] {
    use Dimension::*;
    [Attempts, Requests, Input, Output, Cost, Time].map(|dimension| amount(usage, dimension))
}

/// The main totals, in words.
pub(crate) fn totals(usage: &Usage) -> String {
    let [_, _, input, output, cost, time] = usage_cells(usage);
    let requests = (usage.requests > 0).then(|| count(usage.requests as usize, "request"));
    let spent = (usage.get(Dimension::Tokens) > 0 || usage.tokens_incomplete)
        .then(|| format!("{input} input and {output} output tokens"));
    let cost = (usage.get(Dimension::Cost) > 0).then_some(cost);
    [Some(count(usage.attempts as usize, "attempt")), requests, spent, cost, Some(time)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", Dimension::Attempts.show(number as u128), if number == 1 { "" } else { "s" })
}

pub(crate) fn moment(moment: Timestamp) -> String {
    moment.strftime("%Y-%m-%d %H:%M:%SZ").to_string()
}

/// `text` as one word of a command to paste into a shell.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "-_./:@+=".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// A bar that is filled as far as `part` is of `whole`. On a narrow terminal it gives way to the numbers.
fn bar(part: u128, whole: u128) -> String {
    let width = usize::from(console::Term::stderr().size().1).saturating_sub(45).clamp(3, 20);
    let filled = if part >= whole { width } else { (part as f64 / whole as f64 * width as f64) as usize };
    "█".repeat(filled) + &"░".repeat(width - filled)
}

/// Anyone's text, for a cell or a label.
pub(crate) fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}
