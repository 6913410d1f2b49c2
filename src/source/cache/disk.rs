//! The cache's files.
//!
//! ```text
//! v1/content/<digest>              a download; its time is that of its last use
//! v1/receipts/<digest>.<grant>     an empty file for each grant
//! v1/owners/<owner>                the digests that an owner protects, one a line
//! ```
//!
//! Files appear by renaming. They are not synced: a read verifies them instead.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::NamedTempFile;

use super::grant::Grant;
use super::state::CacheState;
use crate::source::digest::{Blob, Digest};

/// The folder for this layout. Another layout gets another folder, so versions never read each
/// other's files. Changing file names within a layout needs a migration.
const FORMAT: &str = "v1";

pub(super) struct Disk {
    content: PathBuf,
    grants: PathBuf,
    owners: PathBuf,
}

impl Disk {
    /// Reads what an earlier run left, and removes what makes no sense.
    pub fn open(folder: &Path) -> io::Result<(Self, CacheState)> {
        let root = folder.join(FORMAT);
        let disk = Self {
            content: root.join("content"),
            grants: root.join("receipts"),
            owners: root.join("owners"),
        };
        let mut state = CacheState::default();
        scan(&disk.content, |name, path| {
            let file = fs::metadata(path).ok()?;
            state.add(Digest::parse(name)?, file.len(), file.modified().ok()?);
            Some(())
        })?;
        scan(&disk.grants, |name, _| {
            let (digest, grant) = name.split_once('.')?;
            let grant = Grant(Digest::parse(grant)?);
            (state.add_grant(Digest::parse(digest)?, grant)).then_some(())
        })?;
        scan(&disk.owners, |name, path| {
            let lines = fs::read_to_string(path).ok()?;
            let digests = lines.lines().filter_map(Digest::parse).collect();
            state.inherit(Digest::parse(name)?, digests);
            Some(())
        })?;
        Ok((disk, state))
    }

    pub fn read(&self, digest: Digest, size: u64) -> io::Result<Blob> {
        let file = File::open(self.content.join(digest.hex()))?;
        let mut content = Vec::new();
        (&file).take(size + 1).read_to_end(&mut content)?;
        let blob = Blob::new(content);
        if blob.digest != digest {
            let cause = "its content does not match its digest";
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        // On a read-only volume, the next run merely evicts in another order.
        file.set_modified(SystemTime::now()).ok();
        Ok(blob)
    }

    pub fn write(&self, blob: &Blob) -> io::Result<()> {
        replace(&self.content, &blob.digest.hex(), &blob.content)
    }

    pub fn write_grant(&self, digest: Digest, grant: Grant) -> io::Result<()> {
        replace(&self.grants, &grant_name(digest, grant), &[])
    }

    pub fn write_owner(&self, owner: Digest, digests: &BTreeSet<Digest>) -> io::Result<()> {
        let lines: String = digests.iter().map(|digest| digest.hex() + "\n").collect();
        replace(&self.owners, &owner.hex(), lines.as_bytes())
    }

    pub fn remove(&self, digest: Digest, grants: &BTreeSet<Grant>) {
        remove(&self.content.join(digest.hex()));
        for &grant in grants {
            remove(&self.grants.join(grant_name(digest, grant)));
        }
    }

    pub fn remove_owner(&self, owner: Digest) {
        remove(&self.owners.join(owner.hex()));
    }
}

fn grant_name(digest: Digest, Grant(grant): Grant) -> String {
    format!("{}.{}", digest.hex(), grant.hex())
}

/// Private releases lie here, so other users of the machine are kept out.
fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Passes each file to `adopt`, and removes those that it does not take.
fn scan(folder: &Path, mut adopt: impl FnMut(&str, &Path) -> Option<()>) -> io::Result<()> {
    create(folder)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, path) = (entry.file_name(), entry.path());
        if !entry.file_type()?.is_file() || adopt(&name.to_string_lossy(), &path).is_none() {
            remove(&path);
        }
    }
    Ok(())
}

fn replace(folder: &Path, name: &str, content: &[u8]) -> io::Result<()> {
    // Someone may have emptied the volume while we ran.
    create(folder)?;
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    file.persist(folder.join(name))?;
    Ok(())
}

fn remove(path: &Path) {
    if let Err(error) = fs::remove_file(path)
        && error.kind() != io::ErrorKind::NotFound
    {
        tracing::warn!(path = %path.display(), %error, "a cached file cannot be removed");
    }
}
