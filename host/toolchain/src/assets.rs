//! The SDKs, interface definitions and templates that are compiled into this crate.

use std::path::Path;

use crate::{Error, files};

/// Every file under `sdk/` and `templates/`, by path, without a final `.in`.
static ASSETS: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

/// The files under `folder`, such as `sdk/go`, by their paths inside it.
pub(crate) fn under(folder: &str) -> impl Iterator<Item = (&'static str, &'static [u8])> {
    ASSETS.iter().filter_map(move |&(path, bytes)| Some((path.strip_prefix(folder)?.strip_prefix('/')?, bytes)))
}

/// Makes `destination` a copy of `folder`. See [`files::mirror`].
pub(crate) fn unpack(folder: &str, destination: &Path) -> Result<(), Error> {
    files::mirror(under(folder), destination)
}
