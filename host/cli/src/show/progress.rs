//! A live run on stderr: redrawn in place on a terminal, and plain lines anywhere else.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use console::style;
use indicatif::{HumanDuration, ProgressBar, ProgressStyle};
use stipend::{
    Activity, Budget, Dimension, Event, LogLine, Notice, NoticeKind, RunId, Snapshot, Stream, TaskStatus, Usage,
    shortened,
};

use super::{amount, bar, count, labelled, line};

/// How long a start takes before it needs explaining.
const SLOW_START: Duration = Duration::from_millis(400);
/// How often a batch gets a plain line.
const PLAIN_BATCH_LINE: Duration = Duration::from_secs(5);
/// Guests choose how much they have to say, so only this many of their lines are shown a frame.
const LINES_A_FRAME: u32 = 10;
const MOST_ACTIVE_SHOWN: usize = 8;

pub(crate) struct Progress {
    quiet: bool,
    /// The region that is redrawn, on a terminal.
    board: Option<ProgressBar>,
    /// When each batch was first seen, and how many of its elements had ended then.
    batches: HashMap<String, (Instant, u32)>,
    last_batch_line: Instant,
    lines_left: u32,
}

impl Progress {
    pub(crate) const FRAME: Duration = Duration::from_millis(100);

    pub(crate) fn new(quiet: bool) -> Self {
        let board = Some(ProgressBar::new_spinner()).filter(|board| !quiet && !board.is_hidden());
        let board = board.map(|board| {
            board.with_style(ProgressStyle::with_template("{msg}").unwrap_or_else(|_| ProgressStyle::default_spinner()))
        });
        Self { quiet, board, batches: HashMap::new(), last_batch_line: Instant::now(), lines_left: LINES_A_FRAME }
    }

    pub(crate) async fn while_starting<T>(&mut self, start: impl Future<Output = T>) -> T {
        let mut start = std::pin::pin!(start);
        if let Ok(started) = tokio::time::timeout(SLOW_START, &mut start).await {
            return started;
        }
        self.say("preparing: a component is compiled the first time it is used");
        start.await
    }

    pub(crate) fn started(&self, id: &RunId) {
        self.say(&format!("run {}", id.id));
    }

    pub(crate) fn cancelling(&self, snapshot: &Snapshot) {
        if snapshot.held.requests > 0 {
            let open = count(snapshot.held.requests as usize, "open request");
            self.print(&format!(
                "cancelling: reading the usage of {open}. Signal again to charge the worst case and leave now"
            ));
        }
    }

    fn print(&self, text: &str) {
        match &self.board {
            Some(board) => board.suspend(|| line(text)),
            None => line(text),
        }
    }

    fn say(&self, text: &str) {
        if !self.quiet {
            self.print(&super::one_line(text));
        }
    }

    pub(crate) fn warn(&self, notice: &Notice) {
        self.print(&labelled(style("warning:").yellow(), &format!("{}: {}", notice.kind, notice.message)));
    }

    /// Of a run on a server.
    pub(crate) fn totals(&mut self, totals: &stipend::Progress) {
        self.lines_left = LINES_A_FRAME;
        let usage = Usage { resumes: totals.resumes, ..totals.usage };
        let lines = [format!("{}: {}", totals.status, super::totals(&usage))].into_iter().chain(limit_bars(
            &totals.budget,
            &usage,
            &totals.held,
        ));
        self.board
            .iter()
            .zip([lines])
            .for_each(|(board, lines)| board.set_message(lines.collect::<Vec<_>>().join("\n")));
    }

    /// Of a run on a server.
    pub(crate) fn log(&mut self, entry: &LogLine) {
        let is_news = matches!(entry.stream, Stream::Progress | Stream::Host);
        entry.text.lines().filter(|_| is_news).for_each(|line| self.say_if_room(&format!("{}: {line}", entry.task)));
    }

    fn say_if_room(&mut self, text: &str) {
        if let Some(left) = self.lines_left.checked_sub(1) {
            self.lines_left = left;
            self.say(&shortened(text, 300));
        }
    }

