//! What a workflow file names outside itself: on this machine, or sent along with it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use indexmap::IndexMap;

use super::{Component, Task, Workflow, each_file};
use crate::{DefinitionError, Json, Source};

pub(super) trait Resources {
    fn component(&mut self, name: &str) -> Result<Component, String>;
    fn files(&mut self, pattern: &str) -> Result<Arc<[Json]>, String>;
    /// Where its commands run.
    fn folder(&self) -> Result<PathBuf, String>;
}

/// The components and files of a workflow, by the names and patterns that its file gives.
#[derive(Clone, Debug, Default)]
pub struct Attachments {
    /// By name.
    pub components: IndexMap<String, Component>,
    /// By `each_file` pattern.
    pub files: IndexMap<String, Arc<[Json]>>,
}

struct OnDisk<'a, F> {
    folder: &'a Path,
    fetch: F,
}

impl<F: FnMut(&str) -> Result<Component, String>> Resources for OnDisk<'_, F> {
    fn component(&mut self, name: &str) -> Result<Component, String> {
        if name.starts_with("oci://") {
            return (self.fetch)(name);
        }
        Component::from_file(self.folder.join(name)).map_err(|error| {
            format!("cannot read `{name}`: {error}. Build it, or correct the path, which is relative to this file")
        })
    }

    fn files(&mut self, pattern: &str) -> Result<Arc<[Json]>, String> {
        each_file::read(self.folder, pattern).map(Into::into)
    }

    fn folder(&self) -> Result<PathBuf, String> {
        // A resume may come from any folder.
        self.folder.join(".").canonicalize().map_err(|error| error.to_string())
    }
}

struct Sent<'a, F> {
    component: F,
    files: &'a IndexMap<String, Arc<[Json]>>,
}

impl<F: FnMut(&str) -> Result<Component, String>> Resources for Sent<'_, F> {
    fn component(&mut self, name: &str) -> Result<Component, String> {
        (self.component)(name)
    }

    fn files(&mut self, pattern: &str) -> Result<Arc<[Json]>, String> {
        let unsent = || "a server reads no files: send what this pattern matches under `files`".to_owned();
        self.files.get(pattern).cloned().ok_or_else(unsent)
    }

    fn folder(&self) -> Result<PathBuf, String> {
        Err("a server runs no program outside the sandbox".to_owned())
    }
}

impl Workflow {
    /// Reads a workflow file and the components and files that it names.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, DefinitionError> {
        Self::from_file_with(path, |_| Err("this program fetches nothing from registries: name a file".into()))
    }

    /// Like [`Self::from_file`], with `fetch` to get the components whose name starts with `oci://`.
    pub fn from_file_with(
        path: impl AsRef<Path>,
        fetch: impl FnMut(&str) -> Result<Component, String>,
    ) -> Result<Self, DefinitionError> {
        let path = path.as_ref();
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut workflow = Self::load(Source::read(path)?, || default_name(path), &mut OnDisk { folder, fetch })?;
        let names = workflow.attachments.components.keys().filter(|name| !name.starts_with("oci://"));
        workflow.files = names.map(|name| folder.join(name)).collect();
        Ok(workflow)
    }

    /// Reads a workflow that someone else wrote, and touches no file. `component` gives one by its name, and
    /// `files` what each `each_file` pattern matches. `name` is for a workflow that has none.
    pub fn from_source(
        source: Source,
        name: &str,
        component: impl FnMut(&str) -> Result<Component, String>,
        files: &IndexMap<String, Arc<[Json]>>,
    ) -> Result<Self, DefinitionError> {
        Self::load(source, || name.to_owned(), &mut Sent { component, files })
    }

    /// The text that it was read from and what that names, unless it was built in code.
    pub fn source(&self) -> Option<(&Source, &Attachments)> {
        Some((self.source.as_ref()?, &self.attachments))
    }

    /// Calls `visit` on each use of a component.
    pub fn visit_components(&mut self, visit: &mut impl FnMut(&mut Component)) {
        self.tasks.values_mut().for_each(|task| task.visit_components(visit));
    }
}

impl Task {
    fn visit_components(&mut self, visit: &mut impl FnMut(&mut Component)) {
        let checks = self.rounds.iter_mut().map(|rounds| &mut rounds.check);
        self.component.iter_mut().chain(checks).for_each(&mut *visit);
        if let Some(race) = &mut self.race {
            race.check.iter_mut().for_each(&mut *visit);
            race.candidates.iter_mut().for_each(|(_, candidate)| candidate.visit_components(visit));
        }
        let tools = self.agent.iter_mut().flat_map(|agent| agent.tools.values_mut());
        tools.for_each(|tool| tool.task.visit_components(visit));
    }
}

/// The file's name, or for a `workflow.toml` its folder's.
fn default_name(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default();
    let whole = path.canonicalize().ok().filter(|_| stem == "workflow");
    whole.as_deref().and_then(Path::parent).and_then(Path::file_name).unwrap_or(stem).display().to_string()
}
