//! A server with a mock behind it, and tenants that call it.

use std::ops::Deref;

pub(crate) use serde_json::{Value, json};
use stipend_mock::Mock;
use stipend_tests::{KEY, Project, Reply, Served, digest_of};
pub(crate) use stipend_tests::{assert_has, assert_says, cost, until, with};

/// A component that returns its input, and compiles at once. Each `mark` gives other bytes.
pub(crate) fn echo(mark: &str) -> Vec<u8> {
    let text = format!(
        r#"(component
  (core module $main
    (memory (export "memory") 32)
    (data (i32.const 64) "{mark}")
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 1024))
    (func (export "run") (param $text i32) (param $length i32) (result i32)
      (i32.store (i32.const 24) (local.get $text))
      (i32.store (i32.const 28) (local.get $length))
      (i32.const 16)))
  (core instance $main (instantiate $main))
  (alias core export $main "memory" (core memory $memory))
  (alias core export $main "realloc" (core func $realloc))
  (type $failure (record (field "message" string) (field "code" (option string)) (field "retryable" bool)
    (field "retry-after-ms" (option u64))))
  (func $run (param "input" string) (result (result string (error $failure)))
    (canon lift (core func $main "run") (memory $memory) (realloc $realloc)))
  (instance $handler (export "failure" (type $failure)) (export "run" (func $run)))
  (export "stipend:task/handler@0.1.0" (instance $handler)))"#
    );
    wat::parse_str(text).unwrap()
}

/// A task that returns `input`.
pub(crate) fn echoing(input: Value) -> Value {
    json!({ "component": "echo.wasm", "input": input })
}

/// A task that does `steps`.
pub(crate) fn puppet(steps: Value) -> Value {
    json!({ "component": "puppet.wasm", "input": steps })
}

/// A task that sends one request to the mock.
pub(crate) fn asking(prompt: &str) -> Value {
    json!({ "agent": { "model": "mock/m", "prompt": prompt, "max_output": 100 } })
}

/// A workflow whose only task is `t`.
pub(crate) fn solo(task: Value) -> Value {
    json!({ "tasks": { "t": task } })
}

/// A step that outlasts any test.
pub(crate) fn hang() -> Value {
    json!({ "sleep": 86_400_000 })
}

pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

/// The text under `key` in each element.
pub(crate) fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a str> {
    list(rows).iter().map(|row| row[key].as_str().unwrap()).collect()
}

/// A tenant that may spend a dollar on the provider `mock`, within `terms`.
pub(crate) fn funded(terms: Value) -> Value {
    json!({ "budget": { "cost": 1 }, "tenant": with(json!({ "providers": ["mock"] }), terms) })
}

/// A project whose providers are one mock: `mock` and `reserved` speak OpenAI's API, and `anthropic` and `gemini`
/// their own. It holds back the reply to a prompt with `wait` in it until it is released.
pub(crate) fn project_with(replies: Value) -> (Project, Mock) {
    let held = json!({ "contains": "wait", "hold_after": 0, "input": 10, "output": 20 });
    let replies = [list(&replies), &[held]].concat();
    let script = json!({ "key": KEY, "replies": replies, "default": { "input": 10, "output": 20 } });
    let (project, mock) = (Project::new(), Mock::start_blocking(serde_json::from_value(script).unwrap()));
    project.write_toml("settings.toml", &settings(&mock));
    (project, mock)
}

pub(crate) fn settings(mock: &Mock) -> Value {
    let provider = |api| json!({ "api": api, "url": mock.url(), "key_env": "MOCK_KEY", "drain": "1ms" });
    let providers = json!({ "mock": provider("openai"), "reserved": provider("openai"),
        "anthropic": provider("anthropic"), "gemini": provider("gemini") });
    json!({ "providers": providers, "prices": { "m": { "input": 3, "output": 15 } } })
}

pub(crate) struct Rig {
    pub(crate) server: Served,
    pub(crate) project: Project,
    pub(crate) mock: Mock,
}

impl Rig {
    pub(crate) fn new() -> Self {
        Self::of(project_with(json!([])))
    }

