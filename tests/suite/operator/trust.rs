//! Whoever can write in one namespace gains nothing outside it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{assert_no_class, config_map, provision, reason, workload};
use crate::support::api_server::User;
use crate::support::github::{GitHub, Origin};
use crate::support::management::{ClusterApi, Management, shared_workload};
use crate::support::process::scratch;
use crate::support::site::{ADDON, RELEASE, SECRET, STACK, Site, cluster_stack};
use crate::support::stack::Stack;
use crate::support::status::{false_condition_message, is_ready, is_true};

fn class_with(name: &str, object: &Value) -> Stack {
    let path = "cluster-class/templates/extra.yaml";
    Stack::multi_stage()
        .named(name)
        .with(path, object.to_string())
}

#[test]
fn a_class_stays_in_its_namespace_and_makes_no_secrets_rbac_or_releases_unless_a_flag_allows_it() {
    let mut site = Site::start();
    let other = site
        .kube
        .create_namespace(&format!("{}-other", site.name()));
    let name = format!("{}-extra", site.name());
    let object = |api_version: &str, kind: &str| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    let rbac = "rbac.authorization.k8s.io/v1";
    let mut elsewhere = object("v1", "ConfigMap");
    elsewhere["metadata"]["namespace"] = json!(other.namespace());
    let mut binding = object(rbac, "RoleBinding");
    binding["roleRef"] = json!({"kind": "ClusterRole", "name": "cluster-admin"});
    let mut disguised = object("v1", "Namespace");
    disguised["metadata"]["namespace"] = json!(site.name());
    let listed = json!({"apiVersion": "v1", "kind": "List", "items": [object("v1", "Secret")]});
    let ours = "clusterstack.x-k8s.io/v1alpha1";
    let cases = [
        ("elsewhere", elsewhere, "ConfigMap"),
        ("scoped", disguised, "Namespace"),
        ("secret", object("v1", "Secret"), "Secret"),
        ("listed", listed, "Secret"),
        ("role", object(rbac, "Role"), "Role"),
        ("binding", binding, "RoleBinding"),
        ("wide", object(rbac, "ClusterRole"), "ClusterRole"),
        ("release", object(ours, RELEASE), RELEASE),
        ("addon", object(ours, ADDON), ADDON),
    ];

    for (case, object, kind) in &cases {
        let stack = class_with(case, object);
        site.publish(&stack);
        site.subscribe(&stack);
        let release = site.wait_not_ready(RELEASE, &stack.tag(), &[kind, &name, "--allow-class-"]);
        assert_eq!(reason(&release, "Ready"), "ClassNotAllowed");
        assert!(is_true(&release, "Stalled"));
        assert_no_class(&site, &stack);
        assert_eq!(site.kube.find(kind, &name), None);
        assert_eq!(other.find(kind, &name), None);
    }

    site.operator
        .flag("--allow-class-kind", "Role.rbac.authorization.k8s.io")
        .flag("--allow-class-namespace", other.namespace())
        .restart();
    site.wait_ready(STACK, "role");
    site.wait_ready(STACK, "elsewhere");
    site.kube.get("Role", &name);
    other.get("ConfigMap", &name);
    assert!(!is_ready(&site.kube.get(STACK, "binding")));
}

