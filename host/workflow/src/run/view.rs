//! A run's results, read off its tree.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{
    Run,
    node::{self, Node, NodeId, ROOT, Role},
};
use crate::{
    Activity, CandidateResult, Invocation, ItemCounts, Json, Plan, RunResult, RunStatus, Saved, Snapshot, Standing,
    TaskOutline, TaskResult, TaskStatus, ToolResult,
};

impl Plan {
    /// Its graph, as that of a run which has not begun.
    pub fn outline(self: Arc<Self>) -> Vec<TaskOutline> {
        Run::restore(self, "", Saved::default()).outline()
    }
}

impl Run {
    /// Where it stands.
    pub fn status(&self) -> RunStatus {
        self.state.status
    }

    /// Where it stands, in full, as of the changes last taken. `account` is empty for none.
    pub fn result(&self, account: &str) -> RunResult {
        let tasks = || (0..self.pending.len() as u32).map(node::of_task);
        let root = &self.nodes[ROOT];
        let invocation = |saved: &crate::SavedInvocation| Invocation {
            started: saved.started,
            budget: saved.budget.clone(),
            usage: saved.usage,
        };
        RunResult {
            run: self.id.to_string(),
            account: Some(account.to_owned()).filter(|account| !account.is_empty()),
            workflow: self.plan.workflow().name.clone(),
            status: self.state.status,
            resumes: root.state.usage.resumes,
            budget: self.state.budget.clone(),
            usage: root.state.usage,
            tasks: tasks().map(|id| (self.nodes[id].path.to_string(), self.task_result(id))).collect(),
            invocations: self.state.invocations.iter().map(invocation).collect(),
            errors: tasks().chain([ROOT]).flat_map(|id| self.nodes[id].more().problems.iter().cloned()).collect(),
            warnings: self.state.warnings.clone(),
            questions: self.questions(),
            // Every workflow has a task.
            purged: self.pending.is_empty(),
            needs_replay: !self.state.status.is_active() && !self.needing_leave(None).is_empty(),
        }
    }

    /// Its graph and timeline.
    pub fn outline(&self) -> Vec<TaskOutline> {
        let start = self.state.invocations.first().map(|first| first.started);
        let moment = |offset| start?.checked_add(Duration::from_millis(offset)).ok();
        let task = |position: usize| {
            let node = self.task_node(position as u32);
            let count =
                |status| node.children().filter(|&child| self.nodes[child].state.status == status).count() as u32;
            let counts = |total| ItemCounts { total, done: count(TaskStatus::Done), failed: count(TaskStatus::Failed) };
            TaskOutline {
                key: node.path.to_string(),
                after: self.plan.after(position).map(str::to_owned).collect(),
                traits: self.plan.traits(position),
                status: node.state.status,
                usage: node.state.usage,
                started: node.state.span.and_then(|(began, _)| moment(began)),
                ended: node.state.span.filter(|_| node.has_ended()).and_then(|(_, ended)| moment(ended)),
                items: node.more().items.map(counts),
            }
        };
        (0..self.pending.len()).map(task).collect()
    }

    /// The output of a task, element or candidate. For an `each` that is not done, it is the list of
    /// what its elements have given so far, with `null` for the rest. `None` if there is no such path.
    pub fn output(&mut self, path: &str) -> Option<(TaskStatus, Option<Json>)> {
        let id = self.find(path, false)?;
        let node = &self.nodes[id];
        let partial = || node.more().items.map(|_| self.outputs_of_elements(id));
        Some((node.state.status, if node.is_done() { node.output.clone() } else { partial() }))
    }

