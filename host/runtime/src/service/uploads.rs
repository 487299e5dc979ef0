//! The components that tenants upload. Each tenant has its own, though the ledger keeps equal bytes once.

use std::{collections::HashSet, sync::atomic::Ordering, time::Duration};

use jiff::Timestamp;
use sha2::{Digest as _, Sha256};
use stipend_ledger::{LedgerError, Tx, Upload};
use stipend_workflow::{Account, Component, Digest, Plan, Step, tenant_of, tenant_path};

use super::Service;
use crate::{Error, accounts::known_chain, tenants::check_room};

/// The longest that an upload may take to compile.
const COMPILE_TIME: Duration = Duration::from_mins(5);
/// Each also has compiled code in the cache, which its tenant's storage does not count.
const MAX_UPLOADS: usize = 1_000;

fn check_count(tx: &mut dyn Tx, tenant: &str) -> Result<(), Error> {
    match tenant.is_empty() || tx.uploads(tenant)?.len() < MAX_UPLOADS {
        true => Ok(()),
        false => Err(Error::StorageFull(format!("the tenant has {MAX_UPLOADS} components already: delete some"))),
    }
}

/// Whose uploads the runs of `account` use. Empty for the operator's.
fn owner(tx: &mut dyn Tx, account: &str) -> Result<String, Error> {
    Ok(tenant_path(&known_chain(tx, account)?).to_owned())
}

/// Refuses a plan of uploads if one has been deleted since they were looked up.
pub(crate) fn check_still_uploaded(tx: &mut dyn Tx, plan: &Plan, chain: &[Account]) -> Result<(), Error> {
    let uploads = tx.uploads(tenant_path(chain))?;
    let kept: HashSet<Digest> = uploads.into_iter().map(|upload| upload.digest).collect();
    match plan.steps().filter_map(Step::component).find(|component| !kept.contains(&component.digest())) {
        Some(gone) => Err(Error::Invalid(format!("`{:.200}` has just been deleted: upload it again", gone.name()))),
        None => Ok(()),
    }
}

impl Service {
    /// Compiles and stores a component whose SHA-256 is `sha256`, and says whether it is new to the tenant.
    /// Dropping the future kills the compiler.
    pub async fn upload(&self, account: &str, sha256: [u8; 32], bytes: Vec<u8>) -> Result<(Upload, bool), Error> {
        let (host, path, size) = (self.host(), account.to_owned(), bytes.len());
        let hashed = tokio::task::spawn_blocking(move || {
            (Digest(Sha256::digest(&bytes).into()), Component::new("the upload", bytes))
        });
        let (found, component) = hashed.await.map_err(|error| LedgerError::Storage(error.to_string()))?;
        if found.0 != sha256 {
            return Err(Error::Invalid(format!("the body's digest is sha256:{found}: upload it under that")));
        }
        let known = host.read(move |tx| {
            let (chain, tenant) = (known_chain(tx, &path)?, owner(tx, &path)?);
            let time = tenant_of(&chain).map_or(COMPILE_TIME, |(_, tenant)| tenant.terms.timeout().min(COMPILE_TIME));
            match tx.upload(&tenant, &sha256)? {
                Some(upload) => Ok(Ok(upload)),
                None => check_room(&chain, size).and(check_count(tx, &tenant)).map(|()| Err((tenant, time))),
            }
        });
        let (tenant, time) = match known.await? {
            Ok(upload) => return Ok((upload, false)),
            Err(terms) => terms,
        };
        // Never from the cache, or the time taken would say that another tenant has these bytes.
        host.compile_afresh(&component, time).await?;

        let stored = host.write(&tenant.clone(), move |_, tx| {
            if let Some(upload) = tx.upload(&tenant, &sha256)? {
                return Ok((upload, false));
            }
            check_room(&known_chain(tx, &tenant)?, size)?;
            check_count(tx, &tenant)?;
            let upload = Upload { sha256, digest: component.digest(), bytes: size as u64, at: Timestamp::now() };
            component.bytes().map(|bytes| tx.put_blob(upload.digest, bytes)).transpose()?;
            tx.add_upload(&tenant, &upload)?;
            tx.count_stored(&tenant, size as i64)?;
            Ok((upload, true))
        });
        stored.await
    }

    /// The uploads that the runs of `account` can use, oldest first.
    pub async fn uploads(&self, account: &str) -> Result<Vec<Upload>, Error> {
        let account = account.to_owned();
        self.host().read(move |tx| Ok(owner(tx, &account).map(|tenant| tx.uploads(&tenant))??)).await
    }

    /// One of those.
    pub async fn find_upload(&self, account: &str, sha256: [u8; 32]) -> Result<Upload, Error> {
        let account = account.to_owned();
        let found = self.host().read(move |tx| Ok(owner(tx, &account).map(|tenant| tx.upload(&tenant, &sha256))??));
        found.await?.ok_or(Error::MissingUploads(vec![sha256]))
    }

    /// Removes an upload. A tenant's stays while its runs use it, since it would take up storage all the same.
    pub async fn delete_upload(&self, account: &str, sha256: [u8; 32]) -> Result<(), Error> {
        let unused = move |tx: &mut dyn Tx, account: &str| {
            let tenant = owner(tx, account)?;
            let upload = tx.upload(&tenant, &sha256)?.ok_or(Error::MissingUploads(vec![sha256]))?;
            match !tenant.is_empty() && tx.is_used(&tenant, upload.digest)? {
                true => Err(Error::UploadInUse),
                false => Ok((tenant, upload)),
            }
        };
        // Asked of a reader first, so that refusals cost the writer nothing.
        let path = account.to_owned();
        let (tenant, _) = self.host().read(move |tx| unused(tx, &path)).await?;
        let deleted = self.host().write(&tenant.clone(), move |_, tx| {
            let (tenant, upload) = unused(tx, &tenant)?;
            tx.drop_upload(&tenant, &sha256)?;
            Ok(tx.count_stored(&tenant, -(upload.bytes as i64))?)
        });
        deleted.await.map(|()| self.0.has_garbage.store(true, Ordering::Relaxed))
    }
}
