use serde::{Deserialize, Serialize};

use crate::{Budget, Dimension, Usage};

/// One budget and where it stands.
#[derive(Clone, Copy, Debug)]
pub struct Scope<'a> {
    /// Its limits.
    pub budget: &'a Budget,
    /// What is settled.
    pub spent: &'a Usage,
    /// The worst case of the requests that are still out.
    pub held: &'a Usage,
}

/// A limit that tripped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trip {
    /// What it limits.
    pub dimension: Dimension,
    /// Its value.
    pub limit: u128,
    /// The settled total, without what was refused.
    pub observed: u128,
}

impl<'a> Scope<'a> {
    #[inline]
    fn standings(self) -> impl Iterator<Item = Trip> + 'a {
        self.budget.limits().map(move |(dimension, limit)| Trip {
            dimension,
            limit,
            observed: self.spent.get(dimension),
        })
    }

    /// The limits whose being reached stops all work in this scope.
    #[inline]
    pub fn stops(self) -> impl Iterator<Item = Trip> + 'a {
        self.standings().filter(|trip| trip.dimension.stops() && trip.observed >= trip.limit)
    }

    /// The limit that refuses one more of `dimension`, if it does.
    pub fn refusal(self, dimension: Dimension) -> Option<Trip> {
        self.standings().find(|trip| trip.dimension == dimension && trip.observed >= trip.limit)
    }

    /// The limits of which 80% or more is spent.
    pub fn nearly_spent(self) -> impl Iterator<Item = Trip> + 'a {
        self.standings().filter(|trip| trip.observed > 0 && trip.observed >= trip.limit - trip.limit / 5)
    }

    /// What is neither spent nor held, if `dimension` is limited.
    #[inline]
    pub fn left(self, dimension: Dimension) -> Option<u128> {
        let taken = self.spent.get(dimension).saturating_add(self.held.get(dimension));
        Some(self.budget.limit(dimension)?.saturating_sub(taken))
    }
}

/// What is left under the tightest of `scopes` that limits `dimension`.
pub fn remaining<'a>(scopes: impl IntoIterator<Item = Scope<'a>>, dimension: Dimension) -> Option<u128> {
    scopes.into_iter().filter_map(|scope| scope.left(dimension)).min()
}

/// What it means for a budget that usage is only a lower bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blindness {
    /// A token limit can no longer be trusted, but an `attempts` limit still ends the work.
    Warn,
    /// The limit on this dimension can no longer be trusted, so work stops.
    Stop(Dimension),
}

/// Judges `budget` against `usage`. `attempts_limited` says whether an `attempts` limit covers all of
/// that usage.
#[inline]
pub fn blindness(budget: &Budget, usage: &Usage, attempts_limited: impl FnOnce() -> bool) -> Option<Blindness> {
    if usage.cost_incomplete && budget.limit(Dimension::Cost).is_some() {
        return Some(Blindness::Stop(Dimension::Cost));
    }
    if !usage.tokens_incomplete {
        return None;
    }
    let (dimension, _) = budget.limits().find(|(dimension, _)| dimension.counts_tokens())?;
    Some(if attempts_limited() { Blindness::Warn } else { Blindness::Stop(dimension) })
}
