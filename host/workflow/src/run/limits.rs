//! Checking limits, and what follows when one trips.

use stipend_budget::{Blindness, Dimension, Scope, Trip, blindness};

use super::{
    Run, Urgency,
    node::{NodeId, ROOT, Role},
};
use crate::{Amount, NoticeKind, Problem, ProblemKind, ScopeKind};

/// Whose budget a scope is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Owner {
    Node(NodeId),
    Account(usize),
}

impl Owner {
    /// The node that ends when one of its limits trips.
    pub(super) fn node(self) -> NodeId {
        match self {
            Self::Node(node) => node,
            Self::Account(_) => ROOT,
        }
    }
}

/// A limit that has tripped, found before anything is done about it.
pub(super) struct Breach {
    owner: Owner,
    problem: Problem,
}

impl Breach {
    pub(super) fn is_a_tasks(&self) -> bool {
        self.owner.node() != ROOT
    }
}

impl Run {
    /// Every budget over `node`, narrowest first.
    pub(super) fn owners(&self, node: NodeId) -> impl Iterator<Item = Owner> + Clone + '_ {
        let limited = self.lineage(node).filter(|&node| self.nodes[node].budget.is_some());
        limited.map(Owner::Node).chain((0..self.accounts.len()).map(Owner::Account))
    }

    pub(super) fn scope(&self, owner: Owner) -> Scope<'_> {
        match owner {
            Owner::Node(node) => self.nodes[node].scope(),
            Owner::Account(position) => self.accounts[position].scope(),
        }
    }

    pub(super) fn scopes(&self, node: NodeId) -> impl Iterator<Item = Scope<'_>> + Clone {
        self.owners(node).map(|owner| self.scope(owner))
    }

    pub(super) fn describe(&self, owner: Owner) -> String {
        match owner {
            Owner::Node(ROOT) => "the run".to_owned(),
            Owner::Node(node) => match self.nodes[node].role {
                Role::Turn => format!("the turn of task `{}`", self.name(node)),
                Role::Tool => format!("tool `{}`", self.name(node)),
                _ => format!("task `{}`", self.name(node)),
            },
            Owner::Account(position) => format!("account `{}`", self.accounts[position].path),
        }
    }

    /// Stops whatever is over `node` and has reached a limit, or can no longer keep one.
    pub(super) fn enforce(&mut self, node: NodeId) {
        let breaches = self.breaches(node);
        self.stop_for(breaches);
    }

    pub(super) fn breaches(&mut self, node: NodeId) -> Vec<Breach> {
        let (mut breaches, mut is_blind) = (Vec::new(), false);
        self.owners(node).for_each(|owner| {
            let scope = self.scope(owner);
            is_blind |= blindness(scope.budget, &self.nodes[owner.node()].state.usage, || false).is_some();
            for trip in scope.stops().filter(|_| self.can_trip(owner)) {
                breaches.push(self.reached(owner, node, trip));
            }
        });
        // At a gateway that request was charged its whole hold, and the others are other clients'.
        if breaches.is_empty() && is_blind && !self.plan.workflow().tasks.values().take(1).any(|task| task.gateway) {
            self.judge_blindness(node, &mut breaches);
        }
        breaches
    }

    #[cold]
    fn reached(&self, owner: Owner, cause: NodeId, trip: Trip) -> Breach {
        self.breach(
            owner,
            cause,
            Problem::new(ProblemKind::BudgetExceeded, self.reached_in_words(owner, trip)).with_trip(trip),
        )
    }

    pub(super) fn reached_in_words(&self, owner: Owner, trip: Trip) -> String {
        let [spent, limit] = [trip.observed, trip.limit].map(|amount| trip.dimension.show(amount));
        format!("{} reached its `{}` limit of {limit}, with {spent} spent", self.describe(owner), trip.dimension)
    }

    /// An account is judged by this run's usage alone, so that one run cannot block the others.
    fn judge_blindness(&mut self, node: NodeId, breaches: &mut Vec<Breach>) {
        let mut goes_on = false;
        for owner in self.owners(node).filter(|&owner| self.can_trip(owner)) {
            let attempts_limited =
                || self.scopes(owner.node()).any(|scope| scope.budget.limit(Dimension::Attempts).is_some());
            match blindness(self.scope(owner).budget, &self.nodes[owner.node()].state.usage, attempts_limited) {
                Some(Blindness::Stop(dimension))
                    if !breaches.iter().any(|breach| breach.owner.node() == owner.node()) =>
                {
                    let why = match self.nodes[owner.node()].state.usage.tokens_incomplete {
                        true => "some usage was never reported in full",
                        false => "some tokens have no price: report a `cost`, or a `model` that has one in [prices]",
                    };
                    let message =
                        format!("{} cannot keep its `{dimension}` limit, because {why}", self.describe(owner));
                    let problem =
                        Problem { dimension: Some(dimension), ..Problem::new(ProblemKind::UsageUnavailable, message) };
                    breaches.push(self.breach(owner, node, problem));
                }
                Some(Blindness::Warn) => goes_on = true,
                _ => {}
            }
        }
        if goes_on && breaches.is_empty() {
            self.warn(NoticeKind::UsageIncomplete, |_| {
                "some usage was never reported in full, so token totals are a lower bound and only `attempts` is sure to hold".to_owned()
            });
        }
    }

    /// What is already stopped has its cause, and gets no second one.
    fn can_trip(&self, owner: Owner) -> bool {
        let node = &self.nodes[owner.node()];
        !node.stopped && !node.has_ended() && !self.has_ended()
    }

    fn breach(&self, owner: Owner, cause: NodeId, problem: Problem) -> Breach {
        let (scope, account) = match owner {
            Owner::Node(ROOT) => (ScopeKind::Run, None),
            Owner::Node(node) if self.nodes[node].role == Role::Turn => (ScopeKind::Turn, None),
            Owner::Node(_) => (ScopeKind::Task, None),
            Owner::Account(position) => (ScopeKind::Account, Some(self.accounts[position].path.clone())),
        };
        let problem = match problem.dimension.filter(|_| self.is_shared(owner) && problem.limit.is_some()) {
            Some(dimension) => {
                let message =
                    format!("{}, which tenants share, has no room under its `{dimension}` limit", self.describe(owner));
                Problem { message, limit: None, observed: None, ..problem }
            }
            None => problem,
        };
        Breach { owner, problem: self.placed(cause, Problem { scope: Some(scope), account, ..problem }) }
    }

    /// The widest goes first, so that a task inside a stopped run is cancelled like the others.
    pub(super) fn stop_for(&mut self, breaches: Vec<Breach>) {
        let nodes: Vec<NodeId> = breaches.into_iter().map(|breach| self.record(breach)).collect();
        for node in nodes.into_iter().rev() {
            self.nodes[node].doomed = true;
            self.wind_down(node, true);
        }
    }

    /// `owner` has no room for what `asker` wants: the asker ends and nothing new starts there.
    pub(super) fn refuse(&mut self, owner: Owner, asker: NodeId, trip: Trip, asked: &str) {
        if self.can_trip(owner) {
            let problem = self.refusal(owner, asker, trip, asked);
            let node = self.record(Breach { owner, problem });
            self.nodes[node].doomed = true;
            self.wind_down(node, false);
        }
        // Within an agent's attempt, the one that asked is whichever part or whole the limit is on.
        let asker = if self.nodes[owner.node()].is_part() { owner.node() } else { self.home(asker) };
        if let Some(attempt) = self.nodes[asker].attempt.and_then(|attempt| self.attempts.get_mut(&attempt)) {
            attempt.refused = true;
        }
        self.wind_down(asker, true);
    }

    pub(super) fn refusal(&self, owner: Owner, asker: NodeId, trip: Trip, asked: &str) -> Problem {
        let [left, limit] =
            [trip.limit.saturating_sub(trip.observed), trip.limit].map(|amount| trip.dimension.show(amount));
        let message = format!(
            "{asked}, but {} has {left} left of its `{}` limit of {limit}",
            self.describe(owner),
            trip.dimension
        );
        self.breach(owner, asker, Problem::new(ProblemKind::BudgetExceeded, message).with_trip(trip)).problem
    }

    /// Puts a breach among the errors, once for each limit, and returns the node that it ends.
    fn record(&mut self, Breach { owner, problem }: Breach) -> NodeId {
        let node = owner.node();
        let same = |known: &Problem| {
            (known.kind, known.dimension, &known.account) == (problem.kind, problem.dimension, &problem.account)
        };
        if !self.nodes[node].is_done() && !self.nodes[node].more().problems.iter().any(same) {
            // A batch may have a million elements with budgets, and a race that uses up its attempts may yet be won.
            let is_routine = self.nodes[node].role == Role::Race && problem.dimension == Some(Dimension::Attempts);
            if self.nodes[node].parent == ROOT && !is_routine {
                // One report can pass both marks, and the warning belongs before the end.
                self.warn_of_limits();
                self.notify(NoticeKind::BudgetExceeded, problem.message.clone());
            }
            self.nodes[node].more_mut().problems.push(problem);
            self.touch(node, Urgency::Now);
        }
        node
    }

    /// Brings each `observed` up to what settled while the run wound down.
    pub(super) fn update_observed(&mut self) {
        let usage = self.nodes[ROOT].state.usage;
        for problem in self.nodes[ROOT].state.more.iter_mut().flat_map(|more| &mut more.problems) {
            let account = self.accounts.iter().find(|account| Some(&account.path) == problem.account.as_ref());
            if let (Some(dimension), Some(observed)) = (problem.dimension, &mut problem.observed) {
                let total = account.map_or(&usage, |account| &account.usage).get(dimension);
                *observed = Amount::of(dimension, total.max(observed.units()));
            }
        }
    }

    /// Names the task and element that a problem happened in.
    pub(super) fn placed(&self, node: NodeId, problem: Problem) -> Problem {
        let order = self.nodes[node].order;
        let task = (node != ROOT).then(|| self.plan.task(order.task).0.to_owned());
        Problem { task, item: order.item, ..problem }
    }
}
