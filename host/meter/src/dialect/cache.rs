//! How long a request asks to be cached, which sets the price of writing it there.

use serde_json::Value;

use super::Survey;
use crate::json::fields;

/// Finds every marker, at any depth: each API takes them in many places, and proxies in more.
pub(super) fn survey(value: &Value, survey: &mut Survey) {
    value.as_array().into_iter().flatten().for_each(|item| self::survey(item, survey));
    for (key, field) in fields(value) {
        let outlasts = |usual: &str| !field["ttl"].is_null() && field["ttl"] != usual;
        match key {
            "cache_control" if outlasts("5m") => survey.may_write_1h = true,
            "prompt_cache_options" | "prompt_cache_breakpoint" if outlasts("30m") => {
                survey.cannot_bound("prompt_cache_ttl");
            }
            _ => self::survey(field, survey),
        }
    }
}
