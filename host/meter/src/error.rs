//! What can go wrong, from reading the settings to reading a reply.

/// Why the host's settings cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{place}`: {cause}")]
pub struct SettingsError {
    /// The table or key, such as `providers.local.url`.
    pub place: String,
    /// What is wrong there, and the remedy.
    pub cause: String,
}

impl SettingsError {
    pub(crate) fn new(place: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { place: place.into(), cause: cause.into() }
    }
}

/// Why a task cannot be given what it asks to reach.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum GrantError {
    #[error("unknown provider `{name}`, which the host's settings would define under [providers]: {hint}")]
    UnknownProvider { name: String, hint: String },
    #[error("unknown credentials `{name}`, which the host's settings would define under [credentials]: {hint}")]
    UnknownCredentials { name: String, hint: String },
    #[error("`allow`: {0}")]
    MalformedOrigin(String),
    #[error("`allow` names {origin}, where requests are metered: list `{provider}` in `providers` instead")]
    ProviderOrigin { origin: String, provider: String },
    #[error("credentials `{first}` and `{second}` set the same header for one origin: list only one of them")]
    Clash { first: String, second: String },
    #[error("{owner} needs the environment variable {variable}: set it where the host runs")]
    MissingKey { owner: String, variable: String },
    #[error("the environment variable {variable} of {owner} holds characters that no header can carry: set it again")]
    MalformedKey { owner: String, variable: String },
}

/// Why a request got no reply, or no whole one. The guest may see the text, which holds no secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// The task may not make this request.
    #[error("request denied: {0}")]
    Denied(String),
    /// The name or address is not public.
    #[error("{0} is not a public address: list it under `egress.private` in the host's settings to allow it")]
    AddressProhibited(String),
    /// The name did not resolve.
    #[error("name not resolved: {0}")]
    Dns(String),
    /// No connection was made.
    #[error("no connection: {0}")]
    Connect(String),
    /// The TLS handshake failed.
    #[error("TLS failed: {0}")]
    Tls(String),
    /// Connecting took too long.
    #[error("the connection timed out")]
    Timeout,
    /// The request's or the reply's body is above its limit.
    #[error("the body is too large: a request may have 32 MiB and a reply 64 MiB")]
    TooLarge,
    /// The exchange began and did not end well.
    #[error("the reply broke off: {0}")]
    Broken(String),
    /// The reply was charged and is not passed on, with the status that a refusal for that cause has.
    #[error("the reply is withheld: {1}")]
    Withheld(http::StatusCode, String),
}

impl SendError {
    /// What a gateway answers. Clients send a request again after a 502, and a withheld one would be paid for again.
    pub fn status(&self) -> http::StatusCode {
        if let Self::Withheld(status, _) = self { *status } else { http::StatusCode::BAD_GATEWAY }
    }
}

/// The start of a guest's text, fit to stand in a message.
pub(crate) fn excerpt(text: &str) -> String {
    text.chars().take(120).flat_map(char::escape_debug).collect()
}
