//! Requests to one registry about one reference. An error is the cause and the remedy, as text.

use oci_client::Reference;
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
};
use reqwest::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde_json::Value;

use super::layout::{self, Artifact, Layer};
use super::login::{self, Login};
use super::reference;
use super::transport::{Transport, location, quoted, read};

/// As much as registries are expected to take.
const MAX_MANIFEST_BYTES: usize = 4 << 20;
/// For a token, or what a registry says about an error.
const MAX_NOTE_BYTES: usize = 64 << 10;
/// All but the first are refused, but a registry that is not offered them says that it has nothing.
const MANIFEST_TYPES: [&str; 4] =
    [OCI_IMAGE_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Pull,
    Push,
}

/// What the registry has asked to be shown.
enum Proof {
    Nothing,
    Login,
    Token(String),
}

pub(super) struct Session<'a> {
    transport: Transport,
    image: &'a Reference,
    access: Access,
    /// The repository's address, with a slash at its end.
    root: Url,
    login: Result<Login, String>,
    proof: Proof,
}

impl<'a> Session<'a> {
    pub(super) async fn open(image: &'a Reference, access: Access) -> Result<Self, String> {
        let registry = image.registry().to_owned();
        let is_local = reference::is_loopback(&registry);
        let scheme = if is_local { "http" } else { "https" };
        let root = Url::parse(&format!("{scheme}://{}/v2/{}/", image.resolve_registry(), image.repository()));
        let root = root.map_err(|error| format!("its registry is no address: {error}"))?;
        let transport = Transport::new(is_local, access == Access::Push)?;
        let login =
            tokio::task::spawn_blocking(move || login::find(&registry)).await.map_err(|error| error.to_string())?;
        Ok(Self { transport, image, access, root, login, proof: Proof::Nothing })
    }

    /// The manifest, checked against the reference's digest if that has one.
    pub(super) async fn manifest(&mut self) -> Result<Vec<u8>, String> {
        let accept = |request: RequestBuilder| request.header(ACCEPT, MANIFEST_TYPES.join(", "));
        let response = self.send(Method::GET, self.manifest_url(), accept).await?;
        let manifest = read(response, MAX_MANIFEST_BYTES).await?.ok_or("its manifest is larger than 4 MiB")?;
        self.image.digest().map_or(Ok(()), |digest| check_digest(&manifest, digest))?;
        Ok(manifest)
    }

    /// Asks only the registry, whatever other addresses the manifest lists.
    pub(super) async fn download(&mut self, layer: &Layer) -> Result<Vec<u8>, String> {
        let response = self.send(Method::GET, self.url(&format!("blobs/{}", layer.digest)), |request| request).await?;
        let bytes = read(response, layer.size).await?.ok_or("the registry sent more bytes than its manifest says")?;
        if bytes.len() < layer.size {
            return Err("the registry sent fewer bytes than its manifest says".into());
        }
        check_digest(&bytes, &layer.digest).map(|()| bytes)
    }

    pub(super) async fn upload(&mut self, component: &[u8], artifact: &Artifact) -> Result<(), String> {
        for blob in [component, &artifact.config] {
            let empty = |request: RequestBuilder| request.header(CONTENT_LENGTH, 0);
            let mut url = location(&self.send(Method::POST, self.url("blobs/uploads/"), empty).await?)?;
            url.query_pairs_mut().append_pair("digest", &layout::digest(blob));
            self.put(url, "application/octet-stream", blob).await?;
        }
        self.put(self.manifest_url(), OCI_IMAGE_MEDIA_TYPE, &artifact.manifest).await
    }

    fn manifest_url(&self) -> Url {
        self.url(&format!("manifests/{}", self.image.digest().or(self.image.tag()).unwrap_or("latest")))
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.root.clone();
        url.set_path(&format!("{}{path}", self.root.path()));
        url
    }

