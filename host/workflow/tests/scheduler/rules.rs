//! The scheduler against the model: after each random event, both must say the same.

use std::{cell::RefCell, collections::BTreeSet, time::Duration};

use fastrand::Rng;
use stipend_budget::{Budget, Dimension, Money, Report, Tokens, Usage};
use stipend_workflow::{
    AttemptId, Component, Json, Outcome, Problem, ProblemKind, Reported, Resume, Retry, ScopeKind, Task, Workflow,
};

use crate::{
    driver::Driver,
    for_seeds,
    model::{self, Amounts, Claim, Ending, Model, Spent},
    one_in, pick,
};

/// Each limit, and a total that a run may well reach.
const LIMITS: [(&str, u64); 7] =
    [("attempts", 8), ("input", 60), ("cached", 20), ("output", 60), ("tokens", 100), ("cost", 900), ("resumes", 4)];
const PAST_ANY_BACKOFF: u64 = 60_000;

fn limits(random: &mut Rng, odds: u32) -> Amounts {
    let limits = LIMITS.map(|(name, most)| (name, random.u64(..=most)));
    limits.into_iter().filter(|_| one_in(random, odds)).collect()
}

fn budget(limits: &Amounts) -> Budget {
    limits.iter().fold(Budget::new(), |budget, (name, &limit)| budget.with(name.parse().unwrap(), Some(limit.into())))
}

fn random_model(random: &mut Rng) -> Model {
    let task = |position| model::Task {
        after: (0..position).filter(|_| one_in(random, 4)).collect(),
        limits: limits(random, 12).into_iter().filter(|(name, _)| *name != "resumes").collect(),
        may_fail: random.u32(1..4),
        promises: one_in(random, 5),
        status: "waiting",
        ..model::Task::default()
    };
    let tasks = (0..6).map(task).collect();
    let (concurrency, stop_on_error) = (random.usize(1..4), random.bool());
    let (limits, account_limits) = (limits(random, 4), limits(random, 9));
    Model { tasks, concurrency, stop_on_error, limits, account_limits, ..Model::default() }
}

fn workflow(model: &Model) -> Workflow {
    let code = Component::new("never run", *b"");
    let workflow = Workflow::new("random").budget(budget(&model.limits)).stop_on_error(model.stop_on_error);
    model.tasks.iter().enumerate().fold(workflow.concurrency(model.concurrency as u32), |workflow, (position, task)| {
        let retry = Retry { delay: Duration::from_secs(1), ..Retry::attempts(task.may_fail) };
        let after = task.after.iter().map(|other| format!("t{other}"));
        let built = Task::new(&code).after(after).retry(retry).budget(budget(&task.limits));
        workflow.task(format!("t{position}"), if task.promises { built.reports_usage() } else { built })
    })
}

fn random_claim(random: &mut Rng) -> Claim {
    let input = random.u64(..20);
    Claim {
        receipt: random.bool().then(|| if one_in(random, 30) { String::new() } else { random.u8(..3).to_string() }),
        input,
        cached: if one_in(random, 30) { input + 1 } else { random.u64(..=input / 2) },
        output: if one_in(random, 40) { 1 << 53 } else { random.u64(..20) },
        cost: one_in(random, 3).then(|| random.u64(..200)),
        priced: !one_in(random, 12),
        complete: !one_in(random, 20),
    }
}

fn report(claim: &Claim) -> Report {
    Report {
        tokens: Tokens { input: claim.input, cached: claim.cached, cache_written: 0, output: claim.output },
        provider: None,
        model: Some(if claim.priced { "priced" } else { "unheard-of" }.into()),
        cost: claim.cost.map(|nanos| Money::from_nanos(nanos.into())),
        incomplete: !claim.complete,
    }
}

fn outcome(ending: Ending) -> Outcome {
    match ending {
        Ending::Success => Outcome::Output(Json::null()),
        Ending::Failure { retryable } => {
            Outcome::Failed { problem: Problem::new(ProblemKind::TaskFailed, "").into(), retryable, retry_after: 0 }
        }
        Ending::Trap => Outcome::failed(ProblemKind::Trap, ""),
        Ending::Timeout => Outcome::failed(ProblemKind::Timeout, ""),
        Ending::Memory => Outcome::failed(ProblemKind::Memory, ""),
    }
}

fn spent(usage: &Usage) -> Spent {
    let amounts = LIMITS.into_iter().map(|(name, _)| (name, usage.get(name.parse().unwrap()) as u64));
    Spent {
        amounts: amounts.filter(|&(_, amount)| amount > 0).collect(),
        tokens_unknown: usage.tokens_incomplete,
        cost_unknown: usage.cost_incomplete,
    }
}

fn entry(problem: &Problem) -> String {
    let whose = match problem.scope {
        Some(scope @ (ScopeKind::Run | ScopeKind::Account)) => scope.to_string(),
        _ => problem.task.clone().unwrap(),
    };
    match problem.kind {
        ProblemKind::BudgetExceeded => format!("{} {whose} {}", problem.kind, problem.dimension.unwrap()),
        kind => format!("{kind} {whose}"),
    }
}

