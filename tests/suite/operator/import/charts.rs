//! Charts, subcharts and values come back from Helm's records, and secrets do not.

use std::fs;

use serde_json::{Value, json};

use super::{Legacy, base64, chart, config_map, files, secret, yaml};
use crate::support::helm::Major;
use crate::support::kube::{Kube, items, text};
use crate::support::live::{Live, describe_all};
use crate::support::process::scratch;
use crate::support::site::{ADDON, RELEASE, SECRET};
use crate::support::stack::{Files, prefixed, read_folder, tarball, write_folder};

const SHOP: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  greeting: {{ .Values.greeting | quote }}
  query: 'sum(<<.Series>>{<<.Matchers>>}) {{ "<<.Group>>" }} {{ .Values.query }}'
  limits: {{ toJson .Values.limits | quote }}
  file: {{ .Files.Get "conf/shop.ini" | quote }}
  imported: {{ .Values.fromCache.port | quote }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  {{- $found := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
  session: {{ if $found }}{{ b64dec $found.data.session }}{{ else }}{{ randAlpha 20 }}{{ end }}
  pin: {{ required "the pin is required" .Values.db.pin | sha256sum | quote }}
  url: https://{{ .Values.fullname }}/{{ .Values.hook.path | b64enc }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Values.fullname }}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata:
      labels: {app: shop}
      annotations: {checksum: {{ toYaml .Values.limits | sha256sum | quote }}}
    spec:
      containers: [{name: shop, image: "shop:1", args: [{{ .Values.license | quote }}]}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: seed
  annotations: {helm.sh/hook: post-install}
data:
  script: |
    seed {{ .Values.greeting }}
"#;

const SHOP_CHART: &str = "
apiVersion: v2
name: shop
version: 1.0.0
dependencies:
  - {name: search, version: 1.x, repository: 'https://charts.example.org', condition: search.enabled}
  - name: cache
    alias: sessions
    version: 2.x
    repository: https://charts.example.org
    import-values: [{child: service, parent: fromCache}]
  - {name: cache, version: 2.x, repository: 'https://charts.example.org'}
";

const SHOP_LOCK: &str = "
dependencies:
  - {name: search, version: 1.0.0, repository: 'https://charts.example.org'}
  - {name: cache, version: 2.1.0, repository: 'https://charts.example.org'}
  - {name: cache, version: 2.1.0, repository: 'https://charts.example.org'}
digest: sha256:0
generated: '2026-01-01T00:00:00Z'
";

const SHOP_DEFAULTS: &str = "
greeting: hello
query: <<.Default>>
limits: {cpu: 1, memory: 2}
search: {enabled: false}
cache: {size: 7}
db: {}
";

fn cache(version: &str) -> Files {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ .Chart.Name }}}\n\
        data: {version: {{ .Chart.Version }}, values: {{ toJson .Values | quote }}}";
    files(&[
        (
            "Chart.yaml",
            &format!("apiVersion: v2\nname: cache\nversion: {version}"),
        ),
        (
            "values.yaml",
            &format!("tag: v{version}\nsize: 1\nunset: null\nservice: {{port: 6379}}"),
        ),
        ("templates/all.yaml", template),
    ])
}

fn shop() -> Files {
    let mut shop = files(&[
        ("Chart.yaml", SHOP_CHART),
        ("Chart.lock", SHOP_LOCK),
        ("values.yaml", SHOP_DEFAULTS),
        ("README.md", "Write <<.Series>> in a query."),
        ("conf/shop.ini", "open = {{ always }}"),
        ("templates/all.yaml", SHOP),
    ]);
    shop.extend(prefixed("charts/cache/", cache("2.1.0")));
    shop.extend(prefixed("charts/search/", chart("search", "")));
    shop
}

fn shop_values() -> String {
    format!(
        "greeting: '{{{{ .Cluster }}}} <<.Name>>'\nlimits: {{memory: null}}\nfullname: shop-front\n\
         sessions: {{size: 3}}\ndb: {{pin: {SECRET}-pin}}\nhook: {{path: {SECRET}-path}}\nlicense: {SECRET}-license"
    )
}

/// A chart whose secret is in a list, and reaches only a hook.
fn users() -> Files {
    let hook = "apiVersion: v1\nkind: Secret\nmetadata: {name: users, annotations: {helm.sh/hook: pre-install}}\n\
        stringData: {users: {{ toJson .Values.users | quote }}}";
    chart(
        "users",
        &format!(
            "{}---\n{hook}",
            config_map("{count: '{{ len .Values.users }}'}")
        ),
    )
}

/// All in the namespace but Helm's records.
fn objects(apps: &Kube) -> Live {
    Live::read(apps, |(_, namespace, name)| {
        namespace == "apps" && !name.starts_with("sh.helm.")
    })
}

fn releases_come_back_and_the_move_changes_no_object(major: Major) {
    let mut legacy = Legacy::new();
    legacy.site.operator.start();
    legacy.offer(&["2.1.0", "2.2.0"].map(|version| ("cache", version, cache(version))));
    let apps = legacy.install(major, "store", &shop(), &shop_values()).kube;
    let logins = format!("users: [{{login: {SECRET}-login}}]");
    legacy.install(major, "my.accounts", &users(), &logins);
    legacy.install(major, "store", &shop(), &shop_values());
    apps.apply(&secret(
        "bought",
        &json!({"license": format!("{SECRET}-license")}),
    ));
    let before = objects(&apps);

    let import = legacy.import(&[]);

    import.assert_reports(0, &[&["apps/store", "disabled subcharts", "search"]]);
    import.assert_hides(SECRET);
    let steps = [
        "`no machine would be replaced`",
        "Suspend a Flux",
        "kubectl patch",
        "delete the objects",
    ];
    let places = steps.map(|it| import.stdout.find(it).expect(it));
    assert!(places.is_sorted(), "{}", import.stdout);
    assert_eq!(
        import.yaml("csctl.yaml")["config"]["helm"].to_string(),
        major.to_string()
    );
    assert_eq!(
        import.yaml("clusteraddon.yaml")["charts"]["store"],
        json!({"releaseName": "store", "namespace": "apps"})
    );
    let described = import.yaml("cluster-addon/store/Chart.yaml");
    let dependencies = items(&described["dependencies"]).iter();
    let dependencies: Value = dependencies
        .map(|it| json!([it["name"], it["alias"], it["version"]]))
        .collect();
    assert_eq!(
        dependencies,
        json!([["cache", "sessions", "2.1.0"], ["cache", null, "2.1.0"]])
    );
    // The subcharts' defaults would hold back their next versions.
    let defaults = import.yaml("cluster-addon/store/values.yaml");
    assert_eq!(
        (&defaults["cache"], &defaults["sessions"]),
        (&json!({"size": 7}), &Value::Null)
    );

    let stack = import.publish();
    let sources = items(&stack["spec"]["addonOverrides"][0]["valuesFrom"]).iter();
    let mut sources: Vec<_> = sources
        .map(|it| (text(&it["key"]), it["targetPath"].as_str()))
        .collect();
    sources.sort_unstable();
    let expected = [
        ("my-accounts.yaml", None),
        ("store.db.pin", Some("db.pin")),
        ("store.hook.path", Some("hook.path")),
        ("store.license", Some("license")),
    ];
    assert_eq!(sources, expected);
    assert!(
        expected
            .iter()
            .all(|(key, _)| import.stdout.contains(&format!("{key}: ")))
    );

    let (site, cluster) = (&legacy.site, &legacy.cluster);
    let mut forgetful = stack.clone();
    forgetful["spec"]["addonOverrides"] = json!([]);
    site.kube.apply(&forgetful);
    site.wait_ready(RELEASE, &import.release());
    site.kube
        .patch("Cluster", &cluster.name, &import.cluster_patch());
    site.wait_not_ready(ADDON, &cluster.addon(), &["has left out", "valuesFrom"]);
    assert_eq!(describe_all(&before.differences(&objects(&apps))), "");

    let supplied = json!({
        "my-accounts.yaml": logins,
        "store.db.pin": format!("{SECRET}-pin"),
        "store.hook.path": format!("{SECRET}-path"),
        "store.license": format!("{SECRET}-license"),
    });
    site.kube.apply(&secret(
        &format!("{}-addon-values", cluster.name),
        &supplied,
    ));
    site.kube.apply(&stack);
    site.wait_ready(ADDON, &cluster.addon());
    assert_eq!(describe_all(&before.differences(&objects(&apps))), "");
    let labels = &apps.get("ConfigMap", "my.accounts")["metadata"]["labels"];
    assert_eq!(labels["clusterstack.x-k8s.io/instance"], "owned");
}

#[test]
fn releases_of_helm_3_come_back_and_the_move_changes_no_object() {
    releases_come_back_and_the_move_changes_no_object(Major::V3);
}

#[test]
fn releases_of_helm_4_come_back_and_the_move_changes_no_object() {
    releases_come_back_and_the_move_changes_no_object(Major::V4);
}

/// A chart with the subchart `cache` in `charts/`, and with this at the end of its `Chart.yaml`.
fn with_cache(dependency: &str) -> Files {
    let mut parent = chart("parent", "");
    parent
        .get_mut("Chart.yaml")
        .unwrap()
        .extend(dependency.bytes());
    let template = config_map("{version: {{ .Chart.Version }}}");
    let subchart = files(&[
        ("Chart.yaml", "apiVersion: v2\nname: cache\nversion: 2.1.0"),
        ("templates/all.yaml", &template),
    ]);
    parent.extend(prefixed("charts/cache/", subchart));
    parent
}

#[test]
fn what_differs_or_cannot_be_recovered_is_named() {
    let legacy = Legacy::new();
    let from = |repository: &str| {
        with_cache(&format!(
            "dependencies: [{{name: cache, version: 2.x, repository: '{repository}'}}]"
        ))
    };
    let mut newer = chart("cache", &config_map("{version: {{ .Chart.Version }}}"));
    newer.insert(
        "Chart.yaml".into(),
        "apiVersion: v2\nname: cache\nversion: 2.2.0".into(),
    );
    legacy.offer(&[("cache", "2.2.0", newer)]);
    legacy.install(
        Major::V3,
        "unlocked",
        &from("https://charts.example.org"),
        "",
    );
    legacy.install(
        Major::V3,
        "local",
        &from("file://../cache"),
        &format!("password: {SECRET}"),
    );
    legacy.install(
        Major::V3,
        "login",
        &from(&format!("https://me:{SECRET}@charts.example.org")),
        "",
    );
    legacy.install(Major::V3, "vendored", &with_cache(""), "");
    // Without its subchart, nothing shows that this value goes into a Secret.
    let mut hashing = from("file://../cache");
    let hashed = "apiVersion: v1\nkind: Secret\nmetadata: {name: hashed}\nstringData: {pin: {{ sha256sum .Values.pin }}}";
    hashing.insert("templates/all.yaml".into(), hashed.into());
    legacy.install(Major::V3, "hashing", &hashing, &format!("pin: {SECRET}"));
    let literal = format!(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: fixed}}\ndata: {{token: {}}}",
        base64("tiger-1234")
    );
    legacy.install(Major::V3, "literal", &chart("literal", &literal), "");
    // Only Helm 4 renders this one, so it decides for the stack.
    legacy.install(
        Major::V4,
        "newer",
        &chart("newer", &config_map("{{ mustToYaml dict }}")),
        "",
    );

    let import = legacy.import(&[]);
    import.assert_reports(
        1,
        &[
            &["warning", "both Helm 3 and Helm 4", "`helm: 4`"],
            &[
                "warning",
                "apps/unlocked",
                "which version of the subchart cache",
                "2.2.0",
            ],
            &[
                "warning",
                "apps/unlocked",
                "ConfigMap unlocked differs in",
                "data.version",
            ],
            &[
                "error",
                "apps/local",
                "subchart cache",
                "author's machine",
                "incomplete/local",
                "password",
            ],
            &["error", "apps/hashing", "may be secret: pin"],
            &["error", "apps/login", "credentials in its repository's URL"],
            &[
                "error",
                "apps/vendored",
                "does not declare: cache",
                "--chart",
            ],
            &[
                "error",
                "apps/literal",
                "key token of the Secret fixed was taken out of templates/all.yaml",
            ],
        ],
    );
    for secret in [SECRET, "tiger-1234"] {
        import.assert_hides(secret);
    }
    let charts = import.yaml("clusteraddon.yaml")["charts"].clone();
    assert_eq!(
        charts.as_object().unwrap().keys().collect::<Vec<_>>(),
        ["newer", "unlocked"]
    );
    assert_eq!(import.yaml("incomplete/local/Chart.yaml")["name"], "parent");
    import.package();
}

