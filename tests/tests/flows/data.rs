//! `--input` in each format as people save it, and `stipend output`.

use std::fs::File;

use serde_json::{Value, json};
use stipend_tests::{Outcome, Project, Running};

use crate::support::*;

/// Runs a task that echoes `contents`, given as a file called `name`, or on stdin for `-`.
fn echo(project: &Project, name: &str, contents: impl AsRef<[u8]>) -> Outcome {
    project.write(name, contents);
    project.write_toml("echo.toml", &solo(json!({ "input_from": "input" })));
    let mut command = project.command(&["run", "echo.toml", "--input", name, "--json"]);
    command.stdin(File::open(project.path(name)).unwrap());
    Running::spawn(command).wait()
}

fn read(project: &Project, name: &str, contents: impl AsRef<[u8]>) -> Value {
    echo(project, name, contents).json(0)["tasks"]["t"]["output"].take()
}

#[test]
fn every_format_is_read_from_a_file_and_from_stdin() {
    let project = Project::new();
    for (name, contents, value) in [
        ("a.json", "\u{feff}{\r\n \"n\": 1\r\n}\r\n", json!({ "n": 1 })),
        ("a.JSONL", "{\"n\": 1}\r\n\r\n[2]", json!([{ "n": 1 }, [2]])),
        (
            "a.toml",
            "# note\r\nday = 2027-01-02\r\ntext = '''a\r\nb'''\r\n",
            json!({ "day": "2027-01-02", "text": "a\nb" }),
        ),
        ("a.csv", "n,text\n007,\"a, b\"\n", json!([{ "n": "007", "text": "a, b" }])),
        ("a.tsv", "text\nx\ny\n", json!([{ "text": "x" }, { "text": "y" }])),
        ("b.csv", "n,text\n", json!([])),
    ] {
        assert_eq!(read(&project, name, contents), value, "{name}");
        assert_eq!(read(&project, "-", contents), value, "{name} on stdin");
    }
    assert_eq!(read(&project, "one.jsonl", "{}\n"), json!([{}]));
}

#[test]
fn a_table_is_the_same_however_it_was_saved() {
    let (project, rows) =
        (Project::new(), json!([{ "id": "1", "name": "Zoë", "sum": "2,5" }, { "id": "2", "name": "Al", "sum": "" }]));
    for text in [
        "\u{feff}id,name,sum\r\n1,Zoë,\"2,5\"\r\n2,Al,\r\n",
        "id;name;sum\r1;Zoë;2,5\r2;Al;",
        "id\tname\tsum\n1\tZoë\t2,5\n\n2\tAl\n\t\t\n",
        "sep=;\nid;name;sum;;\n1;Zoë;2,5;;\n2;Al;;;\n",
        "Sales;;\n;;\nid;name;sum\n1;Zoë;2,5\n2;Al;\n",
        "# Exported today\nid;name;sum\n1;Zoë;2,5\n2;Al;\n",
        "id; name; sum\n1; Zoë; 2,5\n2; Al; \n",
    ] {
        assert_eq!(read(&project, "a.csv", text), rows, "{text:?}");
    }
    let utf16 = "\u{feff}id\tname\tsum\r\n1\tZoë\t2,5\r\n2\tAl\t\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    assert_eq!(read(&project, "a.txt", utf16.collect::<Vec<_>>()), rows);
    assert_eq!(read(&project, "a.csv", "a,b\n1, 2\n"), json!([{ "a": "1", "b": " 2" }]));
}

#[test]
fn a_faulty_or_ambiguous_input_is_refused_with_its_line() {
    let project = Project::new();
    for (name, contents, words) in [
        ("a.csv", "a,b\n1,2\n3,4,5\n", ["a.csv:3", "column 3"]),
        ("a.csv", "a,b\n1,\"2\n3,4\n", ["a.csv:2", "never closed"]),
        ("a.csv", "a,a\n1,2\n", ["a.csv:1", "two columns"]),
        ("a.csv", "text\nHi, Al, sit\nWell, no, thanks\n", ["a.csv:1", "a title or the header"]),
        ("a.csv", "```csv\na,b,c\n1,2,3\n```\n", ["a.csv:1", "Markdown"]),
        ("a.csv", "", ["a.csv:1", "empty"]),
        ("a.jsonl", "1\n\n{\n", ["a.jsonl:3", "not JSON"]),
        ("a.json", "{\n\"a\": 1,\n}", ["a.json", "line 3"]),
        ("a.json", &"[".repeat(100_000), ["a.json", "not JSON"]),
        ("a.json", &format!("{}{}", "[".repeat(121), "]".repeat(121)), ["a.json: lists and objects", "120 deep"]),
        ("a.toml", "a = 1\nb = nan\n", ["a.toml", "JSON has no"]),
        ("a.yaml", "a: 1\nb: 2\n", ["a.yaml", "--input-format"]),
        ("-", "a = 1\nb = \n", ["standard input", "--input-format"]),
        ("-", "hello\n", ["standard input", "--input-format"]),
    ] {
        echo(&project, name, contents).refused(&words);
    }
    echo(&project, "a.csv", b"name\nZo\xeb\n").refused(&["line 2", "UTF-8"]);
}

#[test]
fn a_workflow_saved_on_windows_is_the_same_workflow() {
    let (project, text) = (Project::new(), "[tasks.t]\ncomponent = 'puppet.wasm'\ninput = \"\"\"\na\nb\"\"\"\n");
    for saved in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text.to_owned()] {
        project.write("w.toml", saved);
        assert_eq!(project.stipend(&["run", "w.toml", "--id", "r", "--json"]).json(0)["tasks"]["t"]["output"], "a\nb");
    }
}

#[test]
fn output_is_json_a_line_for_each_element_or_a_table_of_text() {
    let project = Project::new();
    let rows = json!([{ "a": "=1+1", "n": -5 }, { "a": "x,\"y\"\nz", "@b": [1] }, ["trap"], { "a": " -2", "n": true }]);
    let tasks = json!({
        "rows": puppet(json!({ "each": rows, "max_failures": 1 })),
        "one": puppet(json!({ "input": "+text" })),
        "never": puppet(json!({ "when": "false" })),
    });
    project.run("r", &json!({ "tasks": tasks }), &[]).exits(0);
    let output = |arguments: &[&str]| project.stipend(&[&["output", "r"], arguments].concat());
    assert_eq!(output(&["rows", "--csv"]).stdout, "a,n,'@b\n'=1+1,-5,\n\"x,\"\"y\"\"\nz\",,[1]\n,,\n' -2,true,\n");
    let lines: Vec<Value> = output(&["rows", "--jsonl"]).stdout.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(json!(lines), json!([rows[0], rows[1], null, rows[3]]));
    assert_eq!((output(&["rows"]).json(0), output(&["rows[1]"]).json(0)), (json!(lines), rows[1].clone()));
    assert_eq!(
        [output(&["one", "--jsonl"]).stdout, output(&["one", "--csv"]).stdout],
        ["\"+text\"\n", "value\n'+text\n"]
    );
    output(&["never"]).refused(&["skipped"]);
    output(&["rosw"]).refused(&["did you mean `rows`"]);
}
