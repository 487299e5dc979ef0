//! Starting runs, acting on them and reading them.

use std::{sync::Arc, time::Duration};

use axum::{body::Body, response::IntoResponse};
use http::StatusCode;
use serde::Deserialize;
use stipend::{
    Error, Json, Report, ResumeOptions, RunId, RunOptions, RunQuery, RunResult, Tokens, is_within, service::Ending,
};

use super::{
    Answer,
    caller::{Caller, Query, Segments},
};
use crate::wire::{self, Definition, ErrorKind};

const MAX_WAIT_SECONDS: u64 = 300;
const MAX_PAGE: usize = 1_000;

/// How a caller wants a run shown.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
pub(super) struct View {
    wait: u64,
    brief: bool,
}

impl View {
    pub(super) fn of(self, mut result: RunResult) -> RunResult {
        if self.brief {
            result.abridge();
        }
        result
    }

    /// Replies with a run that may still be going on, after the wait that was asked for.
    async fn after(self, caller: &Caller, ending: Ending) -> Answer {
        let (run, patience) = (ending.run().clone(), Duration::from_secs(self.wait.min(MAX_WAIT_SECONDS)));
        let ended = caller.api.service.wait(ending, patience).await?;
        if self.wait > 0 {
            caller.check_again().await?;
        }
        match ended {
            Some(result) => caller.allowance().json(&self.of(Arc::unwrap_or_clone(result))).await,
            None => self.now(caller, run).await,
        }
    }

    async fn now(self, caller: &Caller, run: RunId) -> Answer {
        caller.allowance().reply(async { Ok(self.of(caller.api.host().status(run).await?)) }).await
    }

    /// For a run that may have ended before `ending` began to listen.
    async fn whenever(self, caller: &Caller, ending: Ending) -> Answer {
        match self.wait > 0 && caller.api.host().progress(ending.run()).await?.status.is_active() {
            true => self.after(caller, ending).await,
            false => self.now(caller, ending.run().clone()).await,
        }
    }

    /// For what a resume or a reply gave.
    async fn following(self, caller: &Caller, result: RunResult) -> Answer {
        match self.wait > 0 && result.status.is_active() {
            true => self.whenever(caller, caller.api.service.ending(RunId::from(&result))).await,
            false => caller.allowance().json(&self.of(result)).await,
        }
    }
}

pub(super) async fn start(caller: Caller, Query(view): Query<View>, body: Body) -> Answer {
    let account = caller.account.clone();
    let read = |wire::Start { workflow, name, components, files, id, input, budget, new, no_cache }| {
        let input =
            Json::parse(input.as_str()).map_err(|error| ErrorKind::Invalid.because(format_args!("input: {error}")))?;
        Ok((
            Definition { workflow, name, components, files }.read()?,
            RunOptions { id, account, new, input, budget, no_cache },
        ))
    };
    let service = caller.api.service.clone();
    let accepted = caller
        .with_workflow(body, read, async move |(workflow, options)| Ok(service.submit(workflow, options).await?))
        .await?;
    match accepted.is_new {
        true => Ok((StatusCode::CREATED, view.after(&caller, accepted.ending).await?).into_response()),
        false => view.whenever(&caller, accepted.ending).await,
    }
}

pub(super) async fn resume(
    caller: Caller,
    Segments(id): Segments<String>,
    Query(view): Query<View>,
    body: Body,
) -> Answer {
    let read = |wire::Resume { budget, replay, redo, feedback, corrected, no_cache }| {
        Ok((
            ResumeOptions { replay, redo, feedback, workflow: None, budget, no_cache },
            corrected.map(Definition::read).transpose()?,
        ))
    };
    let (service, run) = (caller.api.service.clone(), caller.run(id));
    let resumed = caller.with_workflow(body, read, async move |(options, corrected)| {
        Ok(service.resume(run, options, corrected).await?)
    });
    view.following(&caller, resumed.await?).await
}

