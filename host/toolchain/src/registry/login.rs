//! The login that `docker login` or `podman login` stored for a registry.

use docker_credential::{CredentialRetrievalError as Failure, DockerCredential};

pub(super) struct Login {
    pub(super) user: String,
    pub(super) password: String,
}

/// The login, or why there is none. That is no error yet, since the registry may not ask for one.
///
/// Blocks while a credential helper runs.
pub(super) fn find(registry: &str) -> Result<Login, String> {
    // Credential helpers know Docker Hub only by this address.
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let found = docker_credential::get_credential(server)
        .or_else(|failure| docker_credential::get_podman_credential(registry).map_err(|_| failure));
    match found {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(Login { user, password }),
        Ok(DockerCredential::IdentityToken(_)) => {
            Err("its stored login is an identity token, where a password or an access token is needed".into())
        }
        // What a helper printed is left out, as it may be secret.
        Err(Failure::HelperFailure { helper, .. }) => Err(format!("`{helper}` gave no login for it")),
        Err(Failure::NoCredentialConfigured | Failure::ConfigNotFound | Failure::ConfigReadError) => {
            Err("no login for it was found in Docker's `config.json`".into())
        }
        Err(failure) => Err(format!("its stored login cannot be used ({failure})")),
    }
}
