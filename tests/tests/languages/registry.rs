//! `stipend push` and `oci://` components, against a real registry on loopback.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::{fs, thread};

use serde_json::{Value, json};

use crate::workshop::{Workshop, assert_contains, component, finish, result};

/// The user `author` with the password `open-sesame`, for the registry and for its clients.
const HTPASSWD: &str = "author:$2y$04$sSBf/Jpz/fxb/AI1z59RE.dCLWEArDwJkYJ67vY7JxwEtsbDZMaiq";
const BASE64_LOGIN: &str = "YXV0aG9yOm9wZW4tc2VzYW1l";

struct Registry {
    process: Child,
    host: String,
    storage: PathBuf,
}

impl Registry {
    fn start(workshop: &Workshop, needs_login: bool) -> Self {
        let storage = workshop.path("registry");
        let mut config = json!({
            "version": "0.1",
            "storage": { "filesystem": { "rootdirectory": storage } },
            "http": { "addr": "127.0.0.1:0" },
        });
        if needs_login {
            workshop.write("htpasswd", HTPASSWD);
            config["auth"] = json!({ "htpasswd": { "realm": "test", "path": workshop.path("htpasswd") } });
        }
        workshop.write("registry.yml", config.to_string());
        let mut command = Command::new("docker-registry");
        command.arg("serve").arg(workshop.path("registry.yml")).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut process = command.spawn().expect("`.ci/toolchains` installs docker-registry");
        let mut log = BufReader::new(process.stderr.take().unwrap());
        let address = |line: String| Some(line.split_once("listening on ")?.1.split_once('"')?.0.to_owned());
        let host = log.by_ref().lines().find_map(|line| address(line.unwrap())).unwrap();
        thread::spawn(move || io::copy(&mut log, &mut io::sink()));
        Self { process, host, storage }
    }

    fn reference(&self, tag: &str) -> String {
        format!("oci://{}/acme/guest:{tag}", self.host)
    }

    /// Where the registry keeps what `digest` names. A pinned reference serves as well.
    fn blob(&self, digest: &str) -> PathBuf {
        let hex = digest.rsplit_once(':').unwrap().1;
        self.storage.join(format!("docker/registry/v2/blobs/sha256/{}/{hex}/data", &hex[..2]))
    }

