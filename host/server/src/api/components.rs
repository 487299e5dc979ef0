//! Uploads.

use axum::{body::Body, response::IntoResponse};
use http::StatusCode;
use stipend::{Error, files::MAX_COMPONENT_BYTES, service::Upload};

use super::{
    Answer,
    caller::{Caller, Segments},
};
use crate::wire::{ErrorKind, Refusal, Sha256, Uploaded};

fn shown(upload: Upload) -> Uploaded {
    Uploaded { digest: Sha256(upload.sha256), bytes: upload.bytes, uploaded: upload.at }
}

/// Here the component is what the path names.
fn or_not_found(error: Error) -> Refusal {
    if let Error::MissingUploads(_) = error { ErrorKind::NotFound.because(error) } else { error.into() }
}

pub(super) async fn upload(caller: Caller, Segments(Sha256(hash)): Segments<Sha256>, body: Body) -> Answer {
    let _turn = caller.allowance().uploads.acquire().await;
    let (bytes, room) = caller.allowance().receive(body, MAX_COMPONENT_BYTES as usize).await?;
    let (upload, is_new) = caller.api.service.upload(&caller.account, hash, bytes.into()).await?;
    drop(room);
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, caller.allowance().json(&shown(upload)).await?)
        .into_response())
}

pub(super) async fn list(caller: Caller) -> Answer {
    let uploads =
        async { Ok(caller.api.service.uploads(&caller.account).await?.into_iter().map(shown).collect::<Vec<_>>()) };
    caller.allowance().reply(uploads).await
}

pub(super) async fn show(caller: Caller, Segments(Sha256(hash)): Segments<Sha256>) -> Answer {
    caller
        .allowance()
        .json(&shown(caller.api.service.find_upload(&caller.account, hash).await.map_err(or_not_found)?))
        .await
}

pub(super) async fn delete(caller: Caller, Segments(Sha256(hash)): Segments<Sha256>) -> Answer<StatusCode> {
    let bearer = caller.bearer();
    if bearer.token.account != bearer.tenant {
        return Err(ErrorKind::Forbidden.because("components belong to the whole tenant: delete them with its token"));
    }
    caller.allowance().in_turn(caller.api.service.delete_upload(&caller.account, hash)).await.map_err(or_not_found)?;
    Ok(StatusCode::NO_CONTENT)
}
