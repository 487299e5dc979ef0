#![no_main]

#[allow(dead_code, reason = "each target calls one of them")]
#[path = "../../host/budget/tests/reading/properties.rs"]
mod properties;

libfuzzer_sys::fuzz_target!(|text: &str| {
    properties::limits(text);
});
