//! Short ways to write agents and their models' replies, and to read what came of them.

use std::{fs, ops::Deref, process::Command, sync::Once};

use serde_json::{Value, json};
use stipend_mock::Mock;
use stipend_tests::{KEY, Outcome, Project, Running, until};
pub(crate) use stipend_tests::{assert_has, assert_says, cost, with};

pub(crate) const APIS: [&str; 3] = ["openai", "anthropic", "gemini"];

/// A reply that answers.
pub(crate) fn say(text: &str) -> Value {
    json!({ "text": text })
}

/// A reply that calls a tool.
pub(crate) fn call(name: &str, arguments: Value) -> Value {
    json!({ "tool_calls": [{ "name": name, "arguments": arguments }] })
}

/// A reply that calls the tool `work`, which returns `result`.
pub(crate) fn work(result: &str) -> Value {
    call("work", json!([{ "return": result }]))
}

/// A reply that asks a person.
pub(crate) fn ask(question: &str) -> Value {
    call("ask_person", json!({ "question": question }))
}

/// `reply`, once, from `model`.
pub(crate) fn by(model: &str, reply: Value) -> Value {
    with(reply, json!({ "model": model, "times": 1 }))
}

/// `reply`, billed on arrival and not sent until the mock is released.
pub(crate) fn held(reply: Value) -> Value {
    with(reply, json!({ "hold_after": 0 }))
}

/// The puppet as a tool, whose arguments are its steps.
pub(crate) fn tool(keys: Value) -> Value {
    with(json!({ "component": "puppet.wasm", "description": "Does steps.", "parameters": {} }), keys)
}

/// A task with `keys`, whose agent on the model `m` has the tool `work` and the keys `own`.
pub(crate) fn agent(own: Value, keys: Value) -> Value {
    let usual = json!({ "model": "mock/m", "prompt": "Go.", "tools": { "work": tool(json!({})) } });
    with(json!({ "agent": with(usual, own) }), keys)
}

/// A workflow of these tasks under a budget of a dollar.
pub(crate) fn workflow(tasks: Value) -> Value {
    json!({ "budget": { "cost": 1 }, "tasks": tasks })
}

/// A workflow whose only task, `t`, is an [`agent`].
pub(crate) fn solo(own: Value, keys: Value) -> Value {
    workflow(json!({ "t": agent(own, keys) }))
}

pub(crate) fn plain() -> Value {
    solo(json!({}), json!({}))
}

/// Whether the process with this ID runs. One that only waits to be reaped does not.
pub(crate) fn is_alive(id: &str) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", id.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

/// A project whose provider `mock` follows a script. Its models are `m`, `sub`, `router` and `big`.
pub(crate) struct Rig {
    project: Project,
    pub(crate) mock: Mock,
}

impl Deref for Rig {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl Rig {
    pub(crate) fn new(replies: Value) -> Self {
        Self::speaking("openai", json!({ "replies": replies }))
    }

    /// Every request gets `reply`.
    pub(crate) fn always(reply: Value) -> Self {
        Self::speaking("openai", json!({ "default": reply }))
    }

    pub(crate) fn speaking(api: &str, script: Value) -> Self {
        // Or else each test that starts before the cache is filled compiles the puppet for itself.
        static COMPILED: Once = Once::new();
        let project = Project::new();
        COMPILED.call_once(|| drop(project.stipend(&["inspect", "puppet.wasm"])));
        let mock = Mock::start_blocking(serde_json::from_value(with(json!({ "key": KEY }), script)).unwrap());
        project.use_mock(&mock, api);
        let rig = Self { project, mock };
        rig.configure(|settings| {
            for model in ["sub", "router", "big"] {
                settings["prices"][model] = settings["prices"]["m"].clone();
            }
        });
        rig
    }

    /// Changes the settings, as JSON.
    pub(crate) fn configure(&self, change: impl FnOnce(&mut Value)) {
        let mut settings = toml::from_str(&self.read("settings.toml")).unwrap();
        change(&mut settings);
        self.write_toml("settings.toml", &settings);
    }

    /// Does not wait for a reply that nobody wants any more.
    pub(crate) fn impatient(self) -> Self {
        self.configure(|settings| settings["providers"]["mock"]["drain"] = "1ms".into());
        self
    }

    /// A file of the project, or nothing if there is none yet.
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Waits for a whole line in a file, and returns the file.
    pub(crate) fn until_written(&self, name: &str) -> String {
        until(|| self.read(name).ends_with('\n'));
        self.read(name)
    }

