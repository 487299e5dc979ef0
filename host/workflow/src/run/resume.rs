//! Going on with a run that has ended or been interrupted, on the same totals.

use indexmap::IndexSet;
use jiff::Timestamp;
use stipend_budget::{Budget, Dimension, Usage, near_miss};

use super::{
    Run, Urgency,
    attempt::MAX_FEEDBACK_BYTES,
    limits::Owner,
    node::{self, NodeId, ROOT, Role, split_item},
};
use crate::{
    ChargeSource, NoticeKind, Plan, Problem, ProblemKind, RunStatus, SavedInvocation, TaskStatus, account::set_limits,
    record::MoreState,
};

/// How to resume a run.
#[derive(Clone, Debug, Default)]
pub struct Resume {
    /// Gives leave to run tasks again that may have had effects outside.
    pub replay: bool,
    /// A `done` task to run again, with its dependents. Of a batch, `task[3]` is that element with any that
    /// failed, and `task[failed]` only those.
    pub redo: Option<String>,
    /// Why it is redone. The task reads it as its `feedback`.
    pub feedback: Option<String>,
    /// The limits to change.
    pub budget: Budget,
}

/// Why a run is not resumed. Nothing has changed.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ResumeRefusal {
    #[error(
        "{} may already have had effects outside, which a resume would repeat: check, then resume with --replay. \
         Set `idempotent = true` on a task that is safe to repeat",
        list(.0)
    )]
    NeedsLeave(Vec<String>),
    #[error("there is no task `{task}` to --redo: {hint}")]
    UnknownTask { task: String, hint: String },
    #[error("task `{0}` is {1}, and only a done task can be redone: resume without --redo")]
    NotDone(String, TaskStatus),
    #[error(
        "the new workflow's [budget] differs from the stored one's in `{0}`: put it back, and change limits with --budget"
    )]
    BudgetChanged(Dimension),
    #[error("race `{0}` keeps the budget that it started with: put its `budget` back")]
    RaceBudgetChanged(String),
    #[error("the run is done, so a new workflow would change nothing: add --redo TASK, or start another run")]
    NothingToCorrect,
    #[error("--feedback may be at most {MAX_FEEDBACK_BYTES} bytes long: shorten it")]
    FeedbackTooLong,
    /// A `resumes` limit allows no more.
    #[error("{}", .0.message)]
    Exhausted(Box<Problem>),
}

fn list(paths: &[String]) -> String {
    const SHOWN: usize = 10;
    let names: Vec<String> = paths.iter().take(SHOWN).map(|path| format!("`{path}`")).collect();
    match paths.len() {
        1 => format!("task {}", names[0]),
        ..=SHOWN => format!("tasks {}", names.join(", ")),
        count => format!("tasks {} and {} more", names.join(", "), count - SHOWN),
    }
}

impl Run {
    /// The paths of the work that a resume would repeat and that may have had effects. With a
    /// `corrected` plan, what that plan drops or calls idempotent is left out.
    pub fn needing_leave(&self, corrected: Option<&Plan>) -> Vec<String> {
        self.exposed(corrected, true)
    }

    /// `with_failed` says that what failed for good would run again too.
    pub(super) fn exposed(&self, corrected: Option<&Plan>, with_failed: bool) -> Vec<String> {
        let mut paths = Vec::new();
        let tasks = (0..self.pending.len() as u32).map(node::of_task).filter(|&id| !self.nodes[id].is_done());
        let mut unfinished: Vec<NodeId> = tasks.rev().collect();
        while let Some(id) = unfinished.pop() {
            let node = &self.nodes[id];
            unfinished.extend(node.children().filter(|&child| self.runs_again(child)));
            let failed = with_failed && node.state.status == TaskStatus::Failed && node.state.usage.attempts > 0;
            if !matches!(node.role, Role::Leaf | Role::Tool) || !(node.state.in_attempt || failed) {
                continue;
            }
            let recipe = self.recipe_of(id);
            let has_effects =
                [Some(recipe.work), recipe.check].into_iter().flatten().any(|step| self.plan.step(step).has_effects());
            let key = self.plan.task(node.order.task).0;
            let excused = corrected
                .is_some_and(|plan| plan.position(key).is_none_or(|position| plan.task(position).1.idempotent));
            if has_effects && !recipe.idempotent && !excused {
                paths.push(node.path.to_string());
            }
        }
        paths
    }

