//! What ended a run, and the command that goes on from there.

use console::style;
use stipend::{
    Budget, Dimension, EXEC, Problem, ProblemKind, Question, QuestionKind, RunId, RunResult, RunStatus, ScopeKind,
    shortened,
};

use super::{error, labelled, line, moment};
use crate::{commands::CALL_PREFIX, context::Context};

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
    let (run, flags) = (RunId::from(result), context.flags());
    let is_open = |asked: &&Question| asked.expires.is_none_or(|expires| expires > jiff::Timestamp::now());
    if result.status == RunStatus::Paused && !result.questions.iter().any(|asked| is_open(&asked)) {
        let advice = format!("its questions are answered or have expired. To go on:\nstipend resume {run}{flags}");
        line(&labelled(style("next:").cyan(), &advice));
    }
    for asked in result.questions.iter().filter(is_open).take(MOST_ERRORS) {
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
    if let Some(advice) = advice(result, &run, &flags) {
        line(&labelled(style("next:").cyan(), &advice));
    }
}

pub(crate) fn question(Question { number, task, text, expires, .. }: &Question) {
    let until = expires.map(|expires| format!(", until {}", moment(expires))).unwrap_or_default();
    line(&labelled(style("waiting:").yellow(), &format!("question {number}, of task `{task}`{until}:\n{text}")));
}

fn advice(result: &RunResult, run: &RunId, flags: &str) -> Option<String> {
    use ProblemKind::*;
    let is_exec = result.workflow == EXEC && result.tasks.keys().all(|key| key == EXEC);
    let (leave, caution) = match result.needs_replay {
        true => (" --replay", "a task may already have had effects outside, so check before you repeat it. Then, "),
        false => ("", ""),
    };
    let (resume, rest) = match is_exec {
        true => (format!("stipend exec --id {run}{flags}"), " -- COMMAND"),
        false => (format!("stipend resume {run}{leave}{flags}"), ""),
    };
    let has = |wanted: &dyn Fn(&Problem) -> bool| result.errors.iter().any(wanted);
    let is_of_a_race = |problem: &Problem| {
        let task = problem.task.as_ref().and_then(|task| result.tasks.get(task));
        task.into_iter()
            .flat_map(|task| task.items.iter().flatten().chain([task]))
            .any(|unit| unit.candidates.is_some())
    };
    let (for_run, for_accounts) = (raises_for_run(result), raises_for_accounts(result, flags));
    let advice = match result.status {
        RunStatus::Done | RunStatus::Running | RunStatus::Queued | RunStatus::Paused => return None,
        _ if result.purged => return None,
        // Lifting an account's limit for one run would lift it for all.
        _ if has(&|problem| {
            (problem.kind, problem.scope, problem.dimension)
                == (UsageUnavailable, Some(ScopeKind::Account), Some(Dimension::Cost))
        }) =>
        {
            return Some(UNKNOWN_COST.to_owned());
        }
        _ if is_exec && result.usage.cost_incomplete && result.budget.limit(Dimension::Cost).is_some() => format!(
            "what the command spent is not known in full, so this ID cannot go on under a `cost` limit. \
             `stipend logs {run}{flags}` says why. Start again under another --id, or lift the limit:\n\
             {resume} --budget cost=none{rest}"
        ),
        _ if !for_run.is_empty() || !for_accounts.is_empty() => {
            format!("to go on with what is done and spent so far, allow more:\n{for_accounts}{resume}{for_run}{rest}")
        }
        _ if is_exec => return None,
        _ if has(&|problem| {
            matches!(problem.kind, Storage | Unavailable) || problem.scope == Some(ScopeKind::Account)
        }) =>
        {
            format!("once that is put right:\n{resume}")
        }
        _ if has(&|problem| problem.scope == Some(ScopeKind::Turn)) => {
            format!("to give it another turn, from where it stopped:\n{resume}")
        }
        _ if has(&|problem| problem.is_budget() && is_of_a_race(problem)) => return Some(RACE_BUDGET.to_owned()),
        _ if has(&Problem::is_budget) => {
            format!("change the task's `budget` in the workflow file, then:\n{resume} --workflow FILE")
        }
        _ if has(&|problem| matches!(problem.kind, Rejected | Expired)) => {
            format!("to ask again:\n{resume}")
        }
        _ if has(&|problem| problem.kind == RoundsExhausted) => {
            format!("raise the loop's `rounds` in the workflow file, then:\n{resume} --workflow FILE")
        }
        _ if has(&|problem| problem.kind == NoWinner) => {
            format!("correct or add a candidate in the workflow file, then:\n{resume} --workflow FILE")
        }
        _ if has(&|problem| problem.kind == Expression) => format!(
            "other input needs another run. If the expression is at fault, correct it, then:\n{resume} --workflow FILE"
        ),
        RunStatus::Failed => {
            let is_call = result.workflow.starts_with(CALL_PREFIX);
            let remedy = if is_call { "call it again with --new" } else { "add --workflow FILE" };
            format!(
                "`stipend logs {run}{flags}` shows what it printed. This tries the same code again, \
                 so after a correction or a rebuild {remedy}:\n{resume}"
            )
        }
        _ => format!("to go on with what is done and spent so far:\n{resume}"),
    };
    Some(format!("{caution}{advice}"))
}

