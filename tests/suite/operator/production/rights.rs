//! The operator's rights on the kinds of a class, and `validate --server`, which asks for them.

use serde_json::json;

use crate::support::api_server::User;
use crate::support::installation::{HOME, Installation};
use crate::support::management::any_fields_crd;
use crate::support::site::{RELEASE, Site};
use crate::support::stack::Stack;

/// A stack whose class has an object of each of these kinds too, with their CRDs installed.
fn with_kinds(site: &Site, kinds: &[(&str, &str)]) -> Stack {
    let mut objects = Vec::new();
    for (provider, kind) in kinds {
        let group = format!("{provider}.cluster.x-k8s.io");
        site.kube.install(&[any_fields_crd(&group, "v1", kind)]);
        let object =
            json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": "a"}});
        objects.push(format!("{object:#}"));
    }
    Stack::multi_stage().with("cluster-class/templates/more.yaml", objects.join("\n---\n"))
}

/// Runs `validate --server` with the site's kubeconfig.
fn validate(site: &Site, stack: &Stack, flags: &[&str]) -> (Option<i32>, String) {
    let flags = [&["--server", "-n", site.name()], flags].concat();
    site.operator.command_on("validate", stack, &flags)
}

fn as_administrator(installation: &Installation) -> Site {
    let site = Site::prepare(installation.management.clone());
    let server = &installation.management.server;
    (site.operator).use_kubeconfig(&server.kubeconfig(User::Admin));
    site
}

#[test]
fn the_chart_lets_the_operator_install_the_classes_of_the_usual_providers() {
    let mut site = Installation::shared().site();
    let stack = with_kinds(
        &site,
        &[
            ("infrastructure", "DevClusterTemplate"),
            ("infrastructure", "DevMachineTemplate"),
            ("infrastructure", "HetznerClusterTemplate"),
            ("infrastructure", "HCloudMachineTemplate"),
            ("infrastructure", "HCloudRemediationTemplate"),
            ("infrastructure", "HetznerBareMetalMachineTemplate"),
            ("controlplane", "KamajiControlPlaneTemplate"),
            ("controlplane", "K0smotronControlPlaneTemplate"),
            ("bootstrap", "K0sWorkerConfigTemplate"),
        ],
    );
    let (status, text) = validate(&as_administrator(Installation::shared()), &stack, &[]);
    assert!(status == Some(0) && !text.contains("rights"), "{text}");
    site.operator.start();
    site.install(&stack);

    // The operator's own account may create the objects, and may not ask what others may do.
    let (status, text) = validate(&site, &stack, &[]);
    assert!(
        status == Some(0) && text.contains("rights are not checked"),
        "{text}"
    );
}

#[test]
fn validate_names_the_kind_that_the_operator_is_then_forbidden() {
    let admin = as_administrator(Installation::shared());
    let stack = with_kinds(&admin, &[("infrastructure", "RareMachineTemplate")]);
    let (status, text) = validate(&admin, &stack, &[]);
    assert_eq!(status, Some(1), "{text}");
    for words in [
        "templates/more.yaml: RareMachineTemplate a",
        &format!("ServiceAccount {HOME}/clusterstack) may not create, patch, delete"),
        r#"add raremachinetemplates under "infrastructure.cluster.x-k8s.io" to providerResources"#,
        "has 1 fault",
    ] {
        assert!(text.contains(words), "{text}");
    }
    let (_, text) = validate(&admin, &stack, &["--operator-account=other/nobody"]);
    assert!(
        text.contains("other/nobody) may not get,") && text.contains("clusterclasses"),
        "{text}"
    );
    assert_eq!(
        validate(&admin, &stack, &["--operator-account=nobody"]).0,
        Some(2)
    );

    let mut site = Installation::shared().site();
    site.operator.start();
    site.publish(&stack);
    site.subscribe(&stack);
    site.wait_not_ready(
        RELEASE,
        &stack.tag(),
        &["raremachinetemplates", "forbidden"],
    );
}
