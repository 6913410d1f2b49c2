//! Reads a file as text, and replaces it in the same encoding.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use tempfile::NamedTempFile;

use crate::helm::{Digest, yaml};
use crate::limits::{Exceeded, Limits};
use crate::text::shorten;

const BYTE_ORDER_MARK: &str = "\u{FEFF}";

/// A file with the content that it had when it was searched.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct SeenFile {
    pub path: PathBuf,
    digest: Digest,
}

impl SeenFile {
    pub fn new(path: PathBuf, bytes: &[u8]) -> Self {
        let digest = Digest::of([bytes]);
        Self { path, digest }
    }

    /// That same content.
    pub fn read_again(&self, limits: &Limits) -> Result<Vec<u8>, String> {
        let bytes = read(&self.path, limits)?;
        if Digest::of([&bytes[..]]) != self.digest {
            return Err("the file has changed since it was searched".to_owned());
        }
        Ok(bytes)
    }

    /// Replaces the file in one step, so that no reader sees a part of it.
    pub fn replace(&self, bytes: &[u8]) -> io::Result<()> {
        let old = fs::metadata(&self.path)?;
        let mut new = NamedTempFile::new_in(self.path.parent().unwrap_or(Path::new(".")))?;
        new.write_all(bytes)?;
        // Only root may give a file away. Anyone else becomes its owner, as with any editor.
        let _ = fchown(&new, Some(old.uid()), Some(old.gid()));
        new.as_file().set_permissions(old.permissions())?;
        new.as_file().sync_all()?;
        new.persist(&self.path)?;
        Ok(())
    }
}

/// A file that is too large is refused unread.
pub fn read(path: &Path, limits: &Limits) -> Result<Vec<u8>, String> {
    let limit = limits.asset_bytes;
    let check = |size: u64| {
        if size > limit {
            return Err(io::Error::other(Exceeded::AssetBytes(limit)));
        }
        Ok(())
    };
    let read = |file: File| {
        check(file.metadata()?.len())?;
        let mut bytes = Vec::new();
        check(file.take(limit.saturating_add(1)).read_to_end(&mut bytes)? as u64)?;
        Ok(bytes)
    };
    (File::open(path).and_then(read)).map_err(|why| why.to_string())
}

/// A path for a message. A name can hold any character.
pub fn shown(path: &Path) -> String {
    shorten(&path.to_string_lossy(), 1024)
}

/// The text of a file, and how it was stored.
pub struct Text {
    /// Without byte order marks, which the parser's offsets would leave out.
    pub body: String,
    encoding: &'static Encoding,
    marks: usize,
}

impl Text {
    pub fn decode(bytes: &[u8]) -> Result<Self, String> {
        let text = yaml::decode(bytes).map_err(|why| why.to_string())?;
        let body = text.trim_start_matches(BYTE_ORDER_MARK);
        let marked = Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        Ok(Self {
            body: body.to_owned(),
            encoding: marked.unwrap_or(UTF_8),
            marks: usize::from(marked.is_some())
                + (text.len() - body.len()) / BYTE_ORDER_MARK.len(),
        })
    }

    /// Another body, stored as this one was.
    pub fn encode(&self, body: &str) -> Vec<u8> {
        let text = BYTE_ORDER_MARK.repeat(self.marks) + body;
        if self.encoding == UTF_16LE {
            text.encode_utf16().flat_map(u16::to_le_bytes).collect()
        } else if self.encoding == UTF_16BE {
            text.encode_utf16().flat_map(u16::to_be_bytes).collect()
        } else {
            text.into_bytes()
        }
    }
}
