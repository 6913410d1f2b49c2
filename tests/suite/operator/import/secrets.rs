//! Values that are secret without looking so, and words that only happen to be a password.

use serde_json::json;

use super::{Legacy, chart, config_map, secret};
use crate::support::helm::{Helm, Major};
use crate::support::stack::{prefixed, read_folder};

/// A template of a Secret that is named as its release, with this text.
fn secret_with(text: &str) -> String {
    format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: {{{{ .Release.Name }}}}}}\nstringData: {{conf: '{text}'}}"
    )
}

#[test]
fn a_value_is_left_out_if_the_secret_that_it_may_reach_does_not_render() {
    let legacy = Legacy::new();
    let mut parent = chart("parent", &config_map("{}"));
    let subchart = chart("db", &secret_with("user admin {{ .Values.pass }}"));
    parent.extend(prefixed("charts/db/", subchart));
    legacy.install(Major::V3, "bundled", &parent, "db: {pass: Tr0ub4dor-x}");
    let on_upgrade = format!(
        "{{{{ if .Release.IsUpgrade }}}}\n{}\n{{{{ end }}}}",
        secret_with("user {{ .Values.pass }}")
    );
    for _ in 0..2 {
        legacy.install(
            Major::V3,
            "late",
            &chart("late", &on_upgrade),
            "pass: marlin-77",
        );
    }

    let import = legacy.import(&[]);
    import.assert_reports(1, &[&["apps/bundled", "may be secret: db.pass"]]);
    import.assert_hides("Tr0ub4dor-x");
    import.assert_hides("marlin-77");
}

#[test]
fn the_weak_password_of_another_secret_changes_no_chart() {
    let legacy = Legacy::new();
    let mut nginx = chart(
        "ingress-nginx",
        &config_map("{image: {{ .Values.image }}, id: '123456'}"),
    );
    nginx.insert(
        "values.yaml".into(),
        "image: ingress-nginx/controller".into(),
    );
    let apps = legacy.install(Major::V3, "front", &nginx, "").kube;
    apps.apply(&secret(
        "other",
        &json!({"password": "ingress-nginx", "token": "123456"}),
    ));

    let import = legacy.import(&[]);
    import.assert_reports(0, &[]);
    import.assert_hides("ThisSecretWasLeftOut");
}

#[test]
fn a_long_number_in_a_secret_is_left_out_and_stays_a_number() {
    let legacy = Legacy::new();
    let mut lock = chart(
        "lock",
        &secret_with("pin {{ .Values.pin }} port {{ .Values.port }}"),
    );
    let schema = json!({"properties": {"pin": {"type": "integer"}}});
    lock.insert("values.schema.json".into(), schema.to_string().into());
    legacy.install(Major::V3, "short", &lock, "{pin: 481516, port: 5432}");
    legacy.install(Major::V3, "long", &lock, "{pin: 4815162342, port: 5432}");

    let import = legacy.import(&[]);
    import.assert_reports(0, &[]);
    import.assert_hides("481516");
    assert!(
        import
            .file("cluster-addon/short/overwrite.yaml")
            .contains("port: 5432")
    );
    // `targetPath` would give the chart a string.
    let step = "short.yaml: a values file with pin of apps/short";
    assert!(import.stdout.contains(step) && !import.stdout.contains("targetPath"));

    let recovered = read_folder(&import.folder().join("cluster-addon/short"));
    let helm = Helm::new(&legacy.workload, "short", "apps");
    let refusal = helm.deploy(&recovered, "pin: 999331").unwrap_err();
    assert!(refusal.contains("still a stand-in"), "{refusal}");
}