    pub(crate) fn event(&mut self, event: &Event) {
        let (is_plain, is_task) = (self.board.is_none(), |path: &str| !path.contains('['));
        let text = match event {
            // The result at the end says these.
            Event::Notice { notice, .. } if matches!(notice.kind, NoticeKind::BudgetExceeded | NoticeKind::Paused) => {
                return;
            }
            Event::Notice { notice, .. } => return self.warn(notice),
            _ if self.quiet => return,
            Event::Asked { question } => {
                format!("{}: waits for a reply to question {}", question.task, question.number)
            }
            Event::Started { task, attempt } if is_plain && is_task(task) => {
                return self.say(&format!("{task}: attempt {attempt}"));
            }
            // A candidate that is done may have been rejected. The summary says.
            Event::Ended { task, status: TaskStatus::Done, .. } if task.contains('/') => return,
            Event::Ended { task, status, cached, .. } if is_plain && is_task(task) => {
                return self.say(&format!("{task}: {status}{}", if *cached { ", from the cache" } else { "" }));
            }
            Event::Progress { task, message } if is_plain => format!("{task}: {message}"),
            Event::Retrying { task, error, wait_ms } => {
                format!("{task}: trying again in {} after {error}", Dimension::Time.show((*wait_ms).into()))
            }
            Event::Ended { task, status: TaskStatus::Failed, error: Some(error), .. } if !is_task(task) => {
                format!("{task}: {error}")
            }
            _ => return,
        };
        self.say_if_room(&text);
    }

    pub(crate) fn frame(&mut self, snapshot: impl FnOnce() -> Snapshot) {
        self.lines_left = LINES_A_FRAME;
        if self.quiet {
            return;
        }
        let snapshot = snapshot();
        let active: Vec<String> =
            snapshot.active.iter().take(MOST_ACTIVE_SHOWN).map(|activity| self.activity(activity)).collect();
        if let Some(board) = &self.board {
            let width = usize::from(console::Term::stderr().size().1);
            let fit = |line: String| {
                console::truncate_str(&super::one_line(&line), width.saturating_sub(1), "…").into_owned()
            };
            let heading = format!(
                "{} of {} ended, {} running",
                snapshot.ended,
                count(snapshot.tasks, "task"),
                snapshot.active.len()
            );
            let lines = [heading]
                .into_iter()
                .chain(active.into_iter().map(|line| format!("  {line}")))
                .chain(limit_bars(&snapshot.budget, &snapshot.usage, &snapshot.held));
            board.set_message(lines.map(fit).collect::<Vec<_>>().join("\n"));
        } else if self.last_batch_line.elapsed() >= PLAIN_BATCH_LINE {
            self.last_batch_line = Instant::now();
            active
                .iter()
                .zip(&snapshot.active)
                .filter(|(_, activity)| activity.items.is_some())
                .for_each(|(line, _)| self.say(line));
        }
    }

    fn activity(&mut self, Activity { task, usage, progress, items, .. }: &Activity) -> String {
        let Some((ended, total)) = *items else {
            return format!("{task}: {}", progress.clone().unwrap_or_else(|| format!("attempt {}", usage.attempts)));
        };
        let (since, before) = *self.batches.entry(task.clone()).or_insert((Instant::now(), ended));
        let mut text = format!("{task}: {} {ended}/{total}", bar(ended.into(), total.into()));
        if ended > before {
            let rate = f64::from(ended - before) / since.elapsed().as_secs_f64();
            let left = Duration::try_from_secs_f64(f64::from(total - ended) / rate).unwrap_or_default();
            text += &format!(", {rate:.1}/s, {:#} left", HumanDuration(left));
        }
        if ended > 0 && usage.cost.nanos() > 0 {
            text += &format!(
                ", about ${:.2} in all",
                usage.cost.nanos() as f64 / 1e9 * f64::from(total) / f64::from(ended)
            );
        }
        text
    }
}

fn limit_bars(budget: &Budget, spent: &Usage, held: &Usage) -> impl Iterator<Item = String> {
    budget.limits().map(|(dimension, limit)| {
        let held = held.get(dimension);
        let held = if held > 0 { format!(", {} held", dimension.show(held)) } else { String::new() };
        format!(
            "{dimension:<9} {} {} of {}{held}",
            bar(spent.get(dimension), limit),
            amount(spent, dimension),
            dimension.show(limit)
        )
    })
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.board.iter().for_each(ProgressBar::finish_and_clear);
    }
}
