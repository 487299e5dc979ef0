//! Money, limits and totals as text and as numbers.

use std::time::Duration;

use fastrand::Rng;
use stipend_budget::{Budget, Dimension, MAX_COUNT, Money, MoneyError, Report, Scope, Tokens, Usage};

use crate::{for_seeds, one_in};

/// Small and huge numbers alike.
fn any_size(random: &mut Rng, bits: u32) -> u128 {
    random.u128(..) >> random.u32(128 - bits..128)
}

#[test]
fn money_reads_back_exactly() {
    for_seeds(3_000, |random| {
        let money = Money::from_nanos(any_size(random, 128));
        assert_eq!(money.to_string().parse(), Ok(money));
        assert_eq!(money.show().parse(), Ok(money));
        assert_eq!(serde_json::from_str::<Money>(&serde_json::to_string(&money).unwrap()).unwrap(), money);

        // As a number in a file, it has passed through a float.
        let cents = random.u64(..1_000_000_000);
        let written = format!("{}.{:02}", cents / 100, cents % 100);
        assert_eq!(serde_json::from_str::<Money>(&written).unwrap(), Money::from_cents(cents));
    });
}

#[test]
fn what_is_no_amount_of_money_is_refused() {
    for text in ["", "$", ".", "-1", "+1", "1,000", "1e3", "1.2.3", "NaN", "€2", "$$2", "٣", &"9".repeat(40)] {
        assert_eq!(text.parse::<Money>(), Err(MoneyError::Malformed(text.into())));
    }
    assert!(matches!("0.0000000001".parse::<Money>(), Err(MoneyError::TooFine(_))));
}

#[test]
fn a_cost_is_rounded_up_once() {
    for_seeds(3_000, |random| {
        let lines = [(); 3].map(|()| (any_size(random, 53), Money::from_nanos(any_size(random, 45))));
        let millionths: u128 = lines.iter().map(|(tokens, price)| tokens * price.nanos()).sum();
        assert!((millionths..millionths + 1_000_000).contains(&(Money::for_tokens(lines).nanos() * 1_000_000)));
    });
}

#[test]
fn a_budget_reads_back_from_its_text_and_from_the_ledger() {
    for_seeds(2_000, |random| {
        let budget = Dimension::ALL.into_iter().fold(Budget::new(), |budget, dimension| {
            let bits = if dimension.counts_time() { 41 } else { 128 };
            let limit = (!one_in(random, 5)).then(|| any_size(random, bits));
            if random.bool() { budget.with(dimension, limit) } else { budget }
        });
        assert_eq!(budget.to_string().parse().ok(), Some(budget.clone()).filter(|budget| !budget.is_empty()));
        assert_eq!(serde_json::from_str::<Budget>(&serde_json::to_string(&budget).unwrap()).unwrap(), budget);
    });
    let for_ever = Budget::new().time(Duration::MAX).cpu(Duration::MAX);
    assert_eq!(serde_json::from_str::<Budget>(&serde_json::to_string(&for_ever).unwrap()).unwrap(), for_ever);
}

#[test]
fn totals_never_wrap() {
    let tokens = Tokens { input: MAX_COUNT, cached: MAX_COUNT, cache_written: MAX_COUNT, output: MAX_COUNT };
    let (mut total, _) = Report { tokens, ..Report::default() }.assess(|_, _| None);
    (total.attempts, total.time, total.cost) = (1, 1, Money::from_cents(1));
    for _ in 0..200 {
        let before = total;
        total += &before;
        assert!(Dimension::ALL.into_iter().all(|dimension| total.get(dimension) >= before.get(dimension)));
    }
    assert_eq!(total.get(Dimension::Tokens), u128::MAX);
}

#[test]
fn the_warning_comes_at_four_fifths() {
    for (limit, output) in (1..60).flat_map(|limit| (0..=limit).map(move |output| (limit, output))) {
        let (budget, spent) = (Budget::new().output(limit), Usage { output: output.into(), ..Usage::ZERO });
        let scope = Scope { budget: &budget, spent: &spent, held: &Usage::ZERO };
        assert_eq!(scope.nearly_spent().count(), usize::from(5 * output >= 4 * limit), "{output} of {limit}");
    }
}