#[test]
fn the_original_chart_brings_back_an_undeclared_subchart() {
    let legacy = Legacy::new();
    legacy.install(Major::V3, "vendored", &with_cache(""), "");
    legacy.install(Major::V3, "other", &chart("other", ""), "");
    let folder = scratch("chart");
    let packed = folder.path().join("parent.tgz");
    fs::write(&packed, tarball(&prefixed("parent/", with_cache("")))).unwrap();
    let flags = |release| ["--chart", packed.to_str().unwrap(), "--release", release];
    let import = legacy.import(&flags("apps/vendored"));
    import.assert_reports(0, &[]);
    assert!(
        import
            .files()
            .contains_key("cluster-addon/vendored/charts/cache-2.1.0.tgz")
    );
    let unused = [
        "parent.tgz",
        "no release to import has the chart parent 1.0.0",
    ];
    legacy
        .import(&flags("apps/other"))
        .assert_reports(1, &[&unused]);
}

#[test]
fn the_original_chart_brings_back_a_disabled_subchart() {
    let legacy = Legacy::new();
    let mut parent = chart("parent", &config_map("{size: '{{ .Values.cache.size }}'}"));
    let dependency = "dependencies: [{name: cache, version: 2.1.0, condition: cache.enabled}]";
    (parent.get_mut("Chart.yaml").unwrap()).extend(dependency.bytes());
    // The subchart has the same size, but its defaults do not count while it is disabled.
    parent.insert(
        "values.yaml".into(),
        "cache: {enabled: false, size: 1}".into(),
    );
    parent.extend(prefixed("charts/cache/", cache("2.1.0")));
    legacy.install(Major::V3, "web", &parent, "");
    let folder = scratch("chart");
    write_folder(folder.path(), &parent);

    let import = legacy.import(&["--chart", folder.path().to_str().unwrap()]);
    import.assert_reports(0, &[]);
    assert!((import.files()).contains_key("cluster-addon/web/charts/cache-2.1.0.tgz"));
}

