//! The tests that need real agent programs, which are kept under `target/agent-clis`.

use std::{env, fs};

use crate::{
    guests,
    shell::{Outcome, cargo, command, root, run, target},
};

const TEST: [&str; 6] = ["test", "--workspace", "--test", "agents", "--locked", "--offline"];

pub(crate) fn test() -> Outcome {
    let folder = target().join("agent-clis");
    fs::create_dir_all(&folder)?;
    for file in ["package.json", "package-lock.json"] {
        fs::copy(root().join("tests/agent-clis").join(file), folder.join(file))?;
    }
    run(command("npm").args(["ci", "--no-audit", "--no-fund"]).current_dir(&folder))?;
    guests::build()?;
    run(cargo().args(["build", "--workspace", "--locked"]))?;
    run(cargo().args(&TEST[..5]).arg("--no-run"))?;

    // With only loopback, the programs can reach nothing but the gateway and the mock.
    let mut apart = command("unshare");
    apart.args(["--net", "--map-root-user", "sh", "-c", r#"ip link set lo up && exec "$@""#, "sh"]);
    run(apart.arg(env::var_os("CARGO").unwrap_or_else(|| "cargo".into())).args(TEST).args([
        "clis::",
        "--",
        "--ignored",
    ]))
}
