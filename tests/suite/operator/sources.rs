//! Getting releases: from GitHub on its good and bad days, from folders and from the cache.

use std::time::Duration;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::content::delete_stored_content;
use super::{
    CLASS, NONE, class_region, config_map, force_addon_reconcile, in_region, provision_ready,
    reason, workload,
};
use crate::support::github::{ChartRepository, Fault, GitHub, Origin, RateLimit, Request};
use crate::support::management::shared_workload;
use crate::support::process::scratch;
use crate::support::site::{ADDON, RELEASE, SECRET, STACK, Site, cluster_stack};
use crate::support::stack::{Files, Stack, prefixed, read_folder, tarball, write_folder};
use crate::support::status::{condition, is_ready, is_true};
use crate::support::wait::eventually;

fn with_token(stack: &Stack) -> Value {
    let mut object = cluster_stack(stack);
    object["spec"]["source"]["secretRef"] = json!({"name": "github"});
    object
}

fn without_source(stack: &Stack) -> Value {
    let mut object = cluster_stack(stack);
    object["spec"]
        .as_object_mut()
        .expect("a spec")
        .remove("source");
    object
}

/// A ClusterStack that follows a series and asks for no version, so that it only lists.
fn follower(name: &str) -> Value {
    let mut object = cluster_stack(&Stack::multi_stage().named(name));
    object["spec"]["autoSubscribe"] = json!(true);
    object["spec"]["versions"] = json!([]);
    object
}

fn statuses(requests: &[Request]) -> Vec<u16> {
    requests.iter().map(|request| request.status).collect()
}

#[test]
fn fifty_stacks_share_one_listing_and_ask_again_with_its_etag() {
    let site = Site::start();
    let names: Vec<_> = (0..50).map(|number| format!("s{number}")).collect();
    for name in &names {
        site.kube.apply(&follower(name));
    }
    for name in &names {
        (site.kube).wait_until(STACK, name, |stack| is_true(stack, "ReleasesSynced"));
    }
    let requests = site.github.take_requests();
    let unconditional = requests.iter().filter(|request| !request.conditional);
    assert_eq!(unconditional.count(), 1, "{requests:?}");
    // On a slow machine the listing grows stale in between, and is confirmed.
    assert!(requests.len() < 10, "{requests:?}");

    site.request_reconcile(STACK, "s0");
    eventually("a second listing", || {
        let seen = statuses(&site.github.requests());
        (seen == [304]).then_some(()).ok_or(format!("{seen:?}"))
    });
}

#[test]
fn a_rate_limit_stops_all_requests_and_says_whether_a_token_was_used() {
    let site = Site::start();
    let hour = Duration::from_hours(1);
    site.repository.allow(SECRET);
    site.write_token("github", SECRET);
    site.github.rate_limit(None, RateLimit::Primary, hour);
    (site.github).rate_limit(Some(SECRET), RateLimit::Secondary, hour);
    let name = |number| format!("s{number}");
    for number in 0..50 {
        let mut object = follower(&name(number));
        if number % 2 == 1 {
            object["spec"]["source"]["secretRef"] = json!({"name": "github"});
        }
        site.kube.apply(&object);
    }

    for number in 0..50 {
        let token = ["without a token", "with a token"][number % 2];
        site.wait_false(
            STACK,
            &name(number),
            "ReleasesSynced",
            &["limits the rate", token],
        );
    }
    let mut seen = statuses(&site.github.requests());
    seen.sort_unstable();
    assert_eq!(seen, [403, 429]);
}

#[test]
fn work_goes_on_by_itself_after_the_reset() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    site.publish(&stack);
    (site.github).rate_limit(None, RateLimit::Primary, Duration::from_secs(3));
    site.kube.apply(&follower(&stack.name));

    site.wait_ready(RELEASE, &stack.tag());
    let seen = statuses(&site.github.requests());
    assert!(
        !seen[1..].contains(&403),
        "asked before the reset: {seen:?}"
    );
}

