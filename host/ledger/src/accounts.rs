//! Accounts and their usage, the same way on every store.

use std::{collections::BTreeMap, str::FromStr};

use jiff::{Timestamp, tz::TimeZone};
use serde::{Deserialize, Serialize};
use stipend_budget::{Budget, Dimension, Usage, near_miss};
use stipend_workflow::{Account, Cell, ChargeSource, Period, lineage, tenant_of};

use crate::{ChargesOf, LimitChange, Result, Tx};

/// What to change about an account. What it does not mention stays.
#[derive(Clone, Debug, Default)]
pub struct AccountChange {
    /// The limits to change.
    pub budget: Budget,
    /// `Some(None)` makes the limits hold for good.
    pub period: Option<Option<Period>>,
}

/// What the rows of a usage table are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupBy {
    /// Runs, as `account/ID`.
    #[default]
    Run,
    /// Task keys. The run's own time has the empty key.
    Task,
    /// `provider/model`. What no model spent has the empty key.
    Model,
    /// The accounts that the runs are in.
    Account,
    /// Days, in UTC.
    Day,
    /// Hours, in UTC, as `2027-01-31T09:00Z`.
    Hour,
}

impl GroupBy {
    /// What `--by` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Task => "task",
            Self::Model => "model",
            Self::Account => "account",
            Self::Day => "day",
            Self::Hour => "hour",
        }
    }
}

impl FromStr for GroupBy {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let all = [Self::Run, Self::Task, Self::Model, Self::Account, Self::Day, Self::Hour];
        all.into_iter().find(|by| by.name() == name).ok_or_else(|| near_miss(name, all.map(Self::name)))
    }
}

/// Which charges to add up, and how.
#[derive(Clone, Copy, Debug, Default)]
pub struct UsageQuery {
    /// From this moment on.
    pub since: Option<Timestamp>,
    /// Up to this moment, which is left out.
    pub until: Option<Timestamp>,
    /// What the rows are.
    pub by: GroupBy,
}

/// The sum of one group of charges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UsageRow {
    /// The run, task, model or day.
    pub key: String,
    /// The sum.
    pub usage: Usage,
}

/// `rows` as a sheet, with its headings.
pub fn usage_sheet(by: GroupBy, rows: &[UsageRow]) -> impl Iterator<Item = Vec<Cell>> {
    use Dimension::*;
    const COUNTS: [Dimension; 8] = [Attempts, Requests, Input, Cached, CacheWritten, Output, Time, Cpu];
    let others = ["estimated_requests", "cost", "tokens_complete", "cost_complete"];
    let headings = [by.name()].into_iter().chain(COUNTS.map(Dimension::name)).chain(others);
    let cells = |UsageRow { key, usage }: &UsageRow| {
        let counts = COUNTS.map(|dimension| usage.get(dimension).to_string());
        let numbers = counts.into_iter().chain([usage.estimated_requests.to_string(), usage.cost.to_string()]);
        let flags =
            [usage.tokens_incomplete, usage.cost_incomplete].map(|incomplete| Cell::Text((!incomplete).to_string()));
        [Cell::Text(key.clone())].into_iter().chain(numbers.map(Cell::Number)).chain(flags).collect()
    };
    [headings.map(|heading| Cell::Text(heading.to_owned())).collect()].into_iter().chain(rows.iter().map(cells))
}

impl dyn Tx + '_ {
    /// An account in the period that holds `now`.
    fn current_account(&mut self, path: &str, now: Timestamp) -> Result<Option<Account>> {
        let mut account = self.account(path)?;
        account.iter_mut().for_each(|account| account.roll(now));
        Ok(account)
    }

    /// `path` and the accounts above it, nearest first.
    pub fn account_chain(&mut self, path: &str, now: Timestamp) -> Result<Vec<Account>> {
        lineage(path).filter_map(|path| self.current_account(path, now).transpose()).collect()
    }

    /// Makes or changes an account. Missing accounts above it are made with no limits, so that they
    /// have its spending when they get some.
    pub fn set_account(&mut self, path: &str, change: &AccountChange, now: Timestamp) -> Result<Account> {
        let fresh = |path: &str| Account { path: path.to_owned(), ..Account::default() };
        for ancestor in lineage(path).skip(1) {
            if self.account(ancestor)?.is_none() {
                self.put_account(fresh(ancestor))?;
            }
        }
        let mut account = self.current_account(path, now)?.unwrap_or_else(|| fresh(path));
        account.set_limits(&change.budget);
        if let Some(period) = change.period.filter(|&period| period != account.period.map(|(period, _)| period)) {
            account.period = period.map(|period| (period, period.start(now)));
            let query = UsageQuery { since: account.period.map(|(_, start)| start), until: None, by: GroupBy::Day };
            account.usage = self.usage(path, query)?.iter().map(|row| &row.usage).sum();
        }
        self.put_account(account.clone())?;
        let period = account.period.map(|(period, _)| period);
        self.add_limit_change(path, &LimitChange { at: now, budget: account.budget.clone(), period })?;
        Ok(account)
    }

    /// Adds `bytes` to what the tenant over `path` has stored, if there is one.
    pub fn count_stored(&mut self, path: &str, bytes: i64) -> Result<()> {
        for mut account in self.account_chain(path, Timestamp::MIN)? {
            if let Some(tenant) = &mut account.tenant {
                tenant.stored = tenant.stored.saturating_add_signed(bytes);
                return self.put_account(account);
            }
        }
        Ok(())
    }

    /// Adds up the charges of an account and all under it, in key order.
    pub fn usage(&mut self, path: &str, query: UsageQuery) -> Result<Vec<UsageRow>> {
        use std::fmt::Write;
        let during = query.since.unwrap_or(Timestamp::MIN)..query.until.unwrap_or(Timestamp::MAX);
        let is_shared = !path.is_empty() && tenant_of(&self.account_chain(path, Timestamp::MIN)?).is_none();
        let (mut sums, mut key) = (BTreeMap::<String, Usage>::new(), String::new());
        self.charges(ChargesOf::Account(path), during, &mut |account, run, at, charge| {
            if charge.source == ChargeSource::Tenant && is_shared {
                return;
            }
            key.clear();
            match query.by {
                GroupBy::Run if account.is_empty() => key.push_str(run),
                GroupBy::Run => key.extend([account, "/", run]),
                GroupBy::Task => key.push_str(&charge.task),
                GroupBy::Model => key.push_str(&charge.model),
                GroupBy::Account => key.push_str(account),
                GroupBy::Hour => drop(write!(key, "{}", at.strftime("%FT%H:00Z"))),
                GroupBy::Day => drop(write!(key, "{}", TimeZone::UTC.to_datetime(at).date())),
            }
            match sums.get_mut(&key) {
                Some(sum) => *sum += &charge.usage,
                None => drop(sums.insert(key.clone(), charge.usage)),
            }
        })?;
        Ok(sums.into_iter().map(|(key, usage)| UsageRow { key, usage }).collect())
    }
}
