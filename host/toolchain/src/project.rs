//! A project's folder and its `task.toml`.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{self, Path, PathBuf};

use serde::Deserialize;

use crate::{Error, Language};

/// The file that makes a folder a project.
pub(crate) const MANIFEST: &str = "task.toml";
/// What a build makes.
pub(crate) const COMPONENT: &str = "task.wasm";
/// The folder, inside a project, for its SDK and all that a build leaves behind.
pub(crate) const WORK: &str = ".stipend";

const MAX_MANIFEST_BYTES: u64 = 64 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Manifest {
    language: String,
    #[serde(default)]
    watch: Vec<PathBuf>,
}

pub(crate) struct Project {
    /// Absolute, since tools run in other folders than ours.
    pub(crate) folder: PathBuf,
    pub(crate) language: Language,
    /// Further files and folders that the build reads, relative to it.
    pub(crate) watch: Vec<PathBuf>,
}

impl Project {
    pub(crate) fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(MANIFEST);
        let invalid = |problem: String| Error::Project { path: path.clone(), problem };
        let mut text = String::new();
        match File::open(&path).and_then(|file| file.take(MAX_MANIFEST_BYTES + 1).read_to_string(&mut text)) {
            Ok(size) if size as u64 > MAX_MANIFEST_BYTES => return Err(invalid("larger than 64 KiB".into())),
            Ok(_) => {}
            Err(_) if !Path::new(".").join(folder).is_dir() => {
                let problem = "there is no such folder: name the folder that has the project's `task.toml`".into();
                return Err(Error::Project { path: folder.to_owned(), problem });
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(Error::NotAProject(folder.to_owned()));
            }
            Err(error) => return Err(Error::io("read", &path)(error)),
        }
        let manifest: Manifest = toml::from_str(&text).map_err(|error| invalid(error.to_string()))?;
        Ok(Self {
            folder: absolute(folder)?,
            language: manifest.language.parse().map_err(|error: Error| invalid(error.to_string()))?,
            watch: manifest.watch,
        })
    }
}

/// Like [`path::absolute`], but an empty path, the parent of a bare file name, is the current folder.
pub(crate) fn absolute(path: &Path) -> Result<PathBuf, Error> {
    path::absolute(Path::new(".").join(path)).map_err(Error::io("find", path))
}
