//! The JSON Schemas against the parsers, which list what they know when they meet what they do not.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};
use stipend::{Settings, Workflow};
use stipend_tests::{Project, root};

/// Too far from any name for an error to suggest just one.
const UNKNOWN: &str = "zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz";

struct Comparison {
    project: Project,
    schema: Value,
    parse: fn(&std::path::Path) -> Option<String>,
    /// The names that the parser knows, by the definition that should have them.
    met: Vec<(String, BTreeSet<String>)>,
}

impl Comparison {
    fn of(kind: &str, parse: fn(&std::path::Path) -> Option<String>) -> Self {
        let project = Project::new();
        let printed = project.stipend(&["schema", kind]).exits(0).stdout;
        assert_eq!(printed, fs::read_to_string(root().join(format!("docs/schema/{kind}.json"))).unwrap());
        let mut comparison = Self { project, schema: printed.parse().unwrap(), parse, met: Vec::new() };
        comparison.visit("#", &comparison.schema.clone(), &|value| value);
        comparison
    }

    /// `place` puts a value where `schema` applies in a file.
    fn visit(&mut self, name: &str, schema: &Value, place: &dyn Fn(Value) -> Value) {
        if let Some(reference) = schema["$ref"].as_str().filter(|name| self.met.iter().all(|(met, _)| met != name)) {
            return self.visit(reference, &self.schema.pointer(&reference[1..]).unwrap().clone(), place);
        }
        if let Some(properties) = schema["properties"].as_object() {
            assert_eq!(schema["additionalProperties"], false, "{name}");
            self.met.push((name.to_owned(), self.known(&place(json!({ UNKNOWN: 1 })))));
            for (key, property) in properties {
                assert!(property["description"].is_string(), "{name}: `{key}` has no description");
                if let Some(values) = property["enum"].as_array() {
                    let listed = values.iter().map(|value| value.as_str().unwrap().to_owned()).collect();
                    assert_eq!(self.known(&place(json!({ key: UNKNOWN }))), listed, "{name}: {key}");
                }
                self.visit(key, property, &|value| place(json!({ key: value })));
            }
        }
        for part in ["allOf", "anyOf"].iter().filter_map(|key| schema[key].as_array()).flatten() {
            self.visit(name, part, place);
        }
        if schema["additionalProperties"].is_object() {
            self.visit(name, &schema["additionalProperties"], &|value| place(json!({ "x": value })));
        }
        if schema["items"].is_object() {
            self.visit(name, &schema["items"], &|value| place(json!([value])));
        }
    }

    fn error(&self, file: &Value) -> Option<String> {
        self.project.write_toml("file.toml", file);
        (self.parse)(&self.project.path("file.toml"))
    }

    fn known(&self, file: &Value) -> BTreeSet<String> {
        let error = self.error(file).expect("an unknown name is refused");
        let list = error.lines().next().unwrap().split_once("expected ").expect(&error).1;
        list.trim_start_matches("one of ").split(", ").map(|name| name.trim_matches('`').to_owned()).collect()
    }

    fn keys(&self, definition: &str) -> BTreeSet<String> {
        self.schema.pointer(&definition[1..]).unwrap()["properties"].as_object().unwrap().keys().cloned().collect()
    }
}

#[test]
fn the_workflow_schema_has_the_parsers_keys() {
    let parse = |path: &std::path::Path| {
        Workflow::from_file(path).and_then(stipend::Plan::new).err().map(|error| error.to_string())
    };
    let comparison = Comparison::of("workflow", parse);
    // One parser reads tasks, candidates and tools, and what only another may have is refused afterwards.
    let shared = ["#/definitions/task", "#/definitions/candidate", "#/definitions/tool"];
    for (name, known) in &comparison.met {
        let definitions = if shared.contains(&&**name) { &shared[..] } else { &[&**name] };
        let listed = definitions.iter().flat_map(|definition| comparison.keys(definition)).collect();
        assert_eq!(*known, listed, "{name}");
    }
    assert_eq!(comparison.met.len(), 15);
}

#[test]
fn the_settings_schema_has_the_parsers_keys() {
    let comparison = Comparison::of("settings", |path| Settings::from_file(path).err().map(|error| error.to_string()));
    for (name, known) in &comparison.met {
        assert_eq!(*known, comparison.keys(name), "{name}");
    }
    assert_eq!(comparison.met.len(), 8);
}
