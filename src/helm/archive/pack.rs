//! Writes a `.tar.gz` that depends on nothing but its files' paths and contents.

use std::collections::BTreeSet;
use std::io;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use tar::{Builder, EntryType, Header};

use super::Files;

/// Paths must be relative, and free of `..`. Each folder gets an entry, which some readers need.
pub fn pack(files: &Files) -> Bytes {
    // Writing such paths to memory cannot fail, and no reader would take the empty result.
    try_pack(files).unwrap_or_default().into()
}

fn try_pack(files: &Files) -> io::Result<Vec<u8>> {
    let mut archive = Builder::new(GzEncoder::new(Vec::new(), Compression::default()));
    let mut append = |path: &str, kind, mode, content: &[u8]| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(content.len() as u64);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        archive.append_data(&mut header, path, content)
    };
    let mut folders = BTreeSet::new();
    for (path, content) in files {
        for (slash, _) in path.match_indices('/') {
            if folders.insert(&path[..=slash]) {
                append(&path[..=slash], EntryType::Directory, 0o755, &[])?;
            }
        }
        append(path, EntryType::Regular, 0o644, content)?;
    }
    archive.into_inner()?.finish()
}
