//! Lending the terminal to another process group, and getting it back as it was.

use std::{
    fs::File,
    mem::{self, MaybeUninit},
    ptr,
};

use rustix::{
    process::{Pid, Signal, getpgrp, kill_current_process_group},
    termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp},
};

pub(super) struct Terminal {
    device: File,
    modes: Termios,
    is_lent: bool,
}

impl Terminal {
    /// The terminal, if this process has one and is in its foreground.
    pub(super) fn ours() -> Option<Self> {
        let device = File::open("/dev/tty").ok().filter(|device| tcgetpgrp(device) == Ok(getpgrp()))?;
        Some(Self { modes: tcgetattr(&device).ok()?, device, is_lent: false })
    }

    fn is_ours(&self) -> bool {
        tcgetpgrp(&self.device) == Ok(getpgrp())
    }

    /// Unless a shell has put this process in the background meanwhile.
    pub(super) fn give_to(&mut self, group: Pid) {
        self.is_lent = self.is_ours() && tcsetpgrp(&self.device, group).is_ok();
    }

    /// Stops this process's whole job, and returns when that is continued.
    pub(super) fn suspend(&mut self) {
        // The job came back from the background, and the command only lacks the terminal.
        if self.is_ours() {
            return;
        }
        self.take_back();
        // A signal to the group may be taken by another thread while this one goes on, so this process
        // ignores that one and stops itself.
        // SAFETY: no handler is installed, and the disposition that is put back is the one that was there.
        unsafe {
            let before = libc::signal(libc::SIGTSTP, libc::SIG_IGN);
            let _ = kill_current_process_group(Signal::TSTP);
            libc::signal(libc::SIGTSTP, before);
            libc::raise(libc::SIGTSTP);
        }
    }

    /// A process in the background is stopped for this, unless it blocks the signal that does so.
    fn take_back(&mut self) {
        if !mem::take(&mut self.is_lent) {
            return;
        }
        let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: `sigemptyset` fills `blocked` before it is read, and `pthread_sigmask` fills `before`.
        unsafe {
            libc::sigemptyset(blocked.as_mut_ptr());
            libc::sigaddset(blocked.as_mut_ptr(), libc::SIGTTOU);
            libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
        }
        // A command that was killed may have left the terminal raw.
        let _ = tcsetpgrp(&self.device, getpgrp())
            .and_then(|()| tcsetattr(&self.device, OptionalActions::Now, &self.modes));
        // SAFETY: `before` was filled above, on this same thread.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut()) };
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.take_back();
    }
}
