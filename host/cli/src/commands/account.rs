use anyhow::{Result, bail};
use jiff::{Timestamp, civil, tz::TimeZone};
use serde::Serialize;
use stipend::{AccountChange, AccountStatus, Budget, GroupBy, Period, Usage, UsageQuery, UsageRow, usage_sheet};

use super::merged;
use crate::{
    context::Context,
    show::{self, Table},
};

#[derive(clap::Subcommand)]
pub(crate) enum Account {
    /// Make an account, or change its limits. Those not named stay
    Set {
        /// Like acme or acme/search
        path: String,
        /// Like cost=100 or output=none
        #[arg(value_name = "LIMIT=VALUE")]
        limits: Vec<Budget>,
        /// Start the usage again each day, week or month (UTC), or never with none
        #[arg(long, value_parser = period)]
        period: Option<Renewal>,
    },
    /// Show an account's limits and usage
    Show {
        /// The account
        path: String,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// List the accounts
    List {
        /// Print a JSON list
        #[arg(long)]
        json: bool,
    },
    /// Add up the charges of an account and those under it
    Usage {
        /// The account
        path: String,
        /// From this date (UTC) or moment on, like 2027-01-01 or 2027-01-01T09:00:00Z
        #[arg(long, value_parser = moment)]
        since: Option<Timestamp>,
        /// Up to this date or moment, which is left out
        #[arg(long, value_parser = moment)]
        until: Option<Timestamp>,
        /// What the rows are: run, task, model, account, day or hour
        #[arg(long, default_value = "run")]
        by: GroupBy,
        /// Print CSV
        #[arg(long, conflicts_with = "json")]
        csv: bool,
        /// Print one JSON object, with the rows and their total
        #[arg(long)]
        json: bool,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Renewal(Option<Period>);

fn period(text: &str) -> Result<Renewal, String> {
    (text != "none").then(|| text.parse()).transpose().map(Renewal)
}

fn moment(text: &str) -> Result<Timestamp, String> {
    let in_utc = |_| TimeZone::UTC.to_timestamp(text.parse::<civil::DateTime>()?);
    text.parse()
        .or_else(in_utc)
        .map_err(|_| "write a date like 2027-01-31, or a moment like 2027-01-31T09:00:00Z".to_owned())
}

impl Account {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let host = context.backend()?;
        match self {
            Self::Set { path, limits, period } => {
                let change = AccountChange { budget: merged(&limits), period: period.map(|renewal| renewal.0) };
                show::out(standing(&host.set_account(&path, change).await?))
            }
            Self::Show { path, json: true } => show::json(&host.account(&path).await?),
            Self::Show { path, .. } => {
                let account = host.account(&path).await?;
                let mut changes = Table::new(["set at", "limits", "period"]);
                for change in &account.changes {
                    changes.row([show::moment(change.at), change.budget.to_string(), period_name(change.period)]);
                }
                let terms = super::tenant::terms_of(&account);
                show::out(format!(
                    "{}\n{changes}{}{terms}",
                    standing(&account),
                    if terms.is_empty() { "" } else { "\n" }
                ))
            }
            Self::List { json: true } => show::json(&host.accounts_within(context.account()).await?),
            Self::List { .. } => {
                let mut table = Table::new(["account", "limits", "period"].into_iter().chain(show::USAGE_HEADINGS));
                for AccountStatus { account, budget, period, usage, .. } in
                    host.accounts_within(context.account()).await?
                {
                    table.row(
                        [account, budget.to_string(), period_name(period)].into_iter().chain(show::usage_cells(&usage)),
                    );
                }
                show::out(table.or("There are no accounts yet.\n"))
            }
            Self::Usage { path, since, until, by, csv, json } => {
                if since.zip(until).is_some_and(|(since, until)| since >= until) {
                    bail!("--until is not after --since, so no charge lies between them");
                }
                let rows = host.account_usage(&path, UsageQuery { since, until, by }).await?;
                let (heading, total) = (by.name(), rows.iter().map(|row| &row.usage).sum());
                match (csv, json) {
                    (true, _) => show::csv(usage_sheet(by, &rows)),
                    (_, true) => show::json(&Statement { account: &path, by, since, until, rows: &rows, total }),
                    _ => usage_table(heading, &rows, &total),
                }
            }
        }
    }
}

#[derive(Serialize)]
struct Statement<'a> {
    account: &'a str,
    by: GroupBy,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    rows: &'a [UsageRow],
    total: Usage,
}

fn period_name(period: Option<Period>) -> String {
    period.map_or("for good", Period::name).to_owned()
}

fn standing(account: &AccountStatus) -> String {
    let period = account
        .period
        .zip(account.since)
        .map(|(period, since)| format!("in the {period} since {}", show::moment(since)));
    let limits = show::limits(&account.budget, &account.usage, &account.held).or("It has no limits.\n");
    format!(
        "account {}, {}: {}\n\n{limits}",
        account.account,
        period.as_deref().unwrap_or("in all"),
        show::totals(&account.usage)
    )
}

fn usage_table(heading: &str, rows: &[UsageRow], total: &Usage) -> Result<()> {
    let mut table = Table::new([heading].into_iter().chain(show::USAGE_HEADINGS));
    let rows = rows.iter().map(|row| (if row.key.is_empty() { "(none)" } else { &row.key }, &row.usage));
    for (key, usage) in rows.chain([("total", total)]) {
        table.row([key.to_owned()].into_iter().chain(show::usage_cells(usage)));
    }
    show::out(table)
}
