//! Lending the terminal to another process group, and getting it back as it was.

use std::{fs::File, mem::MaybeUninit, ptr};

use rustix::{
    process::{Pid, Signal, getpgrp, kill_current_process_group},
    termios::{OptionalActions, Termios, tcgetattr, tcgetpgrp, tcsetattr, tcsetpgrp},
};

pub(super) struct Terminal {
    device: File,
    modes: Termios,
}

impl Terminal {
    /// The terminal, if this process has one and is in its foreground.
    pub(super) fn ours() -> Option<Self> {
        let device = File::open("/dev/tty").ok().filter(|device| tcgetpgrp(device) == Ok(getpgrp()))?;
        Some(Self { modes: tcgetattr(&device).ok()?, device })
    }

    /// Unless a shell has put this process in the background meanwhile.
    pub(super) fn give_to(&self, group: Pid) {
        if tcgetpgrp(&self.device) == Ok(getpgrp()) {
            let _ = tcsetpgrp(&self.device, group);
        }
    }

    /// Returns when this process is continued.
    pub(super) fn suspend(&self) {
        self.take_back();
        let _ = kill_current_process_group(Signal::TSTP);
    }

    /// A process in the background is stopped for this, unless it blocks the signal that does so.
    fn take_back(&self) {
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
