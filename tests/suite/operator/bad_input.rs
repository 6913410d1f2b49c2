//! Releases that are untidy, and releases that are wrong.

use serde_json::json;

use super::{CLASS, NONE, assert_no_class, class_region, provision_ready, workload};
use crate::support::management::shared_workload;
use crate::support::site::{ADDON, RELEASE, STACK, Site, cluster_stack};
use crate::support::stack::{Files, Stack};
use crate::support::status::{is_ready, is_true};

#[test]
fn a_class_chart_named_for_another_kubernetes_version_is_named_with_the_expected_one() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    let (expected, found) = (stack.class_asset(), "demo-staged-1-33-cluster-class-v1.tgz");
    (site.publish(&stack).remove(&expected)).upload(found, &stack.pack()[&expected]);
    site.subscribe(&stack);

    site.wait_not_ready(RELEASE, &stack.tag(), &[&expected, found]);
    site.wait_not_ready(STACK, &stack.name, &[&expected, found]);
    assert_no_class(&site, &stack);
}

#[test]
fn untidy_metadata_gives_the_same_result_as_the_clean_file() {
    let site = Site::start();
    let clean = String::from_utf8(Stack::multi_stage().pack()["metadata.yaml"].clone()).unwrap();
    let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{clean}")
            .encode_utf16()
            .flat_map(bytes)
            .collect()
    };
    let cases = [
        ("bom", format!("\u{feff}{clean}").into_bytes()),
        ("crlf", clean.replace('\n', "\r\n").into_bytes()),
        (
            "comments",
            format!("# top\n---\n{}", clean.replace('\n', " # why\n")).into_bytes(),
        ),
        (
            "quotes",
            clean
                .replace(" v1\n", " 'v1'\n")
                .replace("v1.34.1", "\"v1.34.1\"")
                .into(),
        ),
        (
            "extra",
            format!("{clean}    nodeImage: v7\n    other: x\nowner: acme\n").into_bytes(),
        ),
        ("bare", clean.replace("v1.34.1", "1.34.1").into_bytes()),
        ("little", utf16(u16::to_le_bytes)),
        ("big", utf16(u16::to_be_bytes)),
    ]
    .map(|(name, metadata)| {
        Stack::multi_stage()
            .named(name)
            .with("metadata.yaml", metadata)
    });
    for stack in &cases {
        let release = site.install(stack);
        assert_eq!(
            release["status"]["kubernetesVersion"], "v1.34.1",
            "{}",
            stack.name
        );
        assert_eq!(class_region(&site, stack), "north");
    }
}

#[test]
fn metadata_that_contradicts_the_tag_or_the_chart_says_where() {
    let site = Site::start();
    let change = |name, path, old, new| Stack::multi_stage().named(name).replace(path, old, new);
    for (stack, words) in [
        (
            change(
                "stack",
                "metadata.yaml",
                "clusterStack: v1",
                "clusterStack: v7",
            ),
            ["metadata.yaml:3", "v7"],
        ),
        (
            change("minor", "metadata.yaml", "v1.34.1", "v1.33.5"),
            ["metadata.yaml:4", "1.33"],
        ),
        (
            change(
                "chart",
                "cluster-class/Chart.yaml",
                "version: v1",
                "version: v7",
            ),
            ["Chart.yaml:4", "v7"],
        ),
    ] {
        site.publish(&stack);
        site.subscribe(&stack);
        assert!(is_true(
            &site.wait_not_ready(RELEASE, &stack.tag(), &words),
            "Stalled"
        ));
    }
    assert_eq!(site.kube.names(CLASS), NONE);
}

#[test]
fn a_bad_stage_file_is_reported_with_its_line_before_any_cluster_is_touched() {
    let site = Site::start();
    let change =
        |name, old, new| (Stack::multi_stage().named(name)).replace("clusteraddon.yaml", old, new);
    for (stack, words) in [
        (
            change("syntax", "name: storage", "name: a: b"),
            ["clusteraddon.yaml:7", "mapping"],
        ),
        (
            change("folder", "name: storage", "name: disks"),
            ["clusteraddon.yaml:7", "disks"],
        ),
        (
            change("action", "action: apply", "action: paint"),
            ["clusteraddon.yaml:6", "paint"],
        ),
    ] {
        let mut cluster = site.cluster(&stack);
        cluster.name = cluster.object_name(&stack.name);
        cluster.provision(shared_workload());
        site.publish(&stack);
        site.subscribe(&stack);

        site.wait_not_ready(RELEASE, &stack.tag(), &words);
        site.wait_not_ready(ADDON, &cluster.addon(), &[&stack.tag()]);
        assert_no_class(&site, &stack);
    }
    let requests = shared_workload().requests();
    assert!(
        !requests
            .iter()
            .any(|request| request.uri.contains(site.name()))
    );
}

