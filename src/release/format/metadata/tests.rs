use proptest::prelude::*;

use super::*;
use crate::release::fixture::{METADATA_TEXT as CLEAN, assert_starts, name};

fn read(bytes: impl AsRef<[u8]>) -> Result<Versions, Vec<String>> {
    let mut findings = Findings::default();
    let reading = super::read(&name(), bytes.as_ref(), &Limits::default(), &mut findings);
    assert_eq!(reading.metadata.is_some(), findings.faults.is_empty());
    let versions = reading.metadata.map(|metadata| metadata.versions);
    versions.ok_or_else(|| findings.faults.iter().map(Fault::to_string).collect())
}

#[test]
fn any_way_of_saving_the_file_reads_the_same() {
    let clean = read(CLEAN).unwrap();
    assert_eq!(clean.kubernetes, "v1.32.5");
    assert_eq!(clean.components.node_image, None);
    for text in [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', " # a comment\n"),
        CLEAN
            .replace("v3", "'v3'")
            .replace("v1.32.5", "\"v1.32.5\""),
        format!("---\n{CLEAN}"),
        format!("# a title\n---\n---\n{CLEAN}---\n"),
        format!("kind: Metadata\n{CLEAN}    cilium: 1.19\n  date: [2025]\n"),
        CLEAN.replace("v1.32.5", "1.32.5"),
        CLEAN.split_once('\n').unwrap().1.to_owned(),
    ] {
        assert_eq!(read(&text).as_ref(), Ok(&clean), "{text}");
    }
    let with_bom = format!("\u{feff}{CLEAN}");
    for encode in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<u8> = with_bom.encode_utf16().flat_map(encode).collect();
        assert_eq!(read(bytes).as_ref(), Ok(&clean));
    }
}

#[test]
fn only_helm_3_or_4_may_be_named_and_another_has_its_line() {
    let with = |helm: &str| read(CLEAN.replacen('\n', &format!("\nhelm: {helm}\n"), 1));
    assert!(with("3").is_ok() && with("'4'").is_ok());
    let faults = with("5").unwrap_err();
    assert!(faults[0].starts_with("metadata.yaml:2: "), "{faults:?}");
    assert!(faults[0].contains("major version of Helm"), "{faults:?}");
}

#[test]
fn each_contradiction_of_the_tag_has_its_line() {
    let text = CLEAN.replace("v3", "v4").replace("1.32", "1.31");
    assert_eq!(
        read(text).unwrap_err(),
        [
            "metadata.yaml:3: versions.clusterStack says v4, \
             but the tag demo-web-1-32-v3 says v3; make them agree",
            "metadata.yaml:4: versions.kubernetes says 1.31, \
             but the tag demo-web-1-32-v3 says 1.32; make them agree",
        ]
    );
}

#[test]
fn a_version_that_looks_like_a_number_keeps_its_digits() {
    let faults = read(CLEAN.replace("v1.32.5", "1.320")).unwrap_err();
    assert_starts(
        &faults,
        &["metadata.yaml:4: versions.kubernetes says 1.320,"],
    );
}

#[test]
fn every_missing_or_malformed_field_is_named() {
    assert_starts(
        &read("# versions\nversions:\n  kubernetes: latest\n").unwrap_err(),
        &[
            "metadata.yaml:2: versions.clusterStack is missing",
            "metadata.yaml:3: versions.kubernetes: \"latest\" is not a Kubernetes version",
            "metadata.yaml:2: versions.components.clusterAddon is missing",
        ],
    );
}

#[test]
fn a_file_of_another_shape_is_refused() {
    for (text, fault) in [
        ("", "metadata.yaml: is empty"),
        ("<html>", "metadata.yaml:1: invalid type: string"),
        (
            "a: 1\nversions: [v3]",
            "metadata.yaml:2: versions: invalid type",
        ),
        ("versions:\n\tkubernetes: v1", "metadata.yaml:2: "),
        (
            &format!("{CLEAN}---\n{CLEAN}"),
            "metadata.yaml: holds more than one",
        ),
        (&"[".repeat(500), "metadata.yaml:1: YAML nests deeper"),
    ] {
        assert_starts(&read(text).unwrap_err(), &[fault]);
    }
}

#[test]
fn an_invisible_cause_is_named() {
    for (from, to, hint) in [
        (
            "  kubernetes",
            "\tkubernetes",
            "; line 4 is indented with a tab",
        ),
        (
            "apiVersion: ",
            "apiVersion:\u{a0}",
            "; line 1 has a no-break space",
        ),
    ] {
        let faults = read(CLEAN.replace(from, to)).unwrap_err();
        assert!(faults[0].contains(hint), "{faults:?}");
    }
}

proptest! {
    #![proptest_config(crate::seeded::cases(256))]

    #[test]
    fn a_damaged_file_never_passes_for_another_release(at in 0..CLEAN.len(), noise in "[ -~\n\t]{1,4}") {
        if let Ok(versions) = read(format!("{}{noise}{}", &CLEAN[..at], &CLEAN[at + 1..])) {
            prop_assert_eq!(versions.cluster_stack, "v3");
            prop_assert!(versions.kubernetes.starts_with("v1.32"));
        }
    }
}