fn compare(driver: &Driver, model: &Model) {
    let result = driver.result();
    let mut errors: Vec<String> = result.errors.iter().map(entry).collect();
    errors.sort();
    assert_eq!(errors, Vec::from_iter(model.errors.iter().cloned()), "{model:?}");
    // A crash while a run winds down may leave either, and a resume treats them alike.
    let shown = |status| if (status, model.status()) == ("cancelled", "interrupted") { "waiting" } else { status };
    for (task, expected) in result.tasks.values().zip(&model.tasks) {
        assert_eq!(
            (shown(task.status.name()), &spent(&task.usage)),
            (shown(expected.status), &expected.spent),
            "{model:?}"
        );
    }
    assert_eq!((result.status.name(), &spent(&result.usage)), (model.status(), &model.spent), "{model:?}");
    assert_eq!(spent(&driver.disk.accounts[0].usage), model.account_spent);
    assert_eq!(BTreeSet::from_iter(result.warnings.iter().map(|warning| warning.kind.name())), model.warnings);
}

/// Lets interrupted guests end at once, and starts what can start.
fn settle(driver: &mut Driver, model: &mut Model) {
    for _ in 0..2 {
        while let Some(attempt) = driver.run.next_interrupt() {
            driver.finish(attempt, Outcome::Interrupted);
        }
        driver.commit();
        model.admit();
    }
    while let Some(attempt) = driver.run.next_interrupt() {
        driver.finish(attempt, Outcome::Interrupted);
        driver.commit();
    }
    compare(driver, model);
}

fn act_in_attempt(random: &mut Rng, driver: &mut Driver, model: &mut Model, task: usize) {
    let is_its = |attempt: &&AttemptId| driver.run.task_key(**attempt) == format!("t{task}");
    let attempt = *driver.guests.keys().find(is_its).unwrap();
    let (name, _) = pick(random, LIMITS).unwrap();
    let left = driver.run.remaining(attempt, name.parse::<Dimension>().unwrap(), driver.now);
    assert_eq!(left, model.remaining(task, name).map(u128::from));
    if random.bool() {
        let claim = random_claim(random);
        let expected = match model.report(task, &claim) {
            Some(true) => Reported::Added,
            Some(false) => Reported::Duplicate,
            None => Reported::Stopped,
        };
        assert_eq!(driver.report(attempt, claim.receipt.as_deref(), &report(&claim)), expected);
    } else {
        let failures =
            [Ending::Failure { retryable: !one_in(random, 4) }, Ending::Trap, Ending::Timeout, Ending::Memory];
        let ending = if one_in(random, 3) { pick(random, failures).unwrap() } else { Ending::Success };
        driver.finish(attempt, outcome(ending));
        model.finish(task, ending);
    }
}

fn step(random: &mut Rng, driver: &mut Driver, model: &mut Model) {
    if model.status() != "running" {
        let changes: Amounts = limits(random, 3).into_iter().map(|(name, limit)| (name, 4 * limit)).collect();
        let accepted = driver.resume(&Resume { budget: budget(&changes), ..Resume::default() }, None).is_ok();
        assert_eq!(accepted, model.resume(&changes));
        return model.admit();
    }
    match (random.u32(..40), pick(random, model.running())) {
        (0, _) => {
            driver.run.cancel(driver.now);
            model.stop("cancelled");
        }
        (1, _) => {
            driver.crash();
            model.stop("interrupted");
        }
        (2, _) => {
            // Another run of the account.
            driver.disk.accounts[0].usage += &Usage { attempts: 1, output: 9, ..Usage::ZERO };
            for (name, more) in [("attempts", 1), ("output", 9), ("tokens", 9)] {
                model.account_spent.add(name, more);
            }
        }
        (3..8, _) | (_, None) => {
            driver.wait(PAST_ANY_BACKOFF);
            model.wait();
        }
        (_, Some(task)) => act_in_attempt(random, driver, model, task),
    }
}

#[test]
fn the_scheduler_agrees_with_the_model() {
    let seen = RefCell::new(BTreeSet::new());
    for_seeds(300, |random| {
        let mut model = random_model(random);
        let mut driver = Driver::start(workflow(&model), budget(&model.account_limits));
        model.admit();
        for _ in 0..60 {
            settle(&mut driver, &mut model);
            let kinds = model.errors.iter().map(|error| error.split(' ').take(2).collect::<Vec<_>>().join(" "));
            seen.borrow_mut()
                .extend(kinds.chain(model.warnings.iter().chain([&model.status()]).map(|&name| name.into())));
            if model.status() == "done" || driver.disk.state.usage.resumes > 6 {
                break;
            }
            step(random, &mut driver, &mut model);
        }
    });
    // The seeds are only worth something if they reach the rules.
    let limits = ["budget-exceeded", "usage-unavailable"]
        .map(|kind| ["t1", "run", "account"].map(|whose| format!("{kind} {whose}")));
    let others = ["done", "cancelled", "interrupted", "invalid-usage t1", "usage-incomplete", "resumed-repeatedly"];
    for expected in limits.as_flattened().iter().map(String::as_str).chain(others) {
        assert!(seen.borrow().contains(expected), "no seed reaches `{expected}`");
    }
}
