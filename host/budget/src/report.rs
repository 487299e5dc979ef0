use serde::{Deserialize, Serialize};

use crate::{Money, Tokens, Usage};

/// The largest count in one report: 2^53 − 1, which every JSON reader keeps exact.
pub const MAX_COUNT: u64 = (1 << 53) - 1;
/// The longest receipt.
pub const MAX_RECEIPT_BYTES: usize = 512;
/// The most receipts that one task, element or candidate may record.
pub const MAX_RECEIPTS: usize = 65_536;
/// The longest name of a model or provider in a report.
pub const MAX_NAME_BYTES: usize = 512;

/// What a task says that one piece of its work spent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    /// The counts.
    pub tokens: Tokens,
    /// Who served `model`, where its price depends on that.
    pub provider: Option<String>,
    /// The model that spent the tokens. Without it or `cost` they have no price.
    pub model: Option<String>,
    /// Stands in place of the price of the tokens.
    pub cost: Option<Money>,
    /// The counts are only a lower bound.
    pub incomplete: bool,
}

/// Why a report cannot be taken as it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum InvalidUsage {
    #[error(
        "a receipt must be 1 to {MAX_RECEIPT_BYTES} bytes long, and this one has {0}: use the reply's ID or a hash"
    )]
    Receipt(usize),
    #[error("a task may record at most {MAX_RECEIPTS} receipts: report in larger steps, or split the task with `each`")]
    TooManyReceipts,
    #[error("a reported count is above 2^53 - 1: look for a negative number that was made unsigned")]
    Count,
    #[error("the name of a reported model or provider is longer than {MAX_NAME_BYTES} bytes")]
    Name,
    #[error("`cached` plus `cache_written` is {cache}, but `input` is only {input}: count cache tokens in `input` too")]
    CacheLeftOut { input: u64, cache: u64 },
}

/// Checks a receipt's length.
pub fn check_receipt(receipt: &str) -> Result<(), InvalidUsage> {
    match receipt.len() {
        1..=MAX_RECEIPT_BYTES => Ok(()),
        length => Err(InvalidUsage::Receipt(length)),
    }
}

impl Report {
    /// What to charge, and what is wrong with the report. `price` is asked only if the report has a
    /// model and no cost of its own.
    #[inline]
    pub fn assess(&self, price: impl FnOnce(&str, Tokens) -> Option<Money>) -> (Usage, Option<InvalidUsage>) {
        let mut tokens = self.tokens;
        if tokens.input.max(tokens.cached).max(tokens.cache_written).max(tokens.output) > MAX_COUNT {
            return (Usage::UNKNOWN, Some(InvalidUsage::Count));
        }
        if [&self.model, &self.provider].into_iter().flatten().any(|name| name.len() > MAX_NAME_BYTES) {
            return (Usage::UNKNOWN, Some(InvalidUsage::Name));
        }
        let cache = tokens.cached + tokens.cache_written;
        let fault = (cache > tokens.input).then_some(InvalidUsage::CacheLeftOut { input: tokens.input, cache });
        if fault.is_some() {
            tokens.input += cache;
        }
        let mut usage = Usage::of_tokens(tokens, self.cost.or_else(|| price(self.model.as_deref()?, tokens)));
        usage.tokens_incomplete = self.incomplete;
        usage.cost_incomplete |= self.incomplete;
        (usage, fault)
    }
}
