//! Every kind of task under events in any order, with commits late and crashes between them. No model
//! says what must happen here, only what must never.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use fastrand::Rng;
use stipend_budget::{Budget, Dimension, Money, Quote, Rates, Report, Tokens, Usage};
use stipend_workflow::{
    AttemptId, Billed, Component, Decision, Event, Json, Outcome, Pick, ProblemKind, Race, Resume, Retry, RunStatus,
    Task, TaskResult, TaskStatus, Ticket, Urgency, Workflow,
};

use crate::{driver::Driver, for_seeds, one_in, pick};

const RATES: Rates =
    Rates { input: Money::from_nanos(1_500_000), output: Money::from_nanos(4_300_000), flat: Money::ZERO };

fn budget(random: &mut Rng, odds: u32) -> Budget {
    use Dimension::*;
    let limits =
        [(Attempts, 25), (Requests, 20), (Output, 300), (Tokens, 500), (Cost, 2_000), (Time, 9_000), (Cpu, 40)];
    limits.into_iter().fold(Budget::new(), |budget, (dimension, most)| match one_in(random, odds) {
        true => budget.with(dimension, Some(random.u128(..most))),
        false => budget,
    })
}

fn random_task(random: &mut Rng, position: usize) -> Task {
    let [work, check] = ["work", "check"].map(|name| Component::new(name, name));
    let retry = Retry { delay: Duration::from_millis(random.u64(..2) * 200), ..Retry::attempts(random.u32(1..4)) };
    let mut task = match random.u32(..4) {
        0 => {
            let race = Race::new(if random.bool() { Pick::First } else { Pick::Best }).concurrency(random.u32(1..4));
            let race = (0..random.u32(1..4))
                .fold(if random.bool() { race.check(&check) } else { race }, |race, key| {
                    race.candidate(format!("c{key}"), Task::new(&work).budget(budget(random, 20)))
                });
            Task::race(race, budget(random, 12).attempts(random.u64(1..12)))
        }
        1 => Task::new(&work).until(&check, random.u32(1..4)).retry(retry).budget(budget(random, 14)),
        _ => Task::new(&work).retry(retry).budget(budget(random, 14)),
    };
    if one_in(random, 3) {
        let items: Vec<&str> = (0..random.u32(..5)).filter_map(|_| pick(random, ["a", "b", "c"])).collect();
        task = task.each(items).max_failures(random.u32(..3)).item_budget(budget(random, 16));
    }
    let after: Vec<String> = (0..position).filter(|_| one_in(random, 4)).map(|other| format!("t{other}")).collect();
    task = if one_in(random, 3) { task.cache(None) } else { task };
    task = if one_in(random, 8) { task.reports_usage() } else { task };
    task = if one_in(random, 20) { task.when("false") } else { task };
    task.after(after)
}

fn random_workflow(random: &mut Rng, concurrency: usize) -> Workflow {
    let workflow = Workflow::new("storm").concurrency(concurrency as u32).stop_on_error(one_in(random, 3));
    (0..random.usize(1..6)).fold(workflow.budget(budget(random, 5)), |workflow, position| {
        workflow.task(format!("t{position}"), random_task(random, position))
    })
}

struct Storm {
    driver: Driver,
    concurrency: usize,
    /// Whether guests report by themselves, which can pass a limit.
    guests_report: bool,
    asked: BTreeMap<Ticket, Quote>,
    /// The requests that are out, with their bounds.
    sent: BTreeMap<Ticket, (Quote, u64)>,
    admitted: u64,
    done: BTreeSet<Arc<str>>,
}

impl Storm {
    fn new(random: &mut Rng) -> Self {
        let concurrency = random.usize(1..5);
        let workflow = random_workflow(random, concurrency);
        let driver = Driver::start(workflow, budget(random, 14));
        let (asked, sent, done) = Default::default();
        let mut storm = Self { driver, concurrency, guests_report: random.bool(), asked, sent, admitted: 0, done };
        storm.take_stock();
        storm
    }

    fn commit(&mut self) {
        self.driver.commit();
        self.take_stock();
    }

