//! The Rust guests of the examples and the tests.

use std::{fs, path::Path};

use crate::shell::{Outcome, cargo, command, root, run, target};

const TARGET: &str = "wasm32-wasip2";

/// Builds them into `target/guests`, and copies each beside the example workflows that name it.
pub(crate) fn build() -> Outcome {
    let libraries = command("rustc").args(["--print", "target-libdir", "--target", TARGET]).output()?.stdout;
    if !Path::new(String::from_utf8(libraries)?.trim()).exists() {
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
