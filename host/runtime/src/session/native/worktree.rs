//! A git worktree on a new branch, for one attempt.

use std::{
    ffi::OsStr,
    io,
    path::{Path, PathBuf},
    process::Stdio,
};

use serde_json::json;
use stipend_sandbox::Outside;
use stipend_workflow::{Json, Worktree};
use tokio::{process::Command, sync::Mutex};

use crate::session::attempt::Attempt;

/// It is left as the command leaves it: that may be the only copy of its work, and git must not be run
/// in a folder that the command could configure.
pub(super) struct Checkout {
    branch: String,
    pub(super) folder: PathBuf,
}

impl Checkout {
    /// The task's output.
    pub(super) fn describe(&self, output: &Json) -> Json {
        let place = json!({ "branch": self.branch, "folder": self.folder.to_string_lossy() }).to_string();
        Json::parse(&format!("{},\"output\":{output}}}", place.trim_end_matches('}')))
            .unwrap_or_else(|_| output.clone())
    }
}

async fn git(folder: &Path, arguments: &[&OsStr]) -> io::Result<()> {
    let output = Command::new("git").args(arguments).current_dir(folder).stdin(Stdio::null()).output().await?;
    let failed = || {
        io::Error::other(format!(
            "its worktree cannot be made, which takes a git repository with a commit, and a branch name that is free: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ))
    };
    output.status.success().then_some(()).ok_or_else(failed)
}

impl Attempt {
    pub(super) async fn check_out(&self, repository: &Path, worktree: &Worktree) -> io::Result<Checkout> {
        // Git reads the repository's other worktrees, and fails on one that is half made.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());
        let _turn = ONE_AT_A_TIME.lock().await;
        if self.interrupt.has_fired() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let plain =
            |name: &str| name.replace(|c: char| !c.is_alphanumeric() && c != '_', "-").trim_matches('-').to_owned();
        let path = self.session.peek(|run| run.standing(self.id)).map(|(path, _)| plain(&path)).unwrap_or_default();
        let branch = worktree
            .branch
            .replace("{run}", &plain(&self.run_id()))
            .replace("{task}", &path)
            .replace("{attempt}", &self.attempt().to_string());
        let home = repository.join(".stipend/worktrees");
        std::fs::create_dir_all(&home)?;
        std::fs::write(home.join(".gitignore"), "*\n")?;
        let folder = home.join(plain(&branch));
        let words = ["worktree", "add", "--quiet", "-b", &branch, "--"].map(OsStr::new);
        git(repository, &[&words[..], &[folder.as_os_str(), worktree.base.as_ref()]].concat()).await?;
        self.explain(format_args!("on branch {branch}, in {}", folder.display()));
        Ok(Checkout { branch, folder })
    }
}
