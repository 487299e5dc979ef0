use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize, Serializer};

use crate::{LimitError, Money, near_miss};

/// Something that a budget can limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Dimension {
    /// Runs of a task, retries, loop rounds and race candidates.
    Attempts,
    /// Requests to providers.
    Requests,
    /// An agent's tool calls.
    ToolCalls,
    /// Resumes of a run.
    Resumes,
    /// Prompt tokens, cached or not.
    Input,
    /// Prompt tokens read from the provider's cache.
    Cached,
    /// Prompt tokens written to the provider's cache.
    CacheWritten,
    /// Generated tokens, reasoning included.
    Output,
    /// `Input` plus `Output`.
    Tokens,
    /// Billionths of a US dollar.
    Cost,
    /// Milliseconds of running.
    Time,
    /// Milliseconds of guest processor time.
    Cpu,
}

impl Dimension {
    /// Every dimension, in the order that tables show them.
    pub const ALL: [Self; 12] = {
        use Dimension::*;
        [Attempts, Requests, ToolCalls, Resumes, Input, Cached, CacheWritten, Output, Tokens, Cost, Time, Cpu]
    };

    /// The key that names it in files and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Attempts => "attempts",
            Self::Requests => "requests",
            Self::ToolCalls => "tool_calls",
            Self::Resumes => "resumes",
            Self::Input => "input",
            Self::Cached => "cached",
            Self::CacheWritten => "cache_written",
            Self::Output => "output",
            Self::Tokens => "tokens",
            Self::Cost => "cost",
            Self::Time => "time",
            Self::Cpu => "cpu",
        }
    }

    /// Whether reaching the limit stops work. The others only refuse one more.
    #[inline]
    pub fn stops(self) -> bool {
        self >= Self::Input
    }

    /// Whether it counts tokens.
    pub fn counts_tokens(self) -> bool {
        (Self::Input..=Self::Tokens).contains(&self)
    }

    /// Whether it counts milliseconds.
    pub fn counts_time(self) -> bool {
        self >= Self::Time
    }

    /// An amount as a person reads it: `50,000`, `$0.05` or `1m 30s`.
    pub fn show(self, amount: u128) -> String {
        match self {
            Self::Cost => Money::from_nanos(amount).show(),
            Self::Time | Self::Cpu => show_millis(amount),
            _ => group_thousands(amount),
        }
    }

    /// An amount as `--budget` takes it.
    pub fn spell(self, amount: u128) -> String {
        match self {
            Self::Cost => Money::from_nanos(amount).to_string(),
            Self::Time | Self::Cpu => show_millis(amount).replace(' ', ""),
            _ => amount.to_string(),
        }
    }

    /// An amount as results carry it: money is a decimal string, all else a number.
    pub fn in_json(self, amount: u128) -> impl Serialize {
        Amount(self, amount)
    }
}

struct Amount(Dimension, u128);

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Dimension::Cost => Money::from_nanos(self.1).serialize(serializer),
            _ => serializer.serialize_u128(self.1),
        }
    }
}

fn show_millis(millis: u128) -> String {
    humantime::format_duration(Duration::from_millis(millis.try_into().unwrap_or(u64::MAX))).to_string()
}

fn group_thousands(amount: u128) -> String {
    match amount {
        0..1000 => amount.to_string(),
        _ => format!("{},{:03}", group_thousands(amount / 1000), amount % 1000),
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Dimension {
    type Err = LimitError;

    fn from_str(name: &str) -> Result<Self, LimitError> {
        Self::ALL.into_iter().find(|dimension| dimension.name() == name).ok_or_else(|| LimitError::Unknown {
            name: name.to_owned(),
            hint: near_miss(name, Self::ALL.map(Self::name)),
        })
    }
}

/// A set of dimensions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DimensionSet(u16);

impl DimensionSet {
    /// Adds `dimension`, and returns whether it is new.
    pub fn insert(&mut self, dimension: Dimension) -> bool {
        let before = self.0;
        self.0 |= 1 << dimension as u16;
        self.0 != before
    }

    /// Adds all of `other`.
    pub fn extend(&mut self, other: Self) {
        self.0 |= other.0;
    }

    /// Takes `dimension` out.
    pub fn remove(&mut self, dimension: Dimension) {
        self.0 &= !(1 << dimension as u16);
    }
}
