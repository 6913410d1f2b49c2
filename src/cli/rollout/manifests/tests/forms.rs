//! The ways to write a manifest.

use std::fs;

use proptest::prelude::*;

use super::{BLOCK, Folder, after, before, flow, move_of};

const JSON: &str = r#"{
	"apiVersion": "cluster.x-k8s.io\/v1beta2", "kind": "Cluster",
	"metadata": {"name": "prod", "annotations": {"a": "\ud83d\ude80 \\ud8 é"}},
	"spec":{"topology":{"version":"vPATCH","classRef":{"name":"CLASS"}}}
}"#;

#[test]
fn only_the_two_values_change() {
    let plain = flow("prod", "{class: CLASS, version: vPATCH}");
    let other = flow("dev", "{class: OLD, version: vSTAYS}");
    for text in [
        BLOCK.to_owned(),
        BLOCK.trim_end().to_owned(),
        BLOCK.replace('\n', " # ü OLD vSTAYS\r\n"),
        BLOCK.replace('\n', "\r"),
        BLOCK.replace("vPATCH", "PATCH"),
        BLOCK.replace("vPATCH", "\n      # why\n      'vPATCH'  "),
        BLOCK.replace("CLASS", "&unused !!str \"CLASS\""),
        BLOCK.replace("  topology:", "  \"topology\": &unused"),
        format!("\u{FEFF}\u{FEFF}{BLOCK}"),
        format!("%YAML 1.1\n---\n---\n{other}\n...\n---\n{BLOCK}---\n- a list\n--- text"),
        format!("{BLOCK}    <<: {{workers: {{version: vSTAYS}}}}\n"),
        format!(
            "{BLOCK}    variables: [{{name: OLD, version: vSTAYS}}]\nstatus: {{version: vSTAYS}}"
        ),
        format!("kind: List\nitems:\n- 1\n- {other}\n- {plain}\n"),
        flow("prod", "{é🚀: 'ü', version: \"vPATCH\",class: 'CLASS'}"),
        flow(
            "prod",
            "{<<: {class: a, version: b}, class: CLASS, version: vPATCH}",
        ),
        JSON.to_owned(),
        format!(r#"{{"kind": "ClusterList", "items": [{JSON}]}}"#),
    ] {
        let folder = Folder::with(&[("a.yaml", &text)]);
        assert_eq!(folder.move_prod(), "wrote a.yaml", "{text}");
        assert_eq!(folder.text("a.yaml"), after(&text));
        assert_eq!(folder.move_prod(), "kept a.yaml", "{text}");
    }
}

#[test]
fn a_value_that_cannot_be_changed_alone_is_refused_with_its_place() {
    let version = |text: &str| BLOCK.replace("vPATCH", text);
    let shared = "10: spec.topology.version is under an anchor that is used elsewhere";
    for (text, expected) in [
        (
            format!("x: &v vPATCH\n{}", version("*v")),
            "11: spec.topology.version is an alias",
        ),
        (version("&v vPATCH\nx: *v"), shared),
        (version("&v vPATCH\nx: {*v : 1}"), shared),
        (
            BLOCK.replace("spec:", "spec: &s") + "x: {<<: *s}",
            "9: spec.topology.classRef.name is under an anchor",
        ),
        (
            BLOCK.replace("version: vPATCH", "<<: {version: vPATCH}"),
            "8: spec.topology.version comes through an alias or a merge key",
        ),
        (
            version("vPATCH\n    <<: {version: vPATCH}"),
            "10: spec.topology.version is set again",
        ),
        (
            version("v1\n    version: vPATCH"),
            "11: spec.topology.version is set twice",
        ),
        (
            version(">-\n      vPATCH"),
            "10: spec.topology.version is a block scalar",
        ),
        (
            version(r#"!!str "\x76PATCH""#),
            "10: spec.topology.version has an anchor or a tag",
        ),
        (
            version("1.33"),
            "10: spec.topology.version is 1.33, which is not a string",
        ),
        (
            version("${VERSION}"),
            "10: it has class \"web-1-33-v9\" and version \"${VERSION}\", but the Cluster moves \
             from web-1-33-v9 and v1.33.7 to web-1-34-v10 and v1.34.12",
        ),
        (version("v1.34.12"), "10: it has class \"web-1-33-v9\" and"),
        (
            BLOCK.replace("CLASS", r#""\e[2J""#),
            r#"9: it has class "\u{1b}[2J""#,
        ),
        (
            BLOCK.replace("v1beta2", "v1beta1"),
            "8: spec.topology.class is not set here",
        ),
    ] {
        let folder = Folder::with(&[("a.yaml", &text)]);
        let refusal = folder.move_prod();
        assert!(
            refusal.starts_with(&format!("a.yaml:{expected}")),
            "{refusal}"
        );
        assert_eq!(folder.text("a.yaml"), before(&text));
    }
}

#[test]
fn a_refused_cluster_holds_up_no_other_in_its_file() {
    let text = format!(
        "kind: List\nitems:\n- {}\n- {}\n- {}\n",
        flow("a", "{class: &c OLD, version: vSTAYS}"),
        flow("b", "{class: CLASS, version: vPATCH}"),
        flow("c", "{class: *c, version: vSTAYS}"),
    );
    let folder = Folder::with(&[("a.yaml", &text)]);
    let results = folder.run(&["c", "a", "b", "b"].map(move_of));
    let places: Vec<_> = results
        .iter()
        .filter_map(|it| it.split(": ").next())
        .collect();
    assert_eq!(places, ["a.yaml:5", "a.yaml:3", "wrote a.yaml", "a.yaml:4"]);
    assert_eq!(folder.text("a.yaml"), after(&text));
}

#[test]
fn a_value_that_stays_may_be_shared_and_a_new_one_stays_a_string() {
    let text = |class: &str| {
        format!(
            "x: &v v1.33.7\n{}",
            BLOCK.replace("vPATCH", "*v").replace("CLASS", class)
        )
    };
    for (class, result, written) in [
        ("web", "wrote a.yaml", "web"),
        ("1.10", "wrote a.yaml", "\"1.10\""),
        ("no", "wrote a.yaml", "\"no\""),
        ("a: b", "neither a name nor a version", "web-1-33-v9"),
    ] {
        let (folder, mut wanted) = (Folder::with(&[("a.yaml", &text("OLD"))]), move_of("prod"));
        (wanted.to.class, wanted.to.version) = (class.to_owned(), "1.33.7".to_owned());
        assert!(folder.run(&[wanted])[0].ends_with(result), "{class}");
        assert_eq!(folder.text("a.yaml"), text(written));
    }
}

/// A Cluster named `NAME`, in one of many spellings.
fn manifest() -> impl Strategy<Value = String> {
    let scalar = |text: &'static str| {
        (r"(&a )?(!!str )?", r#"|'|""#, text)
            .prop_map(|(head, quote, text)| format!("{head}{quote}{text}{quote}"))
    };
    let parts = (scalar("CLASS"), scalar("v?PATCH"), "[aé🚀 ]{0,4}", 0..3);
    parts.prop_map(|(class, version, noise, layout)| match layout {
        0 => flow(
            "NAME",
            &format!("{{x: '{noise}', class: {class}, version: {version}}}"),
        ),
        1 => format!(
            "kind: List\nitems:\n- {}",
            flow(
                "NAME",
                &format!("{{version: {version}, # {noise}\n  class: {class} }}")
            )
        ),
        _ => (BLOCK.replace("prod", "NAME").replace("CLASS", &class))
            .replace("vPATCH", &version)
            .replace('\n', &format!(" #{noise}\n")),
    })
}

fn encode(text: &str, encoding: u8) -> Vec<u8> {
    let marked = format!("\u{FEFF}{text}");
    match encoding {
        0 => text.into(),
        1 => marked.into(),
        2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    }
}

proptest! {
    #![proptest_config(crate::seeded::cases(96))]

    #[test]
    fn any_spelling_keeps_every_other_byte(
        clusters in prop::collection::vec((manifest(), any::<bool>()), 1..4),
        newline in "\r?\n",
        encoding in 0..4_u8,
    ) {
        let (mut documents, mut moves) = (Vec::new(), Vec::new());
        for (number, (text, is_moved)) in clusters.iter().enumerate() {
            let name = format!("c{number}");
            let text = text.replace("NAME", &name);
            documents.push(if *is_moved { text } else { before(&text) });
            moves.extend(is_moved.then(|| move_of(&name)));
        }
        let text = documents.join("\n---\n").replace('\n', &newline);
        let folder = Folder::with(&[]);
        folder.put("a.yml", encode(&before(&text), encoding));
        prop_assert_eq!(folder.run(&moves), vec!["wrote a.yml"; moves.len()]);
        prop_assert_eq!(fs::read(folder.path("a.yml")).unwrap(), encode(&after(&text), encoding));
    }

    #[test]
    fn a_damaged_file_is_edited_rightly_or_left_alone(
        text in manifest(),
        place in any::<prop::sample::Index>(),
        damage in r##"[\[\]{}&*!|>'"#:,? \n\t\u{FEFF}\u{85}-]{1,2}"##,
    ) {
        let mut text = text.replace("NAME", "prod");
        text.insert_str(text.floor_char_boundary(place.index(text.len())), &damage);
        let folder = Folder::with(&[("a.yaml", &text)]);
        let expected = if folder.move_prod() == "wrote a.yaml" { after(&text) } else { before(&text) };
        prop_assert_eq!(folder.text("a.yaml"), expected);
    }
}
