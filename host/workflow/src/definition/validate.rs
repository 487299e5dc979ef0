//! What is refused before anything runs.

use std::{collections::HashSet, time::Duration};

use stipend_budget::{Dimension, near_miss};

use super::{Each, Retry, Task, Workflow, validate_agent};
use crate::{DefinitionError, Place};

/// The most elements of one `each`, and the most tasks of one workflow.
pub const MAX_ELEMENTS: usize = 1_000_000;
const MAX_CANDIDATES: usize = 256;
/// Each request is compared with all of them.
const MAX_ORIGINS: usize = 256;
const MAX_CONCURRENCY: u32 = 65_536;
const MAX_NAME_BYTES: usize = 200;
const MEMORY: std::ops::RangeInclusive<u64> = (64 << 10)..=(4 << 30);

pub(super) type Checked = Result<(), DefinitionError>;

/// A place that is only spelled out if there is a fault, since a workflow may have a million tasks.
pub(super) type At<'a> = &'a dyn Fn() -> Place;

pub(super) fn require(holds: bool, at: At<'_>, key: &str, cause: impl std::fmt::Display) -> Checked {
    if holds { Ok(()) } else { Err(key.split_terminator('.').fold(at(), |place, step| place.join(step)).fault(cause)) }
}

pub(super) fn workflow(workflow: &Workflow) -> Checked {
    let top: At<'_> = &Place::default;
    let name = &workflow.name;
    let named = (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(char::is_control);
    require(named, top, "name", format_args!("a name is 1 to {MAX_NAME_BYTES} bytes, with no control characters"))?;
    let concurrent = (1..=MAX_CONCURRENCY).contains(&workflow.concurrency);
    require(concurrent, top, "concurrency", format_args!("must be from 1 to {MAX_CONCURRENCY}"))?;
    require(!workflow.tasks.is_empty(), top, "tasks", "there are none: add [tasks.NAME] with a `component`")?;
    require(workflow.tasks.len() <= MAX_ELEMENTS, top, "tasks", format_args!("there are more than {MAX_ELEMENTS}"))?;
    for (key, task) in &workflow.tasks {
        let at: At<'_> = &|| top().join("tasks").join(key);
        require(workflow.repeated.as_ref() != Some(key), at, "", "two tasks have this key: rename one")?;
        if let Some(position) = task.after.iter().position(|other| !workflow.tasks.contains_key(other)) {
            let unknown = &task.after[position];
            let cause = format!("there is no task `{unknown}`: {}", near_miss(unknown, workflow.keys()));
            return Err(at().join("after").join(position).fault(cause));
        }
        settings(key, task, task, 0, at)?;
        flow(task, at)?;
    }
    Ok(())
}

/// The keys that tasks, candidates and tools have in common. `owner` is the task itself, or the race, and
/// `depth` the number of agents above.
pub(super) fn settings(key: &str, task: &Task, owner: &Task, depth: usize, at: At<'_>) -> Checked {
    let plain =
        (1..=MAX_NAME_BYTES).contains(&key.len()) && !key.contains(|c: char| c.is_control() || "/[]".contains(c));
    require(
        plain,
        at,
        "",
        format_args!("a key is 1 to {MAX_NAME_BYTES} bytes, with no `/`, `[`, `]` or control characters"),
    )?;
    validate_agent::kind(task, depth, at)?;
    require(
        task.input.is_none() || task.input_from.is_none(),
        at,
        "input_from",
        "it stands in place of `input`: remove one",
    )?;
    for (key, duration) in [("timeout", task.timeout), ("idle", task.idle)] {
        require(duration != Some(Duration::ZERO), at, key, "must be longer than 0")?;
    }
    let few = task.allow.as_ref().is_none_or(|origins| origins.len() <= MAX_ORIGINS);
    require(few, at, "allow", format_args!("there are more than {MAX_ORIGINS} origins: cover several with a `*.`"))?;
    let sized = task.memory.is_none_or(|bytes| MEMORY.contains(&bytes));
    require(sized, at, "memory", "must be from 64KiB to 4GiB: write it with its unit, like \"256MiB\"")?;
    for (key, budget) in [("budget.resumes", &task.budget), ("item_budget.resumes", &task.item_budget)] {
        let resumes = budget.as_ref().and_then(|budget| budget.limit(Dimension::Resumes));
        require(resumes.is_none(), at, key, "only a run is resumed: move this to the workflow's [budget]")?;
    }
    let each =
        task.each.as_ref().and_then(|each| if let Each::From(expression) = each { Some(expression) } else { None });
    for (key, expression) in [("when", task.when.as_ref()), ("each", each), ("input_from", task.input_from.as_ref())] {
        let checked =
            expression.map(|expression| expression.check(&owner.after, key == "input_from" && owner.each.is_some()));
        checked.transpose().map_err(|cause| at().join(key).fault(cause))?;
    }
    Ok(())
}

/// Refuses what cannot name a queue of workers, and so be part of a message's subject.
pub fn check_queue_name(name: &str) -> Result<(), &'static str> {
    let is_plain =
        (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    is_plain.then_some(()).ok_or("a queue's name is 1 to 64 letters, digits, `-` and `_`")
}

fn flow(task: &Task, at: At<'_>) -> Checked {
    task.queue.as_deref().map_or(Ok(()), check_queue_name).map_err(|cause| at().join("queue").fault(cause))?;
    require(task.retry.attempts > 0, at, "retry.attempts", "must be 1 or more: it counts the first attempt too")?;
    require(task.rounds.as_ref().is_none_or(|rounds| rounds.rounds > 0), at, "loop.rounds", "must be 1 or more")?;
    if let Some(each) = &task.each {
        let short = !matches!(each, Each::List(items) if items.len() > MAX_ELEMENTS);
        require(short, at, "each", format_args!("there are more than {MAX_ELEMENTS} elements: split the batch"))?;
        require(
            task.input.is_none(),
            at,
            "input",
            "each element is the input: add to it with `input_from` and `item`",
        )?;
    } else {
        require(task.max_failures == 0, at, "max_failures", "it counts elements: add `each`, or use `retry`")?;
        require(task.item_budget.is_none(), at, "item_budget", "it limits elements: add `each`, or use `budget`")?;
    }
    let can_expire = task.answer_within.is_none() || validate_agent::can_pause(task);
    require(
        can_expire,
        at,
        "answer_within",
        "nothing here asks a person: add `approval`, or make the agent `interactive`",
    )?;
    let Some(race) = &task.race else { return Ok(()) };
    let limited =
        [&task.budget, &task.item_budget].into_iter().flatten().any(|budget| budget.limits().next().is_some());
    require(limited, at, "budget", "a race needs its own `budget`, such as { attempts = 3 }")?;

    require(task.rounds.is_none(), at, "loop", "a task is a loop or a race: remove one")?;
    require(task.retry.attempts == 1, at, "retry", "candidates get one attempt each: add a candidate instead")?;
    require(race.concurrency > 0, at, "race.concurrency", "must be 1 or more")?;
    let count = (1..=MAX_CANDIDATES).contains(&race.candidates.len());
    require(count, at, "candidates", format_args!("a race needs 1 to {MAX_CANDIDATES} `candidates`"))?;
    let mut keys = HashSet::new();
    for (position, (key, candidate)) in race.candidates.iter().enumerate() {
        let at: At<'_> = &|| at().join("candidates").join(position);
        require(keys.insert(key), at, "key", format_args!("two candidates are called `{key}`: rename one"))?;
        forbid_flow(candidate, "a candidate", at)?;
        require(
            !validate_agent::can_pause(candidate),
            at,
            "",
            "a candidate cannot wait for a person: put the `approval` on the race",
        )?;
        settings(key, candidate, task, 0, at)?;
    }
    Ok(())
}

/// Refuses the keys that only a whole task may have.
pub(super) fn forbid_flow(task: &Task, what: &str, at: At<'_>) -> Checked {
    [
        ("after", task.after.is_empty()),
        ("when", task.when.is_none()),
        ("retry", task.retry == Retry::default()),
        ("cache", task.cache.is_none()),
        ("each", task.each.is_none()),
        ("max_failures", task.max_failures == 0),
        ("item_budget", task.item_budget.is_none()),
        ("loop", task.rounds.is_none()),
        ("race", task.race.is_none()),
        ("answer_within", task.answer_within.is_none()),
        ("queue", task.queue.is_none()),
    ]
    .into_iter()
    .try_for_each(|(key, absent)| require(absent, at, key, format_args!("{what} cannot have `{key}`")))
}

/// Refuses a graph in which some task waits for itself.
pub(super) fn acyclic(workflow: &Workflow, after: &[&[u32]], dependents: &[&[u32]]) -> Checked {
    let mut pending: Vec<usize> = after.iter().map(|tasks| tasks.len()).collect();
    let mut free: Vec<usize> = (0..after.len()).filter(|&task| pending[task] == 0).collect();
    while let Some(task) = free.pop() {
        for &dependent in dependents[task] {
            pending[dependent as usize] -= 1;
            free.extend((pending[dependent as usize] == 0).then_some(dependent as usize));
        }
    }
    let Some(stuck) = pending.iter().position(|&count| count > 0) else { return Ok(()) };
    let mut trail = indexmap::IndexSet::new();
    let mut task = stuck;
    while trail.insert(task) {
        task = after[task].iter().map(|&other| other as usize).find(|&other| pending[other] > 0).unwrap_or(task);
    }
    let key = |task: usize| workflow.tasks.get_index(task).map_or("", |(key, _)| key);
    let cycle: Vec<&str> =
        trail.into_iter().skip_while(|&other| other != task).take(20).chain([task]).map(key).collect();
    let cause = format!("these tasks wait for each other: {}. Remove one of the dependencies", cycle.join(" → "));
    Err(Place::default().join("tasks").join(key(task)).join("after").fault(cause))
}
