//! The Rust guests of the examples and the tests.

use std::{fs, path::Path};

use crate::shell::{Outcome, cargo, command, output, root, run, target};

const TARGET: &str = "wasm32-wasip2";

/// Builds them into `target/guests`, and copies each beside the example workflows that name it.
pub(crate) fn build() -> Outcome {
    let libraries = output(command("rustc").args(["--print", "target-libdir", "--target", TARGET]))?;
    if !Path::new(libraries.trim()).exists() {
        run(command("rustup").args(["target", "add", TARGET]))?;
    }
    let folder = target().join("guests");
    for manifest in ["examples/Cargo.toml", "tests/guests/Cargo.toml"] {
        run(cargo()
            .args(["build", "--release", "--locked", "--target", TARGET, "--manifest-path", manifest, "--target-dir"])
            .arg(&folder))?;
    }
    for example in fs::read_dir(root().join("examples"))? {
        let example = example?.path();
        let Ok(workflow) = fs::read_to_string(example.join("workflow.toml")) else { continue };
        for name in workflow.split('"').filter(|text| text.ends_with(".wasm") && !text.contains('/')) {
            fs::copy(folder.join(TARGET).join("release").join(name), example.join(name))
                .map_err(|error| format!("{name}: {error}"))?;
        }
    }
    Ok(())
}

/// Builds all that the end-to-end tests run, which `cargo test` alone would not.
pub(crate) fn build_with_host() -> Outcome {
    build()?;
    run(cargo().args(["build", "--workspace", "--locked"]))
}
