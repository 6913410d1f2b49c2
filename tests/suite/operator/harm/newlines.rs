//! A manifest that ends in a block scalar.

use super::{Pair, assert_left_alone, install_class_beside_helm};
use crate::operator::life::core;
use crate::support::site::Site;

/// A ConfigMap for each way to end, named for it.
fn endings() -> Vec<String> {
    let endings = [
        ("literal", "|\n    one\n    two"),
        ("folded", ">\n    one\n    two"),
        ("stripped", "|-\n    one\n"),
        ("kept", "|+\n    one\n\n\n"),
        ("spaces", "|\n    one  \n    "),
        ("comment", "|+\n    one\n\n# the end"),
        ("empty", "|"),
        ("windows", "|\r\n    one\r\n    two\r"),
        ("last-in-file", "|\n    one"),
    ];
    let map = |(name, scalar)| core("ConfigMap", name, &format!("data:\n  file: {scalar}"));
    endings.map(map).into()
}

#[test]
fn an_addons_last_newline_is_applied_as_helm_applies_it() {
    let mut pair = Pair::new();
    let objects = |line: &str| {
        let hook = "  annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}";
        let others = [
            core(
                "Secret",
                "plain",
                &format!("stringData:\n  file: |\n    {line}"),
            ),
            core(
                "ConfigMap",
                "hook",
                &format!("{hook}\ndata:\n  file: |\n    {line}"),
            ),
            core(
                "ServiceAccount",
                "noted",
                &format!("  annotations:\n    note: |\n      {line}"),
            ),
            format!(
                "apiVersion: v1\nkind: List\nitems:\n- apiVersion: v1\n  kind: ConfigMap\n  \
                 metadata: {{name: listed, namespace: HOME}}\n  data:\n    file: |\n      {line}"
            ),
        ];
        [others.into(), endings()].concat()
    };
    pair.deploy("v1", &objects("first"));
    pair.assert_equal();
    let file = |pair: &Pair, name| pair.life.kube.get("ConfigMap", name)["data"]["file"].clone();
    assert_eq!(file(&pair, "literal"), "one\ntwo\n");

    pair.deploy("v2", &objects("second"));
    pair.assert_equal();
    assert_eq!(file(&pair, "listed"), "second\n");
    assert_left_alone(&mut pair.life);
}

#[test]
fn a_classs_last_newline_is_applied_as_helm_applies_it() {
    let site = Site::start();
    install_class_beside_helm(&site, &endings());
    assert_eq!(
        site.kube.get("ConfigMap", "last-in-file")["data"]["file"],
        "one\n"
    );
}
