//! What a `postgres://` URL says: where the database is, how far to trust the way there, and the ledger's own options.

use std::{net::IpAddr, sync::Arc, time::Duration};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
use stipend_budget::parse_duration;
use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::LedgerError;

const DEFAULT_LEASE: Duration = Duration::from_secs(15);
const LEASES: std::ops::RangeInclusive<Duration> = Duration::from_secs(1)..=Duration::from_hours(1);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Address {
    /// The URL without its user, password and options.
    shown: String,
    pub(super) config: Config,
    pub(super) tls: Option<MakeRustlsConnect>,
    pub(super) schema: String,
    /// How long the server lets a silent process keep its runs and locks.
    pub(super) lease: Duration,
}

/// Whether a ledger's location is a URL, as opposed to a file.
pub fn is_url(location: &str) -> bool {
    location.contains("://")
}

/// A ledger's location with no password in it.
pub fn without_secrets(location: &str) -> String {
    let Some((scheme, rest)) = location.split_once("://") else { return location.to_owned() };
    let place = rest.rsplit('@').next().unwrap_or_default();
    format!("{scheme}://{}", place.split('?').next().unwrap_or_default())
}

impl Address {
    pub(crate) fn parse(url: &str) -> Result<Self, LedgerError> {
        Self::read(url).map_err(|cause| LedgerError::Open { path: without_secrets(url).into(), cause })
    }

    fn read(url: &str) -> Result<Self, String> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err("a ledger is a file's path or a postgres:// URL".to_owned());
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let (own, others): (Vec<&str>, Vec<&str>) = query
            .split_terminator('&')
            .partition(|pair| matches!(pair.split('=').next(), Some("schema" | "lease" | "sslmode" | "sslrootcert")));
        let own = own.join("&");
        let option = |name: &str| {
            url::form_urlencoded::parse(own.as_bytes()).find(|(key, _)| key == name).map(|(_, value)| value)
        };

        let schema = option("schema").unwrap_or("stipend".into()).into_owned();
        if !(1..=63).contains(&schema.len()) || !schema.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '_')) {
            return Err("`schema` is 1 to 63 lower-case letters, digits and `_`".to_owned());
        }
        let lease = option("lease").map_or(Some(DEFAULT_LEASE), |text| parse_duration(&text).ok());
        let lease = lease.filter(|lease| LEASES.contains(lease)).ok_or("`lease` is a duration from 1s to 1h")?;

        let mut config: Config =
            format!("{base}?{}", others.join("&")).parse().map_err(|error| super::cause_of(&error))?;
        let is_encrypted = match option("sslmode").as_deref() {
            Some("disable") => false,
            Some("require" | "verify-ca" | "verify-full") => true,
            None | Some("allow" | "prefer") => option("sslrootcert").is_some() || !is_local(&config),
            Some(_) => return Err("`sslmode` is `verify-full` or `disable`".to_owned()),
        };
        config.ssl_mode(if is_encrypted { SslMode::Require } else { SslMode::Disable });
        config.connect_timeout(config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT));
        config.tcp_user_timeout(lease).keepalives_idle(lease);
        if config.get_application_name().is_none() {
            config.application_name("stipend");
        }
        if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
            config.password(password);
        }
        let tls = is_encrypted.then(|| verified_tls(option("sslrootcert").as_deref())).transpose()?;
        Ok(Self { shown: without_secrets(url), config, tls, schema, lease })
    }

    pub(super) fn cannot_open(&self, cause: impl std::fmt::Display) -> LedgerError {
        LedgerError::Open { path: self.path(), cause: cause.to_string() }
    }

    pub(super) fn path(&self) -> std::path::PathBuf {
        self.shown.clone().into()
    }
}

fn is_local(config: &Config) -> bool {
    let is_near = |host: &Host| match host {
        Host::Tcp(name) => name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback()),
        Host::Unix(_) => true,
    };
    config.get_hosts().iter().all(is_near) && config.get_hostaddrs().iter().all(IpAddr::is_loopback)
}

/// The server's certificate and name are always checked: against the file `roots`, or else the system's.
fn verified_tls(roots: Option<&str>) -> Result<MakeRustlsConnect, String> {
    let build = || -> Result<ClientConfig, Box<dyn std::error::Error>> {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds with no more than a C compiler")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let Some(file) = roots.filter(|&file| file != "system") else {
            return Ok(builder.with_platform_verifier()?.with_no_client_auth());
        };
        let mut store = RootCertStore::empty();
        for certificate in CertificateDer::pem_file_iter(file)? {
            store.add(certificate?)?;
        }
        Ok(builder.with_root_certificates(store).with_no_client_auth())
    };
    build()
        .map(MakeRustlsConnect::new)
        .map_err(|error| format!("cannot read the certificates to trust (`sslrootcert`): {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_reached_in_the_clear_by_default() {
        let is_encrypted = |url: &str| Address::parse(url).unwrap().config.get_ssl_mode() == SslMode::Require;
        for near in
            ["localhost/db", "127.0.0.1:5/db", "[::1]/db", "%2Frun%2Fpostgresql/db", "db.example/db?sslmode=disable"]
        {
            assert!(!is_encrypted(&format!("postgres://me@{near}")), "{near}");
        }
        for far in [
            "db.example/db",
            "db.example/db?sslmode=prefer",
            "localhost,db.example/db",
            "localhost/db?hostaddr=192.0.2.1",
        ] {
            assert!(is_encrypted(&format!("postgres://me@{far}")), "{far}");
        }
    }

    #[test]
    fn no_error_repeats_a_password() {
        for url in [
            "mysql://me:hunter2@h/db",
            "postgres://me:hunter2@h/db?lease=0s",
            "postgres://h/db?password=hunter2&nonsense=1",
        ] {
            let error = Address::parse(url).err().unwrap().to_string();
            assert!(error.contains("h/db") && !error.contains("hunter2"), "{error}");
        }
    }
}