#[test]
fn a_404_names_both_causes_and_the_nearest_tags() {
    let site = Site::start();
    let [v2, v3, v4] = ["v2", "v3", "v4"].map(|version| Stack::multi_stage().version(version));
    site.publish(&v2);
    site.publish(&v4);
    site.subscribe(&v3);
    site.wait_not_ready(RELEASE, &v3.tag(), &[&v3.tag(), &v2.tag(), &v4.tag()]);

    let hidden = Stack::single_chart();
    let private = site.github.private("acme/private", SECRET);
    private.publish(&hidden.tag(), hidden.pack());
    let mut object = cluster_stack(&hidden);
    object["spec"]["source"]["github"]["repository"] = json!("private");
    site.kube.apply(&object);
    let words = ["acme/private", "is private", "token"];
    site.wait_not_ready(RELEASE, &hidden.tag(), &words);
    site.wait_not_ready(STACK, &hidden.name, &words);
}

#[test]
fn a_spoilt_download_is_refused_never_cached_and_tried_again() {
    let site = Site::start();
    let cases = [
        (Fault::Cut, "cut", "download"),
        (Fault::Short, "short", "bytes"),
        (Fault::Altered, "altered", "digest"),
        (Fault::Uploading, "starter", "upload"),
    ]
    .map(|(fault, name, cause)| {
        let stack = Stack::multi_stage().named(name);
        let release = site.publish(&stack);
        release.spoil(&stack.class_asset(), fault);
        site.subscribe(&stack);
        (stack, release, cause)
    });
    for (stack, _, cause) in &cases {
        let release = site.wait_not_ready(RELEASE, &stack.tag(), &[&stack.class_asset(), cause]);
        assert_eq!(condition(&release, "Stalled"), None);
    }
    assert_eq!(site.kube.names(CLASS), NONE);
    // All four have the same class chart.
    let length = cases[0].0.pack()[&cases[0].0.class_asset()].len();
    let files = read_folder(&site.operator.cache_dir());
    assert!(
        files
            .values()
            .all(|file| ![length, length / 2].contains(&file.len()))
    );

    for (stack, release, _) in &cases {
        release.mend(&stack.class_asset());
    }
    for (stack, ..) in &cases {
        site.wait_ready(RELEASE, &stack.tag());
    }
}

#[test]
fn a_tag_uploaded_again_keeps_its_pinned_content_until_the_annotation() {
    let mut site = Site::start();
    let stack = Stack::multi_stage();
    site.install(&stack);
    let values = "cluster-addon/network/values.yaml";
    site.publish(&in_region(stack.clone(), "south").replace(values, "1500", "9000"));
    site.operator.restart();
    site.request_reconcile(RELEASE, &stack.tag());

    let accept = "clusterstack.x-k8s.io/accept-content";
    let words = [&stack.class_asset(), &stack.addon_asset(), accept];
    let release = site.wait_false(RELEASE, &stack.tag(), "MatchesSource", &words);
    assert_eq!(reason(&release, "MatchesSource"), "ContentChanged");
    assert!(is_ready(&release));
    assert_eq!(class_region(&site, &stack), "north");
    let cluster = site.cluster(&stack);
    cluster.provision(shared_workload());
    site.wait_ready(ADDON, &cluster.addon());
    let settings = cluster.object_name("network");
    assert_eq!(
        workload().get("ConfigMap", &settings)["data"]["mtu"],
        "1500"
    );

    site.kube.annotate(RELEASE, &stack.tag(), accept, "true");
    site.kube.wait_until(RELEASE, &stack.tag(), |release| {
        is_true(release, "MatchesSource") && release["metadata"]["annotations"][accept].is_null()
    });
    assert_eq!(class_region(&site, &stack), "south");
    workload().wait_until("ConfigMap", &settings, |found| {
        found["data"]["mtu"] == "9000"
    });
}

