//! Reading a guest's JSON within limits, and measuring it.

use std::{cell::Cell, fmt, io};

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

/// A value takes dozens of times its text in memory. The largest embeddings request has 300,000.
const MOST_VALUES: usize = 500_000;

/// Reads an object, nested at most 128 deep. Of two equal keys the last counts, and since the
/// provider gets this value and not the guest's text, it cannot read the request otherwise.
pub(crate) fn parse_object(text: &[u8]) -> Result<Value, String> {
    let mut input = serde_json::Deserializer::from_slice(text);
    let value = Limited(&Cell::new(MOST_VALUES)).deserialize(&mut input).and_then(|value| input.end().map(|()| value));
    match value {
        Ok(value) if value.is_object() => Ok(value),
        Ok(_) => Err("its body is not a JSON object".to_owned()),
        Err(error) => Err(format!("its body cannot be read as JSON: {error}")),
    }
}

/// Builds a [`Value`] out of no more than this many more values.
#[derive(Clone, Copy)]
struct Limited<'a>(&'a Cell<usize>);

impl<'de> DeserializeSeed<'de> for Limited<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, input: D) -> Result<Value, D::Error> {
        let left = self.0.get().checked_sub(1);
        self.0.set(left.ok_or_else(|| de::Error::custom(format_args!("it has more than {MOST_VALUES} values")))?);
        input.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E>(self, scalar: $kind) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Limited<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| input.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some(key) = input.next_key()? {
            object.insert(key, input.next_value_seed(self)?);
        }
        Ok(object.into())
    }
}

/// The bytes of `value` as compact JSON.
pub(crate) fn size(value: &Value) -> u64 {
    struct Tally(u64);
    impl io::Write for Tally {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len() as u64;
            Ok(bytes.len())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut tally = Tally(0);
    serde_json::to_writer(&mut tally, value).map_or(u64::MAX, |()| tally.0)
}

/// The elements of a list. Lenient servers take one value for a list of one, and so does this.
pub(crate) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

/// The fields of an object that are not null.
pub(crate) fn fields(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    value.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()).map(|(key, value)| (&**key, value))
}

/// A string's text, or else nothing.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Keeps the fields of an object that `keep` accepts.
pub(crate) fn retain(value: &mut Value, mut keep: impl FnMut(&str, &Value) -> bool) {
    if let Some(object) = value.as_object_mut() {
        object.retain(|key, value| keep(key, value));
    }
}

/// An object with just these fields of `value`.
pub(crate) fn only(value: &Value, keys: &[&str]) -> Value {
    fields(value).filter(|(key, _)| keys.contains(key)).map(|(key, value)| (key, value.clone())).collect()
}

/// The object at `key`, which replaces whatever else is there. `value` must be an object.
pub(crate) fn object_at<'a>(value: &'a mut Value, key: &str) -> &'a mut Value {
    let field = &mut value[key];
    if !field.is_object() {
        *field = Map::new().into();
    }
    field
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_body_is_written_as_it_was_read() {
        let body = parse_object(br#"{"z": 1, "a": [true, null, -2, 0.1, "\u00e9"], "\u007a": 2}"#).unwrap();
        assert_eq!(body.to_string(), r#"{"z":2,"a":[true,null,-2,0.1,"é"]}"#);
        assert_eq!(size(&body), body.to_string().len() as u64);
    }

    #[test]
    fn bodies_past_the_limits_are_refused() {
        let wide = format!(r#"{{"a":[{}0]}}"#, "0,".repeat(MOST_VALUES));
        let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(200), "]".repeat(200));
        for (body, cause) in [(&*wide, "values"), (&deep, "recursion"), ("{} {}", "trailing"), ("[]", "object")] {
            assert!(parse_object(body.as_bytes()).unwrap_err().contains(cause), "{cause}");
        }
    }
}