pub(super) async fn reply(
    caller: Caller,
    Segments((id, number)): Segments<(String, u64)>,
    Query(view): Query<View>,
    body: Body,
) -> Answer {
    let reply = match caller.body(body).await? {
        wire::Reply { answer: Some(text), approve: None, reason: None } => stipend::Reply::Answer(text),
        wire::Reply { answer: None, approve: Some(true), .. } => stipend::Reply::Approved,
        wire::Reply { answer: None, approve: Some(false), reason } => stipend::Reply::Rejected(reason),
        _ => return Err(ErrorKind::Invalid.because("give `answer`, or `approve` and perhaps a `reason`")),
    };
    let replied = caller.allowance().in_turn(caller.api.service.reply(caller.run(id), number, reply)).await?;
    view.following(&caller, replied).await
}

pub(super) async fn report(caller: Caller, Segments(id): Segments<String>, body: Body) -> Answer {
    let wire::LateReport { task, receipt, input, cached, cache_written, output, cost, model, provider } =
        caller.body(body).await?;
    let report =
        Report { tokens: Tokens { input, cached, cache_written, output }, provider, model, cost, incomplete: false };
    let counted = caller.api.host().report(caller.run(id), &task, &receipt, report);
    caller.allowance().reply(async { Ok(wire::Counted { counted: counted.await? }) }).await
}

pub(super) async fn cancel(caller: Caller, Segments(id): Segments<String>) -> Answer {
    caller.allowance().json(&wire::Cancelled { was: caller.api.host().cancel(caller.run(id)).await? }).await
}

pub(super) async fn purge(caller: Caller, Segments(id): Segments<String>) -> Answer<StatusCode> {
    caller.api.service.purge(caller.run(id)).await?;
    Ok(StatusCode::NO_CONTENT)
}

pub(super) async fn show(caller: Caller, Segments(id): Segments<String>, Query(view): Query<View>) -> Answer {
    view.whenever(&caller, caller.api.service.ending(caller.run(id))).await
}

pub(super) async fn list(
    caller: Caller,
    Query(wire::RunsQuery { status, limit, before }): Query<wire::RunsQuery>,
) -> Answer {
    let limit = Some(limit.unwrap_or(50)).filter(|limit| (1..=MAX_PAGE).contains(limit));
    let limit = limit.ok_or_else(|| ErrorKind::Invalid.because(format_args!("`limit` is from 1 to {MAX_PAGE}")))?;
    let before = before.map(|cursor| {
        cursor.rsplit_once('/').map_or_else(|| RunId::from(&*cursor), |(account, id)| RunId::new(account, id))
    });
    if let Some(outside) = before.as_ref().filter(|run| !is_within(&run.account, &caller.account)) {
        return Err(Error::UnknownRun(outside.clone()).into());
    }
    let page = async {
        let runs =
            caller.api.host().find_runs(RunQuery { account: caller.account.clone(), status, before, limit }).await?;
        let next =
            runs.get(limit - 1).map(|last| format!("{}/{}", last.account.as_deref().unwrap_or_default(), last.run));
        Ok(wire::RunPage { runs, next })
    };
    caller.allowance().reply(page).await
}

pub(super) async fn outline(caller: Caller, Segments(id): Segments<String>) -> Answer {
    caller.allowance().reply(async { Ok(caller.api.host().outline(caller.run(id)).await?) }).await
}

pub(super) async fn spending(caller: Caller, Segments(id): Segments<String>) -> Answer {
    let (host, run) = (caller.api.host(), caller.run(id));
    let report = async {
        let series =
            host.spending_over_time(&run).await?.into_iter().map(|(at, usage)| wire::Step { at, usage }).collect();
        Ok(wire::SpendingReport { rows: host.spending(&run).await?, series })
    };
    caller.allowance().reply(report).await
}

#[derive(Deserialize)]
pub(super) struct After {
    #[serde(default)]
    after: u32,
}

pub(super) async fn logs(
    caller: Caller,
    Segments(id): Segments<String>,
    Query(After { after }): Query<After>,
) -> Answer {
    let page = caller.api.host().logs(caller.run(id), after.into());
    caller.allowance().reply(async { Ok(page.await.map(|(entries, live)| wire::LogPage { entries, live })?) }).await
}

#[derive(Deserialize)]
pub(super) struct Which {
    task: String,
}

pub(super) async fn output(
    caller: Caller,
    Segments(id): Segments<String>,
    Query(Which { task }): Query<Which>,
) -> Answer {
    let found = caller.api.host().output(caller.run(id), &task);
    caller.allowance().reply(async { Ok(found.await.map(|(status, output)| wire::Output { status, output })?) }).await
}
