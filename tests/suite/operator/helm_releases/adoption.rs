//! `adoptHelmReleases`, and what `diff` says of it.

use serde_json::json;

use super::{APP, Both, OUR_LABEL, assert_has, chart, database, pods, running, versions, yaml};
use crate::operator::life::{core, end_job, job, map, workload};
use crate::operator::{NONE, reason};
use crate::support::helm::{BOTH, Helm, Major};
use crate::support::management::{any_fields_crd, shared_workload};
use crate::support::site::ADDON;
use crate::support::status::is_true;

#[test]
fn an_adopted_release_keeps_its_pods_keys_and_jobs_and_is_ours_from_then_on() {
    for major in BOTH {
        let (mut both, app) = (Both::new(major), chart(&database()));
        both.helm.deploy(&app, "").unwrap();
        both.helm.deploy(&app, "").unwrap();
        let before = running(&both.life.kube);
        let base = chart(&[map("base", "1")]);
        let v1 = both.offer("v1", &[("base", &base), (APP, &app)]);
        let addon = both.life.install(&v1);
        let kube = both.life.kube.clone();
        assert!(is_true(&addon, "InSync"), "{addon}");
        assert_eq!(addon["status"]["warnings"], json!(null));
        assert_eq!(running(&kube), before, "Helm {major}");
        both.life
            .wait_event("Normal", &["has adopted", "revision 2"]);

        assert_eq!(both.history(), NONE);
        both.helm.command(&["uninstall", APP]).unwrap_err();
        let at_rest = versions(&kube);
        both.life.site.operator.restart();
        both.life.reconcile();
        assert_eq!(versions(&kube), at_rest);
        kube.patch(
            "ConfigMap",
            "settings",
            &json!({"data": {"value": "edited"}}),
        );
        both.life.wait_value("settings", "info");

        // An upgrade goes on from Helm's revision, and may replace the Job that Helm's hook has left.
        let (pods_before, check) = (pods(&kube), both.life.uid("Job", "check"));
        let made = kube.get("Secret", "made")["data"].take();
        let v2 = both.offer("v2", &[("base", &base), (APP, &app)]);
        both.life.move_to(&v2);
        kube.wait_until("Job", "check", |it| it["metadata"]["uid"] != check);
        end_job(&kube, "check", true);
        both.life.settled();
        assert_eq!(kube.names("Job"), ["check", "migrate-3"]);
        assert_eq!(
            (pods(&kube), kube.get("Secret", "made")["data"].take()),
            (pods_before, made)
        );

        both.life.set(&json!({"disabledCharts": [APP]}));
        kube.wait_gone("Secret", "kept");
        both.life.reconcile();
        assert_eq!(
            (pods(&kube), kube.names("ConfigMap")),
            (json!([]), vec!["base".to_owned()])
        );

        // The records that were set aside are not taken for a release that runs.
        both.life.set(&json!({"disabledCharts": null}));
        end_job(&kube, "check", true);
        assert_eq!(
            kube.wait_for("Job", "seed")["metadata"]["labels"][OUR_LABEL],
            "owned"
        );
    }
}

#[test]
fn a_release_that_names_no_helm_stays_at_the_adopted_revision() {
    let (mut both, app) = (Both::new(Major::V3), chart(&database()));
    both.helm.deploy(&app, "").unwrap();
    both.helm.deploy(&app, "").unwrap();
    let before = running(&both.life.kube);
    both.life.helm = None;
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.install(&v1);
    assert_eq!(running(&both.life.kube), before);
}

