//! Records, Clusters and folders that an import cannot use.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use base64::prelude::{BASE64_STANDARD, Engine};
use clusterstack::helm::{Record, RecordStatus, RecordedFile};
use k8s_openapi::ByteString;
use serde_json::json;

use super::{CLASS, Legacy, chart, config_map};
use crate::support::helm::{Helm, Major};
use crate::support::import::Import;
use crate::support::kube::{Kube, text};
use crate::support::process::scratch;
use crate::support::site::SECRET;

/// Changes the bytes of a release's first record.
fn rewrite(kube: &Kube, release: &str, change: impl Fn(Vec<u8>) -> Vec<u8>) {
    kube.edit(
        "Secret",
        &format!("sh.helm.release.v1.{release}.v1"),
        |secret| {
            let data = &mut secret["data"]["release"];
            *data = BASE64_STANDARD
                .encode(change(BASE64_STANDARD.decode(text(data)).unwrap()))
                .into();
        },
    );
}

fn edit(kube: &Kube, release: &str, change: impl Fn(&mut Record)) {
    rewrite(kube, release, |data| {
        let mut record = Record::decode(&data).unwrap();
        change(&mut record);
        record.encode()
    });
}

fn add_file(record: &mut Record, name: &str, content: &str) {
    let (name, data) = (name.into(), ByteString(content.into()));
    record.chart.files.push(RecordedFile { name, data });
}

#[test]
fn each_bad_record_is_named_and_the_other_releases_are_imported() {
    let legacy = Legacy::new();
    let plain = chart("plain", &config_map("{}"));
    for name in [
        "good", "cut", "pending", "future", "climbs", "clash", "fails", "shrunk", "wide",
    ] {
        legacy.install(Major::V3, name, &plain, &format!("password: {SECRET}"));
    }
    Helm::new(&legacy.workload, "good", "other")
        .deploy(&plain, "")
        .unwrap();
    let apps = &legacy.workload.kube("apps");
    rewrite(apps, "cut", |data| data[..data.len() / 8 * 4].into());
    edit(apps, "pending", |it| {
        it.info.status = RecordStatus::PendingUpgrade
    });
    edit(apps, "future", |it| {
        it.chart.metadata["apiVersion"] = "v3".into()
    });
    edit(apps, "climbs", |it| add_file(it, "../../../../outside", ""));
    edit(apps, "clash", |it| {
        add_file(it, "templates/all.yaml/inner", "")
    });
    edit(apps, "wide", |it| {
        it.config
            .insert("k".repeat(200_000), vec!["x"; 20_000].into());
    });
    edit(apps, "shrunk", |it| it.chart.templates.clear());
    edit(apps, "fails", |it| {
        let template = r#"{{ if .Capabilities.APIVersions.Has "v1/Pod" }}{{ fail (print "\x1b[2J\nno " .Values.password) }}{{ end }}"#;
        add_file(it, "templates/fail.yaml", template);
    });
    edit(apps, "good", |it| {
        add_file(it, ".git/config", "");
        add_file(it, ".helmignore", "templates/");
    });

    let import = legacy.import(&[]);
    import.assert_reports(
        1,
        &[
            &["apps/cut", "is damaged"],
            &["apps/pending", "pending-upgrade"],
            &["apps/future", "unknown form"],
            &["apps/climbs", "../outside", "no path inside a chart"],
            &["apps/clash", "also that of a folder"],
            &["apps/fails", "does not render", "(hidden)"],
            &[
                "apps/shrunk",
                "ConfigMap shrunk, which an adoption would delete",
            ],
            &["apps/wide", "too large", "paths of its values"],
        ],
    );
    import.assert_hides(SECRET);
    import.assert_hides("\u{1b}[2J");
    assert_eq!(fs::read_dir(import.work.path()).unwrap().count(), 1);
    assert!(import.files().keys().all(|path| !path.contains("/.")));
    let charts = json!({
        "good-apps": {"releaseName": "good", "namespace": "apps"},
        "good-other": {"releaseName": "good", "namespace": "other"},
    });
    assert_eq!(import.yaml("clusteraddon.yaml")["charts"], charts);
    import.package();
}

#[test]
fn an_import_that_cannot_be_done_says_why_and_writes_nothing() {
    let legacy = Legacy::new();
    let (site, name) = (&legacy.site, &legacy.cluster.name);
    let refuses = |cluster: &str, flags: &[&str], words: &[&str]| {
        let import = Import::run(site, cluster, flags);
        import.assert_reports(1, &[words]);
        assert_eq!(fs::read_dir(import.work.path()).unwrap().count(), 0);
    };
    let into_folder_with = |files: &[&str]| {
        let work = scratch("import");
        let folder = work.path().join("stack");
        fs::create_dir(&folder).unwrap();
        for file in files {
            fs::write(folder.join(file), "mine").unwrap();
        }
        Import::run_in(work, site, name, &[])
    };
    into_folder_with(&[]).assert_reports(0, &[]);
    let import = into_folder_with(&["csctl.yaml"]);
    import.assert_reports(1, &[&["stack exists", "nothing is overwritten"]]);
    assert_eq!(
        import.files(),
        [("csctl.yaml".into(), "mine".into())].into()
    );

    refuses("absent", &[], &["there is no Cluster", "/absent"]);
    refuses(
        name,
        &["--release", "apps/absent"],
        &["no Helm release apps/absent"],
    );
    refuses(
        name,
        &["--name", "Big Name"],
        &["cannot name the stack", "--name"],
    );
    legacy.workload.kill();
    refuses(name, &[], &["cannot read the cluster's Helm releases"]);
    site.kube.delete("DemoClusterTemplate", CLASS);
    refuses(
        name,
        &[],
        &["DemoClusterTemplate handmade, which does not exist"],
    );
    let kubeconfig =
        json!({"apiVersion": "v1", "kind": "Secret", "name": format!("{name}-kubeconfig")});
    (site.kube).patch(
        "ClusterClass",
        CLASS,
        &json!({"spec": {"infrastructure": {"templateRef": kubeconfig}}}),
    );
    refuses(name, &[], &["Secret", "no kind of template"]);
    site.kube.delete("ClusterClass", CLASS);
    refuses(name, &[], &["ClusterClass", "handmade does not exist"]);
    site.kube
        .patch("Cluster", name, &json!({"spec": {"topology": null}}));
    refuses(name, &[], &["has no spec.topology"]);
}

#[test]
fn an_empty_working_directory_is_filled_and_not_replaced() {
    let (legacy, folder) = (Legacy::new(), scratch("import"));
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o710)).unwrap();
    let identity = || {
        fs::metadata(&folder)
            .map(|it| (it.ino(), it.mode()))
            .unwrap()
    };
    let (before, site) = (identity(), &legacy.site);
    let line = format!(
        "clusterstack import --cluster {} -n {} --output .",
        legacy.cluster.name,
        site.name()
    );
    let output = site.operator.shell(&line, folder.path());
    assert!(output.status.success(), "{output:?}");
    assert_eq!(identity(), before);
    let names = fs::read_dir(&folder)
        .unwrap()
        .map(|it| it.unwrap().file_name());
    let names: Vec<_> = names.map(|it| it.into_string().unwrap()).collect();
    assert!(names.contains(&"csctl.yaml".into()) && names.iter().all(|it| !it.starts_with('.')));
}
