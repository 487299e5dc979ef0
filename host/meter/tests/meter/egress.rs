//! Origins other than providers, and HTTPS.

use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::json;
use stipend_meter::{Gateway, Grant, SendError, Spent};

use crate::{
    rig::*,
    site::{Site, chunked},
};

async fn get(gateway: &Gateway, grant: &Grant, url: &str) -> Result<Seen, SendError> {
    let request = Request::get(url).header("x-token", "mine").header("host", "elsewhere.invalid").body(Bytes::new());
    Ok(read(gateway.send(grant, TestPurse::new(""), request.unwrap()).await?).await)
}

async fn get_allowed(settings: &str, url: &str) -> Result<Seen, SendError> {
    let gateway = gateway(settings);
    get(&gateway, &gateway.grant(&[], &[], &names(&[url])).unwrap(), url).await
}

#[tokio::test]
async fn nothing_is_reached_without_a_grant() {
    let site = Site::start(chunked("200 OK", ["hello"])).await;
    for gateway in
        [gateway(&format!("egress.private = ['127.0.0.1:{}']", site.port)), Rig::at(&site.url(), "", "").gateway]
    {
        assert!(matches!(get(&gateway, &Grant::default(), &site.url()).await, Err(SendError::Denied(_))));
    }
    assert_eq!(site.log.lock().connections, 0);
}

#[tokio::test]
async fn a_private_address_must_be_listed_with_its_port() {
    let site = Site::start(chunked("200 OK", ["hello"])).await;
    let (listed, other_port) = (site.port, site.port ^ 1);
    for url in [site.url(), format!("http://localhost:{listed}")] {
        for settings in [String::new(), format!("egress.private = ['127.0.0.1:{other_port}']")] {
            assert!(matches!(get_allowed(&settings, &url).await, Err(SendError::AddressProhibited(_))), "{url}");
        }
        assert_eq!(get_allowed(&format!("egress.private = ['127.0.0.1:{listed}']"), &url).await.unwrap().text, "hello");
    }
    assert_eq!(site.log.lock().connections, 2);
}

#[tokio::test]
async fn another_name_for_a_provider_does_not_lead_past_the_meter() {
    let site = Site::start(chunked("200 OK", ["hello"])).await;
    let settings = format!("egress.private = ['127.0.0.1:{}']\nproviders.openai.url = '{}'", site.port, site.url());
    let sent = get_allowed(&settings, &format!("http://localhost:{}", site.port)).await;
    assert!(matches!(sent, Err(SendError::AddressProhibited(_))));
}

#[tokio::test]
async fn a_redirect_is_passed_on_and_not_followed() {
    let site = Site::start(chunked("307 Moved\r\nlocation: /next", [])).await;
    let seen = get_allowed(&format!("egress.private = ['127.0.0.1:{}']", site.port), &site.url()).await.unwrap();
    assert_eq!((seen.status, site.log.lock().requests.len()), (307, 1));
}

fn with_credentials(site: &Site) -> (Gateway, Grant) {
    let gateway =
        gateway(&format!("credentials.site = {{ url = '{}', header = 'x-token', value_env = 'V' }}", site.url()));
    let grant = gateway.grant(&[], &names(&["site"]), &[]).unwrap();
    (gateway, grant)
}

#[tokio::test]
async fn credentials_go_in_and_never_come_out() {
    let site =
        Site::start(chunked(&format!("200 OK\r\nx-echo: {KEY}"), ["you sent ", &KEY[..4], &KEY[4..], " sk"])).await;
    let (gateway, grant) = with_credentials(&site);
    for _ in 0..3 {
        let (seen, mask) = (get(&gateway, &grant, &site.url()).await.unwrap(), "*".repeat(KEY.len()));
        assert_eq!((seen.text, seen.headers["x-echo"].to_str().unwrap()), (format!("you sent {mask} sk"), &*mask));
    }
    let log = site.log.lock();
    assert!(log.requests[0].contains(&format!("x-token: Token {KEY}\r\n")));
    assert!(!log.requests[0].contains("mine") && !log.requests[0].contains("elsewhere"));
    assert_eq!(log.connections, 1, "connections are used again");
}

#[tokio::test]
async fn a_secret_cannot_come_back_compressed_or_traced() {
    let site = Site::start(chunked("200 OK\r\ncontent-encoding: gzip", ["opaque"])).await;
    let (gateway, grant) = with_credentials(&site);
    assert!(matches!(get(&gateway, &grant, &site.url()).await, Err(SendError::Broken(_))));
    let trace = Request::trace(site.url()).body(Bytes::new()).unwrap();
    assert!(matches!(gateway.send(&grant, TestPurse::new(""), trace).await, Err(SendError::Denied(_))));
}

#[tokio::test]
async fn https_is_verified_against_the_ca_file_and_the_name() {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "Test authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(names(&["localhost"])).unwrap().signed_by(&key, &authority).unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ca.pem"), authority.pem()).unwrap();
    let trust = format!("ca_file = '{}'", folder.path().join("ca.pem").display());

    // This chooses the process's cryptography, which the server uses too.
    drop(stipend_meter::http_client_builder());
    let cryptography = rustls::crypto::CryptoProvider::get_default().unwrap().clone();
    let config = rustls::ServerConfig::builder_with_provider(cryptography).with_safe_default_protocol_versions();
    let config = config.unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    let reply = chunked("200 OK", [r#"{"usage": {"prompt_tokens": 1, "completion_tokens": 1}}"#]);
    let site = Site::start_with(reply, Some(Arc::new(config.unwrap()).into())).await;
    let (by_name, by_address) =
        (format!("https://localhost:{}", site.port), format!("https://127.0.0.1:{}", site.port));

    let (_, purse) = Rig::at(&by_name, &trust, "").play("cost=1", CHAT, ask(CHAT, json!({}))).await;
    assert_eq!(purse.settlement().await.spent, counted(1, 0, 0, 1, "0.000018"));
    let settings = format!("[egress]\nprivate = ['localhost:{}']\n{trust}", site.port);
    assert_eq!(get_allowed(&settings, &by_name).await.unwrap().status, 200);

    for rig in [Rig::at(&by_name, "", ""), Rig::at(&by_address, &trust, "")] {
        let purse = TestPurse::new("cost=1");
        let error = rig.open(&purse, CHAT, ask(CHAT, json!({}))).await.err();
        assert!(matches!(error, Some(SendError::Tls(_))), "{error:?}");
        assert!(purse.book.lock().holds.is_empty() || purse.settlements.borrow()[0].spent == Spent::Free);
    }
    assert_eq!(site.log.lock().requests.len(), 2);
}