#[test]
fn a_chart_that_was_blocked_by_helm_adopts_once_it_may() {
    let (mut both, app) = (Both::new(Major::V3), chart(&database()));
    both.helm.deploy(&app, "").unwrap();
    let before = running(&both.life.kube);
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.set_adopting(&v1, false);
    both.life.begin(&v1);
    let blocked = both
        .life
        .not_ready(&["belongs to the Helm release", "adoptHelmReleases"]);
    assert_eq!(reason(&blocked, "Ready"), "OwnedByOther");

    both.life.set(&json!({"adoptHelmReleases": false}));
    both.set_adopting(&v1, true);
    both.life.reconcile();
    assert_eq!(both.history(), ["1 deployed"]);

    both.life.set(&json!({"adoptHelmReleases": null}));
    both.life.settled();
    assert_eq!(
        (running(&both.life.kube), both.history()),
        (before, Vec::new())
    );
}

#[test]
fn diff_shows_what_the_adoption_then_does() {
    for major in BOTH {
        let mut objects = database();
        objects.push(core(
            "ConfigMap",
            "keys",
            "data: {a: '1' {{ if .Values.extra }}, b: '2' {{ end }} }",
        ));
        let (mut both, app) = (Both::new(major), chart(&objects));
        both.helm
            .deploy(&app, "{level: debug, extra: true, image: 'app:1'}")
            .unwrap();
        let kube = both.life.kube.clone();
        let (untouched, before) = (versions(&kube), running(&kube));
        let v1 = both.offer("v1", &[(APP, &app)]);
        both.begin_without_stack();

        let (status, text) = both.diff(&v1);
        let home = both.life.site.name();
        let mut changes: Vec<_> = text.lines().filter(|it| it.starts_with("# ")).collect();
        changes.sort_unstable();
        let expected = [
            ("change", "keys"),
            ("change", "settings"),
            ("prune", "extra"),
        ];
        assert_eq!(
            changes,
            expected.map(|(verb, name)| format!("# {verb} ConfigMap {home}/{name}")),
            "{text}"
        );
        assert_has(
            &text,
            &[
                "would adopt the Helm release",
                "the value level,",
                "the value extra,",
                "-  b: \"2\"",
            ],
        );
        assert!(
            !text.contains("would run") && !text.contains("the value image"),
            "{text}"
        );
        assert_eq!((status, versions(&kube)), (Some(0), untouched), "{text}");

        both.life.upgrade(&v1);
        assert_eq!(kube.names("ConfigMap"), ["keys", "settings"]);
        assert_eq!(kube.get("ConfigMap", "keys")["data"], json!({"a": "1"}));
        both.life.wait_value("settings", "info");
        assert_eq!(running(&kube), before);
        both.life
            .wait_event("Warning", &["values that the stack lacks: extra, level"]);
        assert_has(&both.diff(&v1).1, &["0 to add, 0 to change, 0 to prune"]);
    }
}

#[test]
fn diff_shows_no_change_or_hook_for_objects_that_have_our_label_and_no_state() {
    let (mut both, app) = (Both::new(Major::V3), chart(&database()));
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.install(&v1);
    both.life.site.operator.kill();
    let (site, addon) = (&both.life.site, both.life.cluster.addon());
    site.kube.delete(ADDON, &addon);
    site.kube.delete("Secret", &format!("{addon}-state"));
    let (_, text) = both.diff(&v1);
    assert!(
        text.contains("0 to add, 0 to change, 0 to prune") && !text.contains("would run"),
        "{text}"
    );
    both.life.site.operator.start();
}

#[test]
fn pods_that_differ_keep_running_with_what_they_need_until_the_next_change() {
    let (mut both, app) = (Both::new(Major::V3), chart(&database()));
    both.helm
        .deploy(&app, "{image: 'app:0', extra: true}")
        .unwrap();
    let (kube, before) = (both.life.kube.clone(), running(&both.life.kube));
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.begin_without_stack();
    assert_has(
        &both.diff(&v1).1,
        &[
            "0 to add, 0 to change, 0 to prune",
            "pod template of Deployment",
        ],
    );

    let addon = both.life.upgrade(&v1);
    assert_has(
        &addon["status"]["warnings"].to_string(),
        &["pod template of Deployment"],
    );
    assert!(is_true(&addon, "InSync"), "{addon}");
    assert_eq!((running(&kube), kube.names("ConfigMap").len()), (before, 2));

    let check = both.life.uid("Job", "check");
    both.life.set(&json!({"values": {APP: {"level": "warn"}}}));
    kube.wait_until("Job", "check", |it| it["metadata"]["uid"] != check);
    end_job(&kube, "check", true);
    kube.wait_gone("ConfigMap", "extra");
    let template = kube.get("Deployment", "db")["spec"]["template"].take();
    assert_eq!(template["spec"]["containers"][0]["image"], "app:1");
    assert_eq!(template["metadata"]["labels"], json!({"app": "db"}));
}