    /// Lets a tool's `allow` name `site`.
    pub(crate) fn near(self, site: &Site) -> Self {
        self.configure(|settings| settings["egress"] = json!({ "private": [site.0.address().to_string()] }));
        self
    }

    /// Another program, in the folder and with the environment of the binary, which is `$STIPEND` there.
    pub(crate) fn program(&self, name: &str) -> Command {
        let (like, mut command) = (self.command(&[]), Command::new(name));
        command.current_dir(self.path("")).env("STIPEND", like.get_program());
        command.envs(like.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    /// Runs a script of the shell that must succeed, and returns what it printed.
    pub(crate) fn shell(&self, script: &str) -> String {
        let mut shell = self.program("sh");
        shell.args(["-ec", script]);
        Running::spawn(shell).wait().exits(0).stdout
    }

    /// Runs `answer`, `approve` or `reject` on the run `r`.
    pub(crate) fn reply(&self, verb: &str, number: u64, more: &[&str]) -> Outcome {
        self.stipend(&[&[verb, "r", &number.to_string(), "--json"], more].concat())
    }

    /// Kills `running` once the mock has billed so many requests.
    pub(crate) fn crash_at(&self, running: Running, requests: u64) {
        until(|| self.mock.bill().requests >= requests);
        assert_eq!(running.crash().code, None);
    }

    /// The bodies of the requests for a reply, oldest first.
    pub(crate) fn requests(&self) -> Vec<Value> {
        let is_count =
            |path: &str| ["count_tokens", "countTokens", "input_tokens"].iter().any(|end| path.ends_with(end));
        self.mock.calls().iter().filter(|call| !is_count(call.uri.path())).map(|call| call.json()).collect()
    }

    pub(crate) fn models_asked(&self) -> Vec<String> {
        self.requests().iter().map(|body| body["model"].as_str().unwrap().to_owned()).collect()
    }

    /// What each request in OpenAI's dialect ended with.
    pub(crate) fn last_words(&self) -> Vec<String> {
        let last = |body: &Value| Some(body["messages"].as_array()?.last()?["content"].as_str()?.to_owned());
        self.requests().iter().map(|body| last(body).unwrap()).collect()
    }

    /// Asserts that a result's totals are the mock's own bill, to the token and the billionth of a dollar.
    #[track_caller]
    pub(crate) fn assert_billed(&self, result: &Value) {
        let bill = self.mock.bill();
        let tokens = json!({ "input": bill.input, "output": bill.output, "complete": true });
        let usage = json!({ "requests": bill.requests + bill.rejected, "estimated_requests": 0, "tokens": tokens });
        assert_has(&result["usage"], usage);
        assert_eq!(cost(&result["usage"]), bill.cost);
    }

    /// Asserts that a result has the mock's requests, of which `lost` were cut off, and no less than its bill.
    #[track_caller]
    pub(crate) fn assert_covers(&self, result: &Value, lost: u64) {
        let bill = self.mock.bill();
        assert_has(&result["usage"], json!({ "requests": bill.requests, "estimated_requests": lost }));
        assert!(cost(&result["usage"]) >= bill.cost);
    }
}

/// A server for tools to reach, which counts its visits.
pub(crate) struct Site(Mock);

impl Site {
    pub(crate) fn new(replies: Value) -> Self {
        Self(Mock::start_blocking(serde_json::from_value(json!({ "replies": replies })).unwrap()))
    }

    /// A [`tool`] that may reach it.
    pub(crate) fn tool(&self, keys: Value) -> Value {
        tool(with(json!({ "allow": [self.0.url()] }), keys))
    }

    /// The puppet's step that visits it.
    pub(crate) fn visit(&self) -> Value {
        let url = format!("{}/responses", self.0.url());
        json!({ "http": { "url": url, "body": { "model": "m", "input": "hello" }, "check": true, "read": "count" } })
    }

    pub(crate) fn visits(&self) -> u64 {
        self.0.bill().requests
    }
}

/// A script for `sh` that asks the model `m` for up to `$1` tokens through the gateway, and prints the status.
pub(crate) const ASK_SCRIPT: &str = r#"curl -s -o reply.json -D headers.txt -w '%{http_code}\n' "$OPENAI_BASE_URL/chat/completions" \
    -H "authorization: Bearer $OPENAI_API_KEY" \
    -d '{"model": "m", "max_tokens": '"${1:-100}"', "messages": [{"role": "user", "content": "from '$$'"}]}'
"#;

/// A script that makes a git repository with one commit.
pub(crate) const NEW_REPOSITORY: &str = "git init -q -b main . && git config user.name Test \
    && git config user.email test@example.com && echo 1 > file && git add file && git commit -qm First";
