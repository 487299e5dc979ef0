use std::{fmt, str::FromStr, time::Duration};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser::SerializeMap};

use crate::{Dimension, DurationError, Money, MoneyError, parse_duration, text::ScalarText};

/// A table of limits. A dimension is limited, said to have no limit, or not mentioned.
///
/// ```
/// # use stipend_budget::{Budget, Dimension, Money};
/// let budget = Budget::new().attempts(5).cost(Money::from_cents(250));
/// assert_eq!(budget, "attempts=5 cost=$2.50".parse()?);
/// assert_eq!(budget.limit(Dimension::Output), None);
/// # Ok::<(), stipend_budget::LimitError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Budget {
    /// In the order of [`Dimension::ALL`].
    entries: Vec<(Dimension, Option<u128>)>,
}

/// Why a limit cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum LimitError {
    #[error("unknown limit `{name}`: {hint}")]
    Unknown { name: String, hint: String },
    #[error("`{0}` is not LIMIT=VALUE: write it like output=10000 or cost=2.50")]
    NotAPair(String),
    #[error("`{dimension}` cannot be `{value}`: write a whole number of 0 or more, or \"none\" for no limit")]
    Count { dimension: Dimension, value: String },
    #[error("`cost`: {0}")]
    Money(#[from] MoneyError),
    #[error("`{0}`: {1}")]
    Duration(Dimension, DurationError),
}

macro_rules! count_setters {
    ($($name:ident => $dimension:ident),*) => {$(
        #[doc = concat!("Limits [`Dimension::", stringify!($dimension), "`].")]
        #[must_use]
        pub fn $name(self, limit: u64) -> Self {
            self.with(Dimension::$dimension, Some(limit.into()))
        }
    )*};
}

impl Budget {
    /// A budget that limits nothing.
    pub const fn new() -> Self {
        Self { entries: Vec::new() }
    }

    count_setters!(attempts => Attempts, requests => Requests, tool_calls => ToolCalls, resumes => Resumes,
        input => Input, cached => Cached, cache_written => CacheWritten, output => Output, tokens => Tokens);

    /// Limits [`Dimension::Cost`].
    #[must_use]
    pub fn cost(self, limit: Money) -> Self {
        self.with(Dimension::Cost, Some(limit.nanos()))
    }

    /// Limits [`Dimension::Time`].
    #[must_use]
    pub fn time(self, limit: Duration) -> Self {
        self.with(Dimension::Time, Some(whole_millis(limit)))
    }

    /// Limits [`Dimension::Cpu`].
    #[must_use]
    pub fn cpu(self, limit: Duration) -> Self {
        self.with(Dimension::Cpu, Some(whole_millis(limit)))
    }

    /// Says that `dimension` has no limit, which lifts one when this budget is laid over another.
    #[must_use]
    pub fn unlimited(self, dimension: Dimension) -> Self {
        self.with(dimension, None)
    }

    /// Sets one entry, in the dimension's own unit. `None` is no limit.
    #[must_use]
    pub fn with(mut self, dimension: Dimension, limit: Option<u128>) -> Self {
        // The ledger could not read a larger number back, and only money is kept as text.
        let limit = limit.map(|limit| if dimension == Dimension::Cost { limit } else { limit.min(u64::MAX.into()) });
        match self.entries.binary_search_by_key(&dimension, |entry| entry.0) {
            Ok(at) => self.entries[at].1 = limit,
            Err(at) => self.entries.insert(at, (dimension, limit)),
        }
        self
    }

    /// Sets one entry from text: a count, dollars, a duration or `none`.
    pub fn with_text(self, dimension: Dimension, value: &str) -> Result<Self, LimitError> {
        let limit = match dimension {
            _ if value.trim().eq_ignore_ascii_case("none") => None,
            Dimension::Cost => Some(value.parse::<Money>()?.nanos()),
            Dimension::Time | Dimension::Cpu => {
                Some(whole_millis(parse_duration(value).map_err(|error| LimitError::Duration(dimension, error))?))
            }
            _ => {
                let count = value.trim().replace('_', "").parse::<u64>();
                Some(count.map_err(|_| LimitError::Count { dimension, value: value.to_owned() })?.into())
            }
        };
        Ok(self.with(dimension, limit))
    }

