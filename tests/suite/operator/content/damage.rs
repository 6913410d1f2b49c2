//! Stored content that is damaged, or that cannot be stored.

use serde_json::json;

use super::{
    Stuck, assert_repairs, await_stored, content_of, fleet_with, large, lose_pod, name, overwrite,
    publish_charts, replace_pod, set_extra_chart, stop_sources, stored, stored_release,
    unconfined_fleet,
};
use crate::support::fleet::release;
use crate::support::site::{ADDON, RELEASE};
use crate::support::status::{condition, is_ready};

#[test]
fn an_altered_a_cut_and_a_deleted_secret_are_mended_even_while_the_source_is_down() {
    let mut fleet = fleet_with(|_| {});
    let stack = fleet.offer(large(release(34, "v1")));
    fleet.site.github.go_down();
    replace_pod(&mut fleet.site);
    let site = &fleet.site;
    site.reconcile(RELEASE, &stack.tag());
    let parts = stored_release(&site.kube, &stack);
    assert_eq!(parts.len(), 3);

    for (place, part) in parts.iter().enumerate() {
        let mut content = content_of(part);
        content[1000] ^= 1;
        match place {
            0 => overwrite(&site.kube, name(part), &content),
            1 => overwrite(&site.kube, name(part), &content[..10]),
            _ => site.kube.delete("Secret", name(part)),
        }
        (site.kube).wait_until("Secret", name(part), |it| it["data"] == part["data"]);
    }
}

#[test]
fn a_damaged_copy_is_never_used_and_is_fetched_again_once_the_source_is_back() {
    let mut fleet = fleet_with(|site| publish_charts(site, &["falco"]));
    let stack = fleet.offer(release(34, "v1"));
    let [dev] = fleet.bring_up(["dev"], &stack);
    set_extra_chart(&fleet.site, &stack, Some(("dev", &dev.name)));
    fleet.kube(&dev).wait_for("ConfigMap", "falco");
    let chart = await_stored(&fleet.site.kube, "chart falco", 1).remove(0);
    let own = stored_release(&fleet.site.kube, &stack).remove(0);
    fleet.site.reconcile(RELEASE, &stack.tag());

    lose_pod(&mut fleet.site);
    stop_sources(&fleet.site);
    for secret in [&own, &chart] {
        overwrite(
            &fleet.site.kube,
            name(secret),
            &vec![0; content_of(secret).len()],
        );
    }
    fleet.site.operator.start();
    let site = &fleet.site;
    site.wait_not_ready(
        RELEASE,
        &stack.tag(),
        &["503", name(&own), "cannot be used"],
    );
    site.wait_not_ready(ADDON, &dev.addon(), &[name(&own)]);
    assert_eq!(fleet.kube(&dev).names("ConfigMap"), ["cni", "falco"]);

    site.github.come_back();
    publish_charts(site, &["falco"]);
    site.request_reconcile(RELEASE, &stack.tag());
    for secret in [&own, &chart] {
        (site.kube).wait_until("Secret", name(secret), |it| it["data"] == secret["data"]);
    }
    site.wait_ready(ADDON, &dev.addon());
}

#[test]
fn the_copy_of_a_release_that_has_gone_is_mended_by_the_cluster_that_needs_it() {
    let mut stuck = Stuck::new(unconfined_fleet(), &json!({}));
    let site = &mut stuck.fleet.site;
    let secret = stored_release(&site.kube, &stuck.earlier).remove(0);
    lose_pod(site);
    site.kube.delete("Secret", name(&secret));
    site.operator.start();
    assert_repairs(&stuck.fleet.kube(&stuck.cluster), "cni");
    let mended = stuck.fleet.site.kube.wait_for("Secret", name(&secret));
    assert_eq!(mended["data"], secret["data"]);
}

#[test]
fn past_the_limit_a_release_works_and_warns_that_it_depends_on_its_source() {
    let mut fleet = fleet_with(|site| _ = site.operator.flag("--max-stored-content", "1MiB"));
    let stack = fleet.offer(large(release(34, "v1")));
    let words = ["depends on its source", "1 MiB", "--max-stored-content"];
    assert!(is_ready(&fleet.site.wait_false(
        RELEASE,
        &stack.tag(),
        "WarningFree",
        &words
    )));
    fleet.bring_up(["dev"], &stack);
    assert_eq!(stored(&fleet.site.kube, "").len(), 0);

    fleet
        .site
        .operator
        .remove_flag("--max-stored-content")
        .restart();
    (fleet.site.kube).wait_until(RELEASE, &stack.tag(), |it| {
        condition(it, "WarningFree").is_none()
    });
    assert_eq!(stored_release(&fleet.site.kube, &stack).len(), 3);
}

#[test]
fn another_secret_of_the_same_name_is_named_and_left_alone() {
    let mut fleet = fleet_with(|_| {});
    let stack = fleet.offer(release(34, "v1"));
    let secret = stored_release(&fleet.site.kube, &stack).remove(0);
    let (site, taken) = (&mut fleet.site, name(&secret));
    site.operator.kill();
    site.kube.delete("Secret", taken);
    site.write_token(taken, "theirs");
    let theirs = site.kube.get("Secret", taken);
    site.operator.start();

    let words = ["depends on its source", taken, "not of type"];
    assert!(is_ready(&site.wait_false(
        RELEASE,
        &stack.tag(),
        "WarningFree",
        &words
    )));
    assert_eq!(site.kube.get("Secret", taken), theirs);
    site.kube.delete("Secret", taken);
    (site.kube).wait_until("Secret", taken, |it| it["data"] == secret["data"]);
}