    /// A race keeps its verdicts. Its failed candidates get another go only if the race itself failed, with
    /// attempts to spare.
    fn runs_again(&self, id: NodeId) -> bool {
        let node = &self.nodes[id];
        match node.state.status {
            _ if node.is_part() => true,
            TaskStatus::Done => false,
            TaskStatus::Failed if node.order.candidate.is_some() => {
                self.nodes[node.parent].state.status == TaskStatus::Failed
                    && self.scope(Owner::Node(node.parent)).refusal(Dimension::Attempts).is_none()
            }
            _ => true,
        }
    }

    /// Refuses a corrected plan that would change the limits.
    pub fn check_correction(&self, corrected: &Plan) -> Result<(), ResumeRefusal> {
        let (old, new) = (self.plan.workflow(), corrected.workflow());
        let waiver =
            (old.budget.waives(Dimension::Cost) != new.budget.waives(Dimension::Cost)).then_some(Dimension::Cost);
        if let Some(dimension) = old.budget.differences(&new.budget).next().or(waiver) {
            return Err(ResumeRefusal::BudgetChanged(dimension));
        }
        for (key, task) in old.tasks.iter().filter(|(_, task)| task.race.is_some()) {
            if new
                .tasks
                .get(key)
                .is_some_and(|other| (&other.budget, &other.item_budget) != (&task.budget, &task.item_budget))
            {
                return Err(ResumeRefusal::RaceBudgetChanged(key.clone()));
            }
        }
        Ok(())
    }

    /// Counts a resume and sends what is unfinished back to waiting. After a refusal, drop the run:
    /// nothing of it is to be written.
    pub fn resume(&mut self, options: &Resume, started: Timestamp) -> Result<(), ResumeRefusal> {
        if options.feedback.as_ref().is_some_and(|text| text.len() > MAX_FEEDBACK_BYTES) {
            return Err(ResumeRefusal::FeedbackTooLong);
        }
        let redo = options.redo.as_deref().map(|key| self.redoable(key)).transpose()?;
        set_limits(&mut self.state.budget, &mut self.nodes[ROOT].more_mut().warned, &options.budget);
        self.nodes[ROOT].budget = Some(self.state.budget.clone().into());
        self.count_resume(started).map_err(ResumeRefusal::Exhausted)?;
        if let Some(redo) = redo {
            self.redo(redo, options.feedback.as_deref());
        }
        (0..self.pending.len() as u32).for_each(|position| self.reopen(node::of_task(position)));
        Ok(())
    }

    /// Begins another invocation, unless a `resumes` limit allows none.
    pub(super) fn count_resume(&mut self, started: Timestamp) -> Result<(), Box<Problem>> {
        if let Some((owner, trip)) =
            self.owners(ROOT).find_map(|owner| Some((owner, self.scope(owner).refusal(Dimension::Resumes)?)))
        {
            return Err(Box::new(self.refusal(owner, ROOT, trip, "a resume was asked for")));
        }

        (self.state.status, self.state.warnings) = (RunStatus::Running, Vec::new());
        self.nodes[ROOT].more_mut().problems.clear();
        self.state.invocations.push(SavedInvocation { started, budget: self.state.budget.clone(), usage: Usage::ZERO });
        self.charge(ROOT, "", ChargeSource::Host, &Usage { resumes: 1, ..Usage::ZERO }, Urgency::Now);
        if self.nodes[ROOT].state.usage.resumes >= 2 {
            self.warn(NoticeKind::ResumedRepeatedly, Self::resumed_in_words);
        }
        Ok(())
    }

    fn resumed_in_words(&self) -> String {
        let usage @ Usage { resumes, attempts, .. } = &self.nodes[ROOT].state.usage;
        let [tokens, cost] = [Dimension::Tokens, Dimension::Cost].map(|dimension| dimension.show(usage.get(dimension)));
        let (plural, at_least) =
            (if *attempts == 1 { "" } else { "s" }, if usage.cost_incomplete { "at least " } else { "" });
        format!(
            "this is resume {resumes} of run `{}`, which before it had used {attempts} attempt{plural}, {tokens} tokens and {at_least}{cost}",
            self.id
        )
    }

    /// The positions of the tasks that a resume with `options` has to run.
    pub fn unfinished(&self, options: &Resume) -> Result<Vec<usize>, ResumeRefusal> {
        let redone = options
            .redo
            .as_deref()
            .map(|key| self.redoable(key))
            .transpose()?
            .map(|(task, _)| self.with_dependents(task));
        let runs =
            |task: &u32| !self.task_node(*task).is_done() || redone.as_ref().is_some_and(|tasks| tasks.contains(task));
        Ok((0..self.pending.len() as u32).filter(runs).map(|task| task as usize).collect())
    }