#[test]
fn what_others_have_set_and_a_job_that_is_gone_stay_as_they_are() {
    let objects = [
        core("Secret", "filled", "data: {ca: ''}"),
        workload("Deployment", "db", "db", "app:1").replace("replicas: 2,", ""),
        job("once", "a", ""),
    ];
    let (mut both, app) = (Both::new(Major::V3), chart(&objects));
    both.helm.deploy(&app, "").unwrap();
    let kube = both.life.kube.as_manager("other");
    kube.patch("Secret", "filled", &json!({"data": {"ca": "Y2E="}}));
    let restarted = yaml(
        "spec: {replicas: 7, template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}",
    );
    kube.patch("Deployment", "db", &restarted);
    kube.delete("Job", "once");
    kube.wait_gone("Job", "once");
    let before = running(&kube);
    let v1 = both.offer("v1", &[(APP, &app)]);
    let addon = both.life.install(&v1);
    assert_eq!(
        (running(&kube), &addon["status"]["warnings"]),
        (before, &json!(null))
    );
    assert_eq!(kube.get("Deployment", "db")["spec"]["replicas"], 7);
}

#[test]
fn a_crd_that_helm_installed_as_it_is_rendered_follows_the_next_release() {
    let mut both = Both::new(Major::V3);
    let group = format!("{}.example.org", both.life.site.name());
    let with_crds = |notes: [&str; 2]| {
        let mut app = chart(&[map("settings", "1")]);
        for (kind, note) in ["Adoptee", "Stranger"].into_iter().zip(notes) {
            let mut crd = any_fields_crd(&group, "v1", kind);
            crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = note.into();
            app.insert(format!("crds/{kind}.yaml"), crd.to_string().into());
        }
        app
    };
    both.helm.deploy(&with_crds(["1", "newer"]), "").unwrap();
    let v1 = both.offer("v1", &[(APP, &with_crds(["1", "1"]))]);
    both.life.install(&v1);
    let v2 = both.offer("v2", &[(APP, &with_crds(["2", "2"]))]);
    both.life.upgrade(&v2);
    let notes = ["adoptees", "strangers"].map(|plural| {
        let mut crd =
            (both.life.kube).get("CustomResourceDefinition", &format!("{plural}.{group}"));
        crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"].take()
    });
    assert_eq!(notes, ["2", "newer"]);
}

#[test]
fn only_the_release_of_the_charts_name_is_adopted_and_only_if_it_has_its_objects() {
    let mut both = Both::new(Major::V3);
    both.helm
        .deploy(&chart(&[map("unrelated", "1")]), "")
        .unwrap();
    let other = Helm::new(shared_workload(), "other", both.life.site.name());
    other
        .deploy(&chart(&[map("wanted", "theirs")]), "")
        .unwrap();
    let untouched = versions(&both.life.kube);
    let (app, second) = (chart(&[map("new", "1")]), chart(&[map("wanted", "ours")]));
    let v1 = both.offer("v1", &[(APP, &app), ("second", &second)]);
    both.life.begin(&v1);
    let addon = both.life.not_ready(&[
        "renders none of its objects",
        "wanted belongs to the Helm release",
        "adopts only a release second whose record",
    ]);
    assert_eq!(reason(&addon, "Ready"), "AdoptionFailed");
    assert_eq!(versions(&both.life.kube), untouched);
}

