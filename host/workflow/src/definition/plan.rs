//! A workflow that has been checked and wired up for the scheduler.

use std::sync::Arc;

use stipend_budget::{Budget, Dimension};

use super::{Code, DEFAULT_QUEUE, Each, Recipe, Step, StepId, Task, Workflow, step::Steps, validate};
use crate::{Account, DefinitionError, Place, is_capped_by_operator};

#[derive(Debug, Default)]
pub(crate) struct Wiring {
    pub(crate) after: Vec<u32>,
    pub(crate) dependents: Vec<u32>,
    /// The task's own, or one for each candidate.
    pub(crate) recipes: Vec<Recipe>,
}

/// A valid workflow.
#[derive(Debug)]
pub struct Plan {
    workflow: Workflow,
    wiring: Vec<Wiring>,
    steps: Steps,
}

impl Plan {
    /// Checks `workflow`, and says where the first fault is.
    pub fn new(workflow: Workflow) -> Result<Arc<Self>, DefinitionError> {
        validate::workflow(&workflow).map_err(|error| workflow.locate(error))?;
        let plan = Self::trusted(workflow);
        let after: Vec<&[u32]> = plan.wiring.iter().map(|wiring| &*wiring.after).collect();
        let dependents: Vec<&[u32]> = plan.wiring.iter().map(|wiring| &*wiring.dependents).collect();
        validate::acyclic(&plan.workflow, &after, &dependents).map_err(|error| plan.workflow.locate(error))?;
        Ok(plan)
    }

    /// Wires up a workflow that was checked before it was stored.
    pub fn trusted(workflow: Workflow) -> Arc<Self> {
        let mut wiring: Vec<Wiring> = workflow.tasks.iter().map(|_| Wiring::default()).collect();
        let mut steps = Steps::default();
        for (position, (key, task)) in workflow.tasks.iter().enumerate() {
            let mut after: Vec<u32> =
                task.after.iter().filter_map(|key| workflow.tasks.get_index_of(key)).map(|at| at as u32).collect();
            after.sort_unstable();
            after.dedup();
            after.iter().for_each(|&other| wiring[other as usize].dependents.push(position as u32));
            wiring[position].after = after;
            wiring[position].recipes = steps.recipes(key, task);
        }
        Arc::new(Self { workflow, wiring, steps })
    }

    /// The definition.
    pub fn workflow(&self) -> &Workflow {
        &self.workflow
    }

    /// Every step, in the order of their IDs.
    pub fn steps(&self) -> impl ExactSizeIterator<Item = &Step> {
        self.steps.0.keys()
    }

    /// The steps of the task at `position`.
    pub fn steps_of(&self, position: usize) -> impl Iterator<Item = StepId> {
        self.wiring[position].recipes.iter().flat_map(|&recipe| self.steps_in(recipe))
    }

    /// The steps of a recipe, with its agent's tools and theirs.
    pub(crate) fn steps_in(&self, recipe: Recipe) -> impl Iterator<Item = StepId> {
        let mut unvisited: Vec<StepId> = recipe.check.into_iter().chain([recipe.work]).collect();
        std::iter::from_fn(move || {
            let id = unvisited.pop()?;
            unvisited.extend(self.step(id).tools().iter().map(|tool| tool.step));
            Some(id)
        })
    }

    /// The keys of the tasks that the task at `position` waits for.
    pub fn after(&self, position: usize) -> impl Iterator<Item = &str> {
        self.wiring[position].after.iter().map(|&other| self.task(other).0)
    }

    /// The queue of the task at `position`.
    pub fn queue(&self, position: usize) -> &str {
        self.task(position as u32).1.queue.as_deref().unwrap_or(DEFAULT_QUEUE)
    }

