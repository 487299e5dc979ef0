//! What goes into a statement, and what comes out of a row.

use std::{borrow::Cow, str::FromStr};

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use stipend_workflow::Digest;

use crate::{LedgerError, Result};

#[derive(Clone, Debug)]
pub(crate) enum Value<'a> {
    Null,
    Int(i64),
    /// Only a parameter, and only for PostgreSQL.
    List(Vec<Value<'static>>),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
}

macro_rules! values {
    ($($value:expr),* $(,)?) => { [$($crate::sql::Value::from($value)),*] };
}
pub(crate) use values;

impl Value<'_> {
    pub(crate) fn json(value: &impl Serialize) -> Result<Self> {
        Ok(Self::Text(serde_json::to_string(value)?.into()))
    }

    pub(crate) fn into_owned(self) -> Value<'static> {
        match self {
            Self::Null => Value::Null,
            Self::Int(number) => Value::Int(number),
            Self::List(values) => Value::List(values),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
        }
    }

    /// About how many bytes it takes.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => size_of::<i64>(),
        }
    }
}

macro_rules! conversions {
    ($($value:ident: $from:ty => $to:expr,)*) => {$(
        impl<'a> From<$from> for Value<'a> {
            fn from($value: $from) -> Self {
                $to
            }
        }
    )*};
}

conversions! {
    number: i64 => Self::Int(number),
    number: u64 => Self::Int(number.try_into().unwrap_or(i64::MAX)),
    moment: Timestamp => Self::Int(moment.as_microsecond()),
    text: &'a str => Self::Text(text.into()),
    text: &'a String => Self::Text(text.into()),
    bytes: &'a [u8] => Self::Bytes(bytes.into()),
    digest: &'a Digest => Self::Bytes(digest.0[..].into()),
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

pub(crate) trait Row {
    fn value(&self, column: usize) -> Result<Value<'_>>;
}

fn damaged(column: usize, cause: impl std::fmt::Display) -> LedgerError {
    LedgerError::Damaged(format!("column {column}: {cause}"))
}

impl dyn Row + '_ {
    /// `read`, unless the column is null.
    pub(crate) fn optional<T>(&self, column: usize, read: impl FnOnce(&Self, usize) -> Result<T>) -> Result<Option<T>> {
        (!matches!(self.value(column)?, Value::Null)).then(|| read(self, column)).transpose()
    }

    pub(crate) fn int<T: TryFrom<i64>>(&self, column: usize) -> Result<T> {
        match self.value(column)? {
            Value::Int(number) => number.try_into().map_err(|_| damaged(column, "the number is out of range")),
            _ => Err(damaged(column, "it is no number")),
        }
    }

    pub(crate) fn text(&self, column: usize) -> Result<Cow<'_, str>> {
        if let Value::Text(text) = self.value(column)? { Ok(text) } else { Err(damaged(column, "it is no text")) }
    }

    pub(crate) fn bytes(&self, column: usize) -> Result<Cow<'_, [u8]>> {
        if let Value::Bytes(bytes) = self.value(column)? { Ok(bytes) } else { Err(damaged(column, "it is no blob")) }
    }

    pub(crate) fn array<const N: usize>(&self, column: usize) -> Result<[u8; N]> {
        self.bytes(column)?[..].try_into().map_err(|error| damaged(column, error))
    }

    pub(crate) fn digest(&self, column: usize) -> Result<Digest> {
        self.array(column).map(Digest)
    }

    pub(crate) fn parsed<T: DeserializeOwned>(&self, column: usize) -> Result<T> {
        serde_json::from_str(&self.text(column)?).map_err(|error| damaged(column, error))
    }

    pub(crate) fn named<T: FromStr<Err = String>>(&self, column: usize) -> Result<T> {
        self.text(column)?.parse().map_err(|error| damaged(column, error))
    }

    pub(crate) fn moment(&self, column: usize) -> Result<Timestamp> {
        Timestamp::from_microsecond(self.int(column)?).map_err(|error| damaged(column, error))
    }
}
