//! JSON to CEL and back.

use std::collections::HashMap;

use cel::common::{
    types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt},
    value::Val,
};
use serde::{Serialize, Serializer, ser::Error};
use serde_json::Value;

use crate::Json;

pub(super) fn from_json(json: &Json) -> Result<Box<dyn Val>, String> {
    json.read().map(convert).map_err(|error| format!("a value that it reads is beyond CEL: {error}"))
}

fn convert(value: Value) -> Box<dyn Val> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(truth)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => Box::new(CelInt::from(whole)),
            (_, Some(large)) => Box::new(CelUInt::from(large)),
            _ => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text)),
        Value::Array(items) => Box::new(CelList::from(items.into_iter().map(convert).collect::<Vec<_>>())),
        Value::Object(entries) => {
            let entries = entries.into_iter().map(|(key, value)| (CelMapKey::from(key), convert(value)));
            Box::new(CelMap::from(entries.collect::<HashMap<_, _>>()))
        }
    }
}

pub(super) fn to_json<'v>(value: &(dyn Val + 'v)) -> Result<Json, String> {
    Json::of(&AsJson(value)).map_err(|error| error.to_string())
}

struct AsJson<'b, 'v>(&'b (dyn Val + 'v));

impl Serialize for AsJson<'_, '_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value = self.0;
        if let Some(text) = value.downcast_ref::<CelString>() {
            serializer.serialize_str(text.inner())
        } else if let Some(number) = value.downcast_ref::<CelInt>() {
            number.inner().serialize(serializer)
        } else if let Some(number) = value.downcast_ref::<CelUInt>() {
            number.inner().serialize(serializer)
        } else if let Some(number) = value.downcast_ref::<CelDouble>().filter(|number| number.inner().is_finite()) {
            number.inner().serialize(serializer)
        } else if let Some(truth) = value.downcast_ref::<CelBool>() {
            truth.inner().serialize(serializer)
        } else if value.downcast_ref::<CelNull>().is_some() {
            serializer.serialize_unit()
        } else if let Some(list) = value.downcast_ref::<CelList>() {
            serializer.collect_seq(list.iter().map(|element| AsJson(element.as_ref())))
        } else if let Some(map) = value.downcast_ref::<CelMap>() {
            // Sorted, so that the same value is always the same text and the same cache key.
            let mut entries: Vec<_> = map.inner().iter().collect();
            entries.sort_by(|a, b| a.0.cmp(b.0));
            serializer
                .collect_map(entries.into_iter().map(|(key, value)| (AsJson(key.inner()), AsJson(value.as_ref()))))
        } else {
            Err(S::Error::custom(format!(
                "JSON cannot hold this {}: convert it with string(…)",
                value.get_type().name()
            )))
        }
    }
}
