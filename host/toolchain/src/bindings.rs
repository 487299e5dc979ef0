//! Generates bindings from the WIT, and makes a component of a module that uses them.

use std::fmt::Display;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wit_bindgen_core::{Files, WorldGenerator};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::{Resolve, UnresolvedPackageGroup, WorldId};

use crate::{Error, assets};

/// The files that `generator` makes of the guest world, by path.
pub(crate) fn generate(mut generator: Box<dyn WorldGenerator>) -> Result<Vec<(String, Vec<u8>)>, Error> {
    let (mut resolve, world) = guest_world()?;
    let mut files = Files::default();
    generator.generate(&mut resolve, world, &mut files).map_err(failed("generate the bindings"))?;
    Ok(files.iter().map(|(path, bytes)| (path.to_owned(), bytes.to_owned())).collect())
}

/// Wraps a WASI preview 1 module of the guest world. The component imports only what the module uses.
pub(crate) fn componentize(mut module: Vec<u8>) -> Result<Vec<u8>, Error> {
    let (resolve, world) = guest_world()?;
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)
        .and_then(|()| {
            ComponentEncoder::default().validate(true).module(&module)?.adapter(ADAPTER_NAME, ADAPTER)?.encode()
        })
        .map_err(failed("make a component of the compiled code"))
}

fn guest_world() -> Result<(Resolve, WorldId), Error> {
    let parse = |(path, bytes): (&str, &[u8])| {
        UnresolvedPackageGroup::parse(path, &String::from_utf8_lossy(bytes))
            .map_err(|(_, error)| failed("read the WIT")(error))
    };
    let main = assets::under("sdk/wit").find(|(path, _)| *path == "guest.wit").unwrap_or_default();
    let dependencies = assets::under("sdk/wit/deps").map(parse).collect::<Result<_, _>>()?;
    let mut resolve = Resolve::default();
    let package = resolve.push_groups(parse(main)?, dependencies).map_err(failed("read the WIT"))?;
    let world = resolve.select_world(&[package], None).map_err(failed("read the WIT"))?;
    Ok((resolve, world))
}

fn failed<E: Display>(action: &'static str) -> impl FnOnce(E) -> Error {
    move |error| Error::Component { action, problem: format!("{error:#}") }
}
