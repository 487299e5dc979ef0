//! Requests from each SDK, through the host.

use std::net::SocketAddr;

use serde_json::{Value, json};
use stipend_mock::{Mock, Reply, Script};

use crate::echo;
use crate::workshop::{Workshop, assert_contains, component, result, single};

in_every_language!(a_large_request_and_its_reply_arrive_whole, a_provider_is_metered_and_other_origins_are_denied);
in_languages!([rust, python, js, ts, go]: requests_overlap);

/// The output for `input`, of a task that may reach `server`.
fn output_with(server: SocketAddr, language: &str, input: &Value) -> Value {
    let workshop = Workshop::new();
    workshop.write_toml("settings.toml", &json!({ "egress": { "private": [server.to_string()] } }));
    workshop.write("input.json", input.to_string());
    let workflow = json!({ "tasks": { "only": {
        "component": component(&format!("tests/languages/{language}")),
        "input_from": "input",
        "allow": [format!("http://{server}")],
        "timeout": "2m",
    } } });
    result(workshop.start(&workflow).args(["--input", "input.json"]), 0)["tasks"]["only"]["output"].take()
}

fn parsed(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}

fn a_large_request_and_its_reply_arrive_whole(language: &str) {
    let server = echo::serve(1);
    let body: String = (0..50_000).map(|number| format!("é{number}")).collect();
    let url = format!("http://{server}/a%20b?c=d#fragment");
    let input = json!({ "action": "http", "method": "PUT", "url": url, "headers": { "X-Trace": "7" }, "body": body });
    let output = output_with(server, language, &input);
    assert_eq!(output["error"], Value::Null);
    assert_eq!((&output["status"], &output["content_type"]), (&json!(418), &json!("application/json")));
    let seen = parsed(&output["body"]);
    assert_eq!([&seen["line"], &seen["headers"]["x-trace"]], ["PUT /a%20b?c=d HTTP/1.1", "7"]);
    assert!(seen["body"] == body);
}

fn requests_overlap(language: &str) {
    let server = echo::serve(3);
    let urls = ["a", "b", "c"].map(|path| format!("http://{server}/{path}"));
    let output = output_with(server, language, &json!({ "action": "overlap", "urls": urls }));
    let lines: Vec<_> = output.as_array().unwrap().iter().map(|body| parsed(body)["line"].take()).collect();
    assert_eq!(lines, ["GET /a HTTP/1.1", "GET /b HTTP/1.1", "GET /c HTTP/1.1"]);
}

fn a_provider_is_metered_and_other_origins_are_denied(language: &str) {
    let [provider, other] = [(); 2].map(|()| Mock::start_blocking(Script::always(Reply::text("Paris.").tokens(12, 3))));
    let workshop = Workshop::new();
    workshop
        .write_toml("settings.toml", &json!({ "providers": { "mock": { "api": "openai", "url": provider.url() } } }));
    let ask = |server: &Mock| {
        let body = json!({ "model": "m", "max_tokens": 9, "messages": [{ "role": "user", "content": "Capital?" }] });
        let input = json!({
            "action": "http", "method": "POST", "url": format!("{}/v1/chat/completions", server.url()),
            "headers": { "content-type": "application/json" }, "body": body.to_string(),
        });
        workshop.run(&single(language, input, json!({ "providers": ["mock"], "budget": { "output": 100 } })), 0)
    };

    let run = ask(&provider);
    assert_contains(run["tasks"]["only"]["output"]["body"].as_str().unwrap(), "Paris.");
    assert_eq!([&run["usage"]["tokens"]["input"], &run["usage"]["tokens"]["output"]], [12, 3]);

    assert!(ask(&other)["tasks"]["only"]["output"]["error"].is_string());
    assert!(other.calls().is_empty());
}
