//! Records that are damaged, pending or of an unknown form.

use base64::prelude::{BASE64_STANDARD, Engine};
use clusterstack::helm::{Record, RecordStatus};
use serde_json::json;

use super::{APP, Both, assert_has, chart, database, running, versions};
use crate::operator::life::map;
use crate::operator::{decoded, reason};
use crate::support::helm::Major;

const SECRET: &str = "sh.helm.release.v1.app.v1";

#[test]
fn a_record_that_cannot_be_used_is_named_and_only_its_own_chart_waits() {
    let (mut both, app) = (Both::new(Major::V4), chart(&database()));
    both.helm.deploy(&app, "").unwrap();
    let (kube, before) = (both.life.kube.clone(), running(&both.life.kube));
    let whole = decoded(&kube.get("Secret", SECRET)["data"]["release"]).into_bytes();
    let store = |data: &[u8]| {
        kube.patch(
            "Secret",
            SECRET,
            &json!({"data": {"release": BASE64_STANDARD.encode(data)}}),
        );
    };
    let changed = |change: fn(&mut Record)| {
        let mut record = Record::decode(&whole).unwrap();
        change(&mut record);
        record.encode()
    };
    store(&whole[..400]);
    let v1 = both.offer("v1", &[(APP, &app), ("base", &chart(&[map("base", "1")]))]);
    both.life.begin(&v1);
    both.life.wait_value("base", "1");

    for (data, words) in [
        (whole[..400].to_vec(), [SECRET, "is damaged"]),
        (
            changed(|it| it.manifest += "\n]"),
            [SECRET, "is damaged: manifest"],
        ),
        (
            changed(|it| it.name = "other".into()),
            [SECRET, "another release"],
        ),
        (
            changed(|it| it.chart.metadata["apiVersion"] = "v3".into()),
            [SECRET, "unknown form"],
        ),
        (
            changed(|it| it.info.status = RecordStatus::PendingUpgrade),
            ["revision 1", "pending-upgrade"],
        ),
        (
            changed(|it| it.info.status = RecordStatus::Failed),
            ["failed", "helm rollback"],
        ),
    ] {
        store(&data);
        let untouched = versions(&kube);
        both.life.reconcile();
        assert_eq!(
            reason(&both.life.not_ready(&words), "Ready"),
            "AdoptionFailed"
        );
        let (status, text) = both.diff(&v1);
        assert_has(&text, &words);
        assert_eq!((status, versions(&kube)), (Some(1), untouched), "{words:?}");
    }

    store(&whole);
    both.life.reconcile();
    both.life.settled();
    assert_eq!(running(&kube), before);
}

#[test]
fn a_release_that_was_uninstalled_with_its_history_kept_is_installed_anew() {
    let (mut both, app) = (Both::new(Major::V3), chart(&database()[..8]));
    both.helm.deploy(&app, "").unwrap();
    both.helm
        .command(&["uninstall", APP, "--keep-history"])
        .unwrap();
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.install(&v1);
    assert_eq!(both.life.kube.names("Job"), ["migrate-1", "seed"]);

    let (is_done, printed) = both.eject(&[]);
    assert!(is_done, "{printed}");
    assert_eq!(both.history(), ["1 uninstalled", "2 deployed"]);
}

#[test]
fn an_object_that_only_the_record_names_is_not_taken() {
    let (mut both, app) = (Both::new(Major::V3), chart(&[map("settings", "1")]));
    both.helm.deploy(&app, "").unwrap();
    let (kube, theirs) = (
        both.life.kube.clone(),
        map("theirs", "1").replace("HOME", both.life.site.name()),
    );
    let before = kube.create(&super::yaml(&theirs));
    let stored = decoded(&kube.get("Secret", SECRET)["data"]["release"]);
    let mut record = Record::decode(stored.as_bytes()).unwrap();
    record.manifest = format!("{}\n---\n{theirs}", record.manifest);
    let data = BASE64_STANDARD.encode(record.encode());
    kube.patch("Secret", SECRET, &json!({"data": {"release": data}}));
    let v1 = both.offer("v1", &[(APP, &app)]);
    both.life.install(&v1);
    assert_eq!(
        (kube.get("ConfigMap", "theirs"), both.history()),
        (before, Vec::new())
    );
}