    fn with_dependents(&self, position: u32) -> IndexSet<u32> {
        let (mut tasks, mut next) = (IndexSet::from([position]), 0);
        while let Some(&task) = tasks.get_index(next) {
            tasks.extend(&self.plan.wiring(task).dependents);
            next += 1;
        }
        tasks
    }

    /// The task that `--redo` names, and the node of it to start over, which `[failed]` has none of.
    fn redoable(&self, name: &str) -> Result<(u32, Option<NodeId>), ResumeRefusal> {
        let (key, item) = split_item(name);
        let unknown = |hint| ResumeRefusal::UnknownTask { task: name.to_owned(), hint };
        let position = self.plan.position(key).ok_or_else(|| unknown(near_miss(key, self.plan.workflow().keys())))?;
        let task = self.task_node(position);
        let element = |item: &str| *task.child_slots().get(item.parse::<usize>().ok()?)?;
        match (task.state.status, item) {
            (TaskStatus::Done, None) => Ok((position, Some(node::of_task(position)))),
            (TaskStatus::Done, _) if self.plan.task(position).1.each.is_none() => {
                Err(unknown(format!("`{key}` has no elements")))
            }
            (TaskStatus::Done, Some("failed")) => Ok((position, None)),
            (TaskStatus::Done, Some(item)) => {
                let missing = || unknown(format!("`{key}` has {} elements, from 0", task.child_slots().len()));
                Ok((position, Some(element(item).ok_or_else(missing)?)))
            }
            (status, _) => Err(ResumeRefusal::NotDone(key.to_owned(), status)),
        }
    }

    fn redo(&mut self, (position, named): (u32, Option<NodeId>), feedback: Option<&str>) {
        self.with_dependents(position).into_iter().skip(1).for_each(|task| self.start_over(node::of_task(task)));
        let redone = match named {
            Some(named) => {
                self.start_over(named);
                vec![named]
            }
            None if feedback.is_some() => {
                self.task_node(position).children().filter(|&id| !self.nodes[id].is_done()).collect()
            }
            None => Vec::new(),
        };
        let feedback = feedback.map(std::sync::Arc::<str>::from);
        for id in redone {
            let more = self.nodes[id].more_mut();
            (more.redone, more.feedback) = (true, feedback.clone());
        }
        // A batch that is not done gives its failed elements another go.
        let task = &mut self.nodes[node::of_task(position)];
        (task.state.status, task.output) = (TaskStatus::Waiting, None);
    }

    /// Makes `node` and all under it new work. What it has spent, failed and recorded stays.
    pub(super) fn start_over(&mut self, id: NodeId) {
        if self.nodes[id].is_part() {
            return;
        }
        self.nodes[id].children().collect::<Vec<_>>().into_iter().for_each(|child| self.start_over(child));
        self.drop_replies(id);
        let order = self.nodes[id].order;
        let role =
            if order.candidate.is_some() { Role::Leaf } else { node::role_of(self.task_of(id), order.item.is_none()) };
        let node = &mut self.nodes[id];
        if node.role != role {
            node.extra_mut().children.clear();
        }
        let MoreState { generation, warned, mut questions, .. } = std::mem::take(node.more_mut());
        questions.iter_mut().for_each(|saved| saved.is_current = false);
        *node.more_mut() = MoreState { generation: generation + 1, warned, questions, ..MoreState::default() };
        (node.role, node.output) = (role, None);
        (node.state.status, node.state.in_attempt, node.state.cached) = (TaskStatus::Waiting, false, false);
        self.touch(id, Urgency::Now);
    }

    fn reopen(&mut self, id: NodeId) {
        if !self.runs_again(id) {
            return;
        }
        self.nodes[id].children().collect::<Vec<_>>().into_iter().for_each(|child| self.reopen(child));
        let has_check = self.nodes[id].role == Role::Leaf && self.recipe_of(id).check.is_some();
        let node = &mut self.nodes[id];
        (node.state.status, node.state.in_attempt) =
            (if node.is_part() { TaskStatus::Done } else { TaskStatus::Waiting }, false);
        if let Some(more) = &mut node.state.more {
            if more.problems.iter().any(|problem| problem.kind == ProblemKind::Rejected) {
                more.questions.iter_mut().for_each(|saved| saved.is_current = false);
            }
            more.problems.clear();
            more.drafted &= has_check;
            more.items = more.items.filter(|_| node.role == Role::Each);
        }
        if node.recorded {
            self.touch(id, Urgency::Now);
        }
    }
}
