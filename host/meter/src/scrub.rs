//! Takes secrets out of what a server sends back.

use bytes::Bytes;
use http::HeaderMap;
use memchr::memmem::Finder;

/// Shorter keys are placeholders such as `ollama` or `EMPTY`, and masking those would garble replies.
const SHORTEST_SECRET: usize = 8;

/// Overwrites each spelling of a secret with asterisks, so that lengths stay as they were.
#[derive(Clone, Default)]
pub(crate) struct Scrubber {
    spellings: Vec<Finder<'static>>,
}

impl Scrubber {
    pub(crate) fn new(secret: &str) -> Self {
        // In `Bearer abc`, a server may echo `abc` alone.
        let token = secret.rsplit(' ').next().unwrap_or(secret);
        let mut spellings = Vec::new();
        for text in [secret, token].into_iter().filter(|text| text.len() >= SHORTEST_SECRET) {
            let in_json = text.replace('\\', "\\\\").replace('"', "\\\"");
            let in_query: String = url::form_urlencoded::byte_serialize(text.as_bytes()).collect();
            for spelling in [text.to_owned(), in_json.replace('/', "\\/"), in_json, in_query] {
                if !spellings.contains(&spelling) {
                    spellings.push(spelling);
                }
            }
        }
        Self { spellings: spellings.iter().map(|spelling| Finder::new(spelling).into_owned()).collect() }
    }

    pub(crate) fn add(&mut self, other: &Scrubber) {
        self.spellings.extend_from_slice(&other.spellings);
    }

    pub(crate) fn mask(&self, text: &mut [u8]) {
        for spelling in &self.spellings {
            let mut from = 0;
            while let Some(offset) = spelling.find(&text[from..]) {
                let start = from + offset;
                from = start + spelling.needle().len();
                text[start..from].fill(b'*');
            }
        }
    }

    /// Masks each value, and drops a header whose name has a secret in it.
    pub(crate) fn mask_headers(&self, headers: &HeaderMap) -> HeaderMap {
        let spellings = self.spellings.iter().map(Finder::needle);
        let names_secret = |name: &[u8]| {
            spellings.clone().any(|secret| name.windows(secret.len()).any(|part| part.eq_ignore_ascii_case(secret)))
        };
        let masked = headers.iter().filter(|(name, _)| !names_secret(name.as_ref())).filter_map(|(name, value)| {
            let mut value = value.as_bytes().to_vec();
            self.mask(&mut value);
            Some((name.clone(), value.try_into().ok()?))
        });
        masked.collect()
    }

    /// Takes the next chunk of a body, and returns what is safe to pass on. The rest stays in `held`.
    ///
    /// What stays is the last unfinished word, whether or not it begins like a secret. Were it only a
    /// matching start, a guest that can have its text echoed could guess a secret a byte at a time.
    pub(crate) fn pass(&self, held: &mut Vec<u8>, chunk: Bytes) -> Bytes {
        let Some(longest) = self.spellings.iter().map(|spelling| spelling.needle().len()).max() else { return chunk };
        held.extend_from_slice(&chunk);
        self.mask(held);
        let in_word = |byte: &&u8| {
            byte.is_ascii_alphanumeric() || self.spellings.iter().any(|spelling| spelling.needle().contains(byte))
        };
        let unfinished = held.iter().rev().take(longest - 1).take_while(in_word).count();
        let rest = held.split_off(held.len() - unfinished);
        std::mem::replace(held, rest).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_wherever_the_chunks_end() {
        let scrubber = Scrubber::new("Bearer ab/cd+ef-12");
        let text = br"x Bearer ab/cd+ef-12 ab/cd+ef-12ab\/cd+ef-12?k=ab%2Fcd%2Bef-12 ab/cd";
        let expected = "x ****************** ***********************?k=*************** ab/cd";
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (mut rest, mut held, mut seen) = (&text[..], Vec::new(), Vec::new());
            while !rest.is_empty() {
                let chunk = rest.split_off(..random.usize(1..=rest.len().min(20))).unwrap();
                seen.extend(scrubber.pass(&mut held, Bytes::copy_from_slice(chunk)));
            }
            assert_eq!(String::from_utf8([seen, held].concat()).unwrap(), expected);
        }
    }

    #[test]
    fn what_is_held_back_says_nothing_of_the_secret() {
        let pass = |chunk: &'static str| Scrubber::new("sk-secret-1").pass(&mut Vec::new(), chunk.into());
        assert_eq!(pass("data: {}\n\n"), "data: {}\n\n");
        assert_eq!(pass("guess: sk-sec"), pass("guess: sk-xyz"));
    }

    #[test]
    fn a_placeholder_is_left_alone() {
        assert_eq!(Scrubber::new("ollama").pass(&mut Vec::new(), "fp_ollama".into()), "fp_ollama");
    }
}
