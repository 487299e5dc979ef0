//! A project's cases, run in the real sandbox against a scripted provider.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use console::style;
use serde::Deserialize;
use serde_json::Value;
use stipend::{
    Host, Plan, RunOptions, RunResult, Settings, Workflow,
    files::{Source, WrittenBudget, WrittenJson},
    meter::{Api, PriceSettings, ProviderSettings},
    printable, shortened,
};
use stipend_mock::{Mock, Prices, Reply, Script};

use crate::{Exit, context::Context, show};

const CASES_FILE: &str = "cases.toml";
const PLACEHOLDER_KEY: &str = "not-a-real-key";

#[derive(clap::Args)]
pub(crate) struct Test {
    /// The folder with workflow.toml and cases.toml
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// Only the cases whose name has this in it
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    #[serde(default)]
    case: Vec<Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    task: Option<String>,
    input: Option<WrittenJson>,
    #[serde(default)]
    replies: Vec<Reply>,
    #[serde(default)]
    budget: WrittenBudget,
    output: Option<WrittenJson>,
    error: Option<String>,
    #[serde(default)]
    usage: WrittenBudget,
}

impl Test {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let (folder, file) = match self.folder.parent().filter(|_| self.folder.ends_with(CASES_FILE)) {
            Some(parent) => (Path::new(".").join(parent), self.folder.clone()),
            None => (self.folder.clone(), self.folder.join(CASES_FILE)),
        };
        let (workflow, mut cases) = (context.workflow(&folder)?, Source::read(&file)?.parse::<Cases>()?.case);
        if cases.is_empty() {
            bail!("{} has no case to run: add a [[case]] with a `name`, an `input` and an `output`", file.display());
        }
        let filter = self.filter.unwrap_or_default();
        cases.retain(|case| case.name.contains(&filter));
        if cases.is_empty() {
            bail!("no case of {} has `{filter}` in its name: change --filter, or leave it out", file.display());
        }
        let (mut report, mut failed) = (String::new(), 0);
        for case in &cases {
            let faults = case.run(&workflow, context).await.with_context(|| format!("case `{}`", case.name))?;
            let verdict = if faults.is_empty() { style("ok    ").green() } else { style("FAILED").red() };
            report += &format!("{verdict} {}\n", printable(&case.name));
            report.extend(
                faults.iter().flat_map(|fault| fault.lines()).map(|line| format!("       {}\n", printable(line))),
            );
            failed += usize::from(!faults.is_empty());
        }
        show::out(format!("{report}\n{} passed, {failed} failed\n", cases.len() - failed))?;
        Ok(if failed == 0 { Exit::Done } else { Exit::Failed })
    }
}

impl Case {
    /// What is not as expected.
    async fn run(&self, workflow: &Workflow, context: &Context) -> Result<Vec<String>> {
        let keys: Vec<&str> = workflow.keys().collect();
        let key = self.task.as_deref().or(keys.first().copied().filter(|_| keys.len() == 1));
        let alone =
            key.and_then(|key| Some((key, workflow.clone().only(key, self.input.clone().map(|input| input.0))?)));
        let (key, workflow) = alone.with_context(|| format!("set `task` to one of {}", keys.join(", ")))?;
        let mock = Mock::start(Script { replies: self.replies.clone(), ..Script::default() }).await;
        let host = context.builder(on_the_mock(context.settings()?, &*Plan::new(workflow.clone())?, &mock))?.build()?;
        let result = host.run(workflow, RunOptions { budget: self.budget.0.clone(), ..RunOptions::default() }).await?;
        let mut faults = self.faults(key, &result)?;
        if !faults.is_empty() {
            faults.extend(log_of(&host, &result).await?);
        }
        Ok(faults)
    }

    fn faults(&self, key: &str, result: &RunResult) -> Result<Vec<String>> {
        if let Some(question) = result.questions.first() {
            return Ok(vec![format!("the task waits for a person: {}", shortened(&question.text, 2000))]);
        }
        let mut faults = Vec::new();
        let is_named = |name: &String| {
            result.errors.iter().any(|error| error.kind.name() == name || error.code.as_ref() == Some(name))
        };
        match (&self.error, result.errors.first()) {
            (Some(name), _) if is_named(name) => {}
            (Some(name), None) => faults.push(format!("expected the error `{name}`, but the task succeeded")),
            (Some(name), Some(error)) => faults.push(format!("expected the error `{name}`, got {error}")),
            (None, error) => faults.extend(error.map(|error| format!("the task failed with {error}"))),
        }
        if let (Some(WrittenJson(expected)), Some(output)) = (&self.output, result.output(key))
            && !same(&expected.read()?, &output.read()?)
        {
            faults.push(format!(
                "expected {}\n     got {}",
                shortened(expected.as_str(), 2000),
                shortened(output.as_str(), 2000)
            ));
        }
        for (dimension, expected) in
            self.usage.0.limits().filter(|&(dimension, expected)| result.usage.get(dimension) != expected)
        {
            faults.push(format!(
                "expected `{dimension}` to be {}, got {}",
                dimension.show(expected),
                dimension.show(result.usage.get(dimension))
            ));
        }
        Ok(faults)
    }
}

/// Equal, where 2 and 2.0 are, since some languages cannot tell them apart.
fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// The user's settings with the mock standing in for every provider, at its prices, and no real secret or
/// notification left.
fn on_the_mock(own: Settings, plan: &Plan, mock: &Mock) -> Settings {
    let (mut settings, prices) = (Settings::default(), Prices::default());
    for name in plan.steps().flat_map(|step| &step.reach.providers) {
        // A provider that the settings lack speaks OpenAI's API, unless it is built in.
        let unlisted = || match &**name {
            "openai" | "anthropic" | "gemini" => ProviderSettings::default(),
            _ => ProviderSettings { api: Some(Api::OpenAi), url: Some(mock.url()), ..ProviderSettings::default() },
        };
        let provider = own.providers.get(name).cloned().unwrap_or_else(unlisted);
        let (stand_in, key) = (Some(mock.url()), Some(PLACEHOLDER_KEY.into()));
        settings.providers.insert(name.clone(), ProviderSettings { stand_in, key, ca_file: None, ..provider });
        let price =
            PriceSettings { input: Some(prices.input), output: Some(prices.output), ..PriceSettings::default() };
        settings.prices.insert(format!("{name}/*"), price);
    }
    (settings.credentials, settings.egress) = (own.credentials, own.egress);
    settings.credentials.values_mut().for_each(|credential| credential.value = Some(PLACEHOLDER_KEY.into()));
    settings
}

async fn log_of(host: &Host, result: &RunResult) -> Result<Option<String>> {
    let (entries, _) = host.logs(&*result.run, 0).await?;
    let text: String = entries
        .into_iter()
        .filter(|entry| {
            entry.stream != stipend::Stream::Host
                || !result.errors.iter().any(|error| entry.text.trim_end() == error.to_string())
        })
        .map(|entry| entry.text)
        .collect();
    Ok((!text.is_empty()).then(|| format!("its log:\n{}", shortened(&text, 4000))))
}
