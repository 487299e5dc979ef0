//! Real guests, and budgets that stop them.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
};

use crate::{
    guests,
    server::{Server, get},
    shell::{Outcome, command, empty_folder, expect_exit, root, target},
};

/// The address in the `cap` example's settings. The demo takes a free port in its place.
const EXAMPLE_URL: &str = "http://127.0.0.1:8099";

pub(crate) fn run() -> Outcome {
    guests::build_with_host()?;
    let (binary, scratch) = (target().join("debug/stipend"), target().join("demo"));
    empty_folder(&scratch)?;
    let mut mock = command(&binary);
    mock.args(["mock", "--port", "0", "--script", "examples/cap/script.toml"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut mock = Server(mock.spawn()?);
    let url = BufReader::new(mock.0.stdout.take().ok_or("the mock has no output")?)
        .lines()
        .next()
        .ok_or("the mock did not start")??;
    let settings = scratch.join("settings.toml");
    fs::write(&settings, fs::read_to_string(root().join("examples/cap/settings.toml"))?.replace(EXAMPLE_URL, &url))?;

    let show = |about: &str, arguments: &str, code: i32| {
        println!("\n# {about}\n$ stipend {arguments}");
        let mut stipend = command(&binary);
        stipend
            .args(arguments.split(' '))
            .env("STIPEND_LEDGER", scratch.join("ledger.db"))
            .env("STIPEND_CONFIG", &settings);
        expect_exit(stipend.env("STIPEND_CACHE", target().join("demo-cache")), code)
    };
    show("A task reports what it spent.", "run examples/meter --quiet", 0)?;
    show("A guest that never yields is stopped by its budget.", "run examples/runaway --quiet", 3)?;
    show(
        "64 model requests at once would cost about $0.15. The cap is $0.05.",
        "run examples/cap --id cap --quiet",
        3,
    )?;
    println!("\n# The provider's own bill, to hold against the ledger's above:\n{}", get(&url, "/bill")?);
    show("A resume gets no fresh budget.", "resume cap --quiet", 3)?;
    show(
        "With a higher cap it finishes, and pays for no finished element again.",
        "resume cap --budget cost=0.25 --quiet",
        0,
    )?;
    println!("\n# The provider's own bill now:\n{}", get(&url, "/bill")?);
    Ok(())
}
