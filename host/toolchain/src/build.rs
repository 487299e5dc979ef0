//! Builds a project, unless nothing has changed.

use std::path::{Path, PathBuf};

use crate::job::Job;
use crate::project::{COMPONENT, Project};
use crate::stamp::Stamp;
use crate::{Error, files};

/// The outcome of [`build`].
#[derive(Debug)]
pub struct Built {
    /// The project's `task.wasm`.
    pub component: PathBuf,
    /// False if it was already up to date.
    pub rebuilt: bool,
}

/// Makes `task.wasm` from the project in `folder`, telling `progress` of each step as it begins.
///
/// Pinned tools are fetched into `cache`, which builds may share, at the same time too. A failed
/// build leaves the previous component in place.
///
/// This runs the language's usual tools, outside any sandbox, and they may run the project's code.
pub fn build(folder: &Path, cache: &Path, progress: &mut dyn FnMut(&str)) -> Result<Built, Error> {
    let project = Project::open(folder)?;
    let component = folder.join(COMPONENT);
    let mut job = Job::new(&project.folder, cache, progress)?;
    let _lock = files::lock(&job.work.join("lock"), || job.say("Waiting for another build of this project"))?;
    if Stamp::is_current(&project) {
        return Ok(Built { component, rebuilt: false });
    }
    let stamp = Stamp::take(&project)?;
    project.language.write_sdk(&job.work)?;
    let bytes = project.language.build(&mut job)?;
    files::write(&project.folder.join(COMPONENT), &bytes)?;
    stamp.save(&project)?;
    Ok(Built { component, rebuilt: true })
}

/// Whether `folder` is a project whose component is missing or behind its sources: the code and
/// settings of its language, the files and folders that those name, and all under `watch`.
///
/// Quick: of files that have not been touched since the last build, only the metadata is read.
pub fn is_stale(folder: &Path) -> bool {
    Project::open(folder).is_ok_and(|project| !Stamp::has_same_sources(&project))
}
