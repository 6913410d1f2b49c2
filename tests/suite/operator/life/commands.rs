//! `clusterstack status` and `clusterstack diff`.

use serde_json::{Value, json};

use super::{Life, core, job, map, workload};
use crate::support::site::{SECRET, STACK};

/// The exit status, and all that was printed.
fn run(life: &Life, arguments: &[&str]) -> (Option<i32>, String) {
    let output = life.site.operator.command(arguments);
    (
        output.status.code(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[test]
fn status_shows_the_tree_with_the_reason_for_what_is_not_ready() {
    let mut life = Life::new();
    let v1 = life.plain("v1", &[("cni", &["{{ fail \"no luck\" }}"])]);
    let v2 = life.plain("v2", &[("cni", &[&map("agent", "1")])]);
    life.begin(&v1);
    life.not_ready(&["no luck"]);
    life.site.wait_ready(STACK, &v1.name);
    let home = life.site.name();

    let (status, tree) = run(&life, &["status", "-n", home]);
    let (summary, tree) = tree.split_once("\n\n").unwrap();
    assert_eq!(
        summary,
        "Clusters: 1 needs attention (1 stalled)\nReleases: 2 ready\nStacks:   1 ready"
    );
    let lines: Vec<_> = tree.lines().collect();
    assert_eq!((status, lines.len()), (Some(0), 6), "{tree}");
    assert_eq!(lines[0], format!("ClusterStack {home}/staged: ready"));
    assert_eq!(
        lines[1],
        format!("├─ ClusterStackRelease {home}/{}: ready", v1.tag())
    );
    assert_eq!(
        lines[2],
        format!("│  └─ Cluster {home}/{home}: NOT READY, NOT HEALTHY")
    );
    assert!(
        lines[3].starts_with("│         RenderFailed: chart cni") && lines[3].ends_with("no luck"),
        "{tree}"
    );
    assert_eq!(
        lines[5],
        format!("└─ ClusterStackRelease {home}/{}: ready", v2.tag())
    );

    let found: Value =
        serde_json::from_str(&run(&life, &["status", "-n", home, "-o", "json"]).1).unwrap();
    let cluster = &found["items"][0]["children"][0]["children"][0];
    assert_eq!(
        (&cluster["ready"], &cluster["problems"][0]["reason"]),
        (&json!(false), &json!("RenderFailed"))
    );
}

#[test]
fn diff_shows_a_move_without_making_it_and_hides_secrets() {
    let mut life = Life::new();
    let secret = |text: &str| {
        core(
            "Secret",
            "key",
            &format!("stringData:\n  made: '{{{{ randAlphaNum 9 }}}}'\n  set: {SECRET}{text}"),
        )
    };
    let kept = core(
        "ConfigMap",
        "kept",
        "  annotations: {helm.sh/resource-policy: keep}",
    );
    let web = |app| workload("Deployment", "web", app, "a");
    let v1 = life.plain(
        "v1",
        &[(
            "cni",
            &[
                &map("same", "1"),
                &map("changed", "1"),
                &map("old", "1"),
                &kept,
                &secret("1"),
                &web("a"),
            ],
        )],
    );
    let hook = job("migrate", "a", "helm.sh/hook: pre-upgrade");
    let v2 = life.plain(
        "v2",
        &[(
            "cni",
            &[
                &map("same", "1"),
                &map("changed", "2"),
                &map("new", "1"),
                &hook,
                &secret("2"),
                &web("a"),
            ],
        )],
    );
    let v3 = life.plain("v3", &[("cni", &[&web("b")])]);
    life.install(&v1);
    let [v1, v2, v3] = [v1, v2, v3].map(|stack| format!("github://acme/stacks/{}", stack.tag()));
    let (home, writes) = (life.site.name(), life.writes());
    let diff = |release: &str| run(&life, &["diff", release, "--cluster", home, "-n", home]);

    assert_eq!(
        diff(&v1),
        (
            Some(0),
            "note: no machine would be replaced\n0 to add, 0 to change, 0 to prune\n".into()
        )
    );
    let (live, offline) = (diff(&v2), run(&life, &["diff", &v1, &v2]));
    for (status, text) in [&live, &offline] {
        let [add, prune] = [
            format!("# add ConfigMap {home}/new"),
            format!("# prune ConfigMap {home}/old"),
        ];
        for part in [
            &add,
            &prune,
            "-  value: \"1\"\n+  value: \"2\"",
            "   made: (hidden)\n-  set: (hidden, old)\n+  set: (hidden, new)",
        ] {
            assert!(text.contains(part), "no {part:?} in:\n{text}");
        }
        assert!(
            *status == Some(0)
                && !text.contains("same")
                && !text.contains(SECRET)
                && !text.contains("aHVzaC1o"),
            "{text}"
        );
    }
    assert!(
        live.1.ends_with("1 to add, 2 to change, 1 to prune\n")
            && live.1.contains("migrate would run"),
        "{}",
        live.1
    );
    assert!(
        offline
            .1
            .contains("# change ClusterClass demo-staged-1-34-v2"),
        "{}",
        offline.1
    );

    let (status, text) = diff(&v3);
    assert!(
        status == Some(1) && text.contains("web: spec.selector is immutable"),
        "{text}"
    );
    assert_eq!(life.writes(), writes);
    let (status, text) = run(&life, &["diff", &v1, "--cluster", "nobody", "-n", home]);
    assert_eq!(
        (status, text),
        (
            Some(1),
            format!("error: Cluster {home}/nobody does not exist\n")
        )
    );
}
