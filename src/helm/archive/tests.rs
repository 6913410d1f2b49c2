use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use proptest::prelude::*;
use tar::EntryType::{
    Directory, Fifo, GNULongName, Link, Regular, Symlink, XGlobalHeader, XHeader,
};

use super::*;

type Entry<'a> = (EntryType, &'a str, &'a str);

/// Writes names as they are, which `tar::Builder` would refuse to do for some.
fn tar(entries: &[Entry]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(kind, name, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn open(packed: &[u8]) -> Result<Files, Error> {
    unpack(packed, &mut Allowance::new(&Limits::default()))
}

fn files(entries: &[(&str, &'static str)]) -> Files {
    entries
        .iter()
        .map(|&(path, content)| (path.to_owned(), content.into()))
        .collect()
}

#[test]
fn every_archiver_gives_the_same_files() {
    let variants: [&[Entry]; 5] = [
        &[(Regular, "top/a", "1")],
        &[
            (Directory, "./", ""),
            (Regular, "./top/", ""),
            (Regular, "./top//a", "1"),
        ],
        &[
            (Regular, "._top", "fork"),
            (Regular, "top/._a", "fork"),
            (Regular, "top/a", "1"),
        ],
        &[
            (XGlobalHeader, "/tmp/GlobalHead.1", "13 comment=x\n"),
            (XHeader, "PaxHeader/x", "14 path=top/a\n"),
            (Regular, "x", "1"),
        ],
        &[(Regular, "top/a", "0"), (Regular, "top\\a", "1")],
    ];
    for entries in variants {
        assert_eq!(
            open(&gzip(&tar(entries))),
            Ok(files(&[("top/a", "1")])),
            "{entries:?}"
        );
    }
}

#[test]
fn long_names_are_kept() {
    let name = "folder/".repeat(40) + "a";
    let packed = gzip(&tar(&[
        (GNULongName, "././@LongLink", &name),
        (Regular, "cut", "1"),
    ]));
    assert_eq!(open(&packed), Ok(files(&[(&name, "1")])));
}

#[test]
fn several_gzip_members_and_padding_are_read() {
    let plain = tar(&[(Regular, "a", "1"), (Regular, "b", "2")]);
    let packed = [gzip(&plain[..700]), gzip(&plain[700..]), vec![0; 9]].concat();
    assert_eq!(open(&packed), Ok(files(&[("a", "1"), ("b", "2")])));
}

#[test]
fn unsafe_entries_are_refused_by_name() {
    let refusal = |kind, name| open(&gzip(&tar(&[(kind, name, "")]))).unwrap_err();
    for name in ["../a", "a/../b", "a\\..\\b"] {
        assert_eq!(refusal(Regular, name), Error::ParentPath(name.into()));
    }
    for name in ["/etc/a", "C:\\a"] {
        assert_eq!(refusal(Regular, name), Error::AbsolutePath(name.into()));
    }
    assert_eq!(refusal(Directory, "../"), Error::ParentPath("../".into()));
    assert_eq!(refusal(Symlink, "a"), Error::Link("a".into()));
    assert_eq!(refusal(Link, "a"), Error::Link("a".into()));
    assert_eq!(refusal(Fifo, "a"), Error::Special("a".into()));
}

#[test]
fn a_nul_in_an_extended_name_is_refused() {
    for header in [
        (GNULongName, "././@LongLink", "..\0/a"),
        (XHeader, "PaxHeader/x", "14 path=..\0/a\n"),
    ] {
        assert_eq!(
            open(&gzip(&tar(&[header, (Regular, "x", "1")]))),
            Err(Error::UnreadablePath("..\0/a".into()))
        );
    }
}

#[test]
fn archives_share_an_allowance() {
    let packed = gzip(&tar(&[(Regular, "a", "12345")]));
    for (unpacked_bytes, archive_files, exceeded) in [
        (10, 9, Exceeded::UnpackedBytes(10)),
        (99, 2, Exceeded::ArchiveFiles(2)),
    ] {
        let limits = Limits {
            unpacked_bytes,
            archive_files,
            ..Limits::default()
        };
        let mut allowance = Allowance::new(&limits);
        let results = [(); 3].map(|()| unpack(&packed, &mut allowance).err());
        assert_eq!(results, [None, None, Some(exceeded.into())]);
    }
}

#[test]
fn headers_and_dropped_entries_count_against_the_limit() {
    let limits = Limits {
        unpacked_bytes: 10,
        archive_files: 1,
        ..Limits::default()
    };
    let filler = "x".repeat(1 << 16);
    for (kind, name) in [(GNULongName, "n"), (XGlobalHeader, "g"), (Regular, "._a")] {
        let packed = gzip(&tar(&[(kind, name, &filler), (Regular, "a", "")]));
        let result = unpack(&packed, &mut Allowance::new(&limits));
        assert_eq!(result, Err(Exceeded::UnpackedBytes(10).into()));
    }
}

#[test]
fn an_archive_that_is_cut_anywhere_is_refused() {
    let packed = gzip(&tar(&[(Regular, "a", "1"), (Regular, "b", "2")]));
    assert_eq!(open(b"<html>"), Err(Error::NotGzip));
    for length in 2..packed.len() {
        assert!(
            matches!(open(&packed[..length]), Err(Error::Damaged(_))),
            "{length}"
        );
    }
}

proptest! {
    #![proptest_config(crate::seeded::cases(256))]

    #[test]
    fn only_clean_paths_come_out(name in "[a./\\\\_]{0,8}", kind in any::<u8>(), regular: bool) {
        let kind = if regular { Regular } else { EntryType::new(kind) };
        for path in open(&gzip(&tar(&[(kind, &name, "x")]))).unwrap_or_default().keys() {
            prop_assert!(path.split('/').all(|part| !matches!(part, "" | "." | "..")));
        }
    }

    #[test]
    fn an_altered_archive_never_gives_other_content(at: prop::sample::Index, flip in 1_u8..) {
        let mut packed = gzip(&tar(&[(Regular, "a", "some content")]));
        *at.get_mut(&mut packed) ^= flip;
        prop_assert!(open(&packed).ok().is_none_or(|got| got == files(&[("a", "some content")])));
    }
}
