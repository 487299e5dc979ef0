//! The budget rules for plain tasks, written the slow and obvious way with none of the scheduler's code.

use std::collections::{BTreeMap, BTreeSet};

/// Limits or totals, by name.
pub(crate) type Amounts = BTreeMap<&'static str, u64>;

const TOKEN_LIMITS: [&str; 4] = ["input", "cached", "output", "tokens"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Spent {
    pub(crate) amounts: Amounts,
    pub(crate) tokens_unknown: bool,
    pub(crate) cost_unknown: bool,
}

impl Spent {
    fn of(&self, name: &str) -> u64 {
        self.amounts.get(name).copied().unwrap_or(0)
    }

    pub(crate) fn add(&mut self, name: &'static str, amount: u64) {
        if amount > 0 {
            *self.amounts.entry(name).or_default() += amount;
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Task {
    pub(crate) after: Vec<usize>,
    pub(crate) limits: Amounts,
    pub(crate) may_fail: u32,
    pub(crate) promises: bool,
    pub(crate) status: &'static str,
    pub(crate) spent: Spent,
    pub(crate) failures: u32,
    pub(crate) resting: bool,
    pub(crate) reported: bool,
    pub(crate) receipts: BTreeSet<String>,
}

impl Task {
    fn is_open(&self) -> bool {
        matches!(self.status, "waiting" | "running")
    }
}

/// What a guest reports.
#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub(crate) receipt: Option<String>,
    pub(crate) input: u64,
    pub(crate) cached: u64,
    pub(crate) output: u64,
    pub(crate) cost: Option<u64>,
    pub(crate) priced: bool,
    pub(crate) complete: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Ending {
    Success,
    Failure { retryable: bool },
    Trap,
    Timeout,
    Memory,
}

/// The task whose own limit it is, and its entry among the errors.
type Trip = (Option<usize>, String);

#[derive(Debug, Default)]
pub(crate) struct Model {
    pub(crate) tasks: Vec<Task>,
    pub(crate) concurrency: usize,
    pub(crate) stop_on_error: bool,
    pub(crate) limits: Amounts,
    pub(crate) account_limits: Amounts,
    pub(crate) spent: Spent,
    pub(crate) account_spent: Spent,
    pub(crate) errors: BTreeSet<String>,
    pub(crate) warnings: BTreeSet<&'static str>,
    /// How the run will end, once something has decided that.
    pub(crate) fate: Option<&'static str>,
    pub(crate) stopped: bool,
}

impl Model {
    pub(crate) fn status(&self) -> &'static str {
        match self.fate {
            Some("interrupted") => "interrupted",
            _ if self.tasks.iter().any(Task::is_open) => "running",
            Some(fate) => fate,
            None if self.tasks.iter().any(|task| task.status == "failed") => "failed",
            None => "done",
        }
    }

    pub(crate) fn running(&self) -> Vec<usize> {
        (0..self.tasks.len()).filter(|&task| self.tasks[task].status == "running").collect()
    }

    fn charge(&mut self, task: usize, change: impl Fn(&mut Spent)) {
        [&mut self.tasks[task].spent, &mut self.spent, &mut self.account_spent].into_iter().for_each(change);
    }

    fn lose_count(&mut self, task: usize) {
        self.charge(task, |spent| (spent.tokens_unknown, spent.cost_unknown) = (true, true));
    }

    /// The budgets that can still trip: owner, name, limits and totals.
    fn budgets(&self, task: Option<usize>) -> Vec<(Option<usize>, String, &Amounts, &Spent)> {
        let mut budgets = Vec::new();
        if let Some(task) = task.filter(|&task| self.tasks[task].is_open()) {
            budgets.push((Some(task), format!("t{task}"), &self.tasks[task].limits, &self.tasks[task].spent));
        }
        if !self.stopped {
            budgets.push((None, "run".into(), &self.limits, &self.spent));
            budgets.push((None, "account".into(), &self.account_limits, &self.account_spent));
        }
        budgets
    }

    pub(crate) fn remaining(&self, task: usize, name: &str) -> Option<u64> {
        let left =
            |(_, _, limits, spent): (_, _, &Amounts, &Spent)| Some(limits.get(name)?.saturating_sub(spent.of(name)));
        self.budgets(Some(task)).into_iter().filter_map(left).min()
    }

    fn trips(&mut self, task: Option<usize>) -> Vec<Trip> {
        let (mut trips, mut warns) = (Vec::<Trip>::new(), false);
        for (owner, whose, limits, spent) in self.budgets(task) {
            for name in TOKEN_LIMITS.into_iter().chain(["cost"]) {
                if limits.get(name).is_some_and(|&limit| spent.of(name) >= limit) {
                    trips.push((owner, format!("budget-exceeded {whose} {name}")));
                }
            }
        }
        if !trips.is_empty() {
            return trips;
        }
        let run_counts_attempts = self.limits.contains_key("attempts") || self.account_limits.contains_key("attempts");
        for (owner, whose, limits, spent) in self.budgets(task) {
            let spent = if owner.is_some() { spent } else { &self.spent };
            let blind_tokens = spent.tokens_unknown && TOKEN_LIMITS.iter().any(|name| limits.contains_key(name));
            let bounded = run_counts_attempts || limits.contains_key("attempts");
            if (spent.cost_unknown && limits.contains_key("cost")) || (blind_tokens && !bounded) {
                if trips.iter().all(|(other, _)| *other != owner) {
                    trips.push((owner, format!("usage-unavailable {whose}")));
                }
            } else {
                warns |= blind_tokens;
            }
        }
        self.warnings.extend((warns && trips.is_empty()).then_some("usage-incomplete"));
        trips
    }

    fn suffer(&mut self, trips: Vec<Trip>) {
        self.errors.extend(trips.iter().map(|(_, error)| error.clone()));
        if trips.iter().any(|(owner, _)| owner.is_none()) {
            self.stop("failed");
        }
        if let Some(task) = trips.iter().find_map(|(owner, _)| owner.filter(|&task| self.tasks[task].is_open())) {
            let was_blinded = self.interrupt(task);
            self.fail(task);
            if was_blinded {
                self.check(None);
            }
        }
    }

    fn check(&mut self, task: Option<usize>) {
        let trips = self.trips(task);
        self.suffer(trips);
    }

    /// Returns whether that left usage uncounted.
    fn interrupt(&mut self, task: usize) -> bool {
        let blinds = self.tasks[task].status == "running" && self.tasks[task].promises;
        if blinds {
            self.lose_count(task);
        }
        blinds
    }

    pub(crate) fn stop(&mut self, fate: &'static str) {
        if !self.stopped {
            (self.fate, self.stopped) = (Some(fate), true);
            for task in 0..self.tasks.len() {
                self.interrupt(task);
                if self.tasks[task].is_open() {
                    self.tasks[task].status = if fate == "interrupted" { "waiting" } else { "cancelled" };
                }
            }
        }
    }

    fn fail(&mut self, task: usize) {
        self.tasks[task].status = "failed";
        for later in 0..self.tasks.len() {
            let lacks = |&other: &usize| matches!(self.tasks[other].status, "failed" | "skipped");
            if self.tasks[later].is_open() && self.tasks[later].after.iter().any(lacks) {
                self.tasks[later].status = "skipped";
            }
        }
        if self.stop_on_error {
            self.stop("failed");
        }
    }

    /// Starts what can start.
    pub(crate) fn admit(&mut self) {
        if !self.running().is_empty() {
            self.check(None);
        }
        while self.running().len() < self.concurrency && self.fate.is_none() {
            let is_ready = |task: &Task| {
                task.status == "waiting"
                    && !task.resting
                    && task.after.iter().all(|&other| self.tasks[other].status == "done")
            };
            let Some(task) = self.tasks.iter().position(is_ready) else { return };
            self.check(Some(task));
            if self.tasks[task].is_open() {
                self.ask_for_attempt(task);
            }
        }
    }

    fn ask_for_attempt(&mut self, task: usize) {
        let full = self.full(Some(task), "attempts");
        match full.first() {
            None => {
                self.charge(task, |spent| spent.add("attempts", 1));
                (self.tasks[task].status, self.tasks[task].reported) = ("running", false);
            }
            Some(own @ (Some(_), _)) => self.suffer(vec![own.clone()]),
            Some(_) => {
                self.errors.extend(full.into_iter().map(|(_, error)| error));
                self.fate = Some("failed");
                self.tasks
                    .iter_mut()
                    .filter(|task| task.status == "waiting")
                    .for_each(|task| task.status = "cancelled");
            }
        }
    }

    fn full(&self, task: Option<usize>, name: &str) -> Vec<Trip> {
        let full = |(owner, whose, limits, spent): (_, String, &Amounts, &Spent)| {
            (spent.of(name) >= *limits.get(name)?).then(|| (owner, format!("budget-exceeded {whose} {name}")))
        };
        self.budgets(task).into_iter().filter_map(full).collect()
    }

    /// Long enough for every backoff.
    pub(crate) fn wait(&mut self) {
        self.tasks.iter_mut().for_each(|task| task.resting = false);
        self.check(None);
    }

    /// Whether it was added, or `None` if the call does not return.
    pub(crate) fn report(&mut self, task: usize, claim: &Claim) -> Option<bool> {
        self.tasks[task].reported = true;
        let is_new = claim.receipt.as_ref().is_none_or(|receipt| !self.tasks[task].receipts.contains(receipt));
        let is_unusable = claim.receipt.as_deref() == Some("") || claim.output >= 1 << 53;
        let left_cache_out = claim.cached > claim.input;
        if is_new && is_unusable {
            self.lose_count(task);
        } else if is_new {
            self.tasks[task].receipts.extend(claim.receipt.clone());
            let input = claim.input + if left_cache_out { claim.cached } else { 0 };
            let cost = claim.cost.or(claim.priced.then_some(3 * input + 15 * claim.output));
            self.charge(task, |spent| {
                spent.add("input", input);
                spent.add("cached", claim.cached);
                spent.add("output", claim.output);
                spent.add("tokens", input + claim.output);
                spent.add("cost", cost.unwrap_or(0));
                spent.tokens_unknown |= !claim.complete;
                spent.cost_unknown |= !claim.complete || (cost.is_none() && input + claim.output > 0);
            });
        }
        let trips = self.trips(Some(task));
        if is_new && (is_unusable || left_cache_out) {
            self.errors.insert(format!("invalid-usage t{task}"));
            self.tasks[task].failures += 1;
            self.fail(task);
        }
        self.suffer(trips);
        (self.tasks[task].status == "running").then_some(is_new)
    }

    pub(crate) fn finish(&mut self, task: usize, ending: Ending) {
        self.tasks[task].status = "waiting";
        let is_silent = matches!((ending, self.tasks[task].reported), (Ending::Timeout, _) | (Ending::Success, false));
        let mut trips = Vec::new();
        if is_silent && self.tasks[task].promises {
            self.lose_count(task);
            trips = self.trips(Some(task));
        }
        let failure = match ending {
            Ending::Success => None,
            Ending::Failure { retryable } => Some(("task-failed", retryable)),
            Ending::Trap => Some(("trap", true)),
            Ending::Timeout => Some(("timeout", true)),
            Ending::Memory => Some(("memory", false)),
        };
        if let Some((kind, retryable)) = failure {
            self.tasks[task].failures += 1;
            self.tasks[task].resting = true;
            if !retryable || self.tasks[task].failures >= self.tasks[task].may_fail {
                self.errors.insert(format!("{kind} t{task}"));
                self.fail(task);
            }
        } else if trips.iter().all(|(owner, _)| owner.is_none()) {
            self.tasks[task].status = "done";
        }
        self.suffer(trips);
        if self.fate.is_some() && self.tasks[task].is_open() {
            self.tasks[task].status = "cancelled";
        }
    }

    /// Returns whether it is accepted.
    pub(crate) fn resume(&mut self, changes: &Amounts) -> bool {
        let limits: Amounts = self.limits.clone().into_iter().chain(changes.clone()).collect();
        let is_full = |limits: &Amounts| limits.get("resumes").is_some_and(|&limit| self.spent.of("resumes") >= limit);
        if is_full(&limits) || is_full(&self.account_limits) {
            return false;
        }
        (self.limits, self.fate, self.stopped) = (limits, None, false);
        [&mut self.spent, &mut self.account_spent].into_iter().for_each(|spent| spent.add("resumes", 1));
        self.errors.clear();
        self.warnings = (self.spent.of("resumes") >= 2).then_some("resumed-repeatedly").into_iter().collect();
        for task in self.tasks.iter_mut().filter(|task| task.status != "done") {
            (task.status, task.resting) = ("waiting", false);
        }
        true
    }
}
