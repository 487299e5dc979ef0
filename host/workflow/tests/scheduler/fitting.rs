//! `fit` against trying every bound.

use fastrand::Rng;
use stipend_budget::{Budget, Dimension, Fit, Money, Quote, Rates, Scope, Usage, fit};

use crate::{for_seeds, one_in};

fn random_quote(random: &mut Rng) -> Quote {
    let (bound, mut price) = (random.u64(1..60), || Money::from_nanos(random.u128(..4_000_000)));
    let rates = Rates { input: price(), output: price(), flat: Money::from_nanos(1) };
    Quote {
        input: random.u64(..50),
        input_is_loose: one_in(random, 4),
        bound,
        min_bound: random.u64(1..=bound),
        choices: random.u64(1..4),
        extra_output: random.u64(..3),
        rates: Some(rates),
    }
}

/// Limits, what is spent and what is held.
fn random_scope(random: &mut Rng) -> (Budget, Usage, Usage) {
    use Dimension::*;
    let limits = [(Requests, 6), (Input, 200), (Cached, 200), (Output, 400), (Tokens, 500), (Cost, 1_500)];
    let budget = limits.into_iter().fold(Budget::new(), |budget, (dimension, most)| {
        budget.with(dimension, one_in(random, 4).then(|| random.u128(..most)))
    });
    let [spent, held] = [(); 2].map(|()| if random.bool() { random_quote(random).worst_case(20) } else { Usage::ZERO });
    (budget, spent, held)
}

#[test]
fn a_request_gets_the_highest_bound_that_fits_and_waits_only_for_holds() {
    let seen = std::cell::RefCell::new(std::collections::HashSet::new());
    for_seeds(5_000, |random| {
        let (quote, scopes) = (random_quote(random), [random_scope(random), random_scope(random)]);
        let fits = |bound: u64, with_holds: bool| {
            let worst = quote.worst_case(bound);
            scopes.iter().all(|(budget, spent, held)| {
                budget.limits().filter(|&(dimension, _)| worst.get(dimension) > 0).all(|(dimension, limit)| {
                    spent.get(dimension) + u128::from(with_holds) * held.get(dimension) + worst.get(dimension) <= limit
                })
            })
        };
        let highest = (quote.min_bound..=quote.bound).rev().find(|&bound| fits(bound, false));
        let answer = fit(&quote, scopes.iter().map(|(budget, spent, held)| Scope { budget, spent, held }));
        match answer {
            Fit::Whole => assert!(fits(quote.bound, true)),
            Fit::Wait(scope) => assert!(!fits(highest.unwrap(), true) && scopes[scope].2 != Usage::ZERO),
            Fit::Recount => assert!(quote.input_is_loose && highest != Some(quote.bound)),
            Fit::Clamp(bound, _) => assert!(highest == Some(bound) && bound < quote.bound && fits(bound, true)),
            Fit::Refuse(_) => assert_eq!(highest, None),
        }
        seen.borrow_mut().insert(std::mem::discriminant(&answer));
    });
    assert_eq!(seen.borrow().len(), 5, "some answer was never given");
}