#[test]
fn values_keep_their_effect_where_a_plain_copy_would_not() {
    let legacy = Legacy::new();
    let template = config_map("{account: {{ .Values.account | quote }}, mode: {{ .Values.mode }}}")
        + "---\napiVersion: v1\nkind: Secret\nmetadata: {name: strict}\n\
           stringData: {key: {{ sha256sum .Values.key | quote }}, mode: {{ .Values.mode }}, own: {{ .Values.adminPassword }}, user: {{ .Values.user }}}";
    let mut strict = chart("strict", &template);
    let schema = json!({"properties": {"key": {"pattern": "^[0-9a-f]{16}$"}, "mode": {"enum": ["tls", "plain"]}}});
    strict.insert("values.schema.json".into(), schema.to_string().into());
    strict.insert(
        "values.yaml".into(),
        "{adminPassword: swordfish, user: admin, key: '0000000000000000'}".into(),
    );
    let helm = legacy.install(Major::V3, "strict", &strict, "");
    helm.set(
        &strict,
        "account=123456789012,mode=tls,key=0123456789abcdef",
    )
    .unwrap();

    let import = legacy.import(&[]);
    import.assert_reports(0, &[]);
    import.assert_hides("0123456789abcdef");
    import.assert_hides("swordfish");
    let values = yaml(text(
        &import.yaml("cluster-addon/strict/overwrite.yaml")["values"],
    ));
    assert_eq!(
        values,
        json!({"account": "123456789012", "mode": "tls", "key": "0f0f0f0f0f0f0f0f"})
    );
    assert_eq!(
        import.yaml("cluster-addon/strict/values.yaml")["user"],
        "admin"
    );
    import.package();

    // On a real cluster, Helm too refuses the chart until it has both secrets.
    let recovered = read_folder(&import.folder().join("cluster-addon/strict"));
    let with_key =
        |key| format!("{{account: '1', mode: tls, adminPassword: swordfish, key: '{key}'}}");
    let refusal = helm
        .deploy(&recovered, &with_key("0f0f0f0f0f0f0f0f"))
        .unwrap_err();
    assert!(refusal.contains("still a stand-in"), "{refusal}");
    helm.deploy(&recovered, &with_key("0123456789abcdef"))
        .unwrap();
}
