//! Lists the dashboard's files, so that the binary holds them.

use std::{env, error::Error, fs, path::Path};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=dashboard");
    let mut paths = fs::read_dir(Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("dashboard"))?
        .map(|entry| entry.map(|entry| entry.path()))
        .collect::<Result<Vec<_>, _>>()?;
    paths.sort();
    let entries = paths.iter().filter_map(|path| Some(format!("({:?}, include_str!({path:?})),", path.file_name()?)));
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("dashboard.rs"), format!("[{}]", entries.collect::<String>()))?)
}
