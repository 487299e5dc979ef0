//! Scheme, host and port, in one spelling.

use std::fmt;

use url::Url;

use crate::error::excerpt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) tls: bool,
    /// In lower case, with no trailing dot. An IPv6 address has its brackets.
    pub(crate) host: String,
    pub(crate) port: u16,
}

/// Reads an `http` or `https` URL with no user or password in it.
pub(crate) fn parse_url(text: &str) -> Result<(Url, Origin), String> {
    let malformed = || format!("`{}` is not a URL: write it like https://example.com", excerpt(text));
    // Neither message may repeat a password.
    let with_user = || "a URL cannot hold a user or a password: send them in a header".to_owned();
    let url = Url::parse(text).map_err(|_| if text.contains('@') { with_user() } else { malformed() })?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(with_user());
    }
    let (scheme @ ("http" | "https"), Some(host), Some(port)) =
        (url.scheme(), url.host_str(), url.port_or_known_default())
    else {
        return Err(malformed());
    };
    let host = host.strip_suffix('.').unwrap_or(host);
    if host.split('.').any(str::is_empty) {
        return Err(malformed());
    }
    let origin = Origin { tls: scheme == "https", host: host.to_owned(), port };
    Ok((url, origin))
}

/// Whether the origin or pattern `granted` matches all that `asked` does.
pub fn origin_covers(granted: &str, asked: &str) -> bool {
    matches!([granted, asked].map(Origin::parse_pattern), [Ok(granted), Ok(asked)] if granted.covers(&asked))
}

impl Origin {
    /// Reads an origin, whose host may begin with `*.`.
    pub(crate) fn parse_pattern(text: &str) -> Result<Self, String> {
        let (url, origin) = parse_url(text)?;
        if url.path() != "/" || url.query().is_some() || url.fragment().is_some() {
            return Err(format!("`{}` is more than an origin: write {origin}", excerpt(text)));
        }
        let fixed = origin.host.strip_prefix("*.").filter(|domain| domain.contains('.')).unwrap_or(&origin.host);
        if fixed.contains('*') {
            return Err(format!("`{}` has a misplaced `*`: write it like https://*.example.com", excerpt(text)));
        }
        Ok(origin)
    }

    /// Reads one exact origin.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let origin = Self::parse_pattern(text)?;
        if origin.host.starts_with('*') {
            return Err(format!("`{}` must name one host: take out the `*`", excerpt(text)));
        }
        Ok(origin)
    }

    /// Whether this origin, taken as a pattern, matches `other`.
    pub(crate) fn covers(&self, other: &Origin) -> bool {
        let host_matches = match self.host.strip_prefix('*') {
            Some(dotted_domain) => other.host.len() > dotted_domain.len() && other.host.ends_with(dotted_domain),
            None => self.host == other.host,
        };
        host_matches && (self.tls, self.port) == (other.tls, other.port)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, usual_port) = if self.tls { ("https", 443) } else { ("http", 80) };
        write!(f, "{scheme}://{}", self.host)?;
        if self.port == usual_port { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_origin_are_equal() {
        let spell = |text| Origin::parse(text).unwrap().to_string();
        assert_eq!(spell("HTTPS://Example.COM.:443/"), "https://example.com");
        assert_eq!(spell("http://0x7f.1:9000"), "http://127.0.0.1:9000");
    }

    #[test]
    fn a_wildcard_matches_whole_labels() {
        let pattern = Origin::parse_pattern("https://*.example.com").unwrap();
        let covers = |text| pattern.covers(&Origin::parse(text).unwrap());
        assert!(covers("https://a.example.com") && covers("https://a.b.example.com"));
        for other in
            ["https://example.com", "https://badexample.com", "http://a.example.com", "https://a.example.com:1"]
        {
            assert!(!covers(other), "{other}");
        }
    }

    #[test]
    fn what_is_no_origin_is_refused_without_its_password() {
        let texts = ["example.com", "ftp://a.b", "https://a.b/x", "https://*", "https://*.com", "https://a*.b.c"];
        let empty_labels = ["http://.", "http://0x7f.1..", "https://*..", "https://*..com"];
        for text in texts.into_iter().chain(empty_labels).chain(["https://me:hunter2@a.b", "https://me:hunter2@a.b:x"])
        {
            assert!(!Origin::parse_pattern(text).unwrap_err().contains("hunter2"), "{text}");
        }
    }
}
