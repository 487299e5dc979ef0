//! The mock's own account of what was spent.

use serde::{Deserialize, Serialize};
use stipend_budget::Money;

use crate::answer::Counts;

/// Dollars for a million tokens, of any model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Prices {
    /// Default $3.
    pub input: Money,
    /// Default $15.
    pub output: Money,
    /// Default: as `input`.
    pub cached: Option<Money>,
    /// Default: as `input`.
    pub cache_written: Option<Money>,
}

impl Default for Prices {
    fn default() -> Self {
        Self { input: Money::from_cents(300), output: Money::from_cents(1500), cached: None, cache_written: None }
    }
}

/// What a mock has charged. A request is charged on arrival, whether or not its client stays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bill {
    /// Requests that were charged.
    pub requests: u64,
    /// Requests that got an error status and cost nothing.
    pub rejected: u64,
    /// All prompt tokens, `cached` and `cache_written` included.
    pub input: u64,
    /// The part of `input` read from the cache.
    pub cached: u64,
    /// The part of `input` written to the cache.
    pub cache_written: u64,
    /// All generated tokens.
    pub output: u64,
    /// Rounded up to a billionth of a dollar for each request.
    pub cost: Money,
}

impl Bill {
    pub(crate) fn charge(&mut self, counts: Counts, prices: &Prices) {
        self.requests += 1;
        self.input = self.input.saturating_add(counts.input);
        self.cached = self.cached.saturating_add(counts.cached);
        self.cache_written = self.cache_written.saturating_add(counts.cache_written);
        self.output = self.output.saturating_add(counts.output);

        // Not `Money::for_tokens`: a mistake there must show as a difference between bill and ledger.
        let line = |tokens: u64, price: Money| u128::from(tokens).saturating_mul(price.nanos());
        let per_million = line(counts.uncached(), prices.input)
            .saturating_add(line(counts.cached, prices.cached.unwrap_or(prices.input)))
            .saturating_add(line(counts.cache_written, prices.cache_written.unwrap_or(prices.input)))
            .saturating_add(line(counts.output, prices.output));
        self.cost = self.cost.saturating_add(Money::from_nanos(per_million.div_ceil(1_000_000)));
    }
}
