//! Compiled code on disk, keyed by content.

use std::{
    fs,
    hash::{Hash, Hasher},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

use wasmtime::{Engine, component::Component};

use crate::platform::{create_private_folder, is_private};

pub(crate) struct Cache {
    folder: PathBuf,
    /// Of the compiler, its settings and the processor.
    compatibility: u64,
}

impl Cache {
    pub(crate) fn new(folder: PathBuf, engine: &Engine) -> Self {
        let mut hasher = std::hash::DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self { folder, compatibility: hasher.finish() }
    }

    fn path(&self, digest: &[u8; 32]) -> PathBuf {
        self.folder.join(format!("{}-{:016x}.cwasm", blake3::Hash::from(*digest), self.compatibility))
    }

    /// An entry that is missing, damaged or not ours alone is a miss.
    pub(crate) fn load(&self, engine: &Engine, digest: &[u8; 32]) -> Option<Component> {
        let path = self.path(digest);
        if ![&self.folder, &path].into_iter().all(|path| fs::metadata(path).is_ok_and(|about| is_private(&about)))
            || !is_intact(&path).unwrap_or(false)
        {
            return None;
        }
        // SAFETY: the file is native code. Only this user can write it or its folder, as just checked, and
        // `store` publishes whole files by rename, so a mapped one never changes.
        unsafe { Component::deserialize_file(engine, path) }.ok()
    }

    pub(crate) fn store(&self, digest: &[u8; 32], compiled: &[u8]) -> io::Result<()> {
        create_private_folder(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(compiled)?;
        // Wasmtime reads nothing past the end of its own format.
        file.write_all(blake3::hash(compiled).as_bytes())?;
        file.persist(self.path(digest))?;
        Ok(())
    }

    pub(crate) fn remove(&self, digest: &[u8; 32]) {
        let _ = fs::remove_file(self.path(digest));
    }
}

/// Whether a file ends in the hash of the rest. Wasmtime checks only its headers, and would run damaged code.
fn is_intact(path: &Path) -> io::Result<bool> {
    let (mut file, mut stored) = (fs::File::open(path)?, [0; blake3::OUT_LEN]);
    let length = file.metadata()?.len().saturating_sub(stored.len() as u64);
    let found = blake3::Hasher::new().update_reader((&file).take(length))?.finalize();
    file.read_exact(&mut stored)?;
    Ok(found == stored)
}