#[test]
fn a_withdrawn_tag_keeps_serving_and_stalls_only_when_every_copy_is_lost_too() {
    let mut site = Site::start();
    let stack = Stack::multi_stage();
    site.install(&stack);
    site.repository.withdraw(&stack.tag());
    site.request_reconcile(RELEASE, &stack.tag());
    let release = site.wait_false(RELEASE, &stack.tag(), "MatchesSource", &[]);
    assert_eq!(reason(&release, "MatchesSource"), "ReleaseWithdrawn");
    assert!(is_ready(&release));

    site.operator.kill();
    std::fs::remove_dir_all(site.operator.cache_dir()).unwrap();
    delete_stored_content(&site.kube);
    site.publish(&in_region(stack.clone(), "south"));
    site.operator.start();
    let release = site.wait_not_ready(RELEASE, &stack.tag(), &[&stack.class_asset(), "pinned"]);
    assert!(is_true(&release, "Stalled"));
    assert_eq!(class_region(&site, &stack), "north");
}

#[test]
fn a_token_may_end_in_a_newline_and_be_rotated() {
    let site = Site::start();
    let (old, new) = (format!("{SECRET}-old"), format!("{SECRET}-new"));
    site.repository.make_private();
    site.repository.allow(&old);
    site.write_token("github", &format!("{old}\n"));
    let (v1, v2) = (Stack::multi_stage(), Stack::multi_stage().version("v2"));
    site.publish(&v1);
    site.publish(&v2);
    site.kube.apply(&with_token(&v1));
    site.wait_ready(RELEASE, &v1.tag());

    site.repository.revoke(&old);
    site.repository.allow(&new);
    site.kube.apply(&with_token(&v2));
    site.wait_not_ready(RELEASE, &v2.tag(), &["token"]);
    site.write_token("github", &new);
    site.wait_ready(RELEASE, &v2.tag());
}

#[test]
fn a_missing_token_secret_is_named_and_awaited() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    site.repository.allow(SECRET);
    site.publish(&stack);
    site.kube.apply(&with_token(&stack));
    site.wait_not_ready(STACK, &stack.name, &["Secret", "github"]);

    site.write_token("github", SECRET);
    site.wait_ready(STACK, &stack.name);
}

#[test]
fn cached_releases_serve_new_and_old_clusters_while_the_source_is_down() {
    let mut site = Site::start();
    let stack = Stack::multi_stage();
    let old = provision_ready(&site, &stack);
    site.github.go_down();
    site.operator.restart();

    site.request_reconcile(STACK, &stack.name);
    let object = site.wait_false(STACK, &stack.name, "ReleasesSynced", &["503"]);
    assert!(is_ready(&object));
    let mut new = site.cluster(&stack);
    new.name += "-new";
    new.provision(shared_workload());
    site.wait_ready(ADDON, &new.addon());
    workload().get("DaemonSet", &new.object_name("network"));
    force_addon_reconcile(&site, &old, &workload(), &old.object_name("network"));
    assert!(is_ready(&site.kube.get(RELEASE, &stack.tag())));
}

#[test]
fn a_public_repository_needs_no_token_even_through_redirects() {
    let site = Site::start();
    let stack = Stack::single_chart()
        .with("node-images.yaml", "not ours")
        .with("demo-basic-1-34-node-image-v1.tgz", "huge");
    site.repository.rename("acme/moved");
    site.install(&stack);

    let requests = site.github.requests();
    assert!(requests.iter().all(|request| request.token.is_none()));
    assert!(statuses(&requests).contains(&301));
    let downloads = requests
        .iter()
        .filter(|request| request.origin == Origin::Storage);
    // The metadata, the two charts and the values template: no node image.
    assert_eq!(downloads.count(), 4, "{requests:#?}");
}

#[test]
fn a_stack_can_name_an_enterprise_server() {
    let site = Site::start();
    let stack = Stack::multi_stage();
    let enterprise = GitHub::start();
    (enterprise.private("acme/stacks", SECRET)).publish(&stack.tag(), stack.pack());
    site.write_token("github", SECRET);
    let mut object = with_token(&stack);
    object["spec"]["source"]["github"]["apiUrl"] = json!(enterprise.enterprise_url());
    site.kube.apply(&object);

    site.wait_ready(STACK, &stack.name);
    assert!(site.github.requests().is_empty());
}

