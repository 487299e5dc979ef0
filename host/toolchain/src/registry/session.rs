//! Requests to one registry about one reference. An error is the cause and the remedy, as text.

use std::error::Error as _;
use std::io::{Cursor, ErrorKind};
use std::iter;
use std::time::Duration;

use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError as Failure, OciErrorCode as Code};
use oci_client::manifest::OCI_IMAGE_MEDIA_TYPE;
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};

use super::layout::{self, Artifact, Layer};
use super::{login, reference};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Also covers the sending of one chunk of an upload.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
/// How much of what a registry says about an error is shown.
const MAX_MESSAGE_CHARS: usize = 500;

pub(super) struct Session<'a> {
    client: Client,
    image: &'a Reference,
    login: Result<RegistryAuth, String>,
}

impl<'a> Session<'a> {
    pub(super) async fn open(image: &'a Reference) -> Result<Self, String> {
        // This fails only if the process has chosen a provider already, which serves as well.
        #[allow(deprecated, reason = "the workspace is built on ring")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let registry = image.registry().to_owned();
        let config = ClientConfig {
            protocol: if reference::is_loopback(&registry) { ClientProtocol::Http } else { ClientProtocol::Https },
            connect_timeout: Some(CONNECT_TIMEOUT),
            read_timeout: Some(SILENCE_TIMEOUT),
            user_agent: concat!("stipend/", env!("CARGO_PKG_VERSION")),
            ..ClientConfig::default()
        };
        let client = Client::try_from(config).map_err(|failure| causes(&failure))?;
        let login =
            tokio::task::spawn_blocking(move || login::find(&registry)).await.map_err(|error| error.to_string())?;
        Ok(Self { client, image, login })
    }

    /// The client checks the manifest against the reference's digest, if that has one.
    pub(super) async fn manifest(&self) -> Result<Vec<u8>, String> {
        self.authenticate(RegistryOperation::Pull).await?;
        let pulled = self.client.pull_manifest_raw(self.image, self.auth(), &[OCI_IMAGE_MEDIA_TYPE]).await;
        Ok(pulled.map_err(|failure| self.explain(failure))?.0.into())
    }

    /// The client checks the bytes against the layer's digest.
    pub(super) async fn download(&self, layer: &Layer) -> Result<Vec<u8>, String> {
        let mut bytes = vec![0; layer.size];
        let mut sink = Cursor::new(&mut bytes[..]);
        // Given only a digest, the client does not follow any other address that the manifest lists.
        match self.client.pull_blob(self.image, layer.digest.as_str(), &mut sink).await {
            Ok(()) if sink.position() == layer.size as u64 => Ok(bytes),
            Ok(()) => Err("the registry sent fewer bytes than its manifest says".into()),
            Err(Failure::IoError(error)) if error.kind() == ErrorKind::WriteZero => {
                Err("the registry sent more bytes than its manifest says".into())
            }
            Err(failure) => Err(self.explain(failure)),
        }
    }

    pub(super) async fn upload(&self, component: &[u8], artifact: Artifact) -> Result<(), String> {
        self.authenticate(RegistryOperation::Push).await?;
        let Artifact { config, manifest, layer_digest } = artifact;
        let config_digest = layout::digest(&config);
        let content_type = OCI_IMAGE_MEDIA_TYPE.parse().expect("a media type is a valid header");
        let requests = async {
            self.client.push_blob(self.image, component.to_vec(), &layer_digest).await?;
            self.client.push_blob(self.image, config, &config_digest).await?;
            self.client.push_manifest_raw(self.image, manifest, content_type).await
        };
        requests.await.map(drop).map_err(|failure| self.explain(failure))
    }

    async fn authenticate(&self, operation: RegistryOperation) -> Result<(), String> {
        self.client.auth(self.image, self.auth(), operation).await.map(drop).map_err(|failure| self.explain(failure))
    }

    fn auth(&self) -> &RegistryAuth {
        self.login.as_ref().unwrap_or(&RegistryAuth::Anonymous)
    }

    fn explain(&self, failure: Failure) -> String {
        let registry = self.image.registry();
        let has = |codes: &[Code]| {
            matches!(&failure, Failure::RegistryError { envelope, .. }
                if envelope.errors.iter().any(|error| codes.contains(&error.code)))
        };
        let is_denied = has(&[Code::Unauthorized, Code::Denied])
            || matches!(
                failure,
                Failure::UnauthorizedError { .. }
                    | Failure::AuthenticationFailure(_)
                    | Failure::ServerError { code: 401 | 403, .. }
            );
        if is_denied {
            let why = self.login.as_ref().err().map_or("the stored login is wrong or lacks the right", String::as_str);
            format!("the registry denied access, and {why}: check the name, or run `docker login {registry}`")
        } else if has(&[Code::ManifestUnknown, Code::NameUnknown, Code::NotFound]) {
            "the registry has nothing of that name and tag or digest: check them, or push it first".into()
        } else if let Failure::DigestError(_) = failure {
            format!("what the registry sent does not match its digest ({})", causes(&failure))
        } else if let Failure::RequestError(_) = failure {
            format!("no answer from {registry} ({})", causes(&failure))
        } else {
            causes(&failure)
        }
    }
}

/// The failure and all below it, on one short line: a registry's own words may be among them.
fn causes(failure: &Failure) -> String {
    let below = iter::successors(failure.source(), |&error| error.source());
    let text = below.fold(failure.to_string(), |text, error| {
        if text.contains(&error.to_string()) { text } else { format!("{text}: {error}") }
    });
    text.chars().take(MAX_MESSAGE_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
