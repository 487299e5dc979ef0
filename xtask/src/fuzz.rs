//! The fuzz targets, run with a cargo-fuzz that is kept under `target/cargo-fuzz`.

use std::fs;

use crate::shell::{Outcome, cargo, command, root, run, target};

const TARGETS: [&str; 6] = ["requests", "replies", "origins", "limits", "durations", "money"];
const CARGO_FUZZ: &str = "cargo-fuzz@0.13.2";

/// Runs the target that `arguments` name, or each in turn, for the seconds that they give or a minute.
pub(crate) fn campaign(arguments: &[String]) -> Outcome {
    let (mut names, mut seconds) = (TARGETS.to_vec(), 60);
    for argument in arguments {
        match argument.parse::<u32>() {
            Ok(given @ 1..) => seconds = given,
            _ if TARGETS.contains(&argument.as_str()) => names = vec![argument],
            _ => return Err(format!("`{argument}` is neither seconds nor one of {}", TARGETS.join(", ")).into()),
        }
    }
    let (tool, folder) = (target().join("cargo-fuzz"), target().join("fuzz"));
    run(cargo().args(["install", CARGO_FUZZ, "--debug", "--locked", "--quiet", "--root"]).arg(&tool))?;
    for name in names {
        // libFuzzer adds what it finds to the first folder, and only reads the second.
        let corpus = folder.join("corpus").join(name);
        fs::create_dir_all(&corpus)?;
        let seeds = Some(root().join("fuzz/seeds").join(name)).filter(|seeds| seeds.exists());
        run(command(tool.join("bin/cargo-fuzz"))
            // A sanitizer needs nightly Rust, and none of this code is unsafe.
            .args(["run", name, "--sanitizer", "none", "--codegen-units", "16", "--target-dir"])
            .args([&folder, &corpus])
            .args(seeds)
            .args(["--", "-dict=fuzz/words.dict", "-max_len=4096", "-timeout=10", "-print_final_stats=1"])
            .arg(format!("-max_total_time={seconds}")))?;
    }
    Ok(())
}