#[test]
fn the_default_source_comes_from_the_environment() {
    let mut site = Site::start_with(|site| {
        // The Go operator's chart sets unused variables to empty strings.
        (site.operator.env("GIT_ORG_NAME", "")).env("OCI_REGISTRY", "");
    });
    let stack = Stack::multi_stage();
    (site.github.private("ops/default", SECRET)).publish(&stack.tag(), stack.pack());
    site.kube.apply(&without_source(&stack));
    site.wait_not_ready(STACK, &stack.name, &["GIT_ORG_NAME", "GIT_REPOSITORY_NAME"]);

    site.operator
        .env("GIT_PROVIDER", "github")
        .env("GIT_ORG_NAME", "ops")
        .env("GIT_REPOSITORY_NAME", "default")
        .env("GIT_ACCESS_TOKEN", SECRET)
        .restart();
    site.wait_ready(STACK, &stack.name);
    assert_eq!(site.kube.names(CLASS), [stack.class_name()]);
}

#[test]
fn local_releases_come_from_a_folder_and_are_not_pinned() {
    let folder = scratch("releases");
    let stack = Stack::single_chart();
    let release_dir = folder.path().join("cluster-stacks").join(stack.tag());
    write_folder(&release_dir, &stack.pack());
    let site = Site::start_with(|site| {
        let path = folder.path().to_string_lossy();
        (site.operator.flag("--local", "true")).flag("--release-dir", &path);
    });
    site.kube.apply(&without_source(&stack));
    site.wait_ready(RELEASE, &stack.tag());
    let cluster = site.cluster(&stack);
    cluster.provision(shared_workload());
    site.wait_ready(ADDON, &cluster.addon());

    write_folder(&release_dir, &in_region(stack.clone(), "south").pack());
    site.request_reconcile(RELEASE, &stack.tag());
    (site.kube).wait_until("DemoClusterTemplate", &stack.class_name(), |template| {
        template["spec"]["template"]["spec"]["region"] == "south"
    });
    assert!(site.github.requests().is_empty());
}

#[test]
fn an_unbundled_dependency_is_fetched_through_the_mirror_and_pinned() {
    let mut site = Site::start();
    let publish_chart = |site: &Site, content: &str| {
        let template = config_map(&format!("{}-dns", site.name())) + content;
        let chart = tarball(&prefixed(
            "dns/",
            Files::from([
                (
                    "Chart.yaml".into(),
                    "{apiVersion: v2, name: dns, version: 2.0.0}".into(),
                ),
                ("templates/dns.yaml".into(), template.into()),
            ]),
        ));
        let digest = hex::encode(Sha256::digest(&chart));
        let entry =
            json!({"name": "dns", "version": "2.0.0", "digest": digest, "urls": ["dns.tgz"]});
        let index = json!({"apiVersion": "v1", "entries": {"dns": [entry]}}).to_string();
        let files = Files::from([
            ("index.yaml".into(), index.into()),
            ("dns.tgz".into(), chart),
        ]);
        write_folder(site.charts_dir(), &files);
    };
    // The repository is on loopback too, and has nothing: only the mirror can help.
    let origin = ChartRepository::serve(scratch("empty").path());
    let dependency = format!(
        "dependencies: [{{name: dns, version: 2.0.0, repository: '{}'}}]\nname:",
        origin.url()
    );
    let chart = "cluster-addon/network/Chart.yaml";
    let stack = Stack::multi_stage().replace(chart, "name:", &dependency);
    site.publish(&stack);
    site.subscribe(&stack);
    site.wait_not_ready(RELEASE, &stack.tag(), &["dns", "2.0.0", "index.yaml"]);

    publish_chart(&site, "data: {upload: first}");
    site.wait_ready(RELEASE, &stack.tag());
    publish_chart(&site, "data: {upload: second}");
    site.operator.restart();
    let cluster = provision_ready(&site, &stack);
    let installed = workload().get("ConfigMap", &cluster.object_name("dns"));
    assert_eq!(installed["data"]["upload"], "first");
    assert_eq!(origin.requests(), NONE);
}
