//! What ended a run, and the command that goes on from there.

use console::style;
use stipend::{
    Dimension, EXEC, Problem, ProblemKind, Question, QuestionKind, RunId, RunResult, RunStatus, ScopeKind, shortened,
};

use super::{error, labelled, line, moment};
use crate::context::Context;

const MOST_ERRORS: usize = 10;

pub(crate) fn problems(result: &RunResult, context: &Context) {
    let (limits, failures): (Vec<&Problem>, Vec<&Problem>) =
        result.errors.iter().partition(|problem| problem.is_budget());
    for problem in limits.iter().chain(&failures).take(MOST_ERRORS) {
        let code = problem.code.as_ref().map(|code| format!(" ({code})")).unwrap_or_default();
        let place = problem.task.as_ref().filter(|task| !problem.message.contains(&format!("task `{task}")));
        let place = place.map(|task| format!(" in task `{task}`")).unwrap_or_default();
        error(&format!("{}{code}{place}: {}", problem.kind, shortened(&problem.message, 4000)));
    }
    if result.errors.len() > MOST_ERRORS {
        line(&format!("and {} more errors, which --json shows", result.errors.len() - MOST_ERRORS));
    }
    let (run, flags) = (RunId::new(result.account.clone().unwrap_or_default(), &result.run), context.flags());
    for asked in result.questions.iter().take(MOST_ERRORS) {
        question(asked);
        let command = |verb: &str| format!("stipend {verb} {run} {}{flags}", asked.number);
        line(&labelled(
            style("next:").cyan(),
            &match asked.kind {
                QuestionKind::Question => format!("{} TEXT", command("answer")),
                QuestionKind::Approval => format!("{}, or {}", command("approve"), command("reject")),
            },
        ));
    }
    if result.questions.len() > MOST_ERRORS {
        line(&format!("and {} more questions, which --json shows", result.questions.len() - MOST_ERRORS));
    }
    if let Some(advice) = advice(result, &limits, &run, &flags) {
        line(&labelled(style("next:").cyan(), &advice));
    }
}

pub(crate) fn question(Question { number, task, text, expires, .. }: &Question) {
    let until = expires.map(|expires| format!(", until {}", moment(expires))).unwrap_or_default();
    line(&labelled(style("waiting:").yellow(), &format!("question {number}, of task `{task}`{until}:\n{text}")));
}

fn advice(result: &RunResult, limits: &[&Problem], run: &RunId, flags: &str) -> Option<String> {
    let is_exec = result.workflow == EXEC && result.tasks.keys().all(|key| key == EXEC);
    let (resume, rest) = if is_exec {
        (format!("stipend exec --id {run}{flags}"), " -- COMMAND")
    } else {
        (format!("stipend resume {run}{flags}"), "")
    };
    let of_scope = |scope| {
        limits
            .iter()
            .filter(move |problem| problem.scope == Some(scope))
            .filter_map(|problem| Some((problem, raised(problem, result)?)))
    };
    let is_blind = |(problem, _): &(&&Problem, String)| problem.kind == ProblemKind::UsageUnavailable;
    let for_run: String = of_scope(ScopeKind::Run)
        .chain(of_scope(ScopeKind::Account).filter(is_blind))
        .map(|(_, limit)| format!(" --budget {limit}"))
        .collect();
    let for_accounts: String = of_scope(ScopeKind::Account)
        .filter(|limit| !is_blind(limit))
        .map(|(problem, limit)| {
            format!("stipend account set {} {limit}{flags} && ", problem.account.as_deref().unwrap_or_default())
        })
        .collect();
    let is_of_a_race = |problem: &&Problem| {
        let task = problem.task.as_ref().and_then(|task| result.tasks.get(task));
        task.into_iter()
            .flat_map(|task| task.items.iter().flatten().chain([task]))
            .any(|unit| unit.candidates.is_some())
    };
    Some(match result.status {
        RunStatus::Done | RunStatus::Running | RunStatus::Paused => return None,
        // Lifting an account's limit for one run would lift it for all.
        _ if of_scope(ScopeKind::Account).any(|(problem, _)| (problem.kind, problem.dimension) == (ProblemKind::UsageUnavailable, Some(Dimension::Cost))) => {
            "this run's cost is unknown for good, so it cannot go on under the account's limit. See that all usage is reported and has a price, and start another run with --new".to_owned()
        }
        _ if !for_run.is_empty() || !for_accounts.is_empty() => {
            format!("to go on with what is done and spent so far, allow more:\n{for_accounts}{resume}{for_run}{rest}")
        }
        _ if is_exec => return None,
        _ if of_scope(ScopeKind::Turn).next().is_some() => {
            format!("to give it another turn, from where it stopped:\n{resume}")
        }
        _ if limits.iter().any(is_of_a_race) => {
            "a race keeps the budget that it started with: change it in the workflow file, and start another run with --new".to_owned()
        }
        _ if !limits.is_empty() => {
            format!("change the task's `budget` in the workflow file, then:\n{resume} --workflow FILE")
        }
        RunStatus::Failed => format!(
            "`stipend logs {run}{flags}` shows what it printed. To try again, with --workflow FILE after a correction:\n{resume}"
        ),
        _ => format!("to go on with what is done and spent so far:\n{resume}"),
    })
}

/// A `LIMIT=VALUE` that would get past `problem`.
fn raised(problem: &Problem, result: &RunResult) -> Option<String> {
    let dimension = problem.dimension?;
    Some(match (problem.kind, dimension) {
        (ProblemKind::UsageUnavailable, Dimension::Cost) => "cost=none".to_owned(),
        (ProblemKind::UsageUnavailable, _) => format!("attempts={}", result.usage.attempts + result.tasks.len() as u64),
        _ => {
            let least = if dimension == Dimension::Cost { 10_000_000 } else { 1 };
            format!(
                "{dimension}={}",
                dimension.spell(round_up(
                    problem.limit?.units().max(problem.observed?.units()).saturating_mul(2).max(least)
                ))
            )
        }
    })
}

/// To two significant digits.
fn round_up(amount: u128) -> u128 {
    let step = 10u128.pow(amount.ilog10().saturating_sub(1));
    amount.div_ceil(step).saturating_mul(step)
}
