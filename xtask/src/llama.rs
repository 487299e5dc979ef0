//! The tests that need a real model: SmolLM2 behind llama-server, both kept under `target/llama`.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use crate::{
    guests,
    server::{Server, get},
    shell::{Outcome, cargo, command, run, target, virtual_environment},
};

const PACKAGE: &str = "llama.cpp=9222=cpu*";
const LONGEST_START: Duration = Duration::from_mins(5);

pub(crate) fn test() -> Outcome {
    let folder = target().join("llama");
    fs::create_dir_all(&folder)?;
    let (program, model) = (install_server(&folder)?, convert_model(&folder)?);
    guests::build_with_host()?;

    let address = TcpListener::bind("127.0.0.1:0")?.local_addr()?;
    let (url, log) = (format!("http://{address}"), folder.join("server.log"));
    let mut server = command(program);
    server.arg("--model").arg(model).args(["--port", &address.port().to_string()]);
    server.args(["--host", "127.0.0.1", "--alias", "smollm2", "--metrics", "--offline"]);
    server.args(["--ctx-size", "4096", "--parallel", "2", "--threads", "1", "--temp", "0"]);
    let output = File::create(&log)?;
    let mut server = Server(server.stdout(output.try_clone()?).stderr(output).spawn()?);
    let began = Instant::now();
    while !get(&url, "/health").is_ok_and(|health| health.contains(r#""ok""#)) {
        if server.0.try_wait()?.is_some() || began.elapsed() > LONGEST_START {
            return Err(format!("llama-server did not start: see {}", log.display()).into());
        }
        thread::sleep(Duration::from_millis(100));
    }
    // One at a time, since the server's counters do not tell its clients apart.
    let arguments = "test --workspace --tests --locked --no-fail-fast llama -- --ignored --test-threads=1 --nocapture";
    run(cargo().args(arguments.split(' ')).env("STIPEND_LLAMA_URL", url))
}

fn install_server(folder: &Path) -> Outcome<PathBuf> {
    let prefix = folder.join("env");
    let program = prefix.join("bin/llama-server");
    if !program.exists() {
        let arguments = ["create", "--yes", "--override-channels", "--channel", "conda-forge", PACKAGE, "--prefix"];
        run(command("micromamba").args(arguments).arg(prefix)).map_err(|error| {
            format!("{error}. llama-server is installed with micromamba: https://mamba.readthedocs.io")
        })?;
    }
    Ok(program)
}

fn convert_model(folder: &Path) -> Outcome<PathBuf> {
    let model = folder.join("smollm2.gguf");
    if !model.exists() {
        let python = virtual_environment(&folder.join("venv"))?;
        run(command(&python).args([
            "-m",
            "pip",
            "install",
            "--quiet",
            "--requirement",
            "xtask/llama/requirements.txt",
        ]))?;
        run(command(&python).arg("xtask/llama/model.py").arg(folder.join("download")).arg(&model))?;
    }
    Ok(model)
}
