//! Runs, and the components that they need.

use std::{pin::pin, time::Duration};

use futures_util::StreamExt;
use http::{Method, StatusCode};
use serde::Serialize;
use sha2::Digest;
use sse_stream::SseStream;
use stipend::{
    Component, Json, LogLine, Progress, Reply, Report, ResumeOptions, RunId, RunOptions, RunResult, RunStatus,
    RunSummary, Spending, TaskOutline, TaskStatus, Tokens, Workflow,
};

use super::{Called, Client, ClientError};
use crate::wire::{self, Definition, ErrorKind, Sha256};

const PAGE: usize = 1_000;
/// How often in a row a watch that has broken off is taken up again, a second apart.
const MAX_RECONNECTS: u32 = 30;

/// News of a run that is being watched.
#[derive(Debug)]
pub enum Update {
    /// Its totals have changed.
    Progress(Box<Progress>),
    /// It has logged something.
    Log(LogLine),
}

/// The definition to send, with each of its components.
fn portable(workflow: &Workflow) -> Called<(Definition, Vec<(Sha256, Component)>)> {
    let unusable = |cause: &dyn ToString| ClientError::Unusable(cause.to_string());
    let (source, attached) =
        workflow.source().ok_or_else(|| unusable(&"only a workflow that was read from text can be sent"))?;
    let hash =
        |component: &Component| Sha256(sha2::Sha256::digest(component.bytes().map_or(&[][..], |bytes| bytes)).into());
    let components: Vec<_> =
        attached.components.values().map(|component| (hash(component), component.clone())).collect();
    let files = attached
        .files
        .iter()
        .map(|(pattern, files)| Ok((pattern.clone(), files.iter().map(Json::read).collect::<Result<_, _>>()?)));
    let definition = Definition {
        workflow: serde_json::value::to_raw_value(source.text()).map_err(|error| unusable(&error))?,
        name: Some(workflow.name().to_owned()),
        components: attached.components.keys().cloned().zip(components.iter().map(|(hash, _)| *hash)).collect(),
        files: files.collect::<serde_json::Result<_>>().map_err(|error| unusable(&error))?,
    };
    Ok((definition, components))
}

/// Puts back what JSON leaves out, or cannot tell from nothing.
fn restored(mut result: RunResult) -> RunResult {
    result.usage.resumes = result.resumes;
    for task in result.tasks.values_mut().filter(|task| task.status == TaskStatus::Done) {
        task.output.get_or_insert_default();
    }
    result
}

#[allow(missing_docs, reason = "most are `stipend::Host`'s method of the same name")]
impl Client {
    /// Posts `body`, and if the server lacks some of `components` uploads those and posts it again.
    async fn post_run(
        &self,
        path: &[&str],
        account: &str,
        body: &impl Serialize,
        components: &[(Sha256, Component)],
    ) -> Called<(StatusCode, RunResult)> {
        let post = async || {
            self.call(self.request(Method::POST, path, account, &()), body)
                .await
                .map(|(status, result)| (status, restored(result)))
        };
        let missing = match post().await {
            Err(ClientError::Refused(refusal)) if refusal.kind == ErrorKind::MissingComponents => refusal.missing,
            answered => return answered,
        };
        for (hash, component) in missing.iter().filter_map(|hash| components.iter().find(|(known, _)| known == hash)) {
            let (bytes, hash) = (component.bytes().map(|bytes| bytes.to_vec()).unwrap_or_default(), hash.to_string());
            let upload = self
                .request(Method::PUT, &["components", &hash], account, &())
                .header("content-type", "application/wasm");
            self.send(upload.body(bytes)).await.map_err(|error| match error {
                ClientError::Refused(refusal) => {
                    refusal.kind.because(refusal.message.replace("the upload", component.name())).into()
                }
                other => other,
            })?;
        }
        post().await
    }

    /// Starts a run, uploading what is missing. Also says whether it is new: the same ID, workflow and input
    /// again start nothing.
    pub async fn start(&self, workflow: &Workflow, options: RunOptions) -> Called<(RunResult, bool)> {
        let (Definition { workflow, name, components, files }, attached) = portable(workflow)?;
        let RunOptions { id, account, new, input, budget, no_cache } = options;
        let start = wire::Start { workflow, name, components, files, id, input, budget, new, no_cache };
        self.post_run(&["runs"], &account, &start, &attached)
            .await
            .map(|(status, result)| (result, status == StatusCode::CREATED))
    }

    pub async fn resume(&self, run: &RunId, options: ResumeOptions) -> Called<RunResult> {
        let ResumeOptions { replay, redo, feedback, workflow, budget, no_cache } = options;
        let (corrected, attached) = workflow.as_ref().map(portable).transpose()?.unzip();
        let resume = wire::Resume { budget, replay, redo, feedback, corrected, no_cache };
        Ok(self.post_run(&["runs", &run.id, "resume"], &run.account, &resume, &attached.unwrap_or_default()).await?.1)
    }

