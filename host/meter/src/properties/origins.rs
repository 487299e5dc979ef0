//! A request goes where its origin was judged to lead.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use super::stage::{self, ORIGIN};
use crate::{
    Server,
    address::{PrivateHost, is_permitted, literal},
    origin::{Origin, parse_url},
};

/// Reads `input` as an address, and as an entry of `allow` and a URL with a space between them.
/// Returns whether the entry covers the URL.
pub fn origins(input: &[u8]) -> bool {
    input.first_chunk::<4>().into_iter().for_each(|bytes| check_address((*bytes).into()));
    input.first_chunk::<16>().into_iter().for_each(|bytes| check_address((*bytes).into()));
    let text = String::from_utf8_lossy(input);
    let (pattern, url) = text.split_once(' ').unwrap_or((&text, &text));
    if let Ok(entry) = PrivateHost::parse(pattern) {
        assert_eq!(PrivateHost::parse(&format!("{}:{}", entry.host, entry.port)), Ok(entry));
    }
    let Ok((url, origin)) = parse_url(url) else { return false };
    check_url(&url, &origin);
    let Ok(pattern) = Origin::parse_pattern(pattern) else { return false };
    assert_eq!(Origin::parse_pattern(&pattern.to_string()).as_ref(), Ok(&pattern));
    if !pattern.covers(&origin) {
        return false;
    }
    assert_eq!((pattern.tls, Some(pattern.port)), (url.scheme() == "https", url.port_or_known_default()));
    let [allowed, asked] = [&pattern, &origin].map(|it| it.host.rsplit('.').collect::<Vec<_>>());
    match allowed.strip_suffix(&["*"]) {
        // An address passes no resolver, and only an entry's own is checked.
        Some(domain) => assert!(
            domain.len() > 1 && asked.len() > domain.len() && asked.starts_with(domain) && url.domain().is_some()
        ),
        None => assert_eq!(allowed, asked),
    }
    true
}

fn check_url(url: &Url, origin: &Origin) {
    let address = match url.host() {
        Some(Host::Ipv4(address)) => Some(IpAddr::V4(address)),
        Some(Host::Ipv6(address)) => Some(IpAddr::V6(address)),
        _ => None,
    };
    assert_eq!(literal(&origin.host), address, "{url}");
    address.into_iter().for_each(check_address);
    if let Some(route) = stage::route(Server::Compatible, url) {
        let ends = "/chat/completions /responses /input_tokens /embeddings /messages /count_tokens \
            :generateContent :streamGenerateContent :countTokens";
        let (sent, path) = (&route.url, route.url.path());
        assert!(sent.as_str().starts_with(&format!("{ORIGIN}/")) && !path.contains('%'), "{sent}");
        assert!(ends.split(' ').any(|end| path.ends_with(end)), "{sent}");
        assert!(sent.query_pairs().all(|(key, _)| matches!(&*key, "alt" | "api-version" | "beta")), "{sent}");
    }
}

/// The standard library has its own list of what is not public.
fn check_address(address: IpAddr) {
    let is_local_v4 =
        |it: Ipv4Addr| it.is_private() || it.is_link_local() || it.is_broadcast() || it.is_documentation();
    let is_local = match address.to_canonical() {
        it if it.is_loopback() || it.is_unspecified() || it.is_multicast() => true,
        IpAddr::V4(it) => is_local_v4(it),
        IpAddr::V6(it) => it.is_unique_local() || it.is_unicast_link_local(),
    };
    let is_public = |address| is_permitted("name", address, &[]);
    assert!(!(is_local && is_public(address)), "{address}");
    if let IpAddr::V4(inner) = address {
        let bits = u128::from(inner.to_bits());
        for outer in [0xffff << 32 | bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80] {
            assert_eq!(is_public(Ipv6Addr::from_bits(outer).into()), is_public(address), "{address}");
        }
    }
}