    fn take_stock(&mut self) {
        for (ticket, decision) in self.driver.answers.drain(..) {
            if let (quote, Decision::Granted(bound)) = (self.asked.remove(&ticket).unwrap(), decision) {
                assert!((quote.min_bound..=quote.bound).contains(&bound));
                self.sent.insert(ticket, (quote, bound));
            }
        }
        for event in self.driver.events.drain(..) {
            match event {
                Event::Started { task, .. } => {
                    assert!(!self.done.contains(&task), "`{task}` was done, and ran again");
                    self.admitted += 1;
                }
                Event::Ended { task, status: TaskStatus::Done, .. } => assert!(self.done.insert(task), "done twice"),
                _ => {}
            }
        }
        assert!(self.driver.guests.len() <= self.concurrency);
        self.check_books();
        if self.driver.run.has_ended() {
            self.check_ending();
        }
    }

    fn check_books(&self) {
        let (disk, result) = (&self.driver.disk, self.driver.result());
        let (total, account) = (disk.state.usage, &disk.accounts[0]);
        assert_eq!(total, disk.charges.values().sum());
        assert_eq!(total, disk.state.invocations.iter().map(|invocation| &invocation.usage).sum());
        assert_eq!((total, total.attempts), (account.usage, self.admitted));
        assert_eq!(account.held, disk.holds.values().map(|hold| &hold.worst).sum());
        for (key, task) in &result.tasks {
            assert_eq!(Usage { time: 0, ..task.usage }, disk.charges.get(key.as_str()).copied().unwrap_or_default());
        }
        for (dimension, limit) in disk.state.budget.limits().chain(account.budget.limits()) {
            if !dimension.stops() || !(self.guests_report || dimension.counts_time()) {
                assert!(total.get(dimension) + account.held.get(dimension) <= limit, "{dimension} is past {limit}");
            }
        }
    }

    fn check_ending(&self) {
        fn has_ended(task: &TaskResult) -> bool {
            task.status.has_ended() && task.items.iter().flatten().all(has_ended)
        }
        let result = self.driver.result();
        assert_eq!(result, self.driver.disk.restore(self.driver.run.plan()).result("acme"), "the ledger differs");
        assert!(self.driver.disk.holds.is_empty() && self.driver.guests.is_empty());
        assert!(result.status == RunStatus::Interrupted || result.tasks.values().all(has_ended), "{result:#?}");
        let all_went_well =
            result.tasks.values().all(|task| matches!(task.status, TaskStatus::Done | TaskStatus::Skipped));
        match result.status {
            RunStatus::Done => assert!(all_went_well && result.errors.is_empty(), "{result:#?}"),
            RunStatus::Failed => assert!(!result.errors.is_empty(), "{result:#?}"),
            _ => {}
        }
        for task in result.tasks.values() {
            assert_eq!(task.output.is_some(), task.status == TaskStatus::Done);
            assert!(task.status != TaskStatus::Failed || task.error.is_some(), "{result:#?}");
        }
    }