    pub async fn reply(&self, run: &RunId, number: u64, reply: Reply) -> Called<RunResult> {
        let (answer, approve, reason) = match reply {
            Reply::Answer(text) => (Some(text), None, None),
            Reply::Approved => (None, Some(true), None),
            Reply::Rejected(reason) => (None, Some(false), reason),
        };
        let path = ["runs", &run.id, "questions", &number.to_string()];
        Ok(self.post_run(&path, &run.account, &wire::Reply { answer, approve, reason }, &[]).await?.1)
    }

    /// Shows `update` a run's log and totals, until it ends or pauses. A connection that breaks
    /// is made again.
    pub async fn watch(&self, run: &RunId, mut update: impl FnMut(Update)) -> Called<RunResult> {
        let (mut after, mut failures) = (0, 0);
        loop {
            let mut heard = |news| {
                failures = 0;
                update(news);
            };
            match self.watch_once(run, &mut after, &mut heard).await {
                Err(ClientError::Refused(refusal)) if refusal.kind != ErrorKind::Unavailable => {
                    return Err(refusal.into());
                }
                Err(_) if failures < MAX_RECONNECTS => failures += 1,
                ended => return ended,
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    async fn watch_once(&self, run: &RunId, after: &mut i64, update: &mut impl FnMut(Update)) -> Called<RunResult> {
        let request =
            self.request(Method::GET, &["runs", &run.id, "events"], &run.account, &()).header("last-event-id", *after);
        let mut events = pin!(SseStream::from_bytes_stream(self.send(request).await?.bytes_stream()));
        while let Some(event) = events.next().await {
            let event = event.map_err(|error| self.unreachable(error))?;
            let (data, unreadable) =
                (event.data.unwrap_or_default(), |error: serde_json::Error| self.unreachable(error));
            match event.event.as_deref() {
                Some("result") => return serde_json::from_str(&data).map(restored).map_err(unreadable),
                Some("progress") => update(Update::Progress(serde_json::from_str(&data).map_err(unreadable)?)),
                Some("log") => {
                    let entry: LogLine = serde_json::from_str(&data).map_err(unreadable)?;
                    *after = entry.number;
                    update(Update::Log(entry));
                }
                _ => {}
            }
        }
        Err(self.unreachable("it hung up"))
    }

    pub async fn cancel(&self, run: &RunId) -> Called<RunStatus> {
        let request = self.request(Method::POST, &["runs", &run.id, "cancel"], &run.account, &());
        Ok(self.read::<wire::Cancelled>(self.send(request).await?).await?.was)
    }

    pub async fn report(&self, run: &RunId, task: &str, receipt: &str, report: Report) -> Called<bool> {
        let Report { tokens: Tokens { input, cached, cache_written, output }, provider, model, cost, .. } = report;
        let (task, receipt) = (task.to_owned(), receipt.to_owned());
        let report = wire::LateReport { task, receipt, input, cached, cache_written, output, cost, model, provider };
        let request = self.request(Method::POST, &["runs", &run.id, "reports"], &run.account, &());
        Ok(self.call::<wire::Counted>(request, &report).await?.1.counted)
    }

    /// Returns false if it was purged before.
    pub async fn purge(&self, run: &RunId) -> Called<bool> {
        let before: RunResult = self.get(&["runs", &run.id], &run.account, &[("brief", true)]).await?;
        self.send(self.request(Method::DELETE, &["runs", &run.id], &run.account, &())).await.map(|_| !before.purged)
    }

    pub async fn status(&self, run: &RunId) -> Called<RunResult> {
        self.get(&["runs", &run.id], &run.account, &()).await.map(restored)
    }

    pub async fn outline(&self, run: &RunId) -> Called<Vec<TaskOutline>> {
        self.get(&["runs", &run.id, "outline"], &run.account, &()).await
    }

    pub async fn spending(&self, run: &RunId) -> Called<Vec<Spending>> {
        Ok(self.get::<wire::SpendingReport>(&["runs", &run.id, "spending"], &run.account, &()).await?.rows)
    }

    pub async fn output(&self, run: &RunId, task: &str) -> Called<(TaskStatus, Option<Json>)> {
        let wire::Output { status, output } =
            self.get(&["runs", &run.id, "output"], &run.account, &[("task", task)]).await?;
        Ok((status, output))
    }

    pub async fn logs(&self, run: &RunId, after: i64) -> Called<(Vec<LogLine>, bool)> {
        let wire::LogPage { entries, live } =
            self.get(&["runs", &run.id, "logs"], &run.account, &[("after", after)]).await?;
        Ok((entries, live))
    }

    pub async fn list(&self, account: &str, limit: usize) -> Called<Vec<RunSummary>> {
        let (mut runs, mut before) = (Vec::new(), None);
        while runs.len() < limit {
            let query = wire::RunsQuery { status: None, limit: Some(PAGE.min(limit - runs.len())), before };
            let page: wire::RunPage = self.get(&["runs"], account, &query).await?;
            runs.extend(page.runs);
            before = page.next;
            if before.is_none() {
                break;
            }
        }
        runs.iter_mut().for_each(|run| run.usage.resumes = run.resumes);
        Ok(runs)
    }
}
