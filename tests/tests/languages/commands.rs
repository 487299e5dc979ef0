//! From an empty folder to a running task.

use std::fs;

use serde_json::json;

use crate::workshop::{Workshop, assert_contains, finish, result};

in_every_language!(new_build_run_and_test, a_missing_tool_is_named_with_its_remedy);

fn new_build_run_and_test(language: &str) {
    let workshop = Workshop::new();
    workshop.stipend(&["new", "hello", "--lang", language]);
    workshop.stipend(&["build", "hello"]);
    let run = result(&mut workshop.command(&["run", "hello", "--json"]), 0);
    assert_eq!(run["tasks"]["greet"]["output"], json!({ "greeting": "Hello, world!" }));
    assert_eq!([&run["usage"]["tokens"]["input"], &run["usage"]["tokens"]["output"]], [10, 5]);

    workshop.stipend(&["test", "hello"]);
    let cases = fs::read_to_string(workshop.path("hello/cases.toml")).unwrap();
    workshop.write("hello/cases.toml", cases.replace("Hello", "Goodbye"));
    finish(&mut workshop.command(&["test", "hello"]), 1);

    // With no tool within reach, a build can only succeed by doing nothing.
    finish(workshop.command(&["build", "hello"]).env("PATH", ""), 0);
    let warnings = || finish(&mut workshop.command(&["run", "hello", "--json"]), 0).stderr;
    workshop.write("hello/result.json", run.to_string());
    assert!(!warnings().contains("stipend build"));
    let extension = match language {
        "rust" => "rs",
        "python" => "py",
        other => other,
    };
    workshop.write(&format!("hello/more.{extension}"), "");
    assert_contains(&warnings(), "stipend build");
    assert_contains(&finish(&mut workshop.command(&["inspect", "hello"]), 0).stderr, "stipend build");
}

fn a_missing_tool_is_named_with_its_remedy(language: &str) {
    let workshop = Workshop::new();
    workshop.stipend(&["new", "hello", "--lang", language]);
    let mut build = workshop.command(&["build", "hello"]);
    build.env("PATH", workshop.path("empty")).env_remove("WASI_SDK_PATH").env("STIPEND_CACHE", workshop.path("cache"));
    let remedy = match language {
        "rust" => "rustup",
        "python" => "python3-pip",
        "js" | "ts" => "nodejs.org",
        "go" => "go.dev",
        _ => "apt-get install clang",
    };
    assert_contains(&finish(&mut build, 2).stderr, remedy);
}
