//! Accounts and their usage, the same way on every store.

use std::{collections::BTreeMap, str::FromStr};

use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;
use stipend_budget::{Budget, Usage, near_miss};
use stipend_workflow::{Account, Period, lineage};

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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GroupBy {
    /// Runs, as `account/ID`.
    #[default]
    Run,
    /// Task keys. The run's own time has the empty key.
    Task,
    /// `provider/model`. What no model spent has the empty key.
    Model,
    /// Days, in UTC.
    Day,
}

impl FromStr for GroupBy {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let all = [("run", Self::Run), ("task", Self::Task), ("model", Self::Model), ("day", Self::Day)];
        all.into_iter()
            .find(|(known, _)| *known == name)
            .map(|(_, by)| by)
            .ok_or_else(|| near_miss(name, all.map(|(known, _)| known)))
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
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UsageRow {
    /// The run, task, model or day.
    pub key: String,
    /// The sum.
    pub usage: Usage,
}

impl dyn Tx + '_ {
    /// An account in the period that holds `now`.
    pub fn current_account(&mut self, path: &str, now: Timestamp) -> Result<Option<Account>> {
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
                self.put_account(&fresh(ancestor))?;
            }
        }
        let mut account = self.current_account(path, now)?.unwrap_or_else(|| fresh(path));
        account.set_limits(&change.budget);
        if let Some(period) = change.period.filter(|&period| period != account.period.map(|(period, _)| period)) {
            account.period = period.map(|period| (period, period.start(now)));
            let query = UsageQuery { since: account.period.map(|(_, start)| start), until: None, by: GroupBy::Day };
            account.usage = self.usage(path, query)?.iter().map(|row| &row.usage).sum();
        }
        self.put_account(&account)?;
        let period = account.period.map(|(period, _)| period);
        self.add_limit_change(path, &LimitChange { at: now, budget: account.budget.clone(), period })?;
        Ok(account)
    }

    /// Adds up the charges of an account and all under it, in key order.
    pub fn usage(&mut self, path: &str, query: UsageQuery) -> Result<Vec<UsageRow>> {
        use std::fmt::Write;
        let during = query.since.unwrap_or(Timestamp::MIN)..query.until.unwrap_or(Timestamp::MAX);
        let (mut sums, mut key) = (BTreeMap::<String, Usage>::new(), String::new());
        self.charges(ChargesOf::Account(path), during, &mut |account, run, at, charge| {
            key.clear();
            match query.by {
                GroupBy::Run if account.is_empty() => key.push_str(run),
                GroupBy::Run => key.extend([account, "/", run]),
                GroupBy::Task => key.push_str(&charge.task),
                GroupBy::Model => key.push_str(&charge.model),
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
