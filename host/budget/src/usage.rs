use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::{Dimension, Money};

/// The tokens of one report or request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// All prompt tokens, `cached` and `cache_written` included.
    pub input: u64,
    /// The part of `input` read from the provider's cache.
    pub cached: u64,
    /// The part of `input` written to the provider's cache.
    pub cache_written: u64,
    /// All generated tokens, reasoning included.
    pub output: u64,
}

/// What has been spent. Sums saturate rather than wrap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "Shape", from = "Shape")]
pub struct Usage {
    /// Attempts admitted.
    pub attempts: u64,
    /// Requests sent to providers.
    pub requests: u64,
    /// The requests that were charged their worst case, because their usage never arrived.
    pub estimated_requests: u64,
    /// Tool calls made.
    pub tool_calls: u64,
    /// Resumes accepted.
    pub resumes: u64,
    /// Milliseconds of running.
    pub time: u64,
    /// Milliseconds of guest processor time.
    pub cpu: u64,
    /// All prompt tokens, `cached` and `cache_written` included.
    pub input: u128,
    /// The part of `input` read from the provider's cache.
    pub cached: u128,
    /// The part of `input` written to the provider's cache.
    pub cache_written: u128,
    /// All generated tokens.
    pub output: u128,
    /// What the tokens cost, where that is known.
    pub cost: Money,
    /// The token counts are only a lower bound.
    pub tokens_incomplete: bool,
    /// The cost is only a lower bound.
    pub cost_incomplete: bool,
}

impl Usage {
    /// Nothing spent.
    pub const ZERO: Self = Self {
        attempts: 0,
        requests: 0,
        estimated_requests: 0,
        tool_calls: 0,
        resumes: 0,
        time: 0,
        cpu: 0,
        input: 0,
        cached: 0,
        cache_written: 0,
        output: 0,
        cost: Money::ZERO,
        tokens_incomplete: false,
        cost_incomplete: false,
    };

    /// Nothing counted, though something may have been spent.
    pub const UNKNOWN: Self = Self { tokens_incomplete: true, cost_incomplete: true, ..Self::ZERO };

    /// `tokens` at `cost`, or unpriced.
    #[inline]
    pub fn of_tokens(tokens: Tokens, cost: Option<Money>) -> Self {
        Self {
            input: tokens.input.into(),
            cached: tokens.cached.into(),
            cache_written: tokens.cache_written.into(),
            output: tokens.output.into(),
            cost: cost.unwrap_or_default(),
            cost_incomplete: cost.is_none() && tokens != Tokens::default(),
            ..Self::ZERO
        }
    }

    /// The total in one dimension, in that dimension's unit.
    #[inline]
    pub fn get(&self, dimension: Dimension) -> u128 {
        match dimension {
            Dimension::Attempts => self.attempts.into(),
            Dimension::Requests => self.requests.into(),
            Dimension::ToolCalls => self.tool_calls.into(),
            Dimension::Resumes => self.resumes.into(),
            Dimension::Input => self.input,
            Dimension::Cached => self.cached,
            Dimension::CacheWritten => self.cache_written,
            Dimension::Output => self.output,
            Dimension::Tokens => self.input.saturating_add(self.output),
            Dimension::Cost => self.cost.nanos(),
            Dimension::Time => self.time.into(),
            Dimension::Cpu => self.cpu.into(),
        }
    }

    /// Takes a hold out of a sum of holds.
    pub fn release(&mut self, hold: &Usage) {
        self.requests = self.requests.saturating_sub(hold.requests);
        self.input = self.input.saturating_sub(hold.input);
        self.cached = self.cached.saturating_sub(hold.cached);
        self.cache_written = self.cache_written.saturating_sub(hold.cache_written);
        self.output = self.output.saturating_sub(hold.output);
        self.cost = Money::from_nanos(self.cost.nanos().saturating_sub(hold.cost.nanos()));
    }

    /// What this hold is charged when its request's usage never arrives.
    ///
    /// Any of the input might have been read from or written to a cache, so a hold covers both. A
    /// charge cannot say which, and `cached + cache_written` must stay within `input`.
    #[must_use]
    pub fn as_estimate(&self) -> Self {
        Self { estimated_requests: self.requests, cached: 0, cache_written: 0, ..*self }
    }
}