    fn task_result(&self, id: NodeId) -> TaskResult {
        let node = &self.nodes[id];
        let keys = self.task_of(id).candidates().iter().map(|(key, _)| key);
        let unstarted = || Box::new(keys.clone().map(|key| (key.clone(), candidate_result(node, key, None))).collect());
        let unopened = TaskResult {
            candidates: (node.role == Role::Each && keys.len() > 0).then(unstarted),
            status: if node.has_ended() { TaskStatus::Cancelled } else { TaskStatus::Waiting },
            ..TaskResult::default()
        };
        let element = |position: usize| match node.child_slots().get(position) {
            Some(&Some(element)) => self.task_result(element),
            _ => unopened.clone(),
        };
        let candidates = keys.enumerate().map(|(position, key)| {
            let candidate = node.child_slots().get(position).copied().flatten().map(|id| &self.nodes[id]);
            (key.clone(), candidate_result(node, key, candidate))
        });
        TaskResult {
            status: node.state.status,
            output: node.output.clone().filter(|_| node.is_done()),
            cached: node.state.cached
                || (node.is_done()
                    && node.role == Role::Each
                    && node.state.usage.attempts == 0
                    && node.children().any(|element| self.nodes[element].state.cached)),
            usage: node.state.usage,
            error: node.more().problems.first().cloned().map(Box::new),
            progress: node.more().progress.clone(),
            items: (node.role == Role::Each)
                .then(|| (0..node.more().items.unwrap_or(0) as usize).map(element).collect()),
            tools: self.tool_results(id),
            candidates: (node.role == Role::Race).then(|| Box::new(candidates.collect())),
        }
    }

    fn tool_results(&self, agent: NodeId) -> Vec<ToolResult> {
        let turn = self.nodes[agent].children().next().filter(|&turn| self.nodes[turn].role == Role::Turn);
        let result = |id: NodeId| {
            let name = self.nodes[id].path.rsplit('/').next().unwrap_or_default().to_owned();
            ToolResult { name, usage: self.nodes[id].state.usage, tools: self.tool_results(id) }
        };
        turn.into_iter().flat_map(|turn| self.nodes[turn].children()).map(result).collect()
    }

    /// A quick look, whose cost depends only on the concurrency.
    pub fn snapshot(&self) -> Snapshot {
        let mut active = BTreeMap::new();
        for (_, attempt) in self.attempts.iter().filter(|(id, _)| self.is_live(**id)) {
            let leaf = &self.nodes[attempt.node];
            let id = node::of_task(leaf.order.task);
            let activity = active.entry(id).or_insert_with(|| Activity {
                task: self.nodes[id].path.to_string(),
                usage: self.nodes[id].state.usage,
                progress: None,
                items: self.batch(id).map(|batch| (batch.ended, batch.items.len() as u32)),
            });
            activity.progress = activity.progress.take().or_else(|| leaf.more().progress.clone());
        }
        let (root, tasks) = (&self.nodes[ROOT], self.pending.len());
        let active = active.into_values().collect();
        Snapshot {
            budget: self.state.budget.clone(),
            usage: root.state.usage,
            held: *root.held(),
            tasks,
            ended: tasks - root.open as usize,
            active,
        }
    }
}

fn candidate_result(race: &Node, key: &str, candidate: Option<&Node>) -> CandidateResult {
    let status = match candidate.map(|node| (node, node.state.status)) {
        _ if race.more().winner.as_deref() == Some(key) => Standing::Winner,
        Some((node, TaskStatus::Done)) if node.is_accepted() && !race.is_done() => Standing::Accepted,
        Some((_, TaskStatus::Done)) => Standing::Rejected,
        Some((_, TaskStatus::Running)) => Standing::Running,
        Some((_, TaskStatus::Failed)) => Standing::Failed,
        _ if !race.has_ended() => Standing::Waiting,
        Some((node, _)) if node.state.usage.attempts > 0 => Standing::Cancelled,
        _ => Standing::Skipped,
    };
    let more = candidate.map(Node::more);
    CandidateResult {
        status,
        usage: candidate.map(|node| node.state.usage).unwrap_or_default(),
        score: candidate.filter(|node| node.is_done()).and_then(Node::score),
        feedback: more.and_then(|more| more.verdict.as_ref()?.feedback.clone()),
        error: more.and_then(|more| more.problems.first().cloned()).map(Box::new),
    }
}
