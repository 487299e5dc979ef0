//! HTTP clients, each built when it is first needed.

use std::{
    collections::HashMap,
    error::Error,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use reqwest::{
    Certificate, Client, ClientBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
};
use tokio::sync::OnceCell;

use crate::{
    SendError,
    address::{PrivateHost, is_permitted},
};

/// For the name, the connection and the handshake together.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// Local model servers close a connection after five idle seconds, and a request that is sent just
/// then is charged as cut off.
const PLAIN_IDLE_TIMEOUT: Duration = Duration::from_secs(4);

/// A client builder with TLS set up, which uses no proxy and follows no redirect.
pub fn http_client_builder() -> ClientBuilder {
    // An error means that the process has chosen its cryptography already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).connect_timeout(CONNECT_TIMEOUT)
}

/// What sets one pool of connections apart from another.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Profile {
    pub(crate) tls: bool,
    pub(crate) ca_file: Option<PathBuf>,
    /// If set, names may lead only to public addresses and to these.
    pub(crate) guard: Option<Vec<PrivateHost>>,
}

/// Profiles come from the settings alone, so a guest cannot make this grow.
#[derive(Default)]
pub(crate) struct Clients(Mutex<HashMap<Profile, Arc<OnceCell<Client>>>>);

impl Clients {
    pub(crate) async fn get(&self, profile: &Profile) -> Result<Client, SendError> {
        let cell = self.0.lock().entry(profile.clone()).or_default().clone();
        let build = || async {
            let profile = profile.clone();
            let built = tokio::task::spawn_blocking(move || build(profile)).await;
            built.map_err(|error| SendError::Connect(error.to_string()))?
        };
        cell.get_or_try_init(build).await.cloned()
    }
}

fn build(profile: Profile) -> Result<Client, SendError> {
    let mut builder = match (profile.tls, &profile.ca_file) {
        // Reading the system's roots takes milliseconds, and fails where there are none.
        (false, _) => http_client_builder().tls_certs_only([]).pool_idle_timeout(PLAIN_IDLE_TIMEOUT),
        (true, None) => http_client_builder(),
        (true, Some(file)) => http_client_builder().tls_certs_merge(read_certificates(file).map_err(SendError::Tls)?),
    };
    if let Some(listed) = profile.guard {
        builder = builder.dns_resolver(GuardedResolver(listed.into()));
    }
    builder.build().map_err(|error| SendError::Tls(root_cause(&error)))
}

pub(crate) fn read_certificates(file: &Path) -> Result<Vec<Certificate>, String> {
    let pem = std::fs::read(file).map_err(|error| format!("cannot read {}: {error}", file.display()))?;
    let certificates = Certificate::from_pem_bundle(&pem).ok().filter(|certificates| !certificates.is_empty());
    certificates.ok_or_else(|| format!("{} holds no certificate: name a PEM file", file.display()))
}

/// The client connects to the very addresses that were checked, so a name cannot change in between.
struct GuardedResolver(Arc<[PrivateHost]>);

impl Resolve for GuardedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let listed = self.0.clone();
        Box::pin(async move {
            let host = name.as_str().trim_end_matches('.');
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let permitted: Vec<SocketAddr> =
                found.filter(|address| is_permitted(host, address.ip(), &listed)).collect();
            if permitted.is_empty() {
                return Err(SendError::AddressProhibited(host.to_owned()).into());
            }
            Ok(Box::new(permitted.into_iter()) as Addrs)
        })
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    // An I/O error's `source` skips the error that it wraps.
    std::iter::successors(Some(error), |error| match error.downcast_ref::<std::io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as _),
        None => (*error).source(),
    })
}

/// Why a request failed, without the outermost message: that has the URL in it, which may be secret.
pub fn root_cause(error: &reqwest::Error) -> String {
    causes(error).skip(1).last().map_or_else(|| "the request failed".to_owned(), ToString::to_string)
}

/// Only [`SendError::Broken`] means that the request may have reached the server.
pub(crate) fn classify(error: reqwest::Error) -> SendError {
    if let Some(own) = causes(&error).find_map(|cause| cause.downcast_ref::<SendError>()) {
        return own.clone();
    }
    let cause = root_cause(&error);
    match error {
        _ if !error.is_connect() => SendError::Broken(cause),
        _ if error.is_timeout() => SendError::Timeout,
        _ if error.is_dns() => SendError::Dns(cause),
        _ if causes(&error).any(|cause| cause.is::<rustls::Error>()) => SendError::Tls(cause),
        _ => SendError::Connect(cause),
    }
}
