use std::{fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const DECIMALS: usize = 9;
const NANOS_PER_DOLLAR: u128 = 1_000_000_000;

/// US dollars, exact to a billionth.
///
/// ```
/// # use stipend_budget::Money;
/// let price: Money = "$2.50".parse()?;
/// assert_eq!((price.nanos(), price.to_string()), (2_500_000_000, "2.5".into()));
/// # Ok::<(), stipend_budget::MoneyError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Money(u128);

/// Why a text is no amount of money.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MoneyError {
    /// It is not a plain decimal number of zero or more.
    #[error("`{0}` is not an amount of dollars: write it like 2.50, with no sign and no thousands separator")]
    Malformed(String),
    /// It has more than nine decimals.
    #[error("`{0}` is finer than a billionth of a dollar: use at most 9 decimals")]
    TooFine(String),
}

impl Money {
    /// Nothing.
    pub const ZERO: Self = Self(0);

    /// From billionths of a dollar.
    pub const fn from_nanos(nanos: u128) -> Self {
        Self(nanos)
    }

    /// From hundredths of a dollar.
    pub const fn from_cents(cents: u64) -> Self {
        Self(cents as u128 * (NANOS_PER_DOLLAR / 100))
    }

    /// In billionths of a dollar.
    #[inline]
    pub const fn nanos(self) -> u128 {
        self.0
    }

    /// The cost of several `(tokens, price of a million)` lines, rounded up once.
    pub fn for_tokens(lines: impl IntoIterator<Item = (u128, Money)>) -> Self {
        let scaled = lines.into_iter().map(|(tokens, price)| tokens.saturating_mul(price.0));
        Self(scaled.fold(0, u128::saturating_add).div_ceil(1_000_000))
    }

    /// Adds without wrapping.
    #[inline]
    pub const fn saturating_add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    /// With a dollar sign and at least two decimals.
    pub fn show(self) -> String {
        format!("${}.{:0<2}", self.0 / NANOS_PER_DOLLAR, self.decimals())
    }

    fn decimals(self) -> String {
        format!("{:0DECIMALS$}", self.0 % NANOS_PER_DOLLAR).trim_end_matches('0').to_owned()
    }
}

impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 % NANOS_PER_DOLLAR {
            0 => write!(f, "{}", self.0 / NANOS_PER_DOLLAR),
            _ => write!(f, "{}.{}", self.0 / NANOS_PER_DOLLAR, self.decimals()),
        }
    }
}

impl FromStr for Money {
    type Err = MoneyError;

    fn from_str(text: &str) -> Result<Self, MoneyError> {
        let malformed = || MoneyError::Malformed(text.to_owned());
        let number = text.trim().strip_prefix('$').unwrap_or(text.trim()).replace('_', "");
        let (whole, decimals) = number.split_once('.').unwrap_or((&number, ""));
        if whole.len() + decimals.len() == 0 || !whole.bytes().chain(decimals.bytes()).all(|b| b.is_ascii_digit()) {
            return Err(malformed());
        }
        let decimals = decimals.trim_end_matches('0');
        if decimals.len() > DECIMALS {
            return Err(MoneyError::TooFine(text.to_owned()));
        }
        format!("{whole}{decimals:0<DECIMALS$}").parse().map(Self).map_err(|_| malformed())
    }
}

impl Serialize for Money {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Money {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer
            .deserialize_any(crate::text::ScalarText("an amount of dollars"))?
            .parse()
            .map_err(de::Error::custom)
    }
}
