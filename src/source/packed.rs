//! A release's files as one tar archive, each named by its digest. The archive is stored in
//! Secrets. Changing its format needs a migration.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use bytes::Bytes;

use super::Pins;
use super::digest::{Blob, Digest};

/// The verified content of a release.
#[derive(Clone)]
pub(crate) struct Packed {
    pub archive: Bytes,
    /// The fingerprint of the key that has signed it, if a signature was asked for.
    pub signer: Option<Digest>,
}

/// The same files always give the same bytes.
pub(super) fn pack<'a>(files: impl Iterator<Item = &'a Blob>) -> io::Result<Bytes> {
    let files: BTreeMap<_, _> = files.map(|it| (it.digest, &it.content)).collect();
    let mut archive = tar::Builder::new(Vec::new());
    for (digest, content) in files {
        let mut header = tar::Header::new_ustar();
        header.set_mode(0o600);
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, digest.hex(), &content[..])?;
    }
    archive.into_inner().map(Bytes::from)
}

/// The pinned files, by the digests that they really have. None unless all are there.
pub(super) fn unpack(archive: &Bytes, pins: &Pins) -> Option<BTreeMap<Digest, Blob>> {
    let (wanted, mut files): (BTreeSet<_>, _) = (pins.digests().collect(), BTreeMap::new());
    for entry in tar::Archive::new(&archive[..]).entries().ok()?.raw(true) {
        let entry = entry.ok()?;
        let start = usize::try_from(entry.raw_file_position()).ok()?;
        let end = start.checked_add(usize::try_from(entry.size()).ok()?)?;
        let blob = Blob::new(archive.slice_ref(archive.get(start..end)?));
        if wanted.contains(&blob.digest) {
            files.insert(blob.digest, blob);
        }
    }
    (files.len() == wanted.len()).then_some(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn files() -> (BTreeMap<String, Blob>, Pins) {
        let files = [("a", "first"), ("b", ""), ("c", "first")];
        let files = files.map(|(name, text)| (name.to_owned(), Blob::new(text)));
        let files = BTreeMap::from(files);
        let pins = Pins::new(&files, &BTreeMap::new());
        (files, pins)
    }

    #[test]
    fn the_order_of_the_files_does_not_change_the_archive() {
        let (files, pins) = files();
        let archive = pack(files.values()).unwrap();
        assert_eq!(archive, pack(files.values().rev()).unwrap());
        assert_eq!(
            unpack(&archive, &pins).unwrap()[&files["c"].digest].content,
            "first"
        );
    }

    #[test]
    fn no_cut_or_altered_archive_gives_other_content() {
        let (files, pins) = files();
        let archive = pack(files.values()).unwrap();
        let mut refused = 0;
        for place in 0..archive.len() {
            let mut altered = archive.to_vec();
            altered[place] ^= 0x41;
            for damaged in [altered.into(), archive.slice(..place)] {
                match unpack(&damaged, &pins) {
                    Some(found) => assert_eq!(found[&files["a"].digest].content, "first"),
                    None => refused += 1,
                }
            }
        }
        assert!(refused > 1024, "{refused}");
    }
}
