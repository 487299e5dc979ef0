//! Lists the SDKs and templates to embed, and fingerprints all that decides what a build makes.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use walkdir::{DirEntry, WalkDir};

fn main() -> Result<(), Box<dyn Error>> {
    let mut table = String::from("&[\n");
    let mut fingerprint = blake3::Hasher::new();
    for root in ["sdk", "templates", "src"] {
        println!("cargo::rerun-if-changed={root}");
        for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_shipped) {
            let entry = entry?;
            if !entry.file_type().is_file() {
                continue;
            }
            let path = entry.path().to_string_lossy();
            fingerprint.update(path.as_bytes()).update(&fs::read(entry.path())?);
            if root != "src" {
                // `cargo package` leaves out any folder with a `Cargo.toml`, so those are kept as `Cargo.toml.in`.
                let name = path.strip_suffix(".in").unwrap_or(&path);
                writeln!(table, "({name:?}, include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/\", {path:?}))),")?;
            }
        }
    }
    table.push(']');
    fs::write(Path::new(&env::var("OUT_DIR")?).join("assets.rs"), table)?;
    println!("cargo::rustc-env=STIPEND_TOOLCHAIN_FINGERPRINT={}", fingerprint.finalize());
    Ok(())
}

/// Leaves out what tools drop beside the sources, and the SDKs' own tests.
fn is_shipped(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    !name.starts_with('.') && !["target", "node_modules", "__pycache__", "tests"].contains(&&*name)
}