    fn end_guest(&mut self, random: &mut Rng, attempt: AttemptId) {
        use ProblemKind::*;
        let outcome = match random.u32(..14) {
            0..7 if !self.driver.run.is_live(attempt) => Outcome::Interrupted,
            0..2 => Outcome::failed(pick(random, [TaskFailed, Trap, Timeout, Idle, Memory]).unwrap(), ""),
            2 => Outcome::Output(Json::null()),
            _ => Outcome::returned(&format!(r#"{{"accept": {}, "score": {}}}"#, !one_in(random, 3), random.u8(..3))),
        };
        self.driver.finish(attempt, outcome);
    }

    fn ask(&mut self, random: &mut Rng, attempt: AttemptId) {
        let quote = Quote {
            input: random.u64(..40),
            input_is_loose: one_in(random, 5),
            bound: random.u64(4..60),
            min_bound: random.u64(1..=4),
            choices: random.u64(1..3),
            extra_output: random.u64(..2),
            rates: Some(RATES),
        };
        self.asked.extend(self.driver.run.ask(attempt, quote, "model").map(|ticket| (ticket, quote)));
    }

    fn reply(&mut self, random: &mut Rng, ticket: Ticket) {
        let (quote, bound) = self.sent.remove(&ticket).unwrap();
        let used = if one_in(random, 4) { bound } else { random.u64(..=bound) };
        let billed = match random.u32(..20) {
            0 => Billed::Nothing,
            1 | 2 => Billed::Hold,
            3 => Billed::HoldBlind,
            _ => Billed::Usage(Usage { cached: 0, cache_written: 0, ..quote.worst_case(used) }),
        };
        self.driver.run.settle(ticket, billed, used == bound, None, self.driver.now);
    }

    fn report(&mut self, random: &mut Rng, attempt: AttemptId) {
        let tokens =
            Tokens { input: random.u64(..30), cached: random.u64(..2), cache_written: 0, output: random.u64(..30) };
        let report =
            Report { tokens, model: Some("priced".into()), incomplete: one_in(random, 25), ..Report::default() };
        self.driver.report(attempt, pick(random, [None, Some("a"), Some("b")]).unwrap(), &report);
    }

    fn crash(&mut self, random: &mut Rng) {
        self.asked.clear();
        self.sent.clear();
        self.driver.crash();
        if one_in(random, 4) {
            self.driver.abandon();
        }
        self.take_stock();
    }

    fn resume(&mut self, random: &mut Rng) {
        let result = self.driver.result();
        let raise = |budget: Budget, (dimension, limit)| budget.with(dimension, random.bool().then_some(2 * limit + 5));
        let budget = result.budget.limits().fold(Budget::new(), raise);
        let done = result.tasks.iter().filter(|(_, task)| task.status == TaskStatus::Done).map(|(key, _)| key.clone());
        let redo = pick(random, done).filter(|_| result.status == RunStatus::Done || one_in(random, 6));
        let corrected = (redo.is_none() && one_in(random, 4)).then(|| random_workflow(random, self.concurrency));
        if redo.is_some() || corrected.is_some() {
            self.done.clear();
        }
        self.driver.resume(&Resume { budget, redo, ..Resume::default() }, corrected).unwrap();
        self.take_stock();
    }

    fn step(&mut self, random: &mut Rng) {
        let (guest, request) =
            (pick(random, self.driver.guests.keys().copied()), pick(random, self.sent.keys().copied()));
        match (random.u32(..100), guest, request) {
            _ if self.driver.run.has_ended() => self.resume(random),
            (0, ..) => self.crash(random),
            (1, ..) => self.driver.run.cancel(self.driver.now),
            (2..8, ..) => self.driver.wait(random.u64(..400)),
            (8..12, Some(attempt), _) => self.driver.run.spend_cpu(attempt, Duration::from_micros(random.u64(..4_000))),
            (12..24, Some(attempt), _) if self.guests_report => self.report(random, attempt),
            (24..38, Some(attempt), _) => self.ask(random, attempt),
            (38..52, _, Some(ticket)) => self.reply(random, ticket),
            (52..72, Some(attempt), _) => self.end_guest(random, attempt),
            _ => self.commit(),
        }
    }

    /// Does only what the run asks for, as the runtime would, so a run that waits for nothing is stuck.
    fn run_to_its_end(&mut self, random: &mut Rng) {
        for _ in 0..5_000 {
            let free = self.driver.guests.keys().copied().find(|&attempt| !self.driver.run.is_waiting(attempt));
            match (free, self.sent.keys().next().copied()) {
                _ if self.driver.run.has_ended() => return,
                _ if self.driver.run.urgency() >= Urgency::Soon => self.commit(),
                (_, Some(ticket)) => self.reply(random, ticket),
                (Some(attempt), _) => self.end_guest(random, attempt),
                _ => {
                    assert!(self.driver.guests.is_empty(), "every guest waits, and no request is out");
                    let due =
                        self.driver.run.next_deadline().unwrap_or_else(|| panic!("stuck: {:#?}", self.driver.result()));
                    self.driver.wait(due.saturating_sub(self.driver.now));
                }
            }
        }
        panic!("the run does not end");
    }
}

#[test]
fn the_books_balance_and_every_run_ends() {
    for_seeds(300, |random| {
        let mut storm = Storm::new(random);
        for _ in 0..4 {
            // A run that no resume can help ends again at once.
            let until = storm.driver.disk.state.usage.resumes + 3;
            for _ in 0..random.u32(..150) {
                if storm.driver.disk.state.usage.resumes < until {
                    storm.step(random);
                }
            }
            storm.run_to_its_end(random);
        }
    });
}
