use std::{
    fmt,
    fs::File,
    hash::{Hash, Hasher},
    io,
    path::Path,
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use crate::{Digest, text::read_at_most};

/// The largest component.
pub const MAX_COMPONENT_BYTES: u64 = 256 << 20;

/// The code of a task, known by its content. Cloning is cheap.
#[derive(Clone, Serialize, Deserialize)]
pub struct Component {
    name: Arc<str>,
    digest: Digest,
    /// The ledger keeps the bytes apart from the definition, once for all runs.
    #[serde(skip)]
    bytes: Option<Arc<Vec<u8>>>,
}

impl Component {
    /// WebAssembly `bytes`, called `name` in errors.
    pub fn new(name: &str, bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self { name: name.into(), digest: Digest::of(&bytes), bytes: Some(Arc::new(bytes)) }
    }

    /// The component with this `digest`, whose bytes are in the ledger.
    pub fn stored(name: &str, digest: Digest) -> Self {
        Self { name: name.into(), digest, bytes: None }
    }

    /// Reads a `.wasm` file.
    pub fn from_file(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        Ok(Self::new(&path.display().to_string(), read_at_most(File::open(path)?, MAX_COMPONENT_BYTES)?))
    }

    /// Its file name, or for one from a registry its reference pinned by digest.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The hash of its bytes.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// Its bytes, unless it came out of a ledger.
    pub fn bytes(&self) -> Option<&Arc<Vec<u8>>> {
        self.bytes.as_ref()
    }
}

impl PartialEq for Component {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Component {}

impl Hash for Component {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl fmt::Debug for Component {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({:?})", self.name, self.digest)
    }
}
