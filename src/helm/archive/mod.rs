//! Unpacks a `.tar.gz` into memory, within limits, and packs one. Nothing is written to disk.

mod pack;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{self, Read};

use bytes::Bytes;
use flate2::bufread::GzDecoder;
use tar::EntryType;

pub use self::pack::pack;
use crate::limits::{Exceeded, Limits};

const GZIP_MAGIC: &[u8] = &[0x1F, 0x8B];

/// What an entry may take in headers and padding, on average.
const OVERHEAD_PER_FILE: u64 = 4 << 10;

/// The longest path that Linux can open.
const MAX_PATH: usize = 4 << 10;

/// Memory that is reserved on the word of a header alone.
const MAX_RESERVED: u64 = 4 << 20;

/// Contents by clean relative path.
pub type Files = BTreeMap<String, Bytes>;

/// Why an archive was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("not a gzip file")]
    NotGzip,
    #[error("the archive is cut or damaged: {0:?}")]
    Damaged(String),
    #[error("the entry {0:?} has an absolute path")]
    AbsolutePath(String),
    #[error("the entry {0:?} has `..` in its path")]
    ParentPath(String),
    #[error("the entry {0:?} has a path that is too long, is not UTF-8 or holds a NUL")]
    UnreadablePath(String),
    #[error("the entry {0:?} is a link; pack the file itself")]
    Link(String),
    #[error("the entry {0:?} is neither a file nor a folder")]
    Special(String),
    #[error(transparent)]
    Limit(#[from] Exceeded),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.downcast::<Exceeded>() {
            Ok(exceeded) => Self::Limit(exceeded),
            // The message may repeat a path of any length.
            Err(error) => Self::Damaged(error.to_string().chars().take(200).collect()),
        }
    }
}

/// The bytes and files that an asset may still unpack to. Nested archives share one.
#[derive(Clone, Debug)]
pub struct Allowance {
    bytes: u64,
    files: u64,
    /// Decompressed bytes, which also count headers and entries that are dropped.
    stream_bytes: u64,
    byte_limit: u64,
    file_limit: u64,
}

impl Allowance {
    /// The full allowance of one asset.
    pub fn new(limits: &Limits) -> Self {
        let overhead = OVERHEAD_PER_FILE.saturating_mul(limits.archive_files.saturating_add(4));
        Self {
            bytes: limits.unpacked_bytes,
            files: limits.archive_files,
            stream_bytes: limits.unpacked_bytes.saturating_add(overhead),
            byte_limit: limits.unpacked_bytes,
            file_limit: limits.archive_files,
        }
    }

    /// Accounts for one file, before it is read.
    pub fn take_file(&mut self, size: u64) -> Result<(), Exceeded> {
        let files = self.files.checked_sub(1);
        self.files = files.ok_or(Exceeded::ArchiveFiles(self.file_limit))?;
        let bytes = self.bytes.checked_sub(size);
        self.bytes = bytes.ok_or(Exceeded::UnpackedBytes(self.byte_limit))?;
        Ok(())
    }
}

/// The files of an archive. A wrapping folder stays in their paths; of equal paths the last wins.
///
/// Folders, `./`, extended headers and the `._*` files of macOS are dropped.
pub fn unpack(packed: &[u8], allowance: &mut Allowance) -> Result<Files, Error> {
    Ok(unpack_in_order(packed, allowance)?.into_iter().collect())
}

/// Like [`unpack`], in the archive's own order.
pub fn unpack_in_order(
    packed: &[u8],
    allowance: &mut Allowance,
) -> Result<Vec<(String, Bytes)>, Error> {
    if !packed.starts_with(GZIP_MAGIC) {
        return Err(Error::NotGzip);
    }
    let mut archive = tar::Archive::new(Inflater {
        member: GzDecoder::new(packed),
        bytes_left: allowance.stream_bytes,
        limit: allowance.byte_limit,
    });
    let mut files = Vec::new();
    for entry in archive.entries()? {
        files.extend(read_entry(entry?, allowance)?);
    }
    // The checksum comes after the last entry.
    let mut rest = archive.into_inner();
    io::copy(&mut rest, &mut io::sink())?;
    allowance.stream_bytes = rest.bytes_left;
    Ok(files)
}

fn read_entry(
    mut entry: tar::Entry<impl Read>,
    allowance: &mut Allowance,
) -> Result<Option<(String, Bytes)>, Error> {
    let kind = entry.header().entry_type();
    if matches!(kind, EntryType::XGlobalHeader | EntryType::XHeader) {
        return Ok(None);
    }
    let path = clean_path(&entry.path_bytes())?;
    match kind {
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {}
        EntryType::Directory => return Ok(None),
        EntryType::Symlink | EntryType::Link => return Err(Error::Link(path)),
        _ => return Err(Error::Special(path)),
    }
    // Old archivers mark a folder only by the end of its name.
    let is_folder = path.is_empty() || entry.path_bytes().ends_with(b"/");
    if is_folder
        || path
            .rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with("._"))
    {
        return Ok(None);
    }
    let size = entry.size();
    allowance.take_file(size)?;
    let mut content = Vec::with_capacity(size.min(MAX_RESERVED).try_into().unwrap_or(0));
    if entry.read_to_end(&mut content)? as u64 != size {
        return Err(Error::Damaged(format!("{path} ends early")));
    }
    Ok(Some((path, content.into_boxed_slice().into())))
}

/// Backslashes separate too, as in archives from Windows.
fn clean_path(raw: &[u8]) -> Result<String, Error> {
    let Some(path) = str::from_utf8(raw)
        .ok()
        .filter(|path| path.len() <= MAX_PATH && !path.contains('\0'))
    else {
        let start = String::from_utf8_lossy(&raw[..raw.len().min(100)]);
        return Err(Error::UnreadablePath(start.into_owned()));
    };
    if let [b'/' | b'\\', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..] = raw {
        return Err(Error::AbsolutePath(path.to_owned()));
    }
    let parts = path.split(['/', '\\']);
    let parts: Vec<_> = parts.filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.contains(&"..") {
        return Err(Error::ParentPath(path.to_owned()));
    }
    Ok(parts.join("/"))
}

/// Decompresses one gzip member after another, up to a limit. Padding after the last is ignored.
struct Inflater<'a> {
    member: GzDecoder<&'a [u8]>,
    bytes_left: u64,
    limit: u64,
}

impl Read for Inflater<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.member.read(buffer)?;
            let rest = *self.member.get_ref();
            if count == 0 && !buffer.is_empty() && rest.starts_with(GZIP_MAGIC) {
                self.member = GzDecoder::new(rest);
                continue;
            }
            let left = self.bytes_left.checked_sub(count as u64);
            self.bytes_left =
                left.ok_or_else(|| io::Error::other(Exceeded::UnpackedBytes(self.limit)))?;
            return Ok(count);
        }
    }
}
