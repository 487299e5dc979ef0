#![no_main]

use stipend_meter::properties::{mutate_reply, replies};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    replies(input);
});
libfuzzer_sys::fuzz_mutator!(|buffer: &mut [u8], size: usize, most: usize, seed: u32| {
    stipend_fuzz::mutate(buffer, size, most, seed, mutate_reply)
});
