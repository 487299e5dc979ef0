//! The scheduler joined to a ledger in miniature, as the runtime joins it to a real one.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::Arc,
};

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use stipend_budget::{Budget, Money, Report, Tokens, Usage};
use stipend_workflow::{
    Account, AttemptId, Changes, Command, Decision, Digest, Event, Json, Launch, Plan, Reported, Resume, ResumeRefusal,
    Run, RunResult, RunState, Saved, SavedHold, SavedNode, Ticket, Workflow,
};

/// All that outlives a crash.
#[derive(Default)]
pub(crate) struct Disk {
    pub(crate) state: RunState,
    pub(crate) accounts: Vec<Account>,
    /// Summed by task.
    pub(crate) charges: BTreeMap<Arc<str>, Usage>,
    pub(crate) holds: BTreeMap<Ticket, SavedHold>,
    nodes: BTreeMap<Arc<str>, SavedNode>,
    receipts: BTreeSet<(Arc<str>, u128)>,
    cache: BTreeMap<Digest, Json>,
}

fn through_json<T: Serialize + DeserializeOwned>(value: &T) -> T {
    serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
}

impl Disk {
    fn write(&mut self, changes: Changes) {
        let Some(state) = changes.state else { return };
        (self.state, self.accounts) = (state, changes.accounts);
        self.nodes.extend(changes.nodes.into_iter().map(|node| (node.path.clone(), node)));
        changes.charges.into_iter().for_each(|charge| *self.charges.entry(charge.task).or_default() += &charge.usage);
        self.cache.extend(changes.cache);
        for receipt in changes.receipts {
            assert!(self.receipts.insert(receipt), "a receipt was written twice");
        }
        for (ticket, hold) in changes.holds {
            match hold {
                Some(hold) => assert!(self.holds.insert(ticket, hold).is_none(), "a ticket was held twice"),
                None => assert!(self.holds.remove(&ticket).is_some(), "a hold was closed twice"),
            }
        }
    }

    pub(crate) fn restore(&self, plan: &Arc<Plan>) -> Run {
        let saved = Saved {
            state: through_json(&self.state),
            nodes: self
                .nodes
                .values()
                .map(|node| SavedNode { state: through_json(&node.state), ..node.clone() })
                .collect(),
            receipts: self.receipts.iter().cloned().collect(),
            holds: self.holds.iter().map(|(&ticket, hold)| (ticket, through_json(hold))).collect(),
        };
        Run::restore(plan.clone(), "run", saved)
    }
}

pub(crate) struct Driver {
    pub(crate) run: Run,
    pub(crate) disk: Disk,
    pub(crate) now: u64,
    /// The guests that have been launched and have not ended.
    pub(crate) guests: BTreeMap<AttemptId, Launch>,
    pub(crate) answers: Vec<(Ticket, Decision)>,
    pub(crate) events: Vec<Event>,
}

/// An input token costs 3 billionths and an output token 15, for the model `priced` alone.
fn price(model: &str, tokens: Tokens) -> Option<Money> {
    (model == "priced").then(|| Money::from_nanos((3 * tokens.input + 15 * tokens.output).into()))
}

impl Driver {
    pub(crate) fn start(workflow: Workflow, account: Budget) -> Self {
        let budget = workflow.limits().clone();
        let mut run = Run::new(Plan::new(workflow).unwrap(), "run", budget, Timestamp::UNIX_EPOCH, 7);
        run.begin(Json::null(), true, Vec::new());
        let accounts = vec![Account { path: "acme".into(), budget: account, ..Account::default() }];
        let disk = Disk { accounts, ..Disk::default() };
        let mut driver = Self { run, disk, now: 0, guests: BTreeMap::new(), answers: Vec::new(), events: Vec::new() };
        driver.commit();
        driver
    }

    pub(crate) fn commit(&mut self) {
        self.run.set_accounts(self.disk.accounts.clone());
        self.run.advance(self.now, |key, _| Ok::<_, Infallible>(self.disk.cache.get(&key).cloned())).unwrap();
        self.disk.write(self.run.take_changes());
        self.run.take_events(&mut self.events);
        for command in self.run.take_commands() {
            match command {
                Command::Launch(launch) => assert!(self.guests.insert(launch.attempt, launch).is_none()),
                Command::Answer(ticket, decision) => self.answers.push((ticket, decision)),
            }
        }
    }

    pub(crate) fn wait(&mut self, millis: u64) {
        self.now += millis;
        self.run.tick(self.now);
    }

    pub(crate) fn report(&mut self, attempt: AttemptId, receipt: Option<&str>, report: &Report) -> Reported {
        self.run.report(attempt, receipt, report, price)
    }

    pub(crate) fn finish(&mut self, attempt: AttemptId, outcome: stipend_workflow::Outcome) {
        self.guests.remove(&attempt);
        self.run.finish(attempt, outcome, self.now);
    }

    /// Loses all that is not on disk, and tidies up as the next process would.
    pub(crate) fn crash(&mut self) {
        self.guests.clear();
        self.answers.clear();
        self.run = self.disk.restore(self.run.plan());
        self.run.set_accounts(self.disk.accounts.clone());
        self.run.recover();
        self.disk.write(self.run.take_changes());
    }

    /// Cancels a run whose process has died.
    pub(crate) fn abandon(&mut self) {
        self.run.abandon();
        self.disk.write(self.run.take_changes());
    }

    pub(crate) fn resume(&mut self, options: &Resume, corrected: Option<Workflow>) -> Result<(), ResumeRefusal> {
        let plan = corrected.map_or_else(|| self.run.plan().clone(), |workflow| Plan::new(workflow).unwrap());
        let mut run = self.disk.restore(&plan);
        run.set_accounts(self.disk.accounts.clone());
        run.resume(options, Timestamp::UNIX_EPOCH)?;
        run.begin(Json::null(), true, Vec::new());
        (self.run, self.now) = (run, 0);
        self.commit();
        Ok(())
    }

    pub(crate) fn result(&self) -> RunResult {
        self.run.result("acme")
    }
}
