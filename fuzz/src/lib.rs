//! What the fuzz targets share.

use fastrand::Rng;

/// Changes the first `size` bytes of `buffer` with `by_structure`, or one time in four as libFuzzer would,
/// and returns how many there are now.
pub fn mutate(
    buffer: &mut [u8],
    size: usize,
    most: usize,
    seed: u32,
    by_structure: fn(&[u8], &mut Rng) -> Vec<u8>,
) -> usize {
    let mut random = Rng::with_seed(seed.into());
    match (random.u8(..4) > 0).then(|| by_structure(&buffer[..size], &mut random)) {
        Some(changed) if changed.len() <= most => {
            buffer[..changed.len()].copy_from_slice(&changed);
            changed.len()
        }
        _ => libfuzzer_sys::fuzzer_mutate(buffer, size, most),
    }
}
