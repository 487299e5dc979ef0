//! Looking at stored runs, from any process.

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use stipend_ledger::{ChargesOf, RunFilter, RunRow, Tx};
use stipend_workflow::{ChargeSource, Plan, Run, Saved, Workflow};

use crate::{
    Budget, Error, Host, Json, RunId, RunResult, RunStatus, Stream, TaskOutline, TaskStatus, Usage,
    accounts::known_chain, control::unknown_task, host::definition_of,
};

/// One line of a list of runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunSummary {
    /// Its ID.
    pub run: String,
    /// Its account, if it has one.
    pub account: Option<String>,
    /// Its workflow's name.
    pub workflow: String,
    /// Where it stands.
    pub status: RunStatus,
    /// When it first started.
    pub started: Option<Timestamp>,
    /// How often it was resumed.
    pub resumes: u64,
    /// Its limits now.
    pub budget: Budget,
    /// Its totals.
    pub usage: Usage,
    /// Whether only its totals are left.
    pub purged: bool,
}

/// Which runs to list, newest first.
#[derive(Clone, Debug, Default)]
pub struct RunQuery {
    /// This account's and those of the accounts under it. Empty for every run.
    pub account: String,
    /// Only those with this status.
    pub status: Option<RunStatus>,
    /// Only those older than this one.
    pub before: Option<RunId>,
    /// At most this many.
    pub limit: usize,
}

/// A run's totals, which cost the same to read whatever its size.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// Where it stands. One whose worker has died is `queued` until it is known whether it is taken over.
    pub status: RunStatus,
    /// How often it was resumed.
    pub resumes: u64,
    /// Its limits now.
    pub budget: Budget,
    /// What is settled.
    pub usage: Usage,
    /// The worst case of the requests that are out.
    pub held: Usage,
}

/// What one task has spent on one model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spending {
    /// The task's key.
    pub task: String,
    /// `provider/model`, or empty where a report named none.
    pub model: String,
    /// What is settled.
    pub spent: Usage,
    /// The part of that which is requests' worst cases, because their usage never arrived.
    pub estimated: Usage,
    /// The worst case of the requests that are out.
    pub held: Usage,
}

/// Some of what an attempt printed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogLine {
    /// Rises through the log. Pass it to [`Host::logs`] to read on from here.
    pub number: i64,
    /// When it was written to the ledger.
    pub at: Timestamp,
    /// The task, element or candidate.
    pub task: String,
    /// The attempt's number.
    pub attempt: u32,
    /// Where it came from.
    pub stream: Stream,
    /// Any number of lines, as the guest wrote them: see [`crate::printable`].
    pub text: String,
}

impl Host {
    /// Where a run stands, live or ended.
    pub async fn status(&self, run: impl Into<RunId>) -> Result<RunResult, Error> {
        self.view(run.into(), |_, row, run| Ok(run.result(&row.account))).await
    }

    /// A run's plan, with where it stands.
    pub async fn plan(&self, run: impl Into<RunId>) -> Result<(Arc<Plan>, RunResult), Error> {
        self.view(run.into(), |_, row, run| definition_of(row).map(|_| (run.plan().clone(), run.result(&row.account))))
            .await
    }

    /// A run's graph and timeline.
    pub async fn outline(&self, run: impl Into<RunId>) -> Result<Vec<TaskOutline>, Error> {
        self.view(run.into(), |_, row, run| definition_of(row).map(|_| run.outline())).await
    }

    /// A run's totals.
    pub async fn progress(&self, run: impl Into<RunId>) -> Result<Progress, Error> {
        let id = run.into();
        let (is_served, held, row) = self
            .read(move |tx| {
                let row = id.find(tx)?;
                let held = tx.holds(row.key)?.iter().map(|(_, hold)| &hold.worst).sum();
                Ok((tx.queue_row(row.key)?.is_some(), held, row))
            })
            .await?;
        let status = match self.shown_status(&row).await? {
            RunStatus::Interrupted if is_served => RunStatus::Queued,
            status => status,
        };
        Ok(Progress {
            status,
            resumes: row.state.usage.resumes,
            usage: row.state.usage,
            budget: row.state.budget,
            held,
        })
    }

