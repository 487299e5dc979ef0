//! Which owners are alive. Each holds a lock on a file of its own, which the system lets go of however
//! the process ends.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::PathBuf,
};

use crate::{OwnerId, platform::private_file};

pub(crate) struct Owners {
    folder: PathBuf,
    /// Taken on the first claim, so that reading a ledger leaves no trace.
    own: parking_lot::Mutex<Option<(PathBuf, File)>>,
}

impl Owners {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, own: None.into() }
    }

    fn path(&self, owner: OwnerId) -> PathBuf {
        self.folder.join(format!("{owner:016x}"))
    }

    pub(crate) fn announce(&self, owner: OwnerId) -> io::Result<()> {
        let mut own = self.own.lock();
        if own.is_none() {
            let file = private_file().write(true).create_new(true).open(self.path(owner))?;
            file.lock()?;
            *own = Some((self.path(owner), file));
        }
        Ok(())
    }

    /// In doubt an owner lives: a run that waits is better than one that runs twice.
    pub(crate) fn is_alive(&self, owner: OwnerId) -> bool {
        match File::open(self.path(owner)).map(|file| file.try_lock_shared()) {
            Ok(Ok(())) => {
                let _ = fs::remove_file(self.path(owner));
                false
            }
            Ok(Err(TryLockError::WouldBlock | TryLockError::Error(_))) => true,
            Err(error) => error.kind() != io::ErrorKind::NotFound,
        }
    }
}

impl Drop for Owners {
    fn drop(&mut self) {
        if let Some((path, _lock)) = self.own.get_mut() {
            let _ = fs::remove_file(path);
        }
    }
}
