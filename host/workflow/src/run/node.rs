//! The tree of work.

use std::{
    collections::HashSet,
    sync::{Arc, LazyLock},
};

use stipend_budget::{Budget, Scope, Usage};

use super::{AttemptId, Run, each::Batch};
use crate::{Digest, Json, NodeState, Task, TaskStatus, definition::Recipe, record::MoreState};

pub(super) type NodeId = usize;
pub(super) const ROOT: NodeId = 0;

pub(super) fn of_task(task: u32) -> NodeId {
    task as usize + 1
}

/// Where a node stands in its workflow. Ready work starts in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order {
    pub(super) task: u32,
    pub(super) item: Option<u32>,
    pub(super) candidate: Option<u16>,
}

/// What a node does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Root,
    /// Opens an element for each item of a list.
    Each,
    /// Opens its candidates, and picks one.
    Race,
    /// Asks for attempts.
    Leaf,
    /// The present turn of the agent above it.
    Turn,
    /// A tool or subagent of the turn above it.
    Tool,
}

pub(super) struct Node {
    pub(super) path: Arc<str>,
    pub(super) parent: NodeId,
    pub(super) order: Order,
    pub(super) role: Role,
    pub(super) budget: Option<Arc<Budget>>,
    pub(super) state: NodeState,
    pub(super) input: Option<Json>,
    pub(super) output: Option<Json>,
    pub(super) attempt: Option<AttemptId>,
    /// The attempts at or under it, and since when its time has not been counted.
    pub(super) running: u32,
    pub(super) since: u64,
    /// How many of its children have been opened and have not ended.
    pub(super) open: u32,
    /// Its parent counts it in `open`.
    pub(super) opened: bool,
    /// Nothing new starts at or under it.
    pub(super) halted: bool,
    /// And what was running has been interrupted.
    pub(super) stopped: bool,
    /// It is halted for a cause of its own, so it fails where it would be cancelled.
    pub(super) doomed: bool,
    /// It has changed since it was last written.
    pub(super) dirty: bool,
    /// The ledger has, or is about to have, a row for it.
    pub(super) recorded: bool,
    /// The most that its row has counted against a tenant's storage.
    pub(super) stored: u32,
    pub(super) extra: Option<Box<Extra>>,
}

/// What most nodes never need.
#[derive(Default)]
pub(super) struct Extra {
    /// By position in the list or among the candidates.
    pub(super) children: Vec<Option<NodeId>>,
    pub(super) batch: Option<Batch>,
    pub(super) held: Usage,
    pub(super) receipts: HashSet<u128>,
    /// Of a task: the hash of all in its cache key but the input.
    pub(super) cache_seed: Option<Digest>,
    /// The cache entry that its output is to become.
    pub(super) cache_key: Option<Digest>,
    /// Of a turn or a tool.
    pub(super) recipe: Option<Recipe>,
}

impl Node {
    pub(super) fn new(path: Arc<str>, parent: NodeId, order: Order, role: Role, budget: Option<Arc<Budget>>) -> Self {
        Self {
            path,
            parent,
            order,
            role,
            budget,
            state: NodeState::default(),
            input: None,
            output: None,
            attempt: None,
            running: 0,
            since: 0,
            open: 0,
            opened: false,
            halted: false,
            stopped: false,
            doomed: false,
            dirty: false,
            recorded: false,
            stored: 0,
            extra: None,
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.state.status == TaskStatus::Done
    }

    pub(super) fn is_part(&self) -> bool {
        matches!(self.role, Role::Turn | Role::Tool)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.state.status.has_ended()
    }

    pub(super) fn more(&self) -> &MoreState {
        static NOTHING: LazyLock<MoreState> = LazyLock::new(MoreState::default);
        self.state.more.as_deref().unwrap_or(&NOTHING)
    }

    pub(super) fn more_mut(&mut self) -> &mut MoreState {
        self.state.more.get_or_insert_default()
    }

    pub(super) fn extra_mut(&mut self) -> &mut Extra {
        self.extra.get_or_insert_default()
    }

    pub(super) fn child_slots(&self) -> &[Option<NodeId>] {
        self.extra.as_ref().map_or(&[], |extra| &extra.children)
    }

    pub(super) fn children(&self) -> impl Iterator<Item = NodeId> + '_ {
        self.child_slots().iter().copied().flatten()
    }

    pub(super) fn held(&self) -> &Usage {
        self.extra.as_ref().map_or(&Usage::ZERO, |extra| &extra.held)
    }

    #[inline]
    pub(super) fn scope(&self) -> Scope<'_> {
        static UNLIMITED: Budget = Budget::new();
        Scope { budget: self.budget.as_deref().unwrap_or(&UNLIMITED), spent: &self.state.usage, held: self.held() }
    }
}

