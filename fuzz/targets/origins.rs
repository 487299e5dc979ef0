#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    stipend_meter::properties::origins(input);
});