const UNKNOWN_COST: &str = "this run's cost is unknown for good, so it cannot go on under the account's limit. \
                            See that all usage is reported and has a price, and start another run with --new";
const RACE_BUDGET: &str =
    "a race keeps the budget that it started with: change it in the workflow file, and start another run with --new";

/// The `--budget` options that get past every limit of the run in the way, not only the one that tripped first.
fn raises_for_run(result: &RunResult) -> String {
    let has_tripped = |dimension| {
        result.errors.iter().any(|problem| {
            (problem.kind, problem.scope, problem.dimension)
                == (ProblemKind::BudgetExceeded, Some(ScopeKind::Run), Some(dimension))
        })
    };
    let mut raises = Budget::new();
    for (dimension, limit) in result.budget.limits() {
        let spent = result.usage.get(dimension);
        if spent >= limit || has_tripped(dimension) {
            raises = raises.with(dimension, Some(raised(dimension, limit, spent)));
        }
    }
    let is_blind =
        |problem: &&Problem| problem.kind == ProblemKind::UsageUnavailable && problem.scope != Some(ScopeKind::Task);
    for problem in result.errors.iter().filter(is_blind) {
        raises = match problem.dimension {
            Some(Dimension::Cost) => raises.unlimited(Dimension::Cost),
            _ => raises.attempts(result.usage.attempts + result.tasks.len() as u64),
        };
    }
    raises.to_string().split_whitespace().map(|limit| format!(" --budget {limit}")).collect()
}

fn raises_for_accounts(result: &RunResult, flags: &str) -> String {
    let command = |problem: &Problem| {
        let (account, dimension) = (problem.account.as_ref()?, problem.dimension?);
        let limit = dimension.spell(raised(dimension, problem.limit?.units(), problem.observed?.units()));
        Some(format!("stipend account set {account} {dimension}={limit}{flags} && "))
    };
    result.errors.iter().filter_map(command).collect()
}

/// Twice as much. Work that a stop interrupted is done again, and must not land on the limit exactly.
fn raised(dimension: Dimension, limit: u128, spent: u128) -> u128 {
    let least = if dimension == Dimension::Cost { 10_000_000 } else { 1 };
    let margin = u128::from(dimension.stops() && spent >= limit);
    round_up(limit.max(spent).saturating_mul(2).saturating_add(margin).max(least))
}

/// To two significant digits.
fn round_up(amount: u128) -> u128 {
    let step = 10u128.pow(amount.ilog10().saturating_sub(1));
    amount.div_ceil(step).saturating_mul(step)
}
