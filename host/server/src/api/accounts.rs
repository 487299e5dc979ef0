//! Accounts, their usage and their tokens.

use axum::{body::Body, response::IntoResponse};
use http::StatusCode;
use stipend::{AccountChange, NewToken, Role, Token, UsageQuery, files::write_csv, is_within, usage_sheet};

use super::{
    Answer,
    caller::{Caller, Query, Segments},
};
use crate::wire::{self, ErrorKind, Format};

pub(super) async fn me(caller: Caller) -> Answer {
    caller.allowance().json(&caller.bearer().token).await
}

pub(super) async fn list(caller: Caller) -> Answer {
    caller.allowance().reply(async { Ok(caller.api.host().accounts_within(&caller.account).await?) }).await
}

pub(super) async fn show(caller: Caller) -> Answer {
    caller.allowance().reply(async { Ok(caller.api.host().account(&caller.account).await?) }).await
}

pub(super) async fn change(caller: Caller, body: Body) -> Answer {
    let (host, path) = (caller.api.host(), &caller.account);
    if !caller.is_above(path) {
        return Err(ErrorKind::Forbidden.because("a token cannot change its own account's limits: ask the operator"));
    }
    let wire::AccountPatch { budget, period, tenant } = caller.body(body).await?;
    if tenant.is_some() && !caller.is_operator() {
        return Err(ErrorKind::Forbidden.because("only an operator sets a tenant's grants and ceilings"));
    }
    let period = period.map(|name| (name != "none").then(|| name.parse()).transpose()).transpose();
    let period = period.map_err(|hint| ErrorKind::Invalid.because(format_args!("period: {hint}")))?;
    let changed = async {
        match tenant {
            Some(terms) if budget.is_none() && period.is_none() => return Ok(host.set_terms(path, terms).await?),
            Some(terms) => drop(host.set_terms(path, terms).await?),
            None => {}
        }
        Ok(host.set_account(path, AccountChange { budget: budget.unwrap_or_default(), period }).await?)
    };
    let reply = caller.allowance().reply(changed).await?;
    tracing::info!(by = caller.bearer().token.id, account = path, "an account was changed");
    Ok(reply)
}

pub(super) async fn usage(
    caller: Caller,
    Query(wire::UsageRequest { by, since, until, format }): Query<wire::UsageRequest>,
) -> Answer {
    let allowance = caller.allowance();
    let statement = async {
        let rows = caller.api.host().account_usage(&caller.account, UsageQuery { since, until, by }).await?;
        if format == Format::Json {
            return allowance.json(&wire::Statement { total: rows.iter().map(|row| &row.usage).sum(), rows }).await;
        }
        let mut sheet = Vec::new();
        write_csv(&mut sheet, usage_sheet(by, &rows)).map_err(|error| ErrorKind::Unavailable.because(error))?;
        Ok(allowance.send("text/csv; charset=utf-8", sheet).await)
    };
    allowance.in_turn(statement).await
}

pub(super) async fn tokens(caller: Caller) -> Answer {
    caller.allowance().reply(async { Ok(caller.api.host().tokens(&caller.account).await?) }).await
}

/// A token has a say over those that can do less than it can.
fn outranks(caller: &Caller, account: &str, role: Role) -> bool {
    caller.is_above(account) || (role == Role::Gateway && is_within(account, &caller.bearer().token.account))
}

pub(super) async fn create_token(caller: Caller, body: Body) -> Answer {
    let (wire::TokenRequest { name, role }, own) = (caller.body(body).await?, &caller.bearer().token);
    if !outranks(&caller, &caller.account, role) || (role == Role::Operator && !caller.is_operator()) {
        return Err(ErrorKind::Forbidden
            .because("this token can make gateway tokens, and tokens for the accounts under its own"));
    }
    let maker = (!caller.is_operator()).then(|| own.id.clone());
    let (token, secret) =
        caller.api.host().create_token(NewToken { account: caller.account.clone(), role, name, maker }).await?;
    tracing::info!(by = own.id, token = token.id, account = token.account, "a token was made");
    Ok((StatusCode::CREATED, caller.allowance().json(&wire::MadeToken { token, secret }).await?).into_response())
}

pub(super) async fn revoke_token(caller: Caller, Segments(id): Segments<String>) -> Answer<StatusCode> {
    let own = &caller.bearer().token.id;
    caller
        .api
        .host()
        .revoke_token(&id, |token: &Token| token.id == *own || outranks(&caller, &token.account, token.role))
        .await?;
    caller.api.forget_tokens();
    tracing::info!(by = own, token = id, "a token was revoked");
    Ok(StatusCode::NO_CONTENT)
}
