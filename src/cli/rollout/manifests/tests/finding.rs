//! Which manifest is a Cluster's.

use super::{BLOCK, Folder, Move, after, before, flow, move_of};

fn without_namespace() -> String {
    BLOCK.replace("  namespace: fleet\n", "")
}

#[test]
fn what_only_looks_like_its_manifest_is_left_alone() {
    let others = [
        BLOCK.replace("cluster.x-k8s.io/v1beta2", "postgresql.cnpg.io/v1"),
        BLOCK.replace("kind: Cluster", "kind: ClusterClass"),
        BLOCK.replace("fleet", "staging"),
        without_namespace(),
        flow("prod", "{controlPlane: {replicas: 3}}"),
        BLOCK.replace("vPATCH", "{{ .Values.version }}"),
    ];
    for other in others {
        let folder = Folder::with(&[
            ("a.yaml", &other),
            ("deep/er/b.YML", BLOCK),
            ("c.txt", BLOCK),
        ]);
        assert_eq!(folder.move_prod(), "wrote deep/er/b.YML", "{other}");
        assert_eq!(folder.text("a.yaml"), before(&other));
    }
}

#[test]
fn a_cluster_that_is_found_twice_or_never_is_given_its_leads() {
    let twice = "more than one manifest sets its class or version";
    let template = "{{- if .Values.on }}\nname: prod\n{{- end }}";
    let split = [
        flow("prod", "{class: CLASS}"),
        flow("prod", "{version: vPATCH}"),
    ];
    for (texts, expected) in [
        (
            [BLOCK, &format!("# copy\n{BLOCK}")],
            &*format!("{twice}: a.yaml:1, b.yaml:2"),
        ),
        (
            [&split.join("\n---\n"), ""],
            &format!("{twice}: a.yaml:1, a.yaml:3"),
        ),
        (
            ["", &template.replace("prod", "production")],
            "no manifest found",
        ),
        (
            [
                &BLOCK.replace("Cluster", "cluster"),
                &BLOCK.replace("x-k8s", "k8s"),
            ],
            "no manifest found; with another apiVersion or kind: a.yaml:1, b.yaml:1",
        ),
        (
            [&BLOCK.replace("fleet", "${NAMESPACE}"), &flow("prod", "{}")],
            "no manifest found; in another namespace: a.yaml:1; \
             with neither class nor version: b.yaml:1",
        ),
    ] {
        let folder = Folder::with(&[("a.yaml", texts[0]), ("b.yaml", texts[1])]);
        assert_eq!(folder.move_prod(), expected);
        assert_eq!(folder.text("a.yaml"), before(texts[0]));
    }
    let refusal = Folder::with(&[("t.yaml", template)]).move_prod();
    let expected = "no manifest found; not YAML, but has its name: t.yaml (line 1";
    assert!(refusal.starts_with(expected), "{refusal}");
}

#[test]
fn a_manifest_without_a_namespace_needs_a_unique_name() {
    let folder = Folder::with(&[("a.yaml", &without_namespace())]);
    let ambiguous = Move {
        has_unique_name: false,
        ..move_of("prod")
    };
    let refusal = folder.run(&[ambiguous]).remove(0);
    assert!(
        refusal.starts_with("a.yaml:1: not taken, because it has no namespace"),
        "{refusal}"
    );
    assert_eq!(folder.move_prod(), "wrote a.yaml");
}

#[test]
fn clusters_of_one_name_are_told_apart_by_namespace() {
    let texts = (0..300).map(|number| BLOCK.replace("fleet", &format!("team-{number}")));
    let text = texts.collect::<Vec<_>>().join("---\n");
    let moves = (0..300).rev().map(|number| {
        let mut wanted = move_of("prod");
        (wanted.cluster.namespace, wanted.has_unique_name) = (format!("team-{number}"), false);
        wanted
    });
    let folder = Folder::with(&[("all.yaml", &text)]);
    assert_eq!(
        folder.run(&moves.collect::<Vec<_>>()),
        ["wrote all.yaml"; 300]
    );
    assert_eq!(folder.text("all.yaml"), after(&text));
}
