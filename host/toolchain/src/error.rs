//! What can go wrong, in words for the author of a task.

use std::io;
use std::path::{Path, PathBuf};

/// Why a project could not be written or built, or a component not be pushed or pulled.
///
/// Each message holds its cause, so there is no chain of sources to print.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message shows what its fields are")]
pub enum Error {
    /// The name is that of no [`Language`](crate::Language).
    #[error("unknown language {0:?}: choose rust, python, js, ts, go or c")]
    UnknownLanguage(String),

    /// Scaffolding would overwrite a file.
    #[error("`{}` already exists, so nothing was written: choose another folder, or move that file", .0.display())]
    Exists(PathBuf),

    /// The folder has no `task.toml`.
    #[error(
        "`{}` has no `task.toml`, so it is not a project: make one with `stipend new`, \
         or add a `task.toml` with a line such as `language = \"rust\"`",
        .0.display()
    )]
    NotAProject(PathBuf),

    /// Something in the project has to change before it can be built.
    #[error("{}: {problem}", path.display())]
    Project { path: PathBuf, problem: String },

    /// A program that the build needs is absent or too old.
    #[error("this build needs {tool}, which was not found\nto install it: {install}")]
    MissingTool { tool: String, install: String },

    /// A compiler or another program failed.
    #[error("`{command}` failed ({status}):\n{output}")]
    ToolFailed { command: String, status: String, output: String },

    /// Compiled code could not be bound to the task's interface.
    #[error("cannot {action}: {problem}")]
    Component { action: &'static str, problem: String },

    /// A file could not be read or written.
    #[error("cannot {action} `{}`: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },

    /// The text is not a usable `oci://` reference.
    #[error("invalid reference {reference:?}: {problem}")]
    Reference { reference: String, problem: String },

    /// A registry could not be reached, refused, or gave something unfit.
    #[error("cannot {action} `{reference}`: {problem}")]
    Registry { action: &'static str, reference: String, problem: String },
}

impl Error {
    /// For `map_err` on a file operation: `fs::read(path).map_err(Error::io("read", path))`.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }
}