impl AddAssign<&Usage> for Usage {
    #[inline]
    fn add_assign(&mut self, more: &Usage) {
        macro_rules! add {
            ($($field:ident),*) => { $(self.$field = self.$field.saturating_add(more.$field);)* };
        }
        add!(attempts, requests, estimated_requests, tool_calls, resumes, time, cpu);
        add!(input, cached, cache_written, output, cost);
        self.tokens_incomplete |= more.tokens_incomplete;
        self.cost_incomplete |= more.cost_incomplete;
    }
}

impl<'a> std::iter::Sum<&'a Usage> for Usage {
    fn sum<I: Iterator<Item = &'a Usage>>(parts: I) -> Self {
        let mut total = Self::ZERO;
        parts.for_each(|part| total += part);
        total
    }
}

/// The form in results, which leaves out `resumes`.
#[derive(Serialize, Deserialize)]
struct Shape {
    attempts: u64,
    requests: u64,
    estimated_requests: u64,
    tool_calls: u64,
    time: u64,
    cpu: u64,
    tokens: TokenShape,
    cost: CostShape,
}

#[derive(Serialize, Deserialize)]
struct TokenShape {
    input: u128,
    cached: u128,
    cache_written: u128,
    output: u128,
    complete: bool,
}

#[derive(Serialize, Deserialize)]
struct CostShape {
    usd: Money,
    complete: bool,
}

impl From<Usage> for Shape {
    fn from(usage: Usage) -> Self {
        let Usage { attempts, requests, estimated_requests, tool_calls, time, cpu, .. } = usage;
        let Usage { input, cached, cache_written, output, .. } = usage;
        let tokens = TokenShape { input, cached, cache_written, output, complete: !usage.tokens_incomplete };
        let cost = CostShape { usd: usage.cost, complete: !usage.cost_incomplete };
        Self { attempts, requests, estimated_requests, tool_calls, time, cpu, tokens, cost }
    }
}

impl From<Shape> for Usage {
    fn from(Shape { attempts, requests, estimated_requests, tool_calls, time, cpu, tokens, cost }: Shape) -> Self {
        let TokenShape { input, cached, cache_written, output, complete } = tokens;
        let counts = Self { attempts, requests, estimated_requests, tool_calls, time, cpu, ..Self::ZERO };
        let tokens = Self { input, cached, cache_written, output, tokens_incomplete: !complete, ..counts };
        Self { cost: cost.usd, cost_incomplete: !cost.complete, ..tokens }
    }
}

/// The form of a [`Usage`] in the ledger, for `#[serde(with)]`: a flat list, since a ledger holds
/// millions of them.
pub mod compact {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use super::{Money, Usage};

    type Flat = (u64, u64, u64, u64, u64, u64, u64, u128, u128, u128, u128, u128, u8);

    /// Writes the flat list.
    pub fn serialize<S: Serializer>(usage: &Usage, serializer: S) -> Result<S::Ok, S::Error> {
        let Usage { attempts, requests, estimated_requests: estimated, tool_calls: calls, resumes, .. } = *usage;
        let Usage { time, cpu, input, cached, cache_written: written, output, .. } = *usage;
        let (cost, flags) =
            (usage.cost.nanos(), u8::from(usage.tokens_incomplete) | u8::from(usage.cost_incomplete) << 1);
        let flat: Flat =
            (attempts, requests, estimated, calls, resumes, time, cpu, input, cached, written, output, cost, flags);
        flat.serialize(serializer)
    }

    /// Reads the flat list.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Usage, D::Error> {
        let flat = Flat::deserialize(deserializer)?;
        Ok(Usage {
            attempts: flat.0,
            requests: flat.1,
            estimated_requests: flat.2,
            tool_calls: flat.3,
            resumes: flat.4,
            time: flat.5,
            cpu: flat.6,
            input: flat.7,
            cached: flat.8,
            cache_written: flat.9,
            output: flat.10,
            cost: Money::from_nanos(flat.11),
            tokens_incomplete: flat.12 & 1 != 0,
            cost_incomplete: flat.12 & 2 != 0,
        })
    }
}