    /// This budget with every entry that `changes` mentions replaced.
    #[must_use]
    pub fn overlaid(self, changes: &Budget) -> Self {
        changes.entries().fold(self, |budget, (dimension, limit)| budget.with(dimension, limit))
    }

    /// The limit on `dimension`, if there is one.
    #[inline]
    pub fn limit(&self, dimension: Dimension) -> Option<u128> {
        self.entries.iter().find(|entry| entry.0 == dimension)?.1
    }

    /// Whether it says in so many words that `dimension` has no limit.
    pub fn waives(&self, dimension: Dimension) -> bool {
        self.entries.contains(&(dimension, None))
    }

    /// Every dimension that it mentions, with its limit.
    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = (Dimension, Option<u128>)> + '_ {
        self.entries.iter().copied()
    }

    /// Every limit.
    #[inline]
    pub fn limits(&self) -> impl Iterator<Item = (Dimension, u128)> + '_ {
        self.entries().filter_map(|(dimension, limit)| Some((dimension, limit?)))
    }

    /// The dimensions whose limit is not the same in `other`.
    pub fn differences<'a>(&'a self, other: &'a Budget) -> impl Iterator<Item = Dimension> + 'a {
        Dimension::ALL.into_iter().filter(|&dimension| self.limit(dimension) != other.limit(dimension))
    }

    /// Whether it mentions nothing.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether any count of tokens is limited.
    pub fn limits_tokens(&self) -> bool {
        self.limits().any(|(dimension, _)| dimension.counts_tokens())
    }

    /// Whether it puts an end to requests to providers.
    pub fn bounds_requests(&self) -> bool {
        use Dimension::{Cost, Output, Requests, Tokens};
        self.limits().any(|(dimension, _)| matches!(dimension, Cost | Tokens | Output | Requests))
    }
}

/// Rounded up, so that a tiny limit does not become "none may be spent".
fn whole_millis(duration: Duration) -> u128 {
    duration.as_nanos().div_ceil(1_000_000)
}

/// Reads one or more `LIMIT=VALUE` pairs with spaces between them.
impl FromStr for Budget {
    type Err = LimitError;

    fn from_str(text: &str) -> Result<Self, LimitError> {
        // As from a shell variable that is not set, which must not pass for "no limit".
        if text.trim().is_empty() {
            return Err(LimitError::NotAPair(String::new()));
        }
        text.split_whitespace().try_fold(Self::new(), |budget, pair| {
            let (name, value) = pair.split_once('=').ok_or_else(|| LimitError::NotAPair(pair.to_owned()))?;
            budget.with_text(name.parse()?, value)
        })
    }
}

/// Writes what [`FromStr`] reads.
impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pair = |(dimension, limit): (Dimension, Option<u128>)| {
            format!("{dimension}={}", limit.map_or("none".to_owned(), |limit| dimension.spell(limit)))
        };
        f.write_str(&self.entries().map(pair).collect::<Vec<_>>().join(" "))
    }
}

/// The form in results and in the ledger: times are milliseconds.
impl Serialize for Budget {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.entries.len()))?;
        for (dimension, limit) in self.entries() {
            match limit {
                Some(limit) => map.serialize_entry(&dimension, &dimension.in_json(limit))?,
                None => map.serialize_entry(&dimension, "none")?,
            }
        }
        map.end()
    }
}

impl<'de> Deserialize<'de> for Budget {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Text(String);
        impl<'de> Deserialize<'de> for Text {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(ScalarText("a limit")).map(Self)
            }
        }
        let entries = std::collections::BTreeMap::<Dimension, Text>::deserialize(deserializer)?;
        entries.into_iter().try_fold(Self::new(), |budget, (dimension, Text(value))| match value.parse::<u64>() {
            Ok(millis) if dimension.counts_time() => Ok(budget.with(dimension, Some(millis.into()))),
            _ => budget.with_text(dimension, &value).map_err(de::Error::custom),
        })
    }
}
