//! The files that `each_file` names, all of them under the workflow's folder.

use std::path::Path;

use globset::GlobBuilder;
use serde_json::json;
use walkdir::WalkDir;

use super::MAX_ELEMENTS;
use crate::{Json, text::read_text_file};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_TOTAL_BYTES: usize = 256 << 20;

/// `{"path", "text"}` for each match of `pattern`, in path order.
pub(super) fn read(folder: &Path, pattern: &str) -> Result<Vec<Json>, String> {
    let parts: Vec<&str> = pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if pattern.starts_with('/') || parts.contains(&"..") {
        return Err(format!("`{pattern}` leaves the workflow's folder: move the files under it, and use no `..`"));
    }
    let glob = GlobBuilder::new(&parts.join("/")).literal_separator(true).build().map_err(|error| error.to_string())?;
    let glob = glob.compile_matcher();
    let root = folder.join(".").canonicalize().map_err(|error| error.to_string())?;
    let fixed: Vec<&str> =
        parts.iter().copied().take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).collect();
    let depth = if pattern.contains("**") { usize::MAX } else { parts.len() - fixed.len() };
    // As in a shell, a wildcard does not find hidden files such as `.env` and `.git`.
    let wants_hidden = parts[fixed.len()..].iter().any(|part| part.starts_with('.'));
    let start = root.join(fixed.join("/"));
    let inside = |path: &Path| match path.canonicalize() {
        Ok(real) if real.starts_with(&root) => Ok(real),
        Ok(_) => Err("is a link that leaves the workflow's folder: copy it in, or narrow the pattern".to_owned()),
        Err(error) => Err(format!("cannot be read: {error}")),
    };
    inside(&start).map_err(|cause| format!("`{}` {cause}", fixed.join("/")))?;

    let mut paths = Vec::new();
    let walk = WalkDir::new(start).max_depth(depth).into_iter();
    for entry in walk.filter_entry(|entry| {
        wants_hidden || entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    }) {
        let entry = entry.map_err(|error| error.to_string())?;
        let relative = entry.path().strip_prefix(&root).unwrap_or(entry.path());
        if glob.is_match(relative) && entry.path().is_file() {
            paths.push(relative.to_owned());
        }
        if paths.len() > MAX_ELEMENTS {
            return Err(format!("more than {MAX_ELEMENTS} files match: narrow the pattern"));
        }
    }
    paths.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));

    let mut total = 0;
    let element = |path: &Path| {
        let name = path.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/");
        let real = inside(&root.join(path)).map_err(|cause| format!("`{name}` {cause}"))?;
        let text =
            read_text_file(&real, MAX_FILE_BYTES).map_err(|error| format!("`{name}` cannot be read: {error}"))?;
        total += text.len();
        if total > MAX_TOTAL_BYTES {
            return Err(format!("the files pass {} MiB together: narrow the pattern", MAX_TOTAL_BYTES >> 20));
        }
        Ok(json!({ "path": name, "text": text }).into())
    };
    paths.iter().map(AsRef::as_ref).map(element).collect()
}