/// The role of a task's own node, or with `whole` false of one of its elements.
pub(super) fn role_of(task: &Task, whole: bool) -> Role {
    match task {
        Task { each: Some(_), .. } if whole => Role::Each,
        Task { race: Some(_), .. } => Role::Race,
        _ => Role::Leaf,
    }
}

impl Run {
    /// `node`, its parent, and so on up to the root.
    pub(super) fn lineage(&self, node: NodeId) -> impl Iterator<Item = NodeId> + Clone + '_ {
        std::iter::successors(Some(node), |&node| (node != ROOT).then(|| self.nodes[node].parent))
    }

    /// Calls `visit` on each node of [`Self::lineage`].
    pub(super) fn up(&mut self, mut node: NodeId, mut visit: impl FnMut(&mut Self, NodeId)) {
        loop {
            visit(self, node);
            if node == ROOT {
                return;
            }
            node = self.nodes[node].parent;
        }
    }

    pub(super) fn task_of(&self, node: NodeId) -> &Task {
        self.plan.task(self.nodes[node].order.task).1
    }

    pub(super) fn recipe_of(&self, leaf: NodeId) -> Recipe {
        let Node { order, extra, .. } = &self.nodes[leaf];
        let own = extra.as_ref().and_then(|extra| extra.recipe);
        own.unwrap_or_else(|| self.plan.wiring(order.task).recipes[usize::from(order.candidate.unwrap_or(0))])
    }

    /// The element or candidate at `position` under `parent`, made on first use.
    pub(super) fn child(&mut self, parent: NodeId, position: usize) -> NodeId {
        if let Some(&Some(child)) = self.nodes[parent].child_slots().get(position) {
            return child;
        }
        let (above, task) = (&self.nodes[parent], self.task_of(parent));
        let node = if above.role == Role::Race {
            let (key, candidate) = &task.candidates()[position];
            let order = Order { candidate: Some(position as u16), ..above.order };
            Node::new(format!("{}/{key}", above.path).into(), parent, order, Role::Leaf, candidate.budget.clone())
        } else {
            let order = Order { item: Some(position as u32), ..above.order };
            Node::new(
                format!("{}[{position}]", above.path).into(),
                parent,
                order,
                role_of(task, false),
                task.item_budget.clone(),
            )
        };
        self.adopt(parent, position, node)
    }

    pub(super) fn adopt(&mut self, parent: NodeId, position: usize, node: Node) -> NodeId {
        let child = self.nodes.len();
        self.nodes.push(node);
        let children = &mut self.nodes[parent].extra_mut().children;
        children.resize(children.len().max(position + 1), None);
        children[position] = Some(child);
        child
    }

    pub(super) fn count_as_open(&mut self, node: NodeId) {
        let parent = self.nodes[node].parent;
        self.nodes[node].opened = true;
        self.nodes[parent].open += 1;
    }

    /// The node at a path such as `task[3]/candidate`, if the plan has such a place. One that is not
    /// in memory is made, if `make` says so.
    pub(super) fn find(&mut self, path: &str, make: bool) -> Option<NodeId> {
        let (unit, mut rest) = first_step(path);
        let (key, item) = split_item(unit);
        let mut node = of_task(self.plan.position(key)?);
        let descend = |run: &mut Self, parent: NodeId, position: usize| match make {
            true => Some(run.child(parent, position)),
            false => *run.nodes[parent].child_slots().get(position)?,
        };
        if let Some(item) = item {
            let position = item.parse().ok().filter(|&position| position < crate::MAX_ELEMENTS)?;
            node = descend(self, Some(node).filter(|&node| self.nodes[node].role == Role::Each)?, position)?;
        }
        if let (Role::Race, Some((key, deeper))) = (self.nodes[node].role, rest.map(first_step)) {
            let position = self.task_of(node).candidates().iter().position(|(known, _)| known == key)?;
            (node, rest) = (descend(self, node, position)?, deeper);
        }
        match rest {
            Some(part) if self.nodes[node].role == Role::Leaf => self.find_part(node, part),
            Some(_) => None,
            None => Some(node),
        }
    }
}

/// A path up to its first `/`, and what follows that.
pub(super) fn first_step(path: &str) -> (&str, Option<&str>) {
    path.split_once('/').map_or((path, None), |(first, rest)| (first, Some(rest)))
}

/// The key of `key[item]`, and the item if there is one.
pub(super) fn split_item(name: &str) -> (&str, Option<&str>) {
    name.strip_suffix(']').and_then(|rest| rest.split_once('[')).map_or((name, None), |(key, item)| (key, Some(item)))
}
