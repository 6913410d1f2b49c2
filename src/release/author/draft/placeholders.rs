//! csctl's placeholders, such as `<< .ClusterClassVersion >>`, and the versions of charts.

use std::sync::LazyLock;

use bytes::Bytes;
use regex::bytes::{Captures, NoExpand, Regex};

use super::BuildVersions;
use crate::helm::yaml::{self, Position};
use crate::limits::Limits;
use crate::release::Fault;

const NAMES: [&str; 3] = [
    "ClusterClassVersion",
    "ClusterAddonVersion",
    "NodeImageVersion",
];

static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)<< *\.([A-Za-z]+) *>>").expect("a valid pattern"));

fn is_text(content: &[u8]) -> bool {
    std::str::from_utf8(content).is_ok()
}

/// The file with each known placeholder filled in.
pub fn fill(content: &Bytes, versions: &BuildVersions) -> Bytes {
    if !PLACEHOLDER.is_match(content) || !is_text(content) {
        return content.clone();
    }
    let versions = [&versions.class, &versions.addon, &versions.node_image];
    let filled = PLACEHOLDER.replace_all(content, |found: &Captures| {
        let known = NAMES
            .iter()
            .zip(versions)
            .find(|(name, _)| name.as_bytes() == &found[1]);
        known.map_or_else(
            || found[0].to_vec(),
            |(_, version)| version.to_string().into_bytes(),
        )
    });
    filled.into_owned().into()
}

/// Where each placeholder starts, whether or not it stands for anything.
pub fn offsets(content: &[u8]) -> Vec<usize> {
    if !is_text(content) {
        return Vec::new();
    }
    let found = PLACEHOLDER.find_iter(content);
    found.map(|it| it.start()).collect()
}

/// A fault for each placeholder that stands for nothing.
pub(super) fn unknown(file: &str, content: &[u8]) -> Vec<Fault> {
    let found = PLACEHOLDER
        .captures_iter(content)
        .filter(|found| !NAMES.iter().any(|name| name.as_bytes() == &found[1]));
    let faults = found.take(10).filter(|_| is_text(content)).map(|found| {
        let line = 1 + memchr::memchr_iter(b'\n', &content[..found.get_match().start()]).count();
        let message = format!(
            "{} stands for nothing; there are .{}",
            String::from_utf8_lossy(&found[0]),
            NAMES.join(", .")
        );
        Fault::new(file, message).at(Some(Position { line, column: 1 }))
    });
    faults.collect()
}

/// A `Chart.yaml` with this version. Its lines stay where they are if at all possible, for the sake of faults.
pub fn with_version(chart: &Bytes, version: &str, limits: &Limits) -> Bytes {
    static LINE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m-u)^version *:[^\r\n]*").expect("a valid pattern"));
    let read = |content: &[u8]| {
        yaml::decode(content)
            .and_then(|text| yaml::parse(&text, limits))
            .ok()
    };
    // Loading the chart will say what is wrong with it.
    let Some(mut wanted) = read(chart).filter(serde_json::Value::is_object) else {
        return chart.clone();
    };
    wanted["version"] = version.into();
    let line = format!("version: {version}");
    let edits = [
        LINE.replace(chart, NoExpand(line.as_bytes())).into_owned(),
        [chart, &b"\n"[..], line.as_bytes(), b"\n"].concat(),
    ];
    let edited = edits
        .into_iter()
        .find(|edited| read(edited).as_ref() == Some(&wanted));
    edited
        .unwrap_or_else(|| yaml::to_string(&wanted).into())
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_placeholders_are_filled_and_a_misspelt_one_is_a_fault() {
        let versions = BuildVersions {
            addon: "v2".parse().unwrap(),
            ..BuildVersions::all(&"v3".parse().unwrap())
        };
        let text = Bytes::from(
            "cat << EOF >> f\n<< .ClusterClassVersion >> <<.ClusterAddonVersion>>\n<< .Version >>",
        );
        assert_eq!(
            fill(&text, &versions),
            "cat << EOF >> f\nv3 v2\n<< .Version >>"
        );
        let faults = unknown("f", &text);
        assert!(
            matches!(&faults[..], [fault] if fault.to_string().starts_with("f:3: << .Version >> stands for nothing"))
        );
    }

    #[test]
    fn a_chart_gets_its_version_however_it_is_written() {
        for (chart, expected) in [
            (
                "# a\r\nversion: '1' # b\r\nname: a\r\n",
                "# a\r\nversion: v3\r\nname: a\r\n",
            ),
            (
                "name: a\ndependencies:\n- version: 1",
                "name: a\ndependencies:\n- version: 1\nversion: v3\n",
            ),
            (r#"{"name": "a", "version": "1"}"#, "name: a\nversion: v3\n"),
            ("name: [", "name: ["),
        ] {
            assert_eq!(
                with_version(&chart.into(), "v3", &Limits::default()),
                expected
            );
        }
    }
}