#[test]
fn a_bad_release_names_its_asset_and_cause_and_disturbs_nothing_else() {
    type Damage = fn(&Stack, &mut Files) -> [String; 2];
    let cases: [Damage; 6] = [
        |_, assets| {
            assets.remove("metadata.yaml");
            ["metadata.yaml".into(), "missing".into()]
        },
        |stack, assets| {
            assets.remove(&stack.addon_asset());
            [stack.addon_asset(), "missing".into()]
        },
        |stack, assets| {
            let archive = assets.get_mut(&stack.addon_asset()).unwrap();
            archive.truncate(archive.len() / 2);
            [stack.addon_asset(), "cut".into()]
        },
        |stack, assets| {
            assets.insert(stack.class_asset(), "<html>Sign in</html>".into());
            [stack.class_asset(), "gzip".into()]
        },
        |stack, assets| {
            let path = "cluster-addon/storage/templates/late.yaml";
            *assets = stack.clone().with(path, "\n{{ if }}").pack();
            [stack.addon_asset(), "late.yaml:2".into()]
        },
        |stack, assets| {
            let path = "cluster-class/templates/late.yaml";
            *assets = stack.clone().with(path, "\n{{ fail \"no quota\" }}").pack();
            ["late.yaml:2".into(), "no quota".into()]
        },
    ];
    let site = Site::start();
    let good = Stack::multi_stage();
    let cluster = provision_ready(&site, &good);
    let installed = || {
        let agent = workload().get("DaemonSet", &cluster.object_name("network"));
        (site.kube.get(CLASS, &good.class_name()), agent)
    };
    let before = installed();

    for (number, damage) in (2..).zip(cases) {
        let bad = Stack::multi_stage().version(&format!("v{number}"));
        let mut assets = bad.pack();
        let [asset, cause] = damage(&bad, &mut assets);
        site.repository.publish(&bad.tag(), assets);
        let mut object = cluster_stack(&bad);
        object["spec"]["versions"] = json!(["v1", bad.version]);
        site.kube.apply(&object);

        site.wait_not_ready(RELEASE, &bad.tag(), &[&asset, &cause]);
        let stack = site.wait_not_ready(STACK, &bad.name, &[&asset, &cause]);
        assert_eq!(stack["status"]["usableVersions"], "v1");
        assert_no_class(&site, &bad);
    }
    site.install(&Stack::single_chart());
    assert_eq!(installed(), before);
    assert!(is_ready(&site.kube.get(ADDON, &cluster.addon())));
}

#[test]
fn a_release_that_never_loaded_is_not_pinned_and_can_be_uploaded_again() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    site.publish(&stack.clone().with("metadata.yaml", "versions: 7"));
    site.subscribe(&stack);
    site.wait_not_ready(RELEASE, &stack.tag(), &["metadata.yaml:1"]);

    site.publish(&stack);
    site.request_reconcile(RELEASE, &stack.tag());
    site.wait_ready(STACK, &stack.name);
}

#[test]
fn a_template_that_never_ends_is_stopped_and_holds_up_no_other_stack() {
    let site = Site::start_with(|site| {
        site.operator.flag("--max-render-time", "2s");
    });
    let hostile = |name, template| {
        (Stack::multi_stage().named(name)).with("cluster-class/templates/hostile.yaml", template)
    };
    let spin = "{{ range 1000000 }}{{ range 1000000 }}{{ end }}{{ end }}";
    let recurse = r#"{{ define "again" }}{{ include "again" . }}{{ end }}{{ include "again" . }}"#;
    let cases = [
        (hostile("spin", spin), "--max-render-time"),
        (hostile("recurse", recurse), "--max-include-depth"),
        (
            hostile("grow", r#"{{ repeat 9000000000 "x" | len }}"#),
            "--max-render-memory",
        ),
    ];
    for (stack, _) in &cases {
        site.publish(stack);
        site.subscribe(stack);
    }
    site.install(&Stack::single_chart());
    for (stack, flag) in &cases {
        site.wait_not_ready(RELEASE, &stack.tag(), &["hostile.yaml", flag]);
        assert_no_class(&site, stack);
    }
}
