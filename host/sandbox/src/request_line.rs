//! Bounds on a request's method and authority. Wasmtime keeps either at any length for as long as the request's
//! handle lives, where no limiter sees it. It bounds the scheme and the path itself.

use wasmtime::{
    Result, StoreContextMut,
    component::{Linker, Resource},
};
use wasmtime_wasi_http::{
    WasiHttpView,
    p2::bindings::http::types::{HostOutgoingRequest, Method, OutgoingRequest},
};

use crate::state::State;

const MAX_METHOD_BYTES: usize = 64;
/// The longest name in the DNS has 253.
const MAX_AUTHORITY_BYTES: usize = 512;
/// The very version that wasmtime defines. Guests that import an older one get it too.
const INTERFACE: &str = "wasi:http/types@0.2.12";

type Setting<T> = (Resource<OutgoingRequest>, T);

/// Puts the bounds before the setters that `linker` has.
pub(crate) fn bound(linker: &mut Linker<State>) -> Result<()> {
    let mut types = linker.allow_shadowing(true).instance(INTERFACE)?;
    types.func_wrap("[method]outgoing-request.set-method", set_method)?;
    types.func_wrap("[method]outgoing-request.set-authority", set_authority)
}

fn set_method(mut store: StoreContextMut<'_, State>, (request, method): Setting<Method>) -> Result<(Result<(), ()>,)> {
    Ok(match &method {
        Method::Other(name) if name.len() > MAX_METHOD_BYTES => (Err(()),),
        _ => (store.data_mut().http().set_method(request, method)?,),
    })
}

fn set_authority(
    mut store: StoreContextMut<'_, State>,
    (request, authority): Setting<Option<String>>,
) -> Result<(Result<(), ()>,)> {
    Ok(match &authority {
        Some(text) if text.len() > MAX_AUTHORITY_BYTES => (Err(()),),
        _ => (store.data_mut().http().set_authority(request, authority)?,),
    })
}
