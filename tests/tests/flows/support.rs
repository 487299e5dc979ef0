//! Short ways to write workflows for the puppet, and to read their results.

use std::ops::Deref;

use serde_json::{Value, json};
use stipend_mock::Mock;
use stipend_tests::{Project, until};
pub(crate) use stipend_tests::{assert_has, assert_says, cost, with};

/// A generating endpoint of each API.
pub(crate) const DIALECTS: [&str; 4] = ["chat", "responses", "anthropic", "gemini"];

/// A task of the puppet with these keys.
pub(crate) fn puppet(keys: Value) -> Value {
    with(json!({ "component": "puppet.wasm" }), keys)
}

/// A workflow whose only task, `t`, is the puppet with these keys.
pub(crate) fn solo(keys: Value) -> Value {
    json!({ "tasks": { "t": puppet(keys) } })
}

pub(crate) fn under(budget: Value, workflow: Value) -> Value {
    with(workflow, json!({ "budget": budget }))
}

/// A step that does `steps` in the first attempt only.
pub(crate) fn at_first(steps: Value) -> Value {
    json!({ "when": { "attempts": [1], "steps": steps } })
}

/// Steps that say "stalled" and never end.
pub(crate) fn stall() -> Value {
    json!([{ "progress": "stalled" }, { "sleep": 3_600_000 }])
}

/// Waits until so many guests of the run `id` have come to [`stall`].
pub(crate) fn until_stalled(project: &Project, id: &str, guests: usize) {
    until(|| project.stipend(&["logs", id]).stdout.matches("stalled").count() >= guests);
}

/// The last step of a draft, which makes the puppet as its check give `verdict`.
pub(crate) fn judged(verdict: Value) -> Value {
    json!({ "return": [{ "return": verdict }] })
}

/// The text at `key` in each element of a list or each value of a table.
pub(crate) fn column<'a>(values: &'a Value, key: &str) -> Vec<&'a str> {
    let listed = values.as_array().into_iter().flatten();
    let values = listed.chain(values.as_object().into_iter().flat_map(|table| table.values()));
    values.map(|value| value[key].as_str().unwrap_or_default()).collect()
}

/// Asserts that a result has one error, of this kind and with these words.
#[track_caller]
pub(crate) fn assert_error(result: &Value, kind: &str, words: &[&str]) {
    assert_has(result, json!({ "errors": [{ "kind": kind }] }));
    assert_says(result["errors"][0]["message"].as_str().unwrap(), words);
}

pub(crate) fn open_holds(project: &Project) -> u32 {
    project.count("SELECT count(*) FROM holds")
}

pub(crate) fn mock(script: Value) -> Mock {
    Mock::start_blocking(serde_json::from_value(script).unwrap())
}

/// A project whose provider `mock` follows a script.
pub(crate) struct Metered {
    project: Project,
    pub(crate) mock: Mock,
    dialect: &'static str,
}

impl Deref for Metered {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Metered {
    pub(crate) fn new(script: Value) -> Self {
        Self::speaking("chat", script)
    }

    pub(crate) fn speaking(dialect: &'static str, script: Value) -> Self {
        let (project, mock) = (Project::new(), mock(script));
        project.use_mock(&mock, if matches!(dialect, "chat" | "responses") { "openai" } else { dialect });
        Self { project, mock, dialect }
    }

    /// Changes the settings, as JSON.
    pub(crate) fn configure(&self, change: impl FnOnce(&mut Value)) {
        let mut settings = toml::from_str(&std::fs::read_to_string(self.path("settings.toml")).unwrap()).unwrap();
        change(&mut settings);
        self.write_toml("settings.toml", &settings);
    }

    /// The puppet's request to the model `m`.
    pub(crate) fn request(&self, prompt: &str, bound: u64, stream: bool) -> Value {
        let turns = json!([{ "role": "user", "content": prompt }]);
        let body = json!({ "model": "m", "stream": stream });
        let (path, body) = match self.dialect {
            "chat" => ("v1/chat/completions", with(body, json!({ "messages": turns, "max_tokens": bound }))),
            "anthropic" => ("v1/messages", with(body, json!({ "messages": turns, "max_tokens": bound }))),
            "responses" => ("v1/responses", with(body, json!({ "input": prompt, "max_output_tokens": bound }))),
            _ => (
                if stream {
                    "v1beta/models/m:streamGenerateContent?alt=sse"
                } else {
                    "v1beta/models/m:generateContent"
                },
                json!({ "contents": [{ "parts": [{ "text": prompt }] }], "generationConfig": { "maxOutputTokens": bound } }),
            ),
        };
        json!({ "url": format!("{}/{path}", self.mock.url()), "body": body })
    }

    /// A step that makes one plain request.
    pub(crate) fn ask(&self, prompt: &str, bound: u64) -> Value {
        json!({ "http": self.request(prompt, bound, false) })
    }

    pub(crate) fn until_billed(&self, requests: u64) {
        until(|| self.mock.bill().requests >= requests);
    }

    /// Asserts that `usage` is the mock's own bill, to the token and the billionth of a dollar.
    #[track_caller]
    pub(crate) fn assert_exact(&self, usage: &Value) {
        let bill = self.mock.bill();
        let tokens = json!({
            "input": bill.input, "cached": bill.cached, "cache_written": bill.cache_written, "output": bill.output,
            "complete": true,
        });
        assert_has(usage, json!({ "tokens": tokens, "estimated_requests": 0 }));
        assert_eq!(cost(usage), bill.cost);
        assert_eq!(open_holds(self), 0);
    }
}

/// A task that may call the mock, and does `steps`.
pub(crate) fn caller(steps: Value) -> Value {
    puppet(json!({ "providers": ["mock"], "input": steps }))
}

/// A workflow under `budget` whose only task, `t`, is a [`caller`].
pub(crate) fn calling(budget: Value, steps: Value) -> Value {
    under(budget, solo(caller(steps)))
}