    async fn put(&mut self, url: Url, media_type: &str, body: &[u8]) -> Result<(), String> {
        self.send(Method::PUT, url, |request| request.header(CONTENT_TYPE, media_type).body(body.to_vec()))
            .await
            .map(drop)
    }

    /// Returns a successful reply. Any request may be challenged, since a token can expire.
    async fn send(
        &mut self,
        method: Method,
        url: Url,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response, String> {
        let mut may_prove = true;
        loop {
            let fill = |request, to: &Url| self.prove(fill(request), to);
            let response = self.transport.send(method.clone(), url.clone(), fill).await?;
            let is_challenge = response.status() == StatusCode::UNAUTHORIZED && self.is_registry(response.url());
            if !(is_challenge && std::mem::take(&mut may_prove)) {
                return self.expect_success(response).await;
            }
            self.proof = self.answer(&response).await?;
        }
    }

    /// The stores that it leads to for blobs are shown nothing, and can ask for nothing.
    fn is_registry(&self, url: &Url) -> bool {
        url.origin() == self.root.origin()
    }

    fn prove(&self, request: RequestBuilder, to: &Url) -> RequestBuilder {
        match &self.proof {
            Proof::Login if self.is_registry(to) => self.log_in(request),
            Proof::Token(token) if self.is_registry(to) => request.bearer_auth(token),
            _ => request,
        }
    }

    fn log_in(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.login {
            Ok(Login { user, password }) => request.basic_auth(user, Some(password)),
            Err(_) => request,
        }
    }

    async fn answer(&self, challenge: &Response) -> Result<Proof, String> {
        let headers = challenge.headers().get_all(WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        let mut challenges = headers.filter_map(|header| http_auth::parse_challenges(header).ok()).flatten();
        let Some(bearer) = challenges.find(|it| it.scheme.eq_ignore_ascii_case("bearer")) else {
            return Ok(Proof::Login);
        };
        let parameter = |name: &str| {
            bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok());
        let mut realm = realm.ok_or("the registry asks for a token, and does not say where to get one")?;
        let actions = if self.access == Access::Push { "pull,push" } else { "pull" };
        let scope = format!("repository:{}:{actions}", self.image.repository());
        realm
            .query_pairs_mut()
            .append_pair("scope", &scope)
            .extend_pairs(parameter("service").map(|it| ("service", it)));

        let issuer = realm.origin();
        let fill = |request, to: &Url| if to.origin() == issuer { self.log_in(request) } else { request };
        let response = self.expect_success(self.transport.send(Method::GET, realm, fill).await?).await?;
        let reply = note(response).await;
        let token =
            ["token", "access_token"].into_iter().find_map(|key| reply[key].as_str().filter(|it| !it.is_empty()));
        Ok(Proof::Token(token.ok_or("the registry's token service sent no token, or more than 64 KiB")?.to_owned()))
    }

    async fn expect_success(&self, response: Response) -> Result<Response, String> {
        let registry = self.image.registry();
        Err(match response.status() {
            status if status.is_success() => return Ok(response),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                let why =
                    self.login.as_ref().err().map_or("the stored login is wrong or lacks the right", String::as_str);
                format!("the registry denied access, and {why}: check the name, or run `docker login {registry}`")
            }
            StatusCode::NOT_FOUND if self.access == Access::Pull => {
                "the registry has nothing of that name and tag or digest: check them, or push it first".into()
            }
            status => match note(response).await["errors"][0]["message"].as_str() {
                Some(message) => format!("the registry answered {status}: {}", quoted(message)),
                None => format!("the registry answered {status}"),
            },
        })
    }
}

/// A short reply's JSON, or else `null`.
async fn note(response: Response) -> Value {
    let body = read(response, MAX_NOTE_BYTES).await.ok().flatten();
    body.and_then(|body| serde_json::from_slice(&body).ok()).unwrap_or_default()
}

fn check_digest(bytes: &[u8], expected: &str) -> Result<(), String> {
    if layout::digest(bytes) != expected {
        return Err(format!("what the registry sent does not match its digest {expected}"));
    }
    Ok(())
}
