//! A record of what a component was built from, to tell when it has to be built again.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::mentions::Mentions;
use crate::project::{COMPONENT, MANIFEST, Project, WORK};
use crate::{Error, files, sources};

/// Changes with any embedded SDK and with the way builds are done.
const TOOLCHAIN: &str = env!("STIPEND_TOOLCHAIN_FINGERPRINT");

/// Written by a build itself, so their state after it is what counts.
const OUTPUTS: [&str; 6] = [COMPONENT, "Cargo.lock", "go.sum", "package-lock.json", "requirements.lock", "uv.lock"];

/// Stops the walk when a `task.toml` lies in a home folder or beside a data set.
const MAX_FILES: usize = 50_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Stamp {
    toolchain: String,
    /// By path from the project's folder.
    files: BTreeMap<String, FileState>,
    mentions: Mentions,
}

#[derive(Serialize, Deserialize)]
struct FileState {
    size: u64,
    modified: Option<SystemTime>,
    hash: String,
}

impl Stamp {
    /// Taken before a build, so that an edit made during it is not mistaken for built.
    pub(crate) fn take(project: &Project) -> Result<Self, Error> {
        let sources = sources_of(project)?;
        let names: BTreeSet<_> = sources.keys().flat_map(|name| name.split('/')).collect();
        let mut stamp = Self { toolchain: TOOLCHAIN.into(), files: BTreeMap::new(), mentions: Mentions::default() };
        for (name, path) in &sources {
            stamp.files.insert(name.clone(), FileState::of(path)?);
            if project.language.is_code(path) {
                stamp.mentions.add(&String::from_utf8_lossy(&files::read(path)?), &names);
            }
        }
        Ok(stamp)
    }

    /// Adds what the build wrote, and stores the stamp.
    pub(crate) fn save(mut self, project: &Project) -> Result<(), Error> {
        for name in OUTPUTS {
            let path = project.folder.join(name);
            if path.is_file() {
                self.files.insert(name.into(), FileState::of(&path)?);
            }
        }
        let path = location(project);
        let json = serde_json::to_vec(&self).map_err(|error| Error::io("write", &path)(error.into()))?;
        files::write(&path, &json)
    }

    /// Whether the project is just as its last build left it. Code can work out the name of a file
    /// that it reads, so only this makes it safe to skip a build.
    pub(crate) fn is_current(project: &Project) -> bool {
        Self::load(project).is_some_and(|stamp| stamp.holds_for(project, |_| true))
    }

    /// The same for the files that the build is known to read, which saved outputs are not among.
    pub(crate) fn has_same_sources(project: &Project) -> bool {
        Self::load(project).is_some_and(|stamp| stamp.holds_for(project, |name| stamp.is_read(project, name)))
    }

    fn load(project: &Project) -> Option<Self> {
        let stamp: Self = serde_json::from_slice(&fs::read(location(project)).ok()?).ok()?;
        (stamp.toolchain == TOOLCHAIN).then_some(stamp)
    }

    fn is_read(&self, project: &Project, name: &str) -> bool {
        let path = project.folder.join(name);
        [MANIFEST, COMPONENT].contains(&name)
            || project.language.is_code(&path)
            || self.mentions.cover(Path::new(name))
            || project.watch.iter().any(|watched| path.starts_with(project.folder.join(watched)))
    }

    fn holds_for(&self, project: &Project, counts: impl Fn(&str) -> bool) -> bool {
        let Ok(sources) = sources_of(project) else { return false };
        let is_same = |name| self.files.get(name).zip(sources.get(name)).is_some_and(|(was, path)| was.holds_for(path));
        let added = sources.keys().filter(|name| !self.files.contains_key(*name));
        self.files.keys().chain(added).filter(|name| counts(name)).all(is_same)
    }
}

impl FileState {
    fn of(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(Error::io("read", path))?;
        let metadata = file.metadata().map_err(Error::io("read", path))?;
        let hash = blake3::Hasher::new().update_reader(file).map_err(Error::io("read", path))?.finalize().to_string();
        let modified = metadata.modified().ok().filter(|time| *time >= SystemTime::UNIX_EPOCH);
        Ok(Self { size: metadata.len(), modified, hash })
    }

    /// Reads the file only if its time has changed and its size has not, as after a checkout.
    fn holds_for(&self, path: &Path) -> bool {
        let Ok(metadata) = fs::metadata(path) else { return false };
        metadata.len() == self.size
            && (metadata.modified().is_ok_and(|time| Some(time) == self.modified)
                || Self::of(path).is_ok_and(|now| now.hash == self.hash))
    }
}

fn location(project: &Project) -> PathBuf {
    project.folder.join(WORK).join("stamp.json")
}

/// Every file that a build may read, and the component.
fn sources_of(project: &Project) -> Result<BTreeMap<String, PathBuf>, Error> {
    let mut found = BTreeMap::new();
    let watched = project.watch.iter().map(|path| project.folder.join(path));
    for root in watched.chain([project.folder.clone()]) {
        if !root.exists() {
            let problem = format!("`watch` names `{}`, which does not exist", root.display());
            return Err(Error::Project { path: project.folder.join(MANIFEST), problem });
        }
        for path in sources::under(&root) {
            found.insert(path.strip_prefix(&project.folder).unwrap_or(&path).to_string_lossy().into_owned(), path);
            if found.len() > MAX_FILES {
                let problem = format!("more than {MAX_FILES} files: give the task a folder of its own");
                return Err(Error::Project { path: project.folder.clone(), problem });
            }
        }
    }
    Ok(found)
}
