//! Reading the workflows that tenants send.

use std::sync::Arc;

use axum::body::Body;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use stipend::{Component, Digest, Json, Workflow, files::Source, service::Submitted};

use super::{
    Answer,
    caller::{Caller, parse},
};
use crate::wire::{Definition, ErrorKind, Sha256};

const MAX_BODY_BYTES: usize = 64 << 20;
/// A workflow takes many times its size in memory while it is read.
const MAX_WORKFLOW_BYTES: usize = 16 << 20;
/// A longer body leaves the async threads, and waits for the tenant's turn.
const MOST_BYTES_INLINE: usize = 32 << 10;

impl Definition {
    pub(super) fn read(self) -> Answer<Submitted> {
        if self.workflow.get().len() > MAX_WORKFLOW_BYTES {
            let most = MAX_WORKFLOW_BYTES >> 20;
            return Err(ErrorKind::TooLarge
                .because(format_args!("the workflow is larger than {most} MiB: send its data as the run's `input`")));
        }
        let source =
            match serde_json::from_str(self.workflow.get()).map_err(|error| ErrorKind::Invalid.because(error))? {
                Value::String(text) => Ok(Source::new("workflow", text)),
                object @ Value::Object(_) => Source::of_json(&object),
                _ => {
                    return Err(
                        ErrorKind::Invalid.because("`workflow` is a workflow file's text, or an object with its keys")
                    );
                }
            };
        let component = |name: &str| {
            let Sha256(hash) = self.components.get(name).copied().or_else(|| name.parse().ok()).ok_or_else(|| {
                format!("a server reads no files or registries: upload `{name:.200}`, and give its digest here or under `components`")
            })?;
            Ok(Component::stored(name, Digest(hash)))
        };
        let files = self.files.iter().map(|(pattern, files)| {
            (pattern.clone(), files.iter().map(|file| json!(file).into()).collect::<Arc<[Json]>>())
        });
        let name = self.name.as_deref().unwrap_or("workflow");
        let workflow = source.and_then(|source| Workflow::from_source(source, name, component, &files.collect()));
        Ok(Submitted(workflow.map_err(stipend::Error::from)?))
    }
}

impl Caller {
    /// Reads a body that may hold a workflow with `read`, and hands what that gives to `accept`.
    pub(super) async fn with_workflow<B: DeserializeOwned, R: Send + 'static, T>(
        &self,
        body: Body,
        read: impl FnOnce(B) -> Answer<R> + Send + 'static,
        accept: impl AsyncFnOnce(R) -> Answer<T>,
    ) -> Answer<T> {
        let (bytes, _room) = self.allowance().receive(body, MAX_BODY_BYTES).await?;
        if bytes.len() <= MOST_BYTES_INLINE {
            return accept(read(parse(&bytes)?)?).await;
        }
        let apart = async {
            let read = tokio::task::spawn_blocking(move || read(parse(&bytes)?)).await;
            accept(read.map_err(|error| ErrorKind::Unavailable.because(error))??).await
        };
        self.allowance().in_turn(apart).await
    }
}
