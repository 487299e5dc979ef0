//! Seeded property tests of the budget rules and the scheduler, in virtual time and with no guests.
//!
//! `STIPEND_SEEDS=100000` tries more seeds than the default.

mod amounts;
mod driver;
mod fitting;
mod model;
mod periods;
mod rules;
mod storm;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

/// Runs `case` once for each seed, and names the seed that fails.
fn for_seeds(count: u64, case: impl Fn(&mut Rng)) {
    let count = std::env::var("STIPEND_SEEDS").map_or(count, |count| count.parse().expect("a number of seeds"));
    for seed in 0..count {
        assert!(catch_unwind(AssertUnwindSafe(|| case(&mut Rng::with_seed(seed)))).is_ok(), "seed {seed} fails");
    }
}

fn one_in(random: &mut Rng, odds: u32) -> bool {
    random.u32(..odds) == 0
}

fn pick<T>(random: &mut Rng, items: impl IntoIterator<Item = T>) -> Option<T> {
    random.choice(items.into_iter().collect::<Vec<_>>())
}