#[test]
fn a_class_finds_nothing_through_lookup_and_has_no_environment() {
    let site = Site::start();
    site.write_token("private", SECRET);
    let path = "cluster-class/templates/extra.yaml";
    let lookups = r#"data:
  one: {{ lookup "v1" "Secret" .Release.Namespace "private" | toJson | quote }}
  all: {{ lookup "v1" "Namespace" "" "" | toJson | quote }}"#;
    site.install(&Stack::multi_stage().with(path, config_map("found") + lookups));
    let found = site.kube.get("ConfigMap", "found");
    assert_eq!(found["data"], json!({"one": "{}", "all": "{}"}));

    let stack = Stack::single_chart().with(path, r#"{{ env "KUBECONFIG" }}"#);
    site.publish(&stack);
    site.subscribe(&stack);
    site.wait_not_ready(RELEASE, &stack.tag(), &["extra.yaml:1", "env"]);
}

#[test]
fn default_credentials_go_to_the_default_source_only() {
    let site = Site::start_with(|site| {
        site.operator
            .env("GIT_ORG_NAME", "ops")
            .env("GIT_REPOSITORY_NAME", "default")
            .env("GIT_ACCESS_TOKEN", SECRET);
    });
    let named = |name| Stack::multi_stage().named(name);
    let default = site.github.private("ops/default", SECRET);
    default.publish(&named("own").tag(), named("own").pack());
    let mut object = cluster_stack(&named("own"));
    object["spec"].as_object_mut().unwrap().remove("source");
    site.kube.apply(&object);
    site.wait_ready(STACK, "own");
    for request in site.github.take_requests() {
        assert_eq!(
            request.token.is_some(),
            request.origin == Origin::Api,
            "{request:?}"
        );
    }

    // Another repository that the token could read, and the same repository on another server.
    site.repository.make_private();
    site.repository.allow(SECRET);
    site.publish(&named("neighbour"));
    site.subscribe(&named("neighbour"));
    let server = GitHub::start();
    (server.private("ops/default", SECRET)).publish(&named("twin").tag(), named("twin").pack());
    let mut object = cluster_stack(&named("twin"));
    object["spec"]["source"]["github"] =
        json!({"owner": "ops", "repository": "default", "apiUrl": server.api_url()});
    site.kube.apply(&object);

    site.wait_not_ready(RELEASE, &named("neighbour").tag(), &["private"]);
    site.wait_not_ready(RELEASE, &named("twin").tag(), &["private"]);
    let mut requests = site.github.requests();
    requests.retain(|request| !request.path.contains("ops/default"));
    requests.extend(server.requests());
    assert!(
        requests.iter().all(|request| request.token.is_none()),
        "{requests:#?}"
    );
}

#[test]
fn neither_the_cache_nor_a_secret_serves_another_namespace() {
    let mut site = Site::prepare(Management::fresh(ClusterApi::V1beta2));
    site.operator.remove_flag("--namespace").start();
    let stack = Stack::multi_stage();
    site.repository.make_private();
    site.repository.allow(SECRET);
    site.write_token("github", SECRET);
    site.publish(&stack);
    let mut with_token = cluster_stack(&stack);
    with_token["spec"]["source"]["secretRef"] = json!({"name": "github"});
    site.kube.apply(&with_token);
    let release = site.wait_ready(RELEASE, &stack.tag());

    // The digests are no secret, so a tenant may copy them.
    let pins = "clusterstack.x-k8s.io/pins";
    let forged = json!({
        "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
        "kind": RELEASE,
        "metadata": {
            "name": stack.tag(),
            "annotations": {pins: release["metadata"]["annotations"][pins]},
        },
        "spec": {"source": cluster_stack(&stack)["spec"]["source"]},
    });
    for (namespace, object, cause) in [
        ("anonymous", cluster_stack(&stack), "private"),
        ("borrower", with_token, "Secret"),
        ("forger", forged, "private"),
    ] {
        let tenant = site.kube.create_namespace(namespace);
        tenant.apply(&object);
        tenant.wait_until(RELEASE, &stack.tag(), |release| {
            false_condition_message(release, "Ready").is_some_and(|m| m.contains(cause))
        });
        assert_eq!(tenant.find("ClusterClass", &stack.class_name()), None);
    }
}

#[test]
fn a_kubeconfig_that_would_run_a_program_or_read_a_file_is_refused() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    site.install(&stack);
    let folder = scratch("kubeconfig");
    let (helper, trace, file) = ["helper", "ran", "file"]
        .map(|name| folder.path().join(name))
        .into();
    fs::write(&helper, format!("#!/bin/sh\n: > '{}'\n", trace.display())).unwrap();
    fs::set_permissions(&helper, fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(&file, User::Operator.token()).unwrap();
    let good = shared_workload().kubeconfig(User::Operator);
    let cluster = site.cluster(&stack);
    cluster.create();
    cluster.initialize();

    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": helper});
    let provider = json!({"name": "gcp", "config": {"cmd-path": helper}});
    for (section, field, value) in [
        ("/users/0/user", "exec", exec),
        ("/users/0/user", "auth-provider", provider),
        ("/users/0/user", "tokenFile", json!(file)),
        ("/users/0/user", "client-certificate", json!(file)),
        ("/users/0/user", "client-key", json!(file)),
        ("/clusters/0/cluster", "certificate-authority", json!(file)),
    ] {
        let mut kubeconfig = good.clone();
        kubeconfig.pointer_mut(section).unwrap()[field] = value;
        cluster.write_kubeconfig(&kubeconfig);
        let words = [&cluster.object_name("kubeconfig"), field];
        let addon = site.wait_not_ready(ADDON, &cluster.addon(), &words);
        assert_eq!(reason(&addon, "Ready"), "KubeconfigRefused");
    }
    assert!(!trace.exists());
    assert_eq!(
        workload().find("ConfigMap", &cluster.object_name("network")),
        None
    );

    cluster.write_kubeconfig(&good);
    site.wait_ready(ADDON, &cluster.addon());
}

#[test]
fn a_rejected_secret_is_named_without_its_values() {
    let site = Site::start();
    let secret = format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: {}-bad}}, stringData: [{SECRET}]}}",
        site.name()
    );
    let stack = Stack::multi_stage().with("cluster-addon/network/templates/bad.yaml", secret);
    let cluster = provision(&site, &stack);
    // Dropping the site looks for the value in statuses, events and the log.
    site.wait_not_ready(
        ADDON,
        &cluster.addon(),
        &["Secret", &cluster.object_name("bad")],
    );
}