#[test]
fn a_copied_secret_replaces_that_of_a_release_once_it_is_adopted() {
    let own = core("Secret", "cloud", "stringData: {token: helm}");
    let (mut both, app) = (Both::new(Major::V3), chart(&[own, map("settings", "1")]));
    both.helm.deploy(&app, "").unwrap();
    let uid = both.life.uid("Secret", "cloud");
    let v1 = both.offer("v1", &[(APP, &app)]);
    let (kube, name) = (&both.life.site.kube, &both.life.cluster.name);
    let original = kube.apply(&yaml(
        "{apiVersion: v1, kind: Secret, metadata: {name: cloud}, stringData: {token: copied}}",
    ));
    kube.apply(&json!({
        "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
        "kind": ADDON,
        "metadata": {"name": both.life.cluster.addon()},
        "spec": {"clusterRef": {"name": name}, "secrets": [{"name": "cloud", "targetNamespace": name}]},
    }));

    both.life.install(&v1);
    assert_eq!(
        both.life.kube.get("Secret", "cloud")["data"],
        original["data"]
    );
    assert_eq!(
        (both.life.uid("Secret", "cloud"), both.history()),
        (uid, Vec::new())
    );
    both.life.kube.delete("Secret", "cloud");
    assert_eq!(
        both.life.kube.wait_for("Secret", "cloud")["data"],
        original["data"]
    );
}

#[test]
fn a_copy_does_not_hold_up_the_adoption_of_a_chart_that_was_blocked() {
    let own = core("Secret", "cloud", "stringData: {token: helm}");
    let (mut both, app) = (Both::new(Major::V3), chart(&[own, map("settings", "1")]));
    both.helm.deploy(&app, "").unwrap();
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.set_adopting(&v1, false);
    let life = &mut both.life;
    life.begin(&v1);
    life.not_ready(&["belongs to the Helm release"]);

    let original = life.site.kube.apply(&yaml(
        "{apiVersion: v1, kind: Secret, metadata: {name: cloud}, stringData: {token: copied}}",
    ));
    life.set(&json!({
        "adoptHelmReleases": true,
        "secrets": [{"name": "cloud", "targetNamespace": life.site.name()}],
    }));
    (life.kube).wait_until("Secret", "cloud", |it| it["data"] == original["data"]);
    life.settled();
    assert_eq!(both.history(), Vec::<String>::new());
}

#[test]
fn a_release_is_not_adopted_if_that_would_change_a_key_or_delete_a_workload() {
    let db = workload("Deployment", "db", "db", "a:1");
    let objects = [
        core(
            "Secret",
            "login",
            "stringData: {password: 'is-{{ .Values.level }}'}",
        ),
        format!("{{{{ if .Values.extra }}}}\n{db}\n{{{{ end }}}}"),
    ];
    let (mut both, app) = (Both::new(Major::V3), chart(&objects));
    both.helm
        .deploy(&app, "{level: hunter2, extra: true}")
        .unwrap();
    let (kube, untouched) = (both.life.kube.clone(), versions(&both.life.kube));
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.begin(&v1);
    let words = [
        "change the key password of Secret",
        "delete Deployment",
        "values extra, level",
    ];
    let stalled = both.life.not_ready(&words);
    let (status, text) = both.diff(&v1);
    assert_has(&text, &words);
    assert!(!format!("{stalled}{text}").contains("hunter2"));
    assert_eq!((status, versions(&kube)), (Some(1), untouched));

    // Someone has rotated the password without Helm.
    kube.as_manager("other").patch(
        "Secret",
        "login",
        &json!({"stringData": {"password": "new"}}),
    );
    let before = running(&kube);
    both.life
        .set(&json!({"values": {APP: {"level": "hunter2", "extra": true}}}));
    both.life
        .not_ready(&["change the key password", "drift.ignore"]);
    both.life.set(&yaml(
        "drift: {ignore: [{kind: Secret, paths: [/data/password]}]}",
    ));
    both.life.settled();
    assert_eq!(running(&kube), before);
}