    /// The status and output of a task, or of an element like `rows[3]`. An `each` that is not done gives
    /// what its elements have so far, with `null` for the rest.
    pub async fn output(&self, run: impl Into<RunId>, task: &str) -> Result<(TaskStatus, Option<Json>), Error> {
        let task = task.to_owned();
        self.view(run.into(), move |_, row, mut run| {
            definition_of(row)?;
            run.output(&task).ok_or_else(|| unknown_task(&RunId::of(row), run.plan(), &task))
        })
        .await
    }

    /// Whether a run's process has died. The row is read again afterwards, since a process that ends in
    /// order is gone too.
    async fn has_died(&self, row: &RunRow) -> Result<bool, Error> {
        let (key, epoch) = (row.key, row.epoch);
        let is_unchanged = move |tx: &mut dyn Tx| {
            Ok(tx.run(key)?.is_some_and(|row| row.epoch == epoch && row.state.status == RunStatus::Running))
        };
        Ok(self.status_of(row) != row.state.status && self.read(is_unchanged).await?)
    }

    async fn shown_status(&self, row: &RunRow) -> Result<RunStatus, Error> {
        Ok(if self.has_died(row).await? { RunStatus::Interrupted } else { row.state.status })
    }

    async fn view<T: Send + 'static>(
        &self,
        id: RunId,
        look: impl FnOnce(&mut dyn Tx, &RunRow, Run) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let wanted = id.clone();
        let first = self.read(move |tx| wanted.find(tx)).await?;
        let has_died = self.has_died(&first).await?;
        if has_died {
            // On a full disk the view below is right all the same.
            let _ = self.charge_orphaned_holds(&id.account).await;
        }
        self.read(move |tx| {
            let row = id.find(tx)?;
            let mut run = match row.definition {
                Some(definition) => tx.plan(definition).and_then(|plan| tx.restore(&row, plan, false))?,
                None => Run::restore(
                    Plan::trusted(Workflow::new(&row.workflow)),
                    &row.id,
                    Saved { state: row.state.clone(), ..Saved::default() },
                ),
            };
            if has_died && row.epoch == first.epoch {
                run.recover();
                run.take_changes();
            }
            look(tx, &row, run)
        })
        .await
    }

    /// The newest `limit` runs of `account` and those under it. The empty account is every run.
    pub async fn list(&self, account: &str, limit: usize) -> Result<Vec<RunSummary>, Error> {
        self.find_runs(RunQuery { account: account.to_owned(), limit, ..RunQuery::default() }).await
    }

    /// One page of runs.
    pub async fn find_runs(
        &self,
        RunQuery { account, status, before, limit }: RunQuery,
    ) -> Result<Vec<RunSummary>, Error> {
        let rows = self.read(move |tx| {
            known_chain(tx, &account)?;
            let before = before.map(|run| run.find(tx)).transpose()?.map(|row| row.key);
            let mut stored = |status, limit| tx.runs(&RunFilter { account: account.clone(), status, before, limit });
            // A run whose process has died is still stored as running.
            let mut rows = match status {
                Some(RunStatus::Running) => stored(status, usize::MAX)?,
                Some(RunStatus::Interrupted) => {
                    [stored(status, limit)?, stored(Some(RunStatus::Running), usize::MAX)?].concat()
                }
                _ => stored(status, limit)?,
            };
            rows.sort_by_key(|row| std::cmp::Reverse(row.key));
            Ok(rows)
        });
        let mut summaries = Vec::new();
        for row in rows.await? {
            if summaries.len() == limit {
                break;
            }
            let shown = self.shown_status(&row).await?;
            if status.is_some_and(|wanted| wanted != shown) {
                continue;
            }
            summaries.push(RunSummary {
                status: shown,
                started: row.state.invocations.first().map(|first| first.started),
                resumes: row.state.usage.resumes,
                usage: row.state.usage,
                budget: row.state.budget,
                purged: row.definition.is_none(),
                account: Some(row.account).filter(|account| !account.is_empty()),
                run: row.id,
                workflow: row.workflow,
            });
        }
        Ok(summaries)
    }

    /// What a run has spent and holds, by task and model.
    pub async fn spending(&self, run: impl Into<RunId>) -> Result<Vec<Spending>, Error> {
        let id = run.into();
        self.read(move |tx| {
            let (key, mut rows) = (id.find(tx)?.key, BTreeMap::<(Arc<str>, Arc<str>), Spending>::new());
            tx.charges(ChargesOf::Run(key), Timestamp::MIN..Timestamp::MAX, &mut |_, _, _, charge| {
                if charge.source != ChargeSource::Host {
                    let row = rows.entry((charge.task.clone(), charge.model.clone())).or_default();
                    row.spent += &charge.usage;
                    row.estimated +=
                        if charge.source == ChargeSource::Estimated { &charge.usage } else { &Usage::ZERO };
                }
            })?;
            for (_, hold) in tx.holds(key)? {
                let task = hold.path.split(['[', '/']).next().unwrap_or_default();
                rows.entry((task.into(), hold.model)).or_default().held += &hold.worst;
            }
            Ok(rows
                .into_iter()
                .map(|((task, model), row)| Spending { task: task.to_string(), model: model.to_string(), ..row })
                .collect())
        })
        .await
    }

    /// What a run has been charged over time, in at most 256 steps: each sum, with when its last charge was made.
    pub async fn spending_over_time(&self, run: impl Into<RunId>) -> Result<Vec<(Timestamp, Usage)>, Error> {
        const MOST_STEPS: usize = 256;
        let id = run.into();
        self.read(move |tx| {
            let (key, mut steps, mut width) = (id.find(tx)?.key, BTreeMap::<i64, (Timestamp, Usage)>::new(), 0);
            let add = |steps: &mut BTreeMap<_, _>, width: u32, at: Timestamp, usage: &Usage| {
                let (last, sum): &mut (Timestamp, Usage) =
                    steps.entry(at.as_millisecond() >> width).or_insert((at, Usage::ZERO));
                *last = at.max(*last);
                *sum += usage;
            };
            tx.charges(ChargesOf::Run(key), Timestamp::MIN..Timestamp::MAX, &mut |_, _, at, charge| {
                add(&mut steps, width, at, &charge.usage);
                while steps.len() > MOST_STEPS {
                    width += 1;
                    std::mem::take(&mut steps).into_values().for_each(|(at, usage)| add(&mut steps, width, at, &usage));
                }
            })?;
            Ok(steps.into_values().collect())
        })
        .await
    }

    /// The next page of a run's log after the entry numbered `after`, or from its start with 0. Also says
    /// whether the run was live before the page was read, in which case more may come.
    pub async fn logs(&self, run: impl Into<RunId>, after: i64) -> Result<(Vec<LogLine>, bool), Error> {
        const PAGE: usize = 64;
        let id = run.into();
        let row = self.read(move |tx| id.find(tx)).await?;
        definition_of(&row)?;
        let is_live = self.0.ledger.is_owned(&row) || row.state.status == RunStatus::Queued;
        let entries = self.read(move |tx| Ok(tx.logs(row.key, after, PAGE)?)).await?;
        let lines = entries.into_iter().map(|(number, at, entry)| {
            let (task, text) = (entry.path.to_string(), String::from_utf8_lossy(&entry.bytes).into_owned());
            LogLine { number, at, task, attempt: entry.attempt, stream: entry.stream, text }
        });
        Ok((lines.collect(), is_live))
    }
}
