//! `oci://` references.

use std::net::Ipv4Addr;

use oci_client::Reference;

use super::layout;
use crate::Error;

const SCHEME: &str = "oci://";
const MAX_BYTES: usize = 1024;

pub(super) fn parse(text: &str) -> Result<Reference, Error> {
    let invalid = |problem: &str| Error::Reference {
        reference: text.chars().take(MAX_BYTES).collect(),
        problem: format!("{problem}; write it like `oci://ghcr.io/acme/greet:1.0`"),
    };
    if text.len() > MAX_BYTES || !text.is_ascii() {
        return Err(invalid("it must be ASCII, of at most 1,024 characters"));
    }
    let rest = text.strip_prefix(SCHEME).ok_or_else(|| invalid("it does not start with `oci://`"))?;
    // Left to itself, the parser would send a name without a host to Docker Hub.
    if !rest.split_once('/').is_some_and(|(host, _)| host.contains(['.', ':']) || host == "localhost") {
        return Err(invalid("it needs both a registry and a name"));
    }
    let image: Reference = rest
        .parse()
        .map_err(|_| invalid("the name, which must be in lower case, the tag or the digest is malformed"))?;
    if image.digest().is_some_and(|digest| !layout::is_digest(digest)) {
        return Err(invalid("a digest must be `sha256:` and 64 hexadecimal digits in lower case"));
    }
    Ok(image)
}

pub(super) fn pinned(image: &Reference, digest: &str) -> String {
    format!("{SCHEME}{}/{}@{digest}", image.registry(), image.repository())
}

/// Whether `registry`, a host with an optional port, is this machine. No name is resolved.
pub(super) fn is_loopback(registry: &str) -> bool {
    let host = registry.split_once(':').map_or(registry, |(host, _)| host);
    host == "localhost" || host.parse::<Ipv4Addr>().is_ok_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        for registry in ["localhost", "localhost:5000", "127.0.0.1:5000", "127.8.9.10"] {
            assert!(is_loopback(registry), "{registry}");
        }
        for registry in ["registry.example", "localhost.example:5000", "127.0.0.1.example", "192.0.2.1:5000", "0.0.0.0"]
        {
            assert!(!is_loopback(registry), "{registry}");
        }
    }

    #[test]
    fn a_pinned_reference_drops_the_tag_and_parses_again() {
        let digest = layout::digest(b"");
        let pinned = pinned(&parse("oci://registry.example:5000/a/b:1.0").unwrap(), &digest);
        assert_eq!(pinned, format!("oci://registry.example:5000/a/b@{digest}"));
        assert_eq!(parse(&pinned).unwrap().digest(), Some(&*digest));
    }

    #[test]
    fn bad_references_say_what_is_wrong() {
        let sha512 = format!("oci://registry.example/a@sha512:{}", "0".repeat(128));
        let long = format!("oci://registry.example/{}", "a".repeat(2000));
        for (text, problem) in [
            ("registry.example/a", "does not start with"),
            ("oci://greet", "both a registry and a name"),
            ("oci://acme/greet:1", "both a registry and a name"),
            ("oci://registry.example/Greet", "lower case"),
            ("oci://registry.example/../a", "malformed"),
            ("oci://localhost:1@registry.example/a", "malformed"),
            ("oci://registry.example/a:é", "ASCII"),
            (&sha512, "`sha256:`"),
            (&long, "1,024"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.contains(problem), "{message}");
        }
    }

    #[test]
    fn an_accepted_reference_keeps_its_host() {
        let pieces = ["localhost", "127.0.0.1", ".example", ":5000", "/", "/a", "@", ":", "..", "#", "?", "\\", "b"];
        let mut random = fastrand::Rng::with_seed(6);
        let mut accepted = 0;
        for _ in 0..5000 {
            let rest: String = (0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            if let Ok(image) = parse(&format!("{SCHEME}{rest}")) {
                assert!(rest.starts_with(&format!("{}/", image.registry())), "{rest}");
                assert!(!image.registry().contains(['@', '#', '?', '\\']), "{rest}");
                accepted += 1;
            }
        }
        assert!(accepted > 20, "{accepted}");
    }
}
