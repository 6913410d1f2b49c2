//! The cache's files.
//!
//! ```text
//! v1/content/<digest>              a download; its time is that of its last use
//! v1/receipts/<digest>.<receipt>   empty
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

use super::Receipt;
use super::ledger::Ledger;
use crate::source::digest::{Blob, Digest};

/// Another format gets another folder, so versions never read each other's files.
const FORMAT: &str = "v1";

pub(super) struct Disk {
    content: PathBuf,
    receipts: PathBuf,
    owners: PathBuf,
}

impl Disk {
    /// Reads what an earlier run left, and removes what makes no sense.
    pub fn open(folder: &Path) -> io::Result<(Self, Ledger)> {
        let root = folder.join(FORMAT);
        let disk = Self {
            content: root.join("content"),
            receipts: root.join("receipts"),
            owners: root.join("owners"),
        };
        let mut ledger = Ledger::default();
        scan(&disk.content, |name, path| {
            let file = fs::metadata(path).ok()?;
            ledger.add(Digest::parse(name)?, file.len(), file.modified().ok()?);
            Some(())
        })?;
        scan(&disk.receipts, |name, _| {
            let (digest, receipt) = name.split_once('.')?;
            let receipt = Receipt(Digest::parse(receipt)?);
            (ledger.add_receipt(Digest::parse(digest)?, receipt)).then_some(())
        })?;
        scan(&disk.owners, |name, path| {
            let lines = fs::read_to_string(path).ok()?;
            let digests = lines.lines().filter_map(Digest::parse).collect();
            ledger.inherit(Digest::parse(name)?, digests);
            Some(())
        })?;
        Ok((disk, ledger))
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

    pub fn write_receipt(&self, digest: Digest, receipt: Receipt) -> io::Result<()> {
        replace(&self.receipts, &receipt_name(digest, receipt), &[])
    }

    pub fn write_owner(&self, owner: Digest, digests: &BTreeSet<Digest>) -> io::Result<()> {
        let lines: String = digests.iter().map(|digest| digest.hex() + "\n").collect();
        replace(&self.owners, &owner.hex(), lines.as_bytes())
    }

    pub fn remove(&self, digest: Digest, receipts: &BTreeSet<Receipt>) {
        remove(&self.content.join(digest.hex()));
        for &receipt in receipts {
            remove(&self.receipts.join(receipt_name(digest, receipt)));
        }
    }

    pub fn remove_owner(&self, owner: Digest) {
        remove(&self.owners.join(owner.hex()));
    }
}

fn receipt_name(digest: Digest, Receipt(receipt): Receipt) -> String {
    format!("{}.{}", digest.hex(), receipt.hex())
}

/// Private releases lie here, so other users of the machine are kept out.
fn create(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Offers each file to `adopt`, and removes those that it does not take.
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
