//! Components that keep the compiler busy. It must not outlive whoever waits for it.

use rustix::process::Signal;
use serde_json::json;
use stipend::{Component, Host};
use stipend_tests::{Project, assert_says, binary, digest_of, until};

use crate::{
    forge,
    process::{compilers, is_compiler, peak_mib},
    stage::{begin_request, upload},
};

fn until_compiling(parent: u32) -> u32 {
    let mut found = None;
    until(|| {
        found = compilers(parent).pop();
        found.is_some()
    });
    found.unwrap()
}

#[test]
fn an_upload_compiles_no_longer_than_its_tenants_time() {
    let project = Project::new();
    let (hasty, neighbour) = (project.tenant("hasty", &["--time", "1s"]), project.tenant("neighbour", &[]));
    let server = project.serve(&[]);
    for bytes in [forge::slow_to_compile(), forge::doubling(40)] {
        assert_says(&upload(&server, &hasty, &bytes).refused(400, "invalid"), &["took more than 1s"]);
        until(|| compilers(server.process.id()).is_empty());
    }
    assert_eq!(server.get(&hasty, "/v1/components"), json!([]));
    upload(&server, &neighbour, &forge::doing("")).json(201);
    assert!(peak_mib(server.process.id()).unwrap() < 256);
}

#[test]
fn a_tenant_has_one_compiler_which_ends_when_its_client_hangs_up() {
    let (project, bytes) = (Project::new(), forge::slow_to_compile());
    let (hostile, neighbour) = (project.tenant("hostile", &[]), project.tenant("neighbour", &[]));
    let (server, line) = (project.serve(&[]), format!("PUT /v1/components/{}", digest_of(&bytes)));
    let start = |body: &[u8]| begin_request(&server, &hostile, &line, body, bytes.len());
    let first = start(&bytes);
    let compiler = until_compiling(server.process.id());
    let second = std::thread::scope(|scope| {
        let second = scope.spawn(|| start(&bytes));
        upload(&server, &neighbour, &forge::doing("")).json(201);
        assert_eq!(compilers(server.process.id()), [compiler]);
        drop(first);
        second.join().unwrap()
    });
    until(|| !is_compiler(compiler));
    let compiler = until_compiling(server.process.id());
    drop(second);
    until(|| !is_compiler(compiler));
    assert_eq!(server.get(&hostile, "/v1/components"), json!([]));
}

#[test]
fn the_compiler_ends_with_the_command() {
    let project = Project::new();
    project.write("slow.wasm", forge::slow_to_compile());
    for signal in [Signal::INT, Signal::KILL] {
        let running = project.launch("r", &json!({ "tasks": { "t": { "component": "slow.wasm" } } }), &[]);
        let compiler = until_compiling(running.id());
        running.signal(signal);
        assert_ne!(running.wait().code, Some(0));
        until(|| !is_compiler(compiler));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_compiler_ends_with_the_librarys_future() {
    let (host, slow) =
        (Host::builder().compiler(binary()).build().unwrap(), Component::new("slow", forge::slow_to_compile()));
    let inspecting = tokio::spawn(async move { host.inspect(&slow).await });
    let compiler = until_compiling(std::process::id());
    inspecting.abort();
    assert!(inspecting.await.unwrap_err().is_cancelled());
    until(|| !is_compiler(compiler));
}

#[test]
#[ignore = "takes 4 GiB"]
fn a_component_that_exhausts_the_compilers_memory_is_refused() {
    let project = Project::new();
    project.write("huge.wasm", forge::sparse(400));
    let workflow = json!({ "tasks": { "t": { "component": "huge.wasm" } } });
    project.run("r", &workflow, &[]).refused(&["huge.wasm", "the compiler ended early"]);
}
