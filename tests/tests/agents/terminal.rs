//! What happens on a real terminal, which `script` provides.

use std::{
    fs::File,
    io::Write,
    process::{Child, Stdio},
};

use serde_json::json;
use stipend_tests::until;

use crate::support::*;

struct Terminal<'a> {
    rig: &'a Rig,
    child: Child,
    /// How much of the screen has been expected.
    seen: usize,
}

impl<'a> Terminal<'a> {
    fn run(rig: &'a Rig, line: &str) -> Self {
        let mut script = rig.program("script");
        script.args(["--quiet", "--return", "--flush", "--command", line, "/dev/null"]).env("SHELL", "/bin/sh");
        let child = script.stdin(Stdio::piped()).stdout(File::create(rig.path("screen")).unwrap()).spawn().unwrap();
        Self { rig, child, seen: 0 }
    }

    /// Waits for `text` to appear, and then types `keys`.
    #[track_caller]
    fn at(mut self, text: &str, keys: &str) -> Self {
        let found = || Some(self.seen + self.rig.read("screen").get(self.seen..)?.find(text)? + text.len());
        until(|| found().is_some());
        self.seen = found().unwrap();
        self.child.stdin.as_mut().unwrap().write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn exits(mut self, code: i32) {
        until(|| self.child.try_wait().unwrap().is_some());
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.rig.read("screen"));
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

#[test]
fn questions_are_put_to_the_person_at_once() {
    let rig = Rig::new(json!([ask("Which city?\u{1b}]0;title\u{7}")]));
    rig.write_toml("r.toml", &solo(json!({ "interactive": true }), json!({ "approval": "Start?" })));
    let terminal = Terminal::run(&rig, r#"exec "$STIPEND" run r.toml --id r"#);
    terminal.at("Start?", "").at("Approve?", "what\n").at("Approve?", "y\n").at("Your answer", "Oslo\n").exits(0);
    assert_eq!(rig.last_words(), ["Go.", "Oslo"]);
    assert_has(&rig.status("r"), json!({ "resumes": 0, "usage": { "attempts": 2 } }));
    assert!(!rig.read("screen").contains("\u{1b}]0;"));
}

#[test]
fn enter_or_ctrl_c_leaves_the_run_paused() {
    for keys in ["\n", "\u{3}"] {
        let rig = Rig::new(json!([]));
        rig.write_toml("r.toml", &solo(json!({}), json!({ "approval": true })));
        Terminal::run(&rig, r#"exec "$STIPEND" run r.toml --id r"#).at("Approve?", keys).exits(4);
        assert_has(&rig.status("r"), json!({ "status": "paused" }));
    }
}

#[test]
fn exec_lends_the_terminal_and_takes_it_back_as_it_was() {
    let rig = Rig::new(json!([]));
    rig.write(
        "child.sh",
        r#"test -t 0 && test -t 1 && echo name? && read -r name && echo "hello $name"; stty raw -echo; exit 7"#,
    );
    let line = r#"before=$(stty -g); "$STIPEND" exec --budget cost=none -- sh child.sh; echo "code $?"
        test "$before" = "$(stty -g)" && echo again? && read -r word && exit "$word""#;
    Terminal::run(&rig, line).at("name?", "Ada\n").at("hello Ada", "").at("code 7", "").at("again?", "9\n").exits(9);
}

#[test]
fn ctrl_c_and_ctrl_z_go_to_the_command() {
    let rig = Rig::new(json!([]));
    rig.write(
        "child.sh",
        "trap 'exit 5' INT; echo ready; read -r word; echo \"got $word\"; while :; do sleep 0.05; done",
    );
    Terminal::run(&rig, "exec bash --norc -i")
        .at("", "\"$STIPEND\" exec --budget cost=none -- sh child.sh\n")
        .at("ready", "\u{1a}")
        .at("Stopped", "bg; wait %1; echo waited-$?\n")
        .at("waited-1", "fg; exit $?\nthis\n")
        .at("got this", "\u{3}")
        .exits(5);
}