    pub(crate) fn of((project, mock): (Project, Mock)) -> Self {
        Self { server: project.serve(&[]), project, mock }
    }

    pub(crate) fn holder(&self, token: &str) -> Holder<'_> {
        Holder { server: &self.server, token: token.to_owned(), components: json!({}) }
    }

    pub(crate) fn operator(&self) -> Holder<'_> {
        self.holder(&self.server.operator)
    }

    /// Makes or changes an account, as the operator.
    #[track_caller]
    pub(crate) fn set(&self, account: &str, patch: Value) -> Value {
        self.operator().call(&format!("PATCH /v1/account?account={account}"), patch).json(200)
    }

    /// Makes `account` with `patch`, and gives it a token and `echo.wasm`.
    #[track_caller]
    pub(crate) fn tenant(&self, account: &str, patch: Value) -> Holder<'_> {
        self.set(account, patch);
        self.operator().token_for(account, "account").uploading("echo.wasm", echo(""))
    }
}

/// Whoever holds a token. It stands for its secret.
#[derive(Clone)]
pub(crate) struct Holder<'a> {
    server: &'a Served,
    token: String,
    pub(crate) components: Value,
}

impl Deref for Holder<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.token
    }
}

impl Holder<'_> {
    #[track_caller]
    pub(crate) fn call(&self, line: &str, body: Value) -> Reply {
        self.server.call(self, line, body)
    }

    #[track_caller]
    pub(crate) fn ask(&self, line: &str) -> Reply {
        self.call(line, Value::Null)
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        self.server.get(self, path)
    }

    pub(crate) fn id(&self) -> String {
        self.get("/v1/me")["id"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub(crate) fn token_for(&self, account: &str, role: &str) -> Self {
        let made = self.call(&format!("POST /v1/tokens?account={account}"), json!({ "role": role })).json(201);
        Self { token: made["secret"].as_str().unwrap().to_owned(), ..self.clone() }
    }

    #[track_caller]
    pub(crate) fn put(&self, bytes: Vec<u8>) -> Reply {
        self.server.send(self, &format!("PUT /v1/components/{}", digest_of(&bytes)), bytes)
    }

    #[track_caller]
    pub(crate) fn uploading(mut self, name: &str, bytes: Vec<u8>) -> Self {
        self.components[name] = self.put(bytes).json(201)["digest"].take();
        self
    }

    pub(crate) fn with_puppet(self) -> Self {
        Self { components: with(self.components, self.server.upload(&self.token, "puppet")), ..self }
    }

    pub(crate) fn definition(&self, workflow: &Value) -> Value {
        json!({ "workflow": workflow, "components": self.components })
    }

    #[track_caller]
    pub(crate) fn start(&self, id: &str, workflow: &Value) -> Reply {
        self.call("POST /v1/runs", with(self.definition(workflow), json!({ "id": id })))
    }

    /// Starts a run, and returns its result once it has ended or paused.
    #[track_caller]
    pub(crate) fn run(&self, id: &str, workflow: &Value) -> Value {
        self.call("POST /v1/runs?wait=300", with(self.definition(workflow), json!({ "id": id }))).json(201)
    }

    #[track_caller]
    pub(crate) fn resume(&self, id: &str, options: Value) -> Reply {
        self.call(&format!("POST /v1/runs/{id}/resume?wait=300"), options)
    }

    #[track_caller]
    pub(crate) fn status(&self, id: &str) -> Value {
        self.get(&format!("/v1/runs/{id}"))
    }

    #[track_caller]
    pub(crate) fn ended(&self, id: &str) -> Value {
        self.get(&format!("/v1/runs/{id}?wait=300"))
    }

    pub(crate) fn stored(&self) -> u64 {
        self.get("/v1/account")["tenant"]["stored"].as_u64().unwrap()
    }
}

/// Does `work` on `count` threads that start together.
pub(crate) fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (start, work) = (&std::sync::Barrier::new(count), &work);
    std::thread::scope(|scope| {
        let begin = |number| {
            scope.spawn(move || {
                start.wait();
                work(number)
            })
        };
        (0..count).map(begin).collect::<Vec<_>>().into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}
