//! Whether a request's worst case fits, and with what bound on its output.

use crate::{Money, Scope, Trip, Usage};

/// The dearest prices that a request can be billed at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Rates {
    /// For a million input tokens.
    pub input: Money,
    /// For a million output tokens.
    pub output: Money,
    /// For the request itself, whatever its size.
    pub flat: Money,
}

/// The most that a request can be billed for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Quote {
    /// Input tokens.
    pub input: u64,
    /// Whether a count could bring `input` down.
    pub input_is_loose: bool,
    /// The bound on each choice's output tokens that the request asks for.
    pub bound: u64,
    /// The lowest that `bound` may be clamped to. Equal to it if the request cannot be clamped.
    pub min_bound: u64,
    /// How many choices are billed, each up to the bound.
    pub choices: u64,
    /// Output tokens that may be billed whatever the bound.
    pub extra_output: u64,
    /// `None` if the model has no price.
    pub rates: Option<Rates>,
}

impl Quote {
    /// The worst case if the request is sent with `bound`.
    pub fn worst_case(&self, bound: u64) -> Usage {
        let input = u128::from(self.input);
        let output = (u128::from(bound) * u128::from(self.choices)).saturating_add(self.extra_output.into());
        let cost = self.rates.map_or(Money::ZERO, |rates| {
            Money::for_tokens([(input, rates.input), (output, rates.output)]).saturating_add(rates.flat)
        });
        Usage { requests: 1, input, cached: input, cache_written: input, output, cost, ..Usage::ZERO }
    }
}

/// A limit that a request does not fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shortfall {
    /// The position of its scope among those given to [`fit`].
    pub scope: usize,
    /// The limit and its settled total.
    pub trip: Trip,
    /// The request's worst case as it was asked, in that dimension.
    pub asked: u128,
}

/// What to do with a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    /// Hold its worst case and send it as it is.
    Whole,
    /// Ask again when a hold on the scope at this position has settled.
    Wait(usize),
    /// Count its input more tightly, then ask again.
    Recount,
    /// Send it with this lower bound. If the reply uses that up, this limit has tripped.
    Clamp(u64, Shortfall),
    /// Do not send it.
    Refuse(Shortfall),
}

/// Fits a request into every one of `scopes`, so that totals plus holds pass no limit.
pub fn fit<'a>(quote: &Quote, scopes: impl Iterator<Item = Scope<'a>> + Clone) -> Fit {
    let asked = quote.worst_case(quote.bound);
    // Later scopes are wider, and a wider scope's trip ends more, so the last one is named.
    let shortfall = |worst: &Usage, with_holds: bool| {
        let lacking = scopes.clone().enumerate().filter_map(|(position, scope)| {
            scope.budget.limits().find_map(|(dimension, limit)| {
                let (observed, need) = (scope.spent.get(dimension), worst.get(dimension));
                let held = if with_holds { scope.held.get(dimension) } else { 0 };
                let trip = Trip { dimension, limit, observed };
                (need > 0 && observed.saturating_add(held).saturating_add(need) > limit).then(|| Shortfall {
                    scope: position,
                    trip,
                    asked: asked.get(dimension),
                })
            })
        });
        lacking.last()
    };
    let Some(blocked) = shortfall(&asked, true) else { return Fit::Whole };
    let Some(mut tightest) = shortfall(&asked, false) else { return Fit::Wait(blocked.scope) };

    let min_bound = quote.min_bound.min(quote.bound);
    let without_input = Quote { input: 0, ..*quote };
    let output_alone = without_input.worst_case(quote.bound);
    let mut limits = scopes.clone().flat_map(|scope| scope.budget.limits());
    let input_matters = limits.any(|(dimension, _)| asked.get(dimension) > output_alone.get(dimension));
    if quote.input_is_loose && input_matters && shortfall(&without_input.worst_case(min_bound), false).is_none() {
        return Fit::Recount;
    }
    if let Some(refusal) = shortfall(&quote.worst_case(min_bound), false) {
        return Fit::Refuse(refusal);
    }

    let (mut fits, mut too_high) = (min_bound, quote.bound);
    while too_high - fits > 1 {
        let bound = fits.midpoint(too_high);
        match shortfall(&quote.worst_case(bound), false) {
            Some(limit) => (too_high, tightest) = (bound, limit),
            None => fits = bound,
        }
    }
    // What is left is only known once the holds in the way have settled.
    shortfall(&quote.worst_case(fits), true).map_or(Fit::Clamp(fits, tightest), |blocked| Fit::Wait(blocked.scope))
}