#[test]
fn an_object_that_an_earlier_revision_has_kept_is_adopted_too() {
    let kept = core(
        "ConfigMap",
        "kept",
        "  annotations: {helm.sh/resource-policy: keep}",
    );
    let (mut both, app) = (Both::new(Major::V3), chart(&[map("settings", "1"), kept]));
    both.helm.deploy(&app, "").unwrap();
    both.helm
        .deploy(&chart(&[map("settings", "1")]), "")
        .unwrap();
    let uid = both.life.uid("ConfigMap", "kept");
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.install(&v1);
    assert_eq!(both.life.uid("ConfigMap", "kept"), uid);
}

#[test]
fn no_job_runs_again_because_a_rollback_has_raised_the_revision() {
    let (mut both, app) = (Both::new(Major::V3), chart(&database()));
    both.helm.deploy(&app, "").unwrap();
    both.helm.deploy(&app, "").unwrap();
    both.helm.roll_back().unwrap();
    assert_eq!(both.life.kube.names("Job"), ["check", "migrate-1"]);
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.install(&v1);
    assert_eq!(both.life.kube.names("Job"), ["check"]);
}

#[test]
fn an_inherited_password_is_hidden_in_diff_and_reaches_the_delete_hook() {
    let objects = [
        "{{ $made := randAlphaNum 20 }}\n".to_owned()
            + &core("Secret", "made", "stringData: {password: '{{ $made }}'}"),
        core(
            "ConfigMap",
            "settings",
            "data: {login: '{{ $made }}', value: '{{ .Values.level }}'}",
        ),
        job("farewell", "login/{{ $made }}", "helm.sh/hook: pre-delete"),
    ];
    let (mut both, app) = (Both::new(Major::V3), chart(&objects));
    both.helm.deploy(&app, "level: debug").unwrap();
    let password =
        crate::operator::decoded(&both.life.kube.get("Secret", "made")["data"]["password"]);
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.begin_without_stack();
    let (_, text) = both.diff(&v1);
    assert!(
        text.contains("login: (hidden)") && !text.contains(&password),
        "{text}"
    );
    both.life.upgrade(&v1);
    both.life.set(&json!({"disabledCharts": [APP]}));
    assert_has(
        &both.life.kube.wait_for("Job", "farewell").to_string(),
        &[&password],
    );
}

#[test]
fn a_secret_that_the_chart_no_longer_renders_stops_the_adoption_unless_it_is_kept() {
    let once = core(
        "Secret",
        "once",
        "stringData: {key: '{{ randAlphaNum 20 }}'}",
    );
    let objects = [
        map("settings", "1"),
        format!(
            "{{{{ if not (lookup \"v1\" \"Secret\" .Release.Namespace \"once\") }}}}\n{once}\n{{{{ end }}}}"
        ),
        core("Secret", "probe", "  annotations: {helm.sh/hook: test}"),
    ];
    let (mut both, app) = (Both::new(Major::V3), chart(&objects));
    both.helm.deploy(&app, "").unwrap();
    both.helm.command(&["test", APP]).unwrap();
    let (kube, key) = (
        both.life.kube.clone(),
        both.life.kube.get("Secret", "once")["data"].take(),
    );
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.begin(&v1);
    let stalled = both
        .life
        .not_ready(&["would delete Secret", "once", "resource-policy=keep"]);
    assert!(!stalled.to_string().contains("probe"), "{stalled}");

    kube.annotate("Secret", "once", "helm.sh/resource-policy", "keep");
    both.life.reconcile();
    both.life.settled();
    assert_eq!(
        (kube.get("Secret", "once")["data"].take(), both.history()),
        (key, Vec::new())
    );
}