    fn json(&self, digest: &str) -> Value {
        serde_json::from_slice(&fs::read(self.blob(digest)).unwrap()).unwrap()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

fn guest(language: &str) -> String {
    component(&format!("tests/languages/{language}")).to_str().unwrap().into()
}

/// Returns the pinned reference.
fn push(workshop: &Workshop, language: &str, reference: &str) -> String {
    workshop.stipend(&["push", &guest(language), reference]).trim().into()
}

/// Runs the guest at `reference`, with a cache that no other test has filled.
fn run(workshop: &Workshop, reference: &str) -> Command {
    let task = json!({ "component": reference, "input": { "action": "echo", "value": "pulled" } });
    let mut command = workshop.start(&json!({ "tasks": { "only": task } }));
    command.env("STIPEND_CACHE", workshop.path("cache"));
    command
}

#[track_caller]
fn assert_runs(command: &mut Command) {
    assert_eq!(result(command, 0)["tasks"]["only"]["output"], "pulled");
}

#[track_caller]
fn assert_refused(command: &mut Command, cause: &str) {
    finish(command, 2).refused(&[cause]);
}

#[test]
fn a_pushed_component_has_the_standard_layout() {
    let workshop = Workshop::new();
    let registry = Registry::start(&workshop, false);
    // Large enough to go up in several chunks.
    let pinned = push(&workshop, "go", &registry.reference("1"));
    assert_contains(&pinned, &format!("oci://{}/acme/guest@sha256:", registry.host));
    assert_eq!(push(&workshop, "go", &registry.reference("2")), pinned);

    let manifest = registry.json(&pinned);
    let layer = &manifest["layers"][0];
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(layer["mediaType"], "application/wasm");
    assert!(fs::read(registry.blob(layer["digest"].as_str().unwrap())).unwrap() == fs::read(guest("go")).unwrap());
    let config = registry.json(manifest["config"]["digest"].as_str().unwrap());
    assert_eq!([&config["architecture"], &config["os"]], ["wasm", "wasip2"]);
    assert_eq!(config["layerDigests"], json!([layer["digest"]]));
    assert_eq!(config["component"]["exports"], json!(["stipend:task/handler@0.1.0"]));
}

#[test]
fn a_digest_outlives_its_tag_and_its_registry() {
    let workshop = Workshop::new();
    let registry = Registry::start(&workshop, false);
    let tagged = registry.reference("1");
    assert_refused(&mut run(&workshop, &tagged), "push it first");
    let pinned = push(&workshop, "c", &tagged);
    assert_runs(run(&workshop, &tagged).args(["--id", "first"]));

    workshop.write("empty.wasm", "\0asm\u{d}\0\u{1}\0");
    workshop.stipend(&["push", "empty.wasm", &tagged]);
    assert_refused(&mut run(&workshop, &tagged), "stipend:task/handler");

    drop(registry);
    assert_refused(&mut run(&workshop, &tagged), "no answer from");
    assert_runs(&mut run(&workshop, &pinned));
    assert_runs(&mut workshop.command(&["resume", "first", "--redo", "only", "--json"]));
}

#[test]
fn bytes_that_differ_from_their_digest_are_never_run() {
    let workshop = Workshop::new();
    let registry = Registry::start(&workshop, false);
    let pinned = push(&workshop, "c", &registry.reference("1"));
    let layer = registry.blob(registry.json(&pinned)["layers"][0]["digest"].as_str().unwrap());
    let manifest = registry.blob(&pinned);
    let [good_layer, good_manifest] = [&layer, &manifest].map(|path| fs::read(path).unwrap());

    for (path, good, bad, cause) in [
        (&layer, &good_layer, good_layer.to_ascii_uppercase(), "does not match its digest"),
        (&layer, &good_layer, good_layer.repeat(2), "more bytes than"),
        (&manifest, &good_manifest, [&good_manifest[..], b" "].concat(), "does not match its digest"),
    ] {
        fs::write(path, bad).unwrap();
        assert_refused(&mut run(&workshop, &pinned), cause);
        fs::write(path, good).unwrap();
    }

    assert_runs(&mut run(&workshop, &pinned));
    let cached = fs::read_dir(workshop.path("cache/oci")).unwrap().map(|entry| entry.unwrap().path());
    let cached = cached.max_by_key(|path| path.metadata().unwrap().len()).unwrap();
    fs::write(&cached, "damaged").unwrap();
    assert_runs(&mut run(&workshop, &pinned));
    assert!(fs::read(cached).unwrap() == good_layer);
}

#[test]
fn logins_come_from_docker_its_helpers_and_podman() {
    let workshop = Workshop::new();
    let registry = Registry::start(&workshop, true);
    let (host, tagged) = (&*registry.host, registry.reference("1"));
    let stored = |login| json!({ "auths": { host: { "auth": login } } }).to_string();

    assert_refused(&mut workshop.command(&["push", &guest("c"), &tagged]), &format!("docker login {host}"));
    workshop.write("docker/config.json", stored(BASE64_LOGIN));
    push(&workshop, "c", &tagged);
    assert_runs(&mut run(&workshop, &tagged));

    // `author:wrong`
    workshop.write("docker/config.json", stored("YXV0aG9yOndyb25n"));
    assert_refused(&mut run(&workshop, &tagged), "the stored login is wrong");

    let helper = "bin/docker-credential-test";
    workshop.write(helper, "#!/bin/sh\nread -r _\necho '{\"Username\": \"author\", \"Secret\": \"open-sesame\"}'\n");
    fs::set_permissions(workshop.path(helper), fs::Permissions::from_mode(0o755)).unwrap();
    workshop.write("docker/config.json", json!({ "credHelpers": { host: "test" } }).to_string());
    assert_runs(run(&workshop, &tagged).env("PATH", workshop.path("bin")));

    workshop.write("docker/config.json", "{}");
    assert_refused(&mut run(&workshop, &tagged), "no login for it");
    workshop.write("podman.json", stored(BASE64_LOGIN));
    assert_runs(&mut run(&workshop, &tagged));
}
