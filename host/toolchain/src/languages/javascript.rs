//! JavaScript tasks.

use std::path::Path;

use crate::job::Job;
use crate::{Error, assets};

pub(super) fn write_sdk(work: &Path) -> Result<(), Error> {
    // The world `guest` in this folder is the task's world with outgoing HTTP.
    assets::unpack("sdk/wit", &work.join("wit"))?;
    assets::unpack("sdk/js", &work.join("sdk"))
}

pub(super) fn build(job: &mut Job) -> Result<Vec<u8>, Error> {
    Err(Error::Project { path: job.folder.clone(), problem: "JavaScript tasks cannot be built yet".into() })
}
