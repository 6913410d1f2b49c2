//! Copies whose Secret a Helm release has, or is to have.

use serde_json::json;

use super::{await_token, copy, set_overrides, write_token};
use crate::operator::helm_releases::{chart, release};
use crate::operator::life::{Life, core, map};
use crate::support::fleet::{Fleet, NAME, wave};
use crate::support::helm::{Helm, Major};
use crate::support::management::shared_workload;
use crate::support::site::{RELEASE, SECRET, STACK, Site};
use crate::support::stack::Files;

fn with_secret(name: &str) -> Files {
    chart(&[
        core("Secret", name, "stringData: {token: none}"),
        map(name, "1"),
    ])
}

#[test]
fn eject_leaves_the_copies_and_warns_of_the_one_that_helm_will_refuse() {
    let (mut life, app) = (Life::new(), with_secret("cloud"));
    let home = life.site.name().to_owned();
    let v1 = release("v1", Some(Major::V3), &home, &[("app", &app)]);
    life.offer(&v1);
    let overrides = json!([{"secrets": [copy("cloud", "cloud"), copy("cloud", "other")]}]);
    set_overrides(&life.site, (&v1.name, &v1), &overrides);
    write_token(&life.site.kube, "cloud", "1");
    life.install(&v1);
    let copies = || ["cloud", "other"].map(|it| life.kube.get("Secret", it));
    let before = copies();

    let warning = format!(
        "chart app renders Secret {home}/cloud, which a copy has replaced, and `helm upgrade` will refuse"
    );
    for flags in [&["--dry-run"][..], &[]] {
        let arguments = [&["eject", &life.cluster.name, "-n", &home], flags].concat();
        let output = life.site.operator.command(&arguments);
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.success() && printed.contains(&warning),
            "{printed}"
        );
    }
    let helm = Helm::new(shared_workload(), "app", &home);
    let refusal = helm.deploy(&app, "").unwrap_err();
    assert!(refusal.contains("cannot be imported"), "{refusal}");
    helm.deploy(&chart(&[map("cloud", "2")]), "").unwrap();
    assert_eq!(copies(), before);
}

#[test]
fn a_rollout_plans_a_copy_over_an_adopted_release_and_refuses_one_over_another() {
    let mut fleet = Fleet::on(Site::start(), shared_workload());
    let home = format!("{}-dev", fleet.site.name());
    let (base, app) = (chart(&[map("base", "1")]), with_secret("cloud"));
    let v1 = fleet.offer(release("v1", Some(Major::V3), &home, &[("base", &base)]));
    let [dev] = fleet.bring_up(["dev"], &v1);
    for (name, files) in [("app", &app), ("stranger", &with_secret("theirs"))] {
        Helm::new(shared_workload(), name, &home)
            .deploy(files, "")
            .unwrap();
    }
    let waves = [wave("dev", json!({}))];
    fleet.roll_out(&v1, json!({"waves": waves}));
    fleet.await_done(&v1);
    fleet.roll_out(&v1, json!({"waves": waves, "suspend": true}));
    let charts = [("base", &base), ("app", &app)];
    let v2 = fleet.offer(release("v2", Some(Major::V3), &home, &charts));
    let site = &fleet.site;
    (site.kube).patch(
        STACK,
        &v2.series(),
        &json!({"spec": {"adoptHelmReleases": true}}),
    );
    (site.kube).wait_until(RELEASE, &v2.tag(), |it| {
        it["spec"]["adoptHelmReleases"] == true
    });
    write_token(&site.kube, "cloud", "1");
    let plan_with = |secrets| {
        set_overrides(site, (&v2.series(), &v2), &json!([{"secrets": secrets}]));
        fleet.command(&format!("plan {NAME} --diff")).1
    };
    let has_line = |plan: &str, words: [&str; 2]| {
        (plan.lines()).any(|line| words.iter().all(|it| line.contains(it)))
    };

    let plan = plan_with(json!([copy("cloud", "cloud"), copy("cloud", "theirs")]));
    assert!(has_line(&plan, ["/theirs", "/stranger"]), "{plan}");
    let plan = plan_with(json!([copy("cloud", "cloud")]));
    let secret = format!("Secret {home}/cloud");
    assert!(
        has_line(&plan, ["change", &secret]) && !plan.contains(SECRET),
        "{plan}"
    );

    fleet.roll_out(&v2, json!({"waves": waves}));
    await_token(&fleet.kube(&dev), "cloud", "1");
}
