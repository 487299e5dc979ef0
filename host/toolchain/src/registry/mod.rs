//! Components in OCI registries.

mod layout;
mod login;
mod reference;
mod session;
mod transport;

use std::fs;
use std::path::{Path, PathBuf};

use layout::Artifact;
use session::{Access, Session};

use crate::{Error, files};

/// The outcome of [`pull`].
#[derive(Debug)]
pub struct Pulled {
    /// The component, checked against its digest.
    pub bytes: Vec<u8>,
    /// `oci://REGISTRY/NAME@sha256:…`, which names these bytes for good.
    pub pinned: String,
}

/// Uploads `component`, of at most 256 MiB, to `oci://REGISTRY/NAME[:TAG]` and returns its
/// reference by digest. The same component always gets the same digest.
pub async fn push(reference: &str, component: &[u8]) -> Result<String, Error> {
    let image = reference::parse(reference)?;
    if image.digest().is_some() {
        let problem = "a push needs a tag, as in `:1.0`, not a digest".into();
        return Err(Error::Reference { reference: reference.into(), problem });
    }
    let failed = |problem| Error::Registry { action: "push", reference: reference.into(), problem };
    let artifact = Artifact::of(component).map_err(failed)?;
    let pinned = reference::pinned(&image, &layout::digest(&artifact.manifest));
    Session::open(&image, Access::Push).await.map_err(failed)?.upload(component, &artifact).await.map_err(failed)?;
    Ok(pinned)
}

/// Fetches the component at `oci://REGISTRY/NAME[:TAG][@sha256:…]`, of at most 256 MiB.
///
/// A tag is looked up each time. What a digest names comes from `cache` once it is there, with no
/// network and no login.
pub async fn pull(reference: &str, cache: &Path) -> Result<Pulled, Error> {
    let image = reference::parse(reference)?;
    if let Some(digest) = image.digest()
        && let Some(manifest) = cached(cache, digest)
        && let Ok(layer) = layout::layer(&manifest)
        && let Some(bytes) = cached(cache, &layer.digest)
    {
        return Ok(Pulled { bytes, pinned: reference::pinned(&image, digest) });
    }

    let failed = |problem| Error::Registry { action: "pull", reference: reference.into(), problem };
    let mut session = Session::open(&image, Access::Pull).await.map_err(failed)?;
    let manifest = session.manifest().await.map_err(failed)?;
    let layer = layout::layer(&manifest).map_err(failed)?;
    let bytes = match cached(cache, &layer.digest) {
        Some(bytes) => bytes,
        None => {
            let bytes = session.download(&layer).await.map_err(failed)?;
            files::write(&location(cache, &layer.digest), &bytes)?;
            bytes
        }
    };
    let digest = layout::digest(&manifest);
    files::write(&location(cache, &digest), &manifest)?;
    Ok(Pulled { bytes, pinned: reference::pinned(&image, &digest) })
}

/// A damaged file counts as absent, and so is fetched again.
fn cached(cache: &Path, digest: &str) -> Option<Vec<u8>> {
    fs::read(location(cache, digest)).ok().filter(|bytes| layout::digest(bytes) == digest)
}

/// `digest` has passed [`layout::is_digest`], so it cannot lead out of the cache.
fn location(cache: &Path, digest: &str) -> PathBuf {
    cache.join("oci").join(digest.replace(':', "-"))
}
