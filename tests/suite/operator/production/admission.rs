//! The chart's webhook, called by a real API server.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Certificate, Client};
use serde_json::{Value, json};

use crate::support::https::TlsEndpoint;
use crate::support::installation::{HOME, Installation};
use crate::support::kube::text;
use crate::support::management::any_fields_crd;
use crate::support::site::{RELEASE, STACK, Site};
use crate::support::stack::Stack;
use crate::support::wait::{block_on, eventually};

#[test]
fn admission_guards_versions_and_what_is_in_use_and_leaves_other_clusters_alone() {
    let (installation, endpoint) = (Installation::shared(), TlsEndpoint::new());
    let (mut site, stack) = (installation.site(), Stack::multi_stage());
    site.operator
        .flag("--webhook-cert-dir", &endpoint.folder())
        .flag("--webhook-port", &endpoint.port.to_string())
        .start();
    site.install(&stack);
    let mut early = site.cluster(&stack);
    (early.name, early.version) = ("early".into(), "v1.20.0".into());
    early.create();

    let values = "--set admission.enabled=true,admission.failurePolicy=Fail";
    installation.register(&site, "ValidatingWebhookConfiguration", &endpoint, values);

    let kube = site.kube.clone();
    let (template, mut count) = (site.cluster(&stack).object(), 0);
    let mut create = |class: &str, version: &str| {
        let mut cluster = template.clone();
        count += 1;
        cluster["metadata"]["name"] = format!("c{count}").into();
        cluster["spec"]["topology"] = json!({"classRef": {"name": class}, "version": version});
        kube.try_apply(&cluster).map_err(|refusal| refusal.message)
    };
    let refusal = eventually("the webhook", || {
        create(&stack.class_name(), "v1.33.9")
            .err()
            .ok_or(String::new())
    });
    assert!(refusal.contains("is for v1.34"), "{refusal}");
    assert_eq!(create(&stack.class_name(), "v1.34.99"), Ok(()));
    assert_eq!(create("quick-start", "v1.20.0"), Ok(()));
    assert_eq!(create("not-ours-1-30-v1", "v1.20.0"), Ok(()));
    kube.annotate("Cluster", "early", "still", "writable");

    // How far a version may leap is Cluster API's to say.
    let change = |name: &str, class: &str, version: &str| {
        let topology = json!({"classRef": {"name": class}, "version": version});
        let patched = kube.try_patch("Cluster", name, &json!({"spec": {"topology": topology}}));
        patched.map_err(|refusal| refusal.message)
    };
    assert_eq!(change("early", &stack.class_name(), "v1.34.1"), Ok(()));
    let later = stack.clone().version("v2").for_kubernetes("v1.34.7");
    site.install(&later);
    assert!(create(&later.class_name(), "v1.34.1").is_err());
    assert_eq!(change("early", &later.class_name(), "v1.34.1"), Ok(()));
    assert!(change("early", &later.class_name(), "v1.33.1").is_err());
    let versions = json!({"spec": {"kubernetesVersions": ["v1.33.1", "v1.34.7"]}});
    kube.patch("ClusterClass", &later.class_name(), &versions);
    assert_eq!(change("early", &later.class_name(), "v1.33.1"), Ok(()));

    let delete = |kind: &str, name: &str| {
        installation.shell(&format!(
            "kubectl delete -n {} {kind} {name} --dry-run=server 2>&1 || true",
            kube.namespace()
        ))
    };
    for (kind, name) in [(STACK, &stack.name), (RELEASE, &stack.tag())] {
        assert!(delete(kind, name).contains("is used by Clusters"));
        kube.annotate(
            kind,
            name,
            "clusterctl.cluster.x-k8s.io/delete-for-move",
            "",
        );
        assert!(delete(kind, name).contains("deleted"));
    }

    site.operator.kill();
    assert_eq!(create("quick-start", "v1.20.0"), Ok(()));
    kube.annotate("Cluster", "early", "even", "now");
    assert!(change("early", &later.class_name(), "v1.34.7").is_err());
    kube.apply(&json!({"apiVersion": template["apiVersion"], "kind": "Cluster", "metadata": {"name": "plain"}, "spec": {"paused": false}}));
}

#[test]
fn no_connection_to_the_webhook_or_the_hooks_is_kept_open() {
    let [webhook, hooks] = [TlsEndpoint::new(), TlsEndpoint::new()];
    let _site = Site::start_with(|site| {
        site.operator
            .flag("--webhook-cert-dir", &webhook.folder())
            .flag("--webhook-port", &webhook.port.to_string())
            .flag("--hook-cert-dir", &hooks.folder())
            .flag("--hook-port", &hooks.port.to_string());
    });
    let review = json!({"request": {"uid": "1", "kind": {"kind": "Cluster"}}});
    for (endpoint, path) in [
        (&webhook, "/validate"),
        (&hooks, "/hooks.runtime.cluster.x-k8s.io/v1alpha1/discovery"),
    ] {
        let trusted = Certificate::from_pem(endpoint.certificate.as_bytes()).unwrap();
        let client = Client::builder().no_proxy().tls_certs_only([trusted]);
        let request = client.build().unwrap().post(endpoint.url(path));
        let response = block_on(async { request.json(&review).send().await }).unwrap();
        assert_eq!(response.status(), 200, "{path}");
        assert_eq!(response.headers()["connection"], "close", "{path}");
    }
}

#[test]
fn a_replaced_certificate_is_trusted_until_the_next_upgrade() {
    let installation = Installation::empty();
    let kube = installation.management.server.kube(HOME);
    let mut crd = any_fields_crd("runtime.cluster.x-k8s.io", "v1beta2", "ExtensionConfig");
    crd["spec"]["scope"] = "Cluster".into();
    kube.install(&[crd]);

    let pem = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(text(value)).unwrap());
    // Gives the Secret's CA, and the bundle that both callers trust.
    let upgrade = || {
        installation.shell(&format!(
            "helm upgrade --install clusterstack deploy/chart --namespace {HOME} --create-namespace \
             --set admission.enabled=true,runtimeHooks.enabled=true"
        ));
        let webhook = kube.get("ValidatingWebhookConfiguration", "clusterstack");
        let bundle = &webhook["webhooks"][0]["clientConfig"]["caBundle"];
        let hooks = kube.get("ExtensionConfig", "clusterstack");
        assert_eq!(hooks["spec"]["clientConfig"]["caBundle"], *bundle);
        let secret = kube.get("Secret", "clusterstack-tls");
        [&secret["data"]["ca.crt"], bundle].map(|it| pem(it).unwrap())
    };
    let [old, bundle] = upgrade();
    assert_eq!(bundle, old);
    kube.delete("Secret", "clusterstack-tls");
    let [new, bundle] = upgrade();
    assert_ne!(new, old);
    assert_eq!(bundle, format!("{new}{old}"));
    assert_eq!(upgrade(), [new.clone(), new]);
}
