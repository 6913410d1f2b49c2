//! The files in `deploy/`, and the release workflow.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use regex::Regex;

use crate::support::installation::Installation;
use crate::support::kube::{documents, items, text};
use crate::support::real::RealRelease;
use crate::support::wait::eventually;
use crate::support::{package_dir, program, required_corpus};

fn run(program: PathBuf, arguments: &str) -> String {
    let mut command = Command::new(program);
    let output = command
        .args(arguments.split(' '))
        .current_dir(package_dir())
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(
        output.status.success(),
        "{printed}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    printed
}

fn read(path: &str) -> String {
    fs::read_to_string(package_dir().join(path)).unwrap_or_default()
}

#[test]
fn generated_manifests_are_current() {
    let check = |path: &str, wanted: String| {
        if env::var_os("UPDATE_GENERATED").is_some() {
            fs::write(package_dir().join(path), &wanted).unwrap();
        }
        assert!(read(path) == wanted, "{path} is stale; run `make generate`");
    };
    let render = |values: &str| {
        run(
            program("helm"),
            &format!("template clusterstack deploy/chart -n clusterstack-system {values}"),
        )
    };
    check("deploy/chart/files/crds.yaml", read("deploy/crds.yaml"));
    check("deploy/install.yaml", render("--set createNamespace=true"));
    check(
        "deploy/clusterctl/addon-components.yaml",
        render("-f deploy/clusterctl/values.yaml"),
    );
    assert!(
        read("deploy/chart/Chart.yaml")
            .contains(concat!("appVersion: ", env!("CARGO_PKG_VERSION")))
    );
}

#[test]
fn the_server_takes_the_chart_with_its_options_and_the_account_has_no_more_than_it_needs() {
    let installation = Installation::shared();
    let options = "--set name=other,podDisruptionBudget.enabled=true,admission.enabled=true,watchNamespace=default --set 'shards={a=b,!a}'";
    let tried = installation.shell(&format!("helm template x deploy/chart {options} | kubectl apply --server-side --force-conflicts --dry-run=server -f -"));
    assert_eq!(tried.matches("deployment.apps/").count(), 2, "{tried}");
    assert!(
        tried.contains("poddisruptionbudget.policy/other"),
        "{tried}"
    );
    assert!(
        installation
            .shell("helm template x deploy/chart --set replica=1 2>&1 || true")
            .contains("'replica' not allowed")
    );

    for deed in [
        "deletecollection secrets",
        "create pods",
        "delete clusters.cluster.x-k8s.io",
        "delete democlusters",
        "create clusterrolebindings",
        "patch crds",
        "patch leases",
    ] {
        let account = "system:serviceaccount:clusterstack-system:clusterstack";
        assert_eq!(
            installation.shell(&format!(
                "kubectl auth can-i {deed} -n default --as {account} || true"
            )),
            "no\n",
            "{deed}"
        );
    }
}

#[test]
fn values_set_the_hooks_policy_and_leave_out_the_tenants_roles() {
    let render = |values| {
        run(
            program("helm"),
            &format!("template x deploy/chart --set runtimeHooks.enabled=true,{values}"),
        )
    };
    let [default, changed] = [
        "replicas=2",
        "runtimeHooks.failurePolicy=Ignore,runtimeHooks.deleteFailurePolicy=Fail,tenantRoles.enabled=false",
    ]
    .map(render);
    assert!(
        default.contains("--hook-failure-policy=Fail") && default.contains("aggregate-to-view")
    );
    assert!(changed.contains("--hook-failure-policy=Ignore"));
    assert!(default.contains("--delete-hook-failure-policy=Ignore"));
    assert!(changed.contains("--delete-hook-failure-policy=Fail"));
    assert!(!changed.contains("rbac.authorization.k8s.io/aggregate-to-"));
}

#[test]
fn only_a_pod_that_gets_calls_waits_before_it_stops() {
    for (values, waits) in [
        ("replicas=2", false),
        ("admission.enabled=true", true),
        ("runtimeHooks.enabled=true", true),
    ] {
        let arguments = format!("template x deploy/chart --kube-version 1.30.0 --set {values}");
        let rendered = run(program("helm"), &arguments);
        assert_eq!(rendered.contains("preStop"), waits, "{values}");
    }
}

#[test]
fn tenants_read_every_kind_and_write_all_but_releases_in_their_own_namespace() {
    let installation = Installation::shared();
    installation.shell("kubectl create namespace tenants");
    for role in ["view", "edit", "admin"] {
        installation.shell(&format!(
            "kubectl create rolebinding {role} -n tenants --clusterrole {role} --user {role}"
        ));
    }
    let may = |user: &str, deed: &str| {
        installation.shell(&format!("kubectl auth can-i {deed} --as {user} || true")) == "yes\n"
    };
    eventually("the roles to be aggregated", || {
        (may("admin", "list clusterstackreleases -n tenants").then_some(())).ok_or(String::new())
    });
    for (deed, expected) in [
        ("watch clusterstackreleases -n tenants", [true, true]),
        ("create clusterstacks -n tenants", [false, true]),
        ("patch clusteraddons -n tenants", [false, true]),
        ("patch clusterstackreleases -n tenants", [false, false]),
        (
            "patch clusteraddons --subresource status -n tenants",
            [false, false],
        ),
        ("list clusterstacks -n default", [false, false]),
    ] {
        assert_eq!(
            ["view", "edit"].map(|user| may(user, deed)),
            expected,
            "{deed}"
        );
    }
}

#[test]
fn the_components_keep_to_what_clusterctl_accepts() {
    let components = read("deploy/clusterctl/addon-components.yaml");
    assert!(
        !components.contains(":=}"),
        "an empty default counts as none"
    );
    for object in documents(&components) {
        if text(&object["kind"]).starts_with("ClusterRole") {
            assert!(text(&object["metadata"]["name"]).starts_with("clusterstack-system-"));
        }
        let image = &object["spec"]["template"]["spec"]["containers"][0]["image"];
        assert!(
            image.as_str().is_none_or(|image| image.contains('/')),
            "{image}"
        );
    }
    let metadata = &documents(&read("deploy/clusterctl/metadata.yaml"))[0];
    assert_eq!(metadata["releaseSeries"][0]["contract"], "v1beta1");
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn the_default_role_may_write_what_real_classes_hold() {
    let corpus = required_corpus();
    let shipped = documents(&read("deploy/install.yaml"));
    let rules: Vec<_> = shipped
        .iter()
        .filter_map(|it| it["rules"].as_array())
        .flatten()
        .collect();
    for release in RealRelease::all(&corpus) {
        let address = format!("github://acme/stacks/{}", release.tag);
        let class = release.site().operator.command(&["render", &address]);
        assert!(class.status.success(), "{address}");
        for object in documents(&String::from_utf8_lossy(&class.stdout)) {
            let group = text(&object["apiVersion"]).split('/').next().unwrap();
            let kind = text(&object["kind"]).to_lowercase();
            let has = |list: &serde_json::Value, word: &str| {
                items(list).iter().any(|it| text(it).starts_with(word))
            };
            let allows = |rule: &&serde_json::Value| {
                has(&rule["verbs"], "create")
                    && has(&rule["apiGroups"], group)
                    && has(&rule["resources"], &kind)
            };
            assert!(rules.iter().any(allows), "{kind}.{group} of {address}");
        }
    }
}

#[test]
fn actionlint_accepts_the_workflow_and_promtool_the_alerts() {
    run(
        program("actionlint"),
        &format!(
            "-shellcheck {} .github/workflows/release.yaml",
            program("shellcheck").display()
        ),
    );
    run(
        program("promtool"),
        "test rules deploy/monitoring/alerts.test.yaml",
    );
}

/// Every metric and label that the dashboard and the alerts use must be in this scrape: those of rollouts, or the others.
pub fn assert_queries_fit(metrics: &str, of_rollouts: bool) {
    let dashboard: serde_json::Value =
        serde_json::from_str(&read("deploy/monitoring/dashboard.json")).unwrap();
    let alerts = read("deploy/chart/files/alerts.yaml");
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let panels = panels.filter(|panel| panel["type"] != "row");
    let queries = panels.map(|panel| panel["targets"][0]["expr"].as_str().unwrap());
    let [names, labels] =
        [r"clusterstack_\w+", r#"by \(([^)]*)\)|(\w+)=""#].map(|it| Regex::new(it).unwrap());
    for query in queries.chain(
        alerts
            .lines()
            .filter_map(|line| line.trim().strip_prefix("expr: ")),
    ) {
        assert!(names.is_match(query), "{query}");
        if query.contains("_rollout_") != of_rollouts {
            continue;
        }
        for name in names.find_iter(query) {
            let sample = metrics
                .lines()
                .find(|line| line.split(['{', ' ']).next() == Some(name.as_str()));
            let sample = sample.unwrap_or_else(|| panic!("{query}: no such metric in\n{metrics}"));
            for label in labels
                .captures_iter(query)
                .flat_map(|found| found.extract::<1>().1[0].split(", "))
            {
                assert!(
                    sample.contains(&format!("{label}=\"")),
                    "{query}: no {label} in {sample}"
                );
            }
        }
    }
}
