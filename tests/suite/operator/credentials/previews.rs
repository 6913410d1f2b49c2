//! `diff` against a cluster that has credentials.

use serde_json::{Value, json};

use super::{copy, diff_with, secret, set_overrides, token, token_from, write_token};
use crate::operator::life::{Life, map};
use crate::support::site::{SECRET, cluster_stack};

#[test]
fn diff_shows_which_copies_change_and_neither_an_old_nor_a_new_value() {
    let mut life = Life::new();
    let v1 = life.plain(
        "v1",
        &[("cni", &[&map("all", "{{ (.Values.cloud).token }}")])],
    );
    let overrides = |name, other| json!([{"secrets": [copy(name, "cloud"), copy(name, other)], "valuesFrom": [token_from(name)]}]);
    set_overrides(&life.site, (&v1.name, &v1), &overrides("old", "goes"));
    for name in ["old", "new"] {
        write_token(&life.site.kube, name, name);
    }
    life.install(&v1);
    let home = life.site.name();
    let diff = |overrides: Value| {
        let mut stack = cluster_stack(&v1);
        stack["spec"]["addonOverrides"] = overrides;
        let (status, text) = diff_with(&life, &v1, &stack);
        assert!(
            !text.contains(SECRET) && !text.contains("aHVzaC1odXNo"),
            "{text}"
        );
        (status, text)
    };

    let (_, text) = diff(overrides("old", "goes"));
    assert!(text.contains("0 to add, 0 to change, 0 to prune"), "{text}");
    let (status, text) = diff(overrides("new", "comes"));
    assert_eq!(status, Some(0), "{text}");
    for line in [
        format!("# change Secret {home}/cloud"),
        format!("# add Secret {home}/comes"),
        format!("# prune Secret {home}/goes"),
        format!("# change ConfigMap {home}/all"),
        "+  token: (hidden, new)".into(),
    ] {
        assert!(text.contains(&line), "{line}:\n{text}");
    }
    let (status, text) = diff(json!([{"secrets": [copy("absent", "cloud")]}]));
    assert!(
        status == Some(1) && text.contains("refused: Secret absent"),
        "{text}"
    );
    assert!(
        !text.contains(&format!("# prune Secret {home}/cloud")),
        "{text}"
    );
    assert_eq!(life.kube.names("Secret"), ["cloud", "goes"]);
}

#[test]
fn diff_hides_a_password_that_a_chart_takes_out_of_a_file() {
    let mut life = Life::new();
    let given = map(
        "given",
        "pw={{ (fromYaml .Values.cloud.token).auth.password }}",
    );
    let found = r#"{{ $file := (lookup "v1" "Secret" "HOME" "copy").data.token | b64dec }}"#;
    let found = map(
        "found",
        &format!("{found}pw={{{{ (fromJson $file).auth.password }}}}"),
    );
    let v1 = life.plain("v1", &[("cni", &[&map("agent", "1")])]);
    let v2 = life.plain("v2", &[("cni", &[&given, &found])]);
    let yaml = format!("auth:\n  password: {}\n", token("yaml"));
    let json = json!({"auth": {"password": token("json")}}).to_string();
    for (name, file) in [("yaml", yaml), ("json", json)] {
        life.site.kube.apply(&secret(name, &json!({"token": file})));
    }
    let overrides =
        json!([{"secrets": [copy("json", "copy")], "valuesFrom": [token_from("yaml")]}]);
    for release in [&v1, &v2] {
        set_overrides(&life.site, (&v1.name, release), &overrides);
    }
    life.install(&v1);

    let home = life.site.name();
    let (status, text) =
        (life.site.operator).command_on("diff", &v2, &["--cluster", home, "-n", home]);
    assert!(status == Some(0) && !text.contains(SECRET), "{text}");
    assert_eq!(text.matches("pw=(hidden)").count(), 2, "{text}");
}
