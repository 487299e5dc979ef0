//! The tests that need real agent programs, which are kept under `target/agent-clis`.

use std::fs;

use crate::{
    guests,
    shell::{Outcome, cargo, command, copy_from_root, run, target},
};

const TEST: [&str; 6] = ["test", "--workspace", "--test", "agents", "--locked", "--offline"];

pub(crate) fn test() -> Outcome {
    let folder = target().join("agent-clis");
    fs::create_dir_all(&folder)?;
    copy_from_root(&["tests/agent-clis/package.json", "tests/agent-clis/package-lock.json"], &folder)?;
    run(command("npm").args(["ci", "--no-audit", "--no-fund"]).current_dir(&folder))?;
    guests::build_with_host()?;
    run(cargo().args(&TEST[..5]).arg("--no-run"))?;

    // With only loopback, the programs can reach nothing but the gateway and the mock.
    let mut apart = command("unshare");
    apart.args(["--net", "--map-root-user", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]);
    run(apart.arg(cargo().get_program()).args(TEST).args(["clis::", "--", "--ignored"]))
}
