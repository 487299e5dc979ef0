//! Who is asking, and in which account.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    body::Body,
    extract::{FromRequestParts, Path},
};
use http::{header, request::Parts};
use parking_lot::Mutex;
use serde::{Deserialize, de::DeserializeOwned};
use stipend::{Bearer, Digest, Error, Role, RunId, is_account_path, is_within};
use tokio::sync::OwnedSemaphorePermit;

use super::{Answer, Api, allowance::Allowance};
use crate::wire::{ErrorKind, Refusal};

/// How long a token is trusted without asking the ledger again.
const TOKEN_LIFE: Duration = Duration::from_millis(500);
const MAX_SMALL_BODY_BYTES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct Known {
    /// By the hash of a secret that was found good, with when it was.
    tokens: Mutex<HashMap<Digest, (Instant, Arc<Identity>)>>,
    allowances: Mutex<HashMap<String, Arc<Allowance>>>,
}

pub(super) struct Identity {
    pub(super) bearer: Bearer,
    pub(super) allowance: Arc<Allowance>,
    secret: String,
}

impl Api {
    pub(super) async fn identify(&self, secret: Option<&str>) -> Answer<Arc<Identity>> {
        let refusal =
            || ErrorKind::Unauthenticated.because("send a token that is not revoked, as `Authorization: Bearer TOKEN`");
        let secret = secret.ok_or_else(refusal)?;
        let (Known { tokens, allowances }, hash, now) = (&self.callers, Digest::of(secret), Instant::now());
        if let Some((_, identity)) = tokens.lock().get(&hash).filter(|(checked, _)| now - *checked < TOKEN_LIFE) {
            return Ok(identity.clone());
        }
        let bearer = self.host().authenticate(secret).await?.ok_or_else(refusal)?;
        let allowance = allowances.lock().entry(bearer.tenant.clone()).or_default().clone();
        let (identity, mut tokens) =
            (Arc::new(Identity { bearer, allowance, secret: secret.to_owned() }), tokens.lock());
        if tokens.len() == tokens.capacity() {
            tokens.retain(|_, (checked, _)| checked.elapsed() < TOKEN_LIFE);
        }
        tokens.insert(hash, (now, identity.clone()));
        Ok(identity)
    }

    pub(super) fn forget_tokens(&self) {
        self.callers.tokens.lock().clear();
    }
}

/// The holder of an operator's or an account's token, and an account that it may act in.
pub(super) struct Caller {
    pub(super) api: Arc<Api>,
    identity: Arc<Identity>,
    /// Empty for an operator who names none.
    pub(super) account: String,
    _request: OwnedSemaphorePermit,
}

impl FromRequestParts<Arc<Api>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, api: &Arc<Api>) -> Answer<Self> {
        #[derive(Deserialize)]
        struct Named {
            account: Option<String>,
        }
        let credentials =
            parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let secret =
            credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret.trim());
        let identity = api.identify(secret).await?;
        let token = &identity.bearer.token;
        if token.role == Role::Gateway {
            return Err(ErrorKind::Forbidden.because("this token is only for the gateway"));
        }
        let Query(Named { account }) = Query::from_request_parts(parts, api).await?;
        let account = account.filter(|account| !account.is_empty()).unwrap_or_else(|| token.account.clone());
        if !account.is_empty() && !is_account_path(&account) {
            return Err(Error::BadAccount(account).into());
        }
        if !is_within(&account, &token.account) {
            return Err(ErrorKind::Forbidden
                .because(format_args!("this token acts only in `{}` and the accounts under it", token.account)));
        }
        Ok(Self { api: api.clone(), _request: identity.allowance.admit()?, identity, account })
    }
}

impl Caller {
    pub(super) fn bearer(&self) -> &Bearer {
        &self.identity.bearer
    }

    pub(super) fn allowance(&self) -> &Allowance {
        &self.identity.allowance
    }

    pub(super) fn is_operator(&self) -> bool {
        self.bearer().token.role == Role::Operator
    }

    /// Whether it may set the limits of `account`: a token's own are for those above it to set.
    pub(super) fn is_above(&self, account: &str) -> bool {
        let own = &self.bearer().token.account;
        self.is_operator() || (account != own && is_within(account, own))
    }

    pub(super) fn run(&self, id: String) -> RunId {
        RunId::new(&self.account, id)
    }

    /// Refuses a token that has been revoked since the request came.
    pub(super) async fn check_again(&self) -> Answer<()> {
        self.api.identify(Some(&self.identity.secret)).await.map(drop)
    }

    /// Reads a JSON body that holds no workflow.
    pub(super) async fn body<T: DeserializeOwned>(&self, body: Body) -> Answer<T> {
        parse(&self.allowance().receive(body, MAX_SMALL_BODY_BYTES).await?.0)
    }
}

pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Answer<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    // Serde would take a list for a struct, field by field.
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(ErrorKind::Invalid.because("the body must be a JSON object: see /openapi.json"));
    }
    serde_json::from_slice(body).map_err(|error| {
        ErrorKind::Invalid.because(format_args!("the body cannot be used: {:.1000}", error.to_string()))
    })
}

/// A request's query, refused in the API's own shape.
pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Answer<Self> {
        axum::extract::Query::try_from_uri(&parts.uri)
            .map(|query| Self(query.0))
            .map_err(|error| ErrorKind::Invalid.because(error.body_text()))
    }
}

/// The variable parts of a request's path, refused in the API's own shape.
pub(super) struct Segments<T>(pub(super) T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Answer<Self> {
        Path::from_request_parts(parts, state)
            .await
            .map(|path| Self(path.0))
            .map_err(|error| ErrorKind::Invalid.because(error.body_text()))
    }
}