    /// The control flow of the task at `position`, in a few words each.
    pub fn traits(&self, position: usize) -> Vec<String> {
        let task = self.task(position as u32).1;
        let each = task.each.as_ref().map(|each| match each {
            Each::From(expression) => format!("each of {expression}"),
            Each::List(items) => format!("each of {}", items.len()),
        });
        let when = task.when.as_ref().map(|expression| format!("when {expression}"));
        let rounds = task.rounds.as_ref().map(|rounds| format!("loop of up to {} rounds", rounds.rounds));
        let race = task.race.as_ref().map(|race| format!("race of {}", race.candidates.len()));
        let budget = task.budget.as_ref().map(|budget| format!("budget {budget}"));
        let own_step =
            self.wiring[position].recipes.first().filter(|_| task.race.is_none()).map(|recipe| self.step(recipe.work));
        let kind = own_step.and_then(|step| match &step.code {
            Code::Component(_) => None,
            Code::Gateway => Some("requests through the gateway".to_owned()),
            Code::Agent(agent) => Some(format!("agent on {}", agent.persona.model)),
            Code::Decision(decider) => Some(format!("decision by {}", decider.model)),
            Code::Command(command, _) => Some(format!("command {}, not sandboxed", command.arguments.join(" "))),
        });
        let approval = task.approval.as_ref().map(|_| "needs approval".to_owned());
        [kind, task.queue.as_ref().map(|queue| format!("on queue {queue}")), when, approval, each, rounds, race, budget]
            .into_iter()
            .flatten()
            .collect()
    }

    /// The most that the tasks can spend of `dimension` by their own budgets, if every task has one.
    pub fn task_limits(&self, dimension: Dimension) -> Option<u128> {
        let mut limits = self.workflow.tasks.values().map(|task| task.budget.as_ref()?.limit(dimension));
        limits.try_fold(0u128, |sum, limit| Some(sum.saturating_add(limit?)))
    }

    /// An error at the first use of a step. `key` is the setting at fault, if not the component.
    pub fn fault(&self, step: StepId, key: Option<&str>, cause: impl std::fmt::Display) -> DefinitionError {
        let place = &self.steps.0[step];
        self.workflow.locate(key.map_or_else(|| place.clone(), |key| place.beside(key)).fault(cause))
    }

    /// Refuses a task that may call providers with nothing to end its spending.
    pub fn check_covered(&self, run: &Budget, accounts: &[Account]) -> Result<(), DefinitionError> {
        if run.bounds_requests()
            || run.waives(Dimension::Cost)
            || accounts.iter().any(|account| account.budget.bounds_requests())
            || is_capped_by_operator(accounts)
        {
            return Ok(());
        }
        let bounded = |task: &Task| {
            [&task.budget, &task.item_budget].into_iter().flatten().any(|budget| budget.bounds_requests())
        };
        for ((key, task), wiring) in
            self.workflow.tasks.iter().zip(&self.wiring).filter(|((_, task), _)| !bounded(task))
        {
            for (position, recipe) in wiring.recipes.iter().enumerate() {
                let calls = self.steps_in(*recipe).any(|id| !self.step(id).reach.providers.is_empty());
                if calls && !task.candidates().get(position).is_some_and(|(_, candidate)| bounded(candidate)) {
                    return Err(self.workflow.locate(Place::default().join("tasks").join(key).join("providers").fault(
                        "nothing limits what this task spends: set `cost`, `tokens`, `output` or `requests` in a budget \
                         (such as --budget cost=1), or say cost = \"none\" in the run's",
                    )));
                }
            }
        }
        Ok(())
    }

    /// One step.
    pub fn step(&self, id: StepId) -> &Step {
        self.steps.0.get_index(id).expect("IDs come from this plan").0
    }

    pub(crate) fn task(&self, position: u32) -> (&str, &Task) {
        let (key, task) = self.workflow.tasks.get_index(position as usize).expect("positions come from this plan");
        (key, task)
    }

    pub(crate) fn position(&self, key: &str) -> Option<u32> {
        self.workflow.tasks.get_index_of(key).map(|position| position as u32)
    }

    pub(crate) fn wiring(&self, position: u32) -> &Wiring {
        &self.wiring[position as usize]
    }
}

impl Workflow {
    pub(crate) fn locate(&self, error: DefinitionError) -> DefinitionError {
        match &self.source {
            Some(source) => source.locate(error),
            None => error,
        }
    }
}
