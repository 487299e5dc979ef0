use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A program of the host's machine. It is metered, and not sandboxed.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
#[must_use]
pub struct NativeCommand {
    /// The program and its arguments. No shell reads them.
    pub arguments: Vec<String>,
    /// Where it runs.
    pub folder: PathBuf,
    /// Gives each attempt a git worktree of the repository at `folder`, and runs it there.
    pub worktree: Option<Worktree>,
    /// It has this process's own input, output and terminal, in place of the task's input and output.
    pub attached: bool,
}

/// A checkout on a new branch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Worktree {
    /// The branch's name, in which `{run}`, `{task}` and `{attempt}` are filled in.
    pub branch: String,
    /// Where the branch starts.
    pub base: String,
}

impl Default for Worktree {
    fn default() -> Self {
        Self { branch: "stipend/{run}/{task}-{attempt}".to_owned(), base: "HEAD".to_owned() }
    }
}

impl NativeCommand {
    /// Runs `arguments` in `folder`.
    pub fn new(arguments: impl IntoIterator<Item = impl Into<String>>, folder: impl Into<PathBuf>) -> Self {
        Self {
            arguments: arguments.into_iter().map(Into::into).collect(),
            folder: folder.into(),
            worktree: None,
            attached: false,
        }
    }
}
