//! Every example, by the commands in its README. Only the mock's port differs.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use stipend::Money;
use stipend_tests::{Outcome, Project, Running, program, root};

use crate::support::*;

const README_ADDRESS: &str = "127.0.0.1:8099";

/// `stipend mock`, as a process.
struct Server(Child, String);

impl Server {
    fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next();
        let mut server = Self(child, String::new());
        server.1 = url.unwrap().unwrap().replace("http://", "");
        server
    }

    fn bill(&self) -> Value {
        let (mut connection, mut reply) = (TcpStream::connect(&self.1).unwrap(), String::new());
        connection
            .write_all(b"GET /bill HTTP/1.0\r\n\r\n")
            .and_then(|()| connection.read_to_string(&mut reply))
            .unwrap();
        reply.split_once("\r\n\r\n").unwrap().1.parse().unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A copy of an example, after its README's `stipend` commands.
struct Followed {
    project: Project,
    server: Option<Server>,
    outcomes: Vec<Outcome>,
}

impl Followed {
    /// Each command must exit with 0, or with 3 if its comment says so.
    fn readme_of(name: &str) -> Self {
        let (project, folder) = (Project::new(), format!("examples/{name}"));
        for file in fs::read_dir(root().join(&folder)).unwrap().map(Result::unwrap).filter(|file| file.path().is_file())
        {
            project.write(&format!("{folder}/{}", file.file_name().display()), fs::read(file.path()).unwrap());
        }
        let read = |file: &str| fs::read_to_string(project.path(&folder).join(file)).unwrap();
        let (mut server, mut outcomes) = (None, Vec::new());
        for line in read("README.md").lines().filter_map(|line| line.strip_prefix("stipend ")) {
            let (command, comment) = line.split_once('#').unwrap_or((line, ""));
            let arguments: Vec<_> =
                command.split_whitespace().map(|word| if word == "8099" { "0" } else { word }).collect();
            if arguments[0] == "mock" {
                let Server(_, address) = server.insert(Server::start(project.command(&arguments)));
                project
                    .write(&format!("{folder}/settings.toml"), read("settings.toml").replace(README_ADDRESS, address));
            } else {
                outcomes.push(project.stipend(&arguments).exits(if comment.contains("exit 3") { 3 } else { 0 }));
            }
        }
        Self { project, server, outcomes }
    }

    /// The result of the run that the first command started.
    fn result(&self) -> Value {
        self.project.status(self.outcomes[0].stderr.lines().find_map(|line| line.strip_prefix("run ")).unwrap())
    }

    fn billed(&self) -> Money {
        self.server.as_ref().unwrap().bill()["cost"].as_str().unwrap().parse().unwrap()
    }
}

#[test]
fn no_example_is_without_a_test() {
    let tests = concat!(include_str!("examples.rs"), include_str!("../agents/examples.rs"));
    let examples = fs::read_dir(root().join("examples")).unwrap();
    for example in examples.map(Result::unwrap).filter(|entry| entry.path().join("README.md").exists()) {
        let name = example.file_name().into_string().unwrap().replace('-', "_");
        // That one needs other languages' toolchains, so it is among their tests.
        assert!(name == "polyglot" || tests.contains(&format!("\nfn {name}() {{")), "{name}");
    }
}

#[test]
fn batch() {
    let followed = Followed::readme_of("batch");
    let table = &followed.outcomes[1].stdout;
    let teams: Vec<_> = table.lines().map(|row| row.split(',').nth(1).unwrap()).collect();
    assert_eq!(teams, ["team", "billing", "engineering", "support", "billing", "engineering", "support"]);
    assert_says(table, &[r#"T-4,billing,"Please put ""PO 4471"" on our invoice""#]);
}

#[test]
fn cap() {
    let followed = Followed::readme_of("cap");
    assert_eq!(cost(&followed.result()["usage"]), followed.billed());
    assert!((Money::from_cents(4)..=Money::from_cents(5)).contains(&followed.billed()));
}

#[test]
fn embed() {
    let mut command = Command::new(program("embed"));
    command.current_dir(root());
    assert_says(&Running::spawn(command).wait().exits(0).stdout, &["cancelled: 2 attempts, 5 output tokens"]);
}

#[test]
fn meter() {
    let usage = json!({ "attempts": 1, "tokens": { "input": 10, "output": 5 } });
    assert_has(&Followed::readme_of("meter").result()["usage"], usage);
}

#[test]
fn race() {
    let task = &Followed::readme_of("race").result()["tasks"]["headline"];
    assert_eq!(column(&task["candidates"], "status"), ["rejected", "rejected", "winner"]);
    assert_eq!(column(&task["candidates"], "feedback"), ["use at most 8 words", "", ""]);
}

#[test]
fn resume() {
    let followed = Followed::readme_of("resume");
    let spent = [400, 0, 200].map(|output| json!({ "usage": { "tokens": { "output": output } } }));
    assert_has(&followed.result(), json!({ "invocations": spent, "usage": { "attempts": 7 } }));
    assert_says(&followed.outcomes[3].stdout, &["Chapter 1", "Chapter 6"]);
}

#[test]
fn review() {
    let task = json!({ "output": "The council approves a new bridge for cyclists", "usage": { "attempts": 2 } });
    assert_has(&Followed::readme_of("review").result()["tasks"]["headline"], task);
}

#[test]
fn runaway() {
    assert_has(&Followed::readme_of("runaway").result()["errors"], json!([{ "dimension": "cpu", "limit": 500 }]));
}

#[test]
fn summarize() {
    let followed = Followed::readme_of("summarize");
    let result = followed.result();
    assert_eq!(result["tasks"]["summarize"]["output"]["usage"]["output"], result["usage"]["tokens"]["output"]);
    assert!(cost(&result["usage"]) == followed.billed() && followed.billed() > Money::ZERO);
}

#[test]
fn summary() {
    assert_has(&Followed::readme_of("summary").result()["usage"]["tokens"], json!({ "input": 120, "output": 30 }));
}

#[test]
fn tokens() {
    let result = Followed::readme_of("tokens").result();
    assert_eq!(result["tasks"]["total"]["output"]["tokens"], result["usage"]["tokens"]["input"]);
}
