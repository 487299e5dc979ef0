//! Races: candidates under one budget, of which one wins.

use serde::Deserialize;

use super::{
    Run,
    each::fingerprint,
    node::{Node, NodeId},
};
use crate::{Digest, Json, Pick, Problem, ProblemKind, TaskStatus, shortened};

impl Node {
    pub(super) fn is_accepted(&self) -> bool {
        self.is_done() && self.more().verdict.as_ref().is_none_or(|verdict| verdict.accept)
    }

    /// The check's score. With no check, the candidate's output may carry one.
    pub(super) fn score(&self) -> Option<f64> {
        #[derive(Deserialize)]
        struct Scored {
            score: f64,
        }
        match &self.more().verdict {
            Some(verdict) => verdict.score,
            None => self
                .output
                .as_ref()
                .filter(|output| output.as_str().starts_with('{'))?
                .read()
                .ok()
                .map(|Scored { score }| score),
        }
    }
}

impl Run {
    pub(super) fn open_race(&mut self, race: NodeId) {
        let (plan, order) = (self.plan.clone(), self.nodes[race].order);
        let item = order.item.and_then(|item| Some(self.batch(self.nodes[race].parent)?.items[item as usize].clone()));
        let mut inputs = Vec::new();
        for (_, candidate) in plan.task(order.task).1.candidates() {
            match self.own_input(race, candidate, item.as_ref()) {
                Ok(input) => inputs.push(input.or_else(|| self.nodes[race].input.clone()).unwrap_or_default()),
                Err(problem) => return self.fail(race, *problem),
            }
        }
        for (position, input) in inputs.into_iter().enumerate() {
            let candidate = self.child(race, position);
            let code = plan.step(self.recipe_of(candidate).work).identity()[0].to_string();
            let work = fingerprint(Digest::of_parts([&code, input.as_str()]));
            if self.nodes[candidate].recorded && self.nodes[candidate].state.fingerprint != work {
                self.start_over(candidate);
            }
            (self.nodes[candidate].state.fingerprint, self.nodes[candidate].input) = (work, Some(input));
        }
        self.continue_race(race);
    }

    pub(super) fn candidate_ended(&mut self, race: NodeId, candidate: NodeId) {
        let is_verdict = matches!(self.nodes[candidate].state.status, TaskStatus::Done | TaskStatus::Failed);
        if is_verdict {
            self.continue_race(race);
        }
        self.conclude_if_halted(race);
    }

    /// Decides the race if it can be, and otherwise starts candidates up to its concurrency.
    fn continue_race(&mut self, race: NodeId) {
        let Some(rules) = self.task_of(race).race.as_deref() else { return };
        let (pick, concurrency) = (rules.pick, rules.concurrency);
        let candidates: Vec<NodeId> = self.nodes[race].children().collect();
        let has_verdict = |&id: &NodeId| matches!(self.nodes[id].state.status, TaskStatus::Done | TaskStatus::Failed);
        if candidates.iter().all(has_verdict)
            || (pick == Pick::First && candidates.iter().any(|&id| self.nodes[id].is_accepted()))
        {
            return self.decide_race(race);
        }
        for candidate in candidates {
            let node = &self.nodes[candidate];
            if self.nodes[race].open < concurrency && !node.opened && !node.has_ended() && !node.halted {
                self.count_as_open(candidate);
                self.make_ready(candidate);
            }
        }
    }

    /// Ends the race with the best accepted candidate so far, or with why there is none.
    pub(super) fn decide_race(&mut self, race: NodeId) {
        let candidates: Vec<NodeId> = self.nodes[race].children().collect();
        let score = |id: NodeId| self.nodes[id].score().unwrap_or(f64::NEG_INFINITY);
        let accepted = candidates.iter().copied().filter(|&id| self.nodes[id].is_accepted());
        let winner = accepted.reduce(|best, next| if score(next) > score(best) { next } else { best });
        // Ended already in its candidates' eyes, so that their ends decide nothing.
        self.nodes[race].state.status = TaskStatus::Failed;
        candidates.iter().for_each(|&candidate| self.wind_down(candidate, true));
        match winner {
            Some(winner) => {
                self.nodes[race].more_mut().winner = self.nodes[winner].path.rsplit('/').next().map(str::to_owned);
                self.succeed(race, self.nodes[winner].output.clone().unwrap_or_else(Json::null));
            }
            None if self.nodes[race].doomed => self.end(race, TaskStatus::Failed),
            None => {
                let reasons: Vec<String> = candidates.iter().take(8).map(|&id| why_it_lost(&self.nodes[id])).collect();
                self.fail(
                    race,
                    Problem::new(ProblemKind::NoWinner, format!("no candidate was accepted: {}", reasons.join("; "))),
                );
            }
        }
    }
}

fn why_it_lost(candidate: &Node) -> String {
    let more = candidate.more();
    let feedback = more.verdict.as_ref().and_then(|verdict| verdict.feedback.as_deref());
    let why = more.problems.first().map(|problem| &*problem.message).or(feedback).unwrap_or("rejected");
    format!("`{}`: {}", candidate.path, shortened(why, 200))
}
