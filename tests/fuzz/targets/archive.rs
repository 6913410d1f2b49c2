//! Input: a `.tar.gz`, or else a bare tar, which gets valid checksums and is compressed here.

#![no_main]

#[path = "../../../src/helm/archive/mod.rs"]
mod archive;
#[path = "../../../src/limits.rs"]
mod limits;

use std::io::Write;
use std::path::{Component, Path};

use archive::{Allowance, Error};
use bytes::Bytes;
use flate2::{Compression, write::GzEncoder};
use limits::Limits;

const BYTES: u64 = 4 << 10;
const FILES: u64 = 6;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if input.starts_with(&[0x1F, 0x8B]) {
        let _ = unpack(input);
        return;
    }
    let tar = with_checksums(input);
    let packed = gzip(&tar);
    if let Ok(files) = unpack(&packed) {
        let (front, back) = tar.split_at(tar.len() / 3);
        let two_members = [gzip(front), gzip(back)].concat();
        assert_eq!(unpack(&two_members), Ok(files));
        assert!(unpack(&packed[..packed.len() - 1]).is_err(), "a cut shows");
    }
});

/// Unpacks, and checks all that must hold of any archive.
fn unpack(packed: &[u8]) -> Result<Vec<(String, Bytes)>, Error> {
    let mut allowance = Allowance::new(&Limits {
        unpacked_bytes: BYTES,
        archive_files: FILES,
        ..Limits::default()
    });
    let files = archive::unpack_in_order(packed, &mut allowance).inspect_err(|error| {
        let message = error.to_string();
        assert!(!message.contains(char::is_control), "{message:?}");
    })?;
    let bytes: u64 = files.iter().map(|(_, content)| content.len() as u64).sum();
    assert!(bytes <= BYTES && files.len() as u64 <= FILES);
    assert!(
        allowance.take_file(BYTES - bytes + 1).is_err(),
        "all is booked"
    );
    for (path, _) in &files {
        assert!(stays_inside(path), "{path:?}");
    }
    Ok(files)
}

fn stays_inside(path: &str) -> bool {
    let is_name = |part| matches!(part, Component::Normal(_));
    Path::new(path).components().all(is_name)
        && !path.contains(['\\', '\0'])
        && !path.split('/').any(|part| matches!(part, "" | "." | ".."))
}

/// Rewrites the checksum of each block that has an octal digit where a header's checksum starts.
fn with_checksums(input: &[u8]) -> Vec<u8> {
    const FIELD: std::ops::Range<usize> = 148..156;
    let mut tar = input.to_vec();
    for block in tar.as_chunks_mut::<512>().0 {
        if matches!(block[FIELD.start], b'0'..=b'7') {
            block[FIELD].fill(b' ');
            let sum: u32 = block.iter().copied().map(u32::from).sum();
            block[FIELD].copy_from_slice(format!("{sum:07o}\0").as_bytes());
        }
    }
    tar
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::none());
    encoder.write_all(bytes).expect("memory takes any write");
    encoder.finish().expect("memory takes any write")
}
