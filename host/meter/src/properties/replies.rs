//! However a reply is cut into chunks, the guest sees the same and is charged the same.

use std::sync::LazyLock;

use http::StatusCode;
use stipend_budget::MAX_COUNT;

use super::stage::{self, PATHS};
use crate::{
    Caps, Server, Spent,
    relay::Relay,
    scrub::Scrubber,
    terms::{Ending, Terms},
};

const KEY: &str = "sk-secret";

static SCRUBBER: LazyLock<Scrubber> = LazyLock::new(|| Scrubber::new(KEY));
/// One request to each endpoint.
static TERMS: LazyLock<Vec<Terms>> = LazyLock::new(|| {
    let plan = |path| stage::plan(Server::OpenRouter, path, br#"{"stream": true}"#, Caps::default());
    PATHS[..5].iter().map(|path| plan(path).expect("nothing limits this request").finish(1).1).collect()
});

#[derive(Debug, PartialEq)]
pub(super) struct Relayed {
    passed: Vec<u8>,
    withheld: Vec<u8>,
    hit_bound: bool,
    pub(super) spent: Spent,
}

/// What comes of a reply with status 200.
pub(super) fn relay<'a>(terms: &Terms, is_stream: bool, chunks: impl IntoIterator<Item = &'a [u8]>) -> Relayed {
    let (mut relay, mut passed, status) = (Relay::new(terms, &SCRUBBER), Vec::new(), StatusCode::OK);
    let ending = if is_stream {
        chunks.into_iter().map(Some).chain([None]).for_each(|chunk| passed.extend(relay.take_chunk(chunk)));
        relay.stream_ending(status).unwrap_or(Ending::CutOff(Some(status)))
    } else {
        relay.take_whole(chunks.into_iter().flatten().copied().collect());
        Ending::Whole(status)
    };
    let (spent, hit_bound) = (terms.spent(ending, &relay.reading), terms.hit_bound(&relay.reading));
    Relayed { passed, withheld: relay.withheld, hit_bound, spent }
}

/// Reads `body` as each endpoint's reply, plain and streamed, and returns whether any found usage in it.
///
/// Besides, a success is never free, its counts make sense, and the key is not in it.
pub fn replies(body: &[u8]) -> bool {
    let mut random = fastrand::Rng::with_seed(body.iter().map(|byte| u64::from(*byte)).sum());
    let mut is_counted = false;
    for terms in &*TERMS {
        let (mut rest, longest) = (body, 1 << random.u8(..9));
        let chunks = std::iter::from_fn(|| rest.split_off(..random.usize(1..=longest).min(rest.len().max(1))));
        let streamed = relay(terms, true, [body]);
        assert_eq!(relay(terms, true, chunks), streamed);
        for Relayed { passed, withheld, spent, .. } in [streamed, relay(terms, false, [body])] {
            assert!(memchr::memmem::find(&[passed, withheld].concat(), KEY.as_bytes()).is_none());
            assert_ne!(spent, Spent::Free);
            if let Spent::Counted(tokens, _) = spent {
                assert!(tokens.cached + tokens.cache_written <= tokens.input, "{tokens:?}");
                assert!(tokens.input.max(tokens.output) <= MAX_COUNT, "{tokens:?}");
                is_counted = true;
            }
        }
    }
    is_counted
}
