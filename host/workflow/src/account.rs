//! Budgets that span runs.

use jiff::{Timestamp, ToSpan, tz::TimeZone};
use serde::{Deserialize, Serialize};
use stipend_budget::{Budget, DimensionSet, Scope, Usage, compact};

use crate::Tenant;

const MAX_DEPTH: usize = 8;

/// A budget over every run under its path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// Such as `acme/search`.
    pub path: String,
    /// Its limits.
    pub budget: Budget,
    /// How often `usage` starts again, and when it last did. `None` is never.
    pub period: Option<(Period, Timestamp)>,
    /// What is settled in this period.
    #[serde(with = "compact")]
    pub usage: Usage,
    /// The worst case of the requests that are out.
    #[serde(with = "compact")]
    pub held: Usage,
    /// The limits whose 80% warning has been given.
    pub warned: DimensionSet,
    /// Set if it is a tenant.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<Tenant>,
}

impl Account {
    /// Starts a new period if one has begun by `now`. A clock that goes back refills nothing.
    pub fn roll(&mut self, now: Timestamp) {
        if let Some((period, start)) = &mut self.period
            && period.start(now) > *start
        {
            (*start, self.usage, self.warned) = (period.start(now), Usage::ZERO, DimensionSet::default());
        }
    }

    /// Changes the limits that `changes` mentions.
    pub fn set_limits(&mut self, changes: &Budget) {
        set_limits(&mut self.budget, &mut self.warned, changes);
    }

    /// Its limits and where it stands.
    pub fn scope(&self) -> Scope<'_> {
        Scope { budget: &self.budget, spent: &self.usage, held: &self.held }
    }
}

/// A limit that changes earns a new warning.
pub(crate) fn set_limits(budget: &mut Budget, warned: &mut DimensionSet, changes: &Budget) {
    let changed = budget.clone().overlaid(changes);
    budget.differences(&changed).for_each(|dimension| warned.remove(dimension));
    *budget = changed;
}

/// `path` and each account above it, nearest first. Empty for the empty path, which is no account.
pub fn lineage(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path).filter(|path| !path.is_empty()), |path| Some(path.rsplit_once('/')?.0))
}

/// The top account of `path`. Runs under different ones share no budget.
pub fn top_of(path: &str) -> &str {
    path.split('/').next().unwrap_or_default()
}

/// Whether `account` is `ancestor` or under it. Everything is under the empty path.
pub fn is_within(account: &str, ancestor: &str) -> bool {
    ancestor.is_empty() || account.strip_prefix(ancestor).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether `text` can name a run or one level of an account, in a command, a URL or a file name.
pub fn is_plain_name(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && text.starts_with(|c: char| c.is_alphanumeric() || c == '_')
        && text.chars().all(|c| c.is_alphanumeric() || "-_.@:+".contains(c))
}

/// Whether `path` can name an account.
pub fn is_account_path(path: &str) -> bool {
    path.split('/').count() <= MAX_DEPTH && path.split('/').all(is_plain_name)
}

named_enum! {
    /// A calendar period, in UTC.
    Period {
        /// From midnight.
        Day = "day",
        /// From Monday.
        Week = "week",
        /// From the first of the month.
        Month = "month",
    }
}

impl Period {
    /// When the period that holds `moment` began.
    pub fn start(self, moment: Timestamp) -> Timestamp {
        let day = TimeZone::UTC.to_datetime(moment).date();
        let first = match self {
            Self::Day => day,
            Self::Week => day.saturating_sub(day.weekday().to_monday_zero_offset().days()),
            Self::Month => day.first_of_month(),
        };
        TimeZone::UTC.to_timestamp(first.into()).unwrap_or(moment)
    }
}
