//! File operations that name their file when they fail.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use walkdir::WalkDir;

use crate::Error;

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(Error::io("read", path))
}

pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).map_err(Error::io("read", path))
}

pub(crate) fn create_folder(path: &Path) -> Result<(), Error> {
    fs::create_dir_all(path).map_err(Error::io("create", path))
}

/// Makes `path` an empty folder, whatever it held.
pub(crate) fn empty_folder(path: &Path) -> Result<(), Error> {
    if path.exists() {
        fs::remove_dir_all(path).map_err(Error::io("remove", path))?;
    }
    create_folder(path)
}

/// Replaces the file at once, so that no reader sees a part of it. Makes its folder if need be.
pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    let folder = path.parent().unwrap_or(Path::new("."));
    create_folder(folder)?;
    // `File::create_new` gives the usual permissions, where a temporary file would be private.
    let draft = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
    let mut draft = draft.map_err(Error::io("write", path))?;
    draft.write_all(bytes).map_err(Error::io("write", path))?;
    draft.persist(path).map(drop).map_err(|error| Error::io("write", path)(error.error))
}

/// Makes `destination` hold these files and no others. Those that are already right are not
/// touched, so that compilers keep what they have cached.
pub(crate) fn mirror(
    files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>,
    destination: &Path,
) -> Result<(), Error> {
    let mut wanted = HashSet::new();
    for (name, bytes) in files {
        let path = destination.join(name);
        if !fs::read(&path).is_ok_and(|old| old == bytes.as_ref()) {
            write(&path, bytes.as_ref())?;
        }
        wanted.insert(path);
    }
    for entry in WalkDir::new(destination).follow_root_links(false).min_depth(1).into_iter().flatten() {
        if !entry.file_type().is_dir() && !wanted.contains(entry.path()) {
            fs::remove_file(entry.path()).map_err(Error::io("remove", entry.path()))?;
        }
    }
    Ok(())
}

/// Waits until no other thread or process holds the lock at `path`, calling `waiting` first if one
/// does. The lock lasts as long as the returned file, and no longer than the process.
pub(crate) fn lock(path: &Path, waiting: impl FnOnce()) -> Result<File, Error> {
    create_folder(path.parent().unwrap_or(Path::new(".")))?;
    let file = File::options().create(true).append(true).open(path).map_err(Error::io("lock", path))?;
    if file.try_lock().is_err() {
        waiting();
        file.lock().map_err(Error::io("lock", path))?;
    }
    Ok(file)
}
