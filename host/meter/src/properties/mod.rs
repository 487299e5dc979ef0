//! What must hold for any bytes. Each property panics if it does not, and opens no socket.
//!
//! The fuzz targets call these, and so do the seeded tests below.

mod appetite;
mod billing;
mod mutation;
mod origins;
mod replies;
mod stage;

pub use self::{
    billing::{Reach, billing},
    mutation::{mutate_reply, mutate_request},
    origins::origins,
    replies::replies,
};

#[cfg(test)]
mod tests {
    use std::{collections::BTreeMap, fs};

    use fastrand::Rng;

    use super::*;

    /// A target's seeds, and then each of them changed a few times over.
    fn inputs(target: &str, count: usize, mutate: fn(&[u8], &mut Rng) -> Vec<u8>) -> impl Iterator<Item = Vec<u8>> {
        let files = fs::read_dir(format!("{}/../../fuzz/seeds/{target}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        let mut seeds: Vec<_> = files.map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
        seeds.sort();
        let mut random = Rng::with_seed(7);
        let changed = seeds.clone().into_iter().cycle().take(count);
        seeds
            .into_iter()
            .chain(changed.map(move |seed| (0..random.u8(1..4)).fold(seed, |it, _| mutate(&it, &mut random))))
    }

    #[test]
    fn no_request_is_billed_more_than_was_held() {
        let mut reached = BTreeMap::<_, u32>::new();
        inputs("requests", 12_000, mutate_request).for_each(|input| *reached.entry(billing(&input)).or_default() += 1);
        assert!(reached.len() == 5 && reached.values().all(|times| *times > 300), "{reached:?}");
    }

    #[test]
    fn chunks_change_nothing_of_a_reply() {
        let counted = inputs("replies", 600, mutate_reply).filter(|input| replies(input)).count();
        assert!(counted > 300, "{counted}");
    }

    #[test]
    fn origins_and_addresses_keep_their_rules() {
        let starts = ["http://", "https://", "https://*.", "HTTP://a.b/v1/", "http://me:hunter2@"];
        let pieces: Vec<_> = r"a b.c . * 127.0.0.1 0x7f.1 [::1] [::ffff:10.0.0.1] :80 :9 / \ @ ? # %2e é .. responses"
            .split(' ')
            .collect();
        let mut random = Rng::with_seed(8);
        let mut line = || {
            let rest: String = (0..random.usize(1..4)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            format!("{}{rest}", starts[random.usize(..starts.len())])
        };
        let covered = (0..10_000).filter(|_| origins(format!("{} {}", line(), line()).as_bytes())).count();
        assert!(covered > 5, "{covered}");
        (0..10_000).for_each(|_| _ = origins(&random.u128(..).to_be_bytes()));
    }
}
