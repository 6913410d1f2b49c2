//! A program written against the first release of `clusterstack::api` still compiles and works.

use std::collections::BTreeMap;

use clusterstack::api::{
    Channel, ClusterAddon, ClusterAddonSpec, ClusterAddonStatus, ClusterStack, ClusterStackRelease,
    ClusterStackReleaseSpec, ClusterStackReleaseStatus, ClusterStackSpec, ClusterStackStatus,
    Condition, Drift, DriftIgnore, DriftMode, FullClusterAddon, GitHubSource, ObjectReference,
    OciSource, ReleaseSummary, ResourceStatus, SecretRef, SourceSpec, StageStatus, Values,
    ValuesFrom, ValuesKind, Verify,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde_json::json;

// No literal here may use `..`, or a new field would go unnoticed.

fn conditions() -> Vec<Condition> {
    vec![Condition {
        type_: "Ready".into(),
        status: "True".into(),
        last_transition_time: Time(jiff::Timestamp::UNIX_EPOCH),
        observed_generation: None,
        reason: None,
        message: None,
        severity: None,
    }]
}

fn addon() -> ClusterAddon {
    ClusterAddon {
        metadata: ObjectMeta::default(),
        spec: ClusterAddonSpec {
            cluster_ref: ObjectReference {
                api_version: None,
                kind: None,
                name: Some("prod".into()),
                namespace: None,
                uid: None,
                resource_version: None,
                field_path: None,
            },
            values: BTreeMap::from([("cni".into(), Values(serde_json::Map::new()))]),
            values_from: vec![ValuesFrom {
                chart: "cni".into(),
                kind: ValuesKind::Secret,
                name: "cloud".into(),
                key: "values.yaml".into(),
                optional: false,
            }],
            disabled_charts: Vec::new(),
            drift: Some(Drift {
                mode: DriftMode::Report,
                ignore: vec![DriftIgnore {
                    group: None,
                    kind: None,
                    namespace: None,
                    name: None,
                    paths: Vec::new(),
                }],
            }),
            recreate_on_immutable_change: false,
            suspend: false,
            cluster_stack: None,
            version: None,
            hook: None,
        },
        status: Some(ClusterAddonStatus {
            ready: true,
            stages: vec![StageStatus {
                stage: None,
                name: None,
                action: None,
                phase: None,
            }],
            resources: vec![ResourceStatus {
                group: None,
                version: None,
                kind: None,
                namespace: None,
                name: None,
                status: None,
                error: None,
            }],
            warnings: Vec::new(),
            conditions: conditions(),
        }),
    }
}

#[test]
fn a_cluster_addon_reads_back_whole_from_one_with_revisions() {
    let mut stored = json!(addon());
    stored["status"]["revision"] = "abc".into();
    let full: FullClusterAddon = serde_json::from_value(stored.clone()).unwrap();
    let status = full.status.unwrap();
    assert_eq!(
        (status.revision.as_deref(), Some(status.base)),
        (Some("abc"), addon().status)
    );
    assert_eq!(
        serde_json::from_value::<ClusterAddon>(stored).unwrap(),
        addon()
    );
}

#[test]
fn stacks_and_releases_built_with_literals_read_back_whole() {
    let secret_ref = SecretRef {
        name: "login".into(),
    };
    let source = Some(SourceSpec {
        github: Some(GitHubSource {
            owner: "acme".into(),
            repository: "stacks".into(),
            api_url: None,
        }),
        oci: Some(OciSource {
            repository: "registry.example.org/stacks".into(),
            insecure: false,
        }),
        secret_ref: Some(secret_ref.clone()),
    });
    let stack = ClusterStack {
        metadata: ObjectMeta::default(),
        spec: ClusterStackSpec {
            provider: "docker".into(),
            name: "web".into(),
            kubernetes_version: "1.34".into(),
            channel: Channel::Stable,
            versions: Vec::new(),
            auto_subscribe: true,
            no_provider: false,
            provider_ref: None,
            source: source.clone(),
            verify: Some(Verify { secret_ref }),
            interval: None,
            class_values: Values::default(),
            addon_values: BTreeMap::new(),
            suspend: false,
        },
        status: Some(ClusterStackStatus {
            latest_release: None,
            usable_versions: None,
            available_versions: Vec::new(),
            summary: vec![ReleaseSummary {
                name: "v1".into(),
                cluster_class: None,
                phase: "done".into(),
                ready: true,
                message: None,
            }],
            conditions: conditions(),
        }),
    };
    let release = ClusterStackRelease {
        metadata: ObjectMeta::default(),
        spec: ClusterStackReleaseSpec {
            provider_ref: None,
            source,
            verify: None,
            interval: None,
            class_values: Values::default(),
            addon_values: BTreeMap::new(),
        },
        status: Some(ClusterStackReleaseStatus {
            ready: true,
            cluster_class: None,
            kubernetes_version: None,
            resources: Vec::new(),
            conditions: conditions(),
        }),
    };
    assert_eq!(
        serde_json::from_value::<ClusterStack>(json!(stack)).unwrap(),
        stack
    );
    assert_eq!(
        serde_json::from_value::<ClusterStackRelease>(json!(release)).unwrap(),
        release
    );
}
