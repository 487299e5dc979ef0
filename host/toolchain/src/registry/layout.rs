//! The Wasm OCI artifact layout: a manifest with one config and one `application/wasm` layer.

use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wit_component::DecodedWasm;

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";

/// The magic number and version of a core module.
const MODULE_HEADER: &[u8] = b"\0asm\x01\0\0\0";

const MAX_COMPONENT_BYTES: usize = 256 << 20;

/// What goes into a registry beside the component.
pub(super) struct Artifact {
    pub(super) config: Vec<u8>,
    pub(super) manifest: Vec<u8>,
}

/// Where a manifest says that its component is.
#[derive(Debug)]
pub(super) struct Layer {
    pub(super) digest: String,
    pub(super) size: usize,
}

impl Artifact {
    pub(super) fn of(component: &[u8]) -> Result<Self, String> {
        check_size(component.len())?;
        let layer_digest = digest(component);
        let interfaces = if component.starts_with(MODULE_HEADER) { None } else { Some(interfaces(component)?) };
        let config = json!({
            // The layout requires a date. A fixed one lets the digest depend on the component alone.
            "created": "1970-01-01T00:00:00Z",
            "architecture": "wasm",
            "os": if interfaces.is_some() { "wasip2" } else { "wasip1" },
            "layerDigests": [layer_digest],
            "component": interfaces,
        });
        let config = config.to_string().into_bytes();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": OCI_IMAGE_MEDIA_TYPE,
            "config": { "mediaType": CONFIG_TYPE, "digest": digest(&config), "size": config.len() },
            "layers": [{ "mediaType": LAYER_TYPE, "digest": layer_digest, "size": component.len() }],
        });
        Ok(Self { config, manifest: manifest.to_string().into_bytes() })
    }
}

fn interfaces(component: &[u8]) -> Result<Value, String> {
    let Ok(DecodedWasm::Component(resolve, world)) = wit_component::decode(component) else {
        return Err("the file is not a WebAssembly component: push the `task.wasm` that `stipend build` makes".into());
    };
    let world = &resolve.worlds[world];
    let [exports, imports] = [&world.exports, &world.imports]
        .map(|items| items.keys().map(|key| resolve.name_world_key(key)).collect::<Vec<_>>());
    Ok(json!({ "exports": exports, "imports": imports }))
}

/// Reads a manifest from a registry, which is not trusted.
pub(super) fn layer(manifest: &[u8]) -> Result<Layer, String> {
    let unfit =
        || format!("it is not a Wasm artifact, which has a `{CONFIG_TYPE}` config and one `{LAYER_TYPE}` layer");
    let manifest: OciImageManifest = serde_json::from_slice(manifest).map_err(|_| unfit())?;
    let [layer] = &manifest.layers[..] else { return Err(unfit()) };
    let is_oci = manifest.schema_version == 2 && manifest.media_type.is_none_or(|kind| kind == OCI_IMAGE_MEDIA_TYPE);
    if !is_oci || manifest.config.media_type != CONFIG_TYPE || layer.media_type != LAYER_TYPE {
        return Err(unfit());
    }
    if !is_digest(&layer.digest) {
        return Err("its manifest does not name the component by a SHA-256 digest".into());
    }
    let size = usize::try_from(layer.size).unwrap_or(usize::MAX);
    check_size(size)?;
    Ok(Layer { digest: layer.digest.clone(), size })
}

fn check_size(bytes: usize) -> Result<(), String> {
    if bytes > MAX_COMPONENT_BYTES {
        return Err(format!("the component has {bytes} bytes, and the limit is 256 MiB"));
    }
    Ok(())
}

pub(super) fn digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}"))
}

pub(super) fn is_digest(text: &str) -> bool {
    let is_hex = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.strip_prefix("sha256:").is_some_and(|hex| hex.len() == 64 && hex.bytes().all(is_hex))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_names_its_component() {
        let layer = layer(&Artifact::of(MODULE_HEADER).unwrap().manifest).unwrap();
        assert_eq!((layer.digest, layer.size), (digest(MODULE_HEADER), 8));
    }

    #[test]
    fn unfit_manifests_are_refused() {
        let good: Value = serde_json::from_slice(&Artifact::of(MODULE_HEADER).unwrap().manifest).unwrap();
        for (place, value, problem) in [
            ("/schemaVersion", json!(1), "not a Wasm artifact"),
            ("/mediaType", json!("application/vnd.oci.image.index.v1+json"), "not a Wasm artifact"),
            ("/layers", json!([]), "not a Wasm artifact"),
            ("/layers", json!([good["layers"][0], good["layers"][0]]), "not a Wasm artifact"),
            ("/layers/0/mediaType", json!("application/vnd.oci.image.layer.v1.tar"), "not a Wasm artifact"),
            ("/config/mediaType", json!("application/vnd.oci.image.config.v1+json"), "not a Wasm artifact"),
            ("/layers/0/digest", json!(format!("sha256:../{}", "a".repeat(61))), "SHA-256"),
            ("/layers/0/size", json!(MAX_COMPONENT_BYTES + 1), "256 MiB"),
            ("/layers/0/size", json!(-1), "256 MiB"),
        ] {
            let mut manifest = good.clone();
            *manifest.pointer_mut(place).unwrap() = value;
            let message = layer(manifest.to_string().as_bytes()).unwrap_err();
            assert!(message.contains(problem), "{place}: {message}");
        }
    }
}
