//! Which files under a folder a build may read.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::project::MANIFEST;

/// In the order of their names. Any file can be compiled into a task, so all count but those known not to.
/// What cannot be listed, such as a dangling link, a compiler cannot read either.
pub(crate) fn under(root: &Path) -> impl Iterator<Item = PathBuf> {
    let walk = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
    let entries = walk.filter_entry(|entry| entry.depth() == 0 || is_source(entry)).flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(DirEntry::into_path)
}

/// False for what tools and editors leave in a project, and for the files that only `stipend` reads.
fn is_source(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    if entry.file_type().is_dir() {
        // Build folders, Python environments and other projects each have a file that gives them away.
        let is_foreign =
            || ["CACHEDIR.TAG", "pyvenv.cfg", MANIFEST].iter().any(|mark| entry.path().join(mark).exists());
        name == ".cargo" || !(name.starts_with('.') || name == "node_modules" || name == "__pycache__" || is_foreign())
    } else {
        !(name.starts_with('.') || name.ends_with('~') || name == "workflow.toml" || name == "cases.toml")
    }
}
