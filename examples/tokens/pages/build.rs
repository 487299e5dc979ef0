//! Lists the project's Markdown for `include_str!`.

use std::{env, error::Error, fs, path::Path};

use walkdir::{DirEntry, WalkDir};

fn main() -> Result<(), Box<dyn Error>> {
    let root = Path::new("../../..").canonicalize()?;
    let sources = [root.join("README.md"), root.join("docs")];
    sources.iter().for_each(|source| println!("cargo::rerun-if-changed={}", source.display()));

    let is_wanted = |entry: &DirEntry| entry.depth() != 1 || sources.iter().any(|source| source == entry.path());
    let mut pages = String::new();
    for entry in WalkDir::new(&root).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages += &format!("({:?}, include_str!({path:?})),", path.strip_prefix(&root)?);
        }
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("pages.rs"), format!("&[{pages}]"))?)
}
