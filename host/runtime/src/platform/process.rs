//! A command and everything that it starts, as one process group.

use std::{io, os::unix::process::ExitStatusExt, process::ExitStatus, time::Duration};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, test_kill_process_group, waitid};
use tokio::{
    process::{Child, Command},
    time::{sleep, timeout},
};

use super::terminal::Terminal;

/// Between the request to end and the kill.
const TERMINATION_GRACE: Duration = Duration::from_secs(2);
/// How often the group is checked for having been suspended, or having ended.
const POLL: Duration = Duration::from_millis(100);

/// However this is dropped, the group is killed.
pub(crate) struct Group {
    child: Child,
    id: Pid,
    terminal: Option<Terminal>,
}

impl Group {
    /// An `attached` group gets the terminal, if this process has it.
    pub(crate) fn spawn(mut command: Command, attached: bool) -> io::Result<Self> {
        let terminal = attached.then(Terminal::ours).flatten();
        let child = command.process_group(0).spawn()?;
        let id = child
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
            .ok_or_else(|| io::Error::other("it has no process ID"))?;
        let mut group = Self { child, id, terminal };
        group.bring_forward();
        Ok(group)
    }

    /// It may have been stopped for touching the terminal before it had it.
    fn bring_forward(&mut self) {
        if let Some(terminal) = &mut self.terminal {
            terminal.give_to(self.id);
            self.signal(Signal::CONT);
        }
    }

    pub(crate) fn child(&mut self) -> &mut Child {
        &mut self.child
    }

    /// The group may be gone already.
    fn signal(&self, signal: Signal) {
        let _ = kill_process_group(self.id, signal);
    }

    /// Waits for the command itself. Ctrl-Z suspends this process with it, as a shell expects.
    pub(crate) async fn wait(&mut self) -> io::Result<ExitStatus> {
        if self.terminal.is_none() {
            return self.child.wait().await;
        }
        loop {
            if let Ok(status) = timeout(POLL, self.child.wait()).await {
                return status;
            }
            if let Ok(Some(_)) = waitid(WaitId::Pid(self.id), WaitIdOptions::STOPPED | WaitIdOptions::NOHANG) {
                self.terminal.iter_mut().for_each(Terminal::suspend);
                self.bring_forward();
            }
        }
    }

    /// Asks whatever is left to end, and then kills it.
    pub(crate) async fn end(mut self) {
        [Signal::TERM, Signal::CONT].into_iter().for_each(|signal| self.signal(signal));
        let all_gone = async {
            let _ = self.child.wait().await;
            while test_kill_process_group(self.id).is_ok() {
                sleep(POLL).await;
            }
        };
        if timeout(TERMINATION_GRACE, all_gone).await.is_err() {
            self.signal(Signal::KILL);
            let _ = self.child.wait().await;
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}

/// What a shell would give as the exit status.
pub(crate) fn shell_status(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1)
}
