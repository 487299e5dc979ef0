//! What is refused of agents, decisions and commands before anything runs.

use std::{collections::HashSet, time::Duration};

use stipend_budget::Dimension;

use super::{
    ASK_TOOL, Agent, Answers, Decider, Task, split_model,
    validate::{At, Checked, forbid_flow, require, settings},
};

/// An agent, its subagent, and so on.
const MAX_AGENT_DEPTH: usize = 5;
const MAX_TOOLS: usize = 127;
const MAX_CHOICES: usize = 256;

/// `depth` is the number of agents above `task`.
pub(super) fn kind(task: &Task, depth: usize, at: At<'_>) -> Checked {
    let kinds = [
        ("component", task.component.is_some()),
        ("agent", task.agent.is_some()),
        ("decision", task.decision.is_some()),
        ("command", task.command.is_some()),
        ("race", task.race.is_some()),
        ("gateway", task.gateway),
    ];
    let mut given = kinds.into_iter().filter_map(|(key, is_given)| is_given.then_some(key));
    let (first, second) = (given.next(), given.next());
    require(
        first.is_some(),
        at,
        "",
        "missing key `component`: name a .wasm file, or give an `agent`, a `decision` or a `command`",
    )?;
    require(
        second.is_none(),
        at,
        first.unwrap_or_default(),
        format_args!("it has `{}` too, and can be only one: remove one", second.unwrap_or_default()),
    )?;
    require(
        task.turn.is_none() || task.agent.is_some() || task.command.is_some() || task.race.is_some(),
        at,
        "turn",
        "only an `agent` or a `command` takes turns: use `timeout` and `budget`",
    )?;
    require(
        task.command.is_none() || task.turn.as_ref().is_none_or(|turn| turn.tool_calls.is_none()),
        at,
        "turn.tool_calls",
        "the host does not see a command's tool calls: limit its `requests`",
    )?;
    for (key, duration) in task.turn.iter().flat_map(|turn| [("turn.timeout", turn.timeout), ("turn.idle", turn.idle)])
    {
        require(duration != Some(Duration::ZERO), at, key, "must be longer than 0")?;
    }
    // A loop's check is a guest, and takes these.
    if task.component.is_none() && task.race.is_none() && task.rounds.is_none() {
        for (key, absent) in [
            ("providers", task.providers.is_none() || task.command.is_some()),
            ("credentials", task.credentials.is_none()),
            ("allow", task.allow.is_none()),
            ("memory", task.memory.is_none()),
        ] {
            require(
                absent,
                at,
                key,
                "this is for a component: an agent's tools each have their own, and `model` names its provider",
            )?;
        }
    }
    let unfilled = |worktree: &super::Worktree| {
        ["{run}", "{task}", "{attempt}"]
            .iter()
            .fold(worktree.branch.clone(), |name, field| name.replace(field, ""))
            .contains('{')
    };
    require(
        !task.command.as_ref().and_then(|command| command.worktree.as_ref()).is_some_and(unfilled),
        at,
        "worktree",
        "a `branch` can have only {run}, {task} and {attempt} filled in",
    )?;
    require(
        task.command.as_ref().is_none_or(|command| !command.arguments.is_empty()),
        at,
        "command",
        "name a program and its arguments",
    )?;
    task.decision.iter().try_for_each(|decider| decision(decider, &|| at().join("decision")))?;
    task.agent.iter().try_for_each(|own| agent(own, depth, &|| at().join("agent")))
}

fn model(name: &str, at: At<'_>, key: &str) -> Checked {
    require(
        split_model(name).is_some(),
        at,
        key,
        format_args!("`{name}` names no provider: write PROVIDER/MODEL, like \"openai/{name}\""),
    )
}

fn decision(decider: &Decider, at: At<'_>) -> Checked {
    model(&decider.model, at, "model")?;
    require(decider.max_output > 0, at, "max_output", "must be 1 or more")?;
    match &decider.answers {
        Answers::YesOrNo => Ok(()),
        Answers::Score(min, max) => require(min < max, at, "score", "`min` must be below `max`"),
        Answers::OneOf(choices) => {
            let distinct: HashSet<&String> = choices.iter().map(|(name, _)| name).collect();
            let fits = distinct.len() == choices.len() && (2..=MAX_CHOICES).contains(&choices.len());
            require(fits, at, "choices", format_args!("give 2 to {MAX_CHOICES} different ones"))
        }
    }
}

fn agent(agent: &Agent, depth: usize, at: At<'_>) -> Checked {
    let persona = &agent.persona;
    require(depth < MAX_AGENT_DEPTH, at, "", format_args!("agents are nested more than {MAX_AGENT_DEPTH} deep"))?;
    model(&persona.model, at, "model")?;
    persona.models().try_for_each(|name| model(name, at, "router"))?;
    let routes = persona.router.as_ref().is_none_or(|router| (2..=MAX_CHOICES).contains(&router.models.len()));
    require(routes, at, "router.models", format_args!("give 2 to {MAX_CHOICES} models to pick from"))?;
    require(persona.max_output > 0, at, "max_output", "must be 1 or more")?;
    require(agent.tools.len() <= MAX_TOOLS, at, "tools", format_args!("there are more than {MAX_TOOLS}"))?;
    for (name, tool) in &agent.tools {
        let (at, task): (At<'_>, _) = (&|| at().join("tools").join(name), &tool.task);
        let is_plain = name.len() <= 64
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        require(
            is_plain,
            at,
            "",
            "providers take a tool's name only as up to 64 letters, digits, `_` and `-`, starting with a letter",
        )?;
        require(
            name != ASK_TOOL,
            at,
            "",
            "this name is the host's own, for an interactive agent's questions: choose another",
        )?;
        forbid_flow(task, "a tool", at)?;
        for (key, absent) in [
            ("input", task.input.is_none()),
            ("input_from", task.input_from.is_none()),
            ("decision", task.decision.is_none()),
            ("command", task.command.is_none()),
            ("budget.attempts", task.budget.as_ref().is_none_or(|budget| budget.limit(Dimension::Attempts).is_none())),
        ] {
            require(absent, at, key, format_args!("a tool cannot have `{key}`"))?;
        }
        settings(name, task, task, depth + 1, at)?;
    }
    Ok(())
}

/// Whether running `task` can come to wait for a person.
pub(super) fn can_pause(task: &Task) -> bool {
    task.approval.is_some()
        || task
            .agent
            .as_ref()
            .is_some_and(|agent| agent.persona.interactive || agent.tools.values().any(|tool| can_pause(&tool.task)))
}
