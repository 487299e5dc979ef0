//! What a task spends, and what it may still spend.

use serde::{Deserialize, Serialize};

use crate::host;

/// What one piece of work spent.
///
/// ```
/// # use stipend_guest::Usage;
/// let usage = Usage { cached: 800, ..Usage::tokens(1_000, 50) }.with_model("small-1");
/// assert!(usage.complete);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Usage {
    /// All prompt tokens, `cached` and `cache_written` included.
    pub input: u64,
    /// The part of `input` read from the provider's cache.
    pub cached: u64,
    /// The part of `input` written to the provider's cache.
    pub cache_written: u64,
    /// All generated tokens, reasoning included.
    pub output: u64,
    /// Who served `model`, where its price depends on that.
    pub provider: Option<String>,
    /// The model that spent the tokens. Without it or `cost` they have no price.
    pub model: Option<String>,
    /// In billionths of a US dollar. Stands in place of the price of the tokens.
    pub cost: Option<u64>,
    /// False when the counts are only a lower bound. Default true.
    pub complete: bool,
}

impl Usage {
    /// So many tokens in and out, none of them cached.
    pub const fn tokens(input: u64, output: u64) -> Self {
        Self { input, cached: 0, cache_written: 0, output, provider: None, model: None, cost: None, complete: true }
    }

    /// Sets [`Self::model`].
    pub fn with_model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }
}

impl Default for Usage {
    fn default() -> Self {
        Self::tokens(0, 0)
    }
}

/// Something that a budget can limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    /// Runs of a task.
    Attempts,
    /// Requests to providers.
    Requests,
    /// An agent's tool calls.
    ToolCalls,
    /// Resumes of the run.
    Resumes,
    /// Prompt tokens.
    Input,
    /// Prompt tokens read from a cache.
    Cached,
    /// Prompt tokens written to a cache.
    CacheWritten,
    /// Generated tokens.
    Output,
    /// `Input` plus `Output`.
    Tokens,
    /// In billionths of a US dollar.
    Cost,
    /// In milliseconds.
    Time,
    /// In milliseconds.
    Cpu,
}

/// Adds `usage` to the totals. Does not return if that stops the task.
///
/// The host counts requests to a configured provider itself: do not report them.
pub fn report_usage(usage: Usage) {
    host::report_usage(usage);
}

/// Adds `usage` unless any attempt of this task has reported `receipt` (1 to 512 bytes). Returns whether it did.
///
/// ```
/// # use stipend_guest::{Usage, report_usage_once};
/// assert!(report_usage_once("reply-17", Usage::tokens(120, 30)));
/// assert!(!report_usage_once("reply-17", Usage::tokens(120, 30)));
/// ```
pub fn report_usage_once(receipt: &str, usage: Usage) -> bool {
    host::report_usage_once(receipt, usage)
}

/// What is left under the tightest limit that covers this task, if one does.
pub fn remaining(dimension: Dimension) -> Option<u64> {
    host::remaining(dimension)
}
