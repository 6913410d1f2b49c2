//! `clusterstack import`, on Clusters with a hand-written class and releases of real Helm.

mod charts;
mod class;
mod corpus;
mod crds;
mod faults;
mod secrets;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::api_server::ApiServer;
use crate::support::cluster::Cluster;
use crate::support::helm::{Helm, Major};
use crate::support::import::Import;
use crate::support::kube::{Kube, documents};
use crate::support::management::{ClusterApi, Management};
use crate::support::site::Site;
use crate::support::stack::{Files, prefixed, tarball, write_folder};

const CLASS: &str = "handmade";

/// A Cluster that knows nothing of stacks yet. The site's operator is not started.
struct Legacy {
    site: Site,
    cluster: Cluster,
    workload: ApiServer,
}

impl Legacy {
    fn new() -> Self {
        let site = Site::prepare(Management::shared(ClusterApi::V1beta2));
        create_class(&site.kube, ClusterApi::V1beta2);
        let cluster = Cluster::new(&site.kube, ClusterApi::V1beta2, site.name(), CLASS);
        let workload = ApiServer::start();
        cluster.provision(&workload);
        Self {
            site,
            cluster,
            workload,
        }
    }

    /// Installs a release into the namespace `apps`.
    #[track_caller]
    fn install(&self, major: Major, name: &str, chart: &Files, values: &str) -> Helm<'_> {
        let mut helm = Helm::new(&self.workload, name, "apps");
        helm.major = major;
        helm.deploy(chart, values).unwrap();
        helm
    }

    fn import(&self, flags: &[&str]) -> Import<'_> {
        Import::run(&self.site, &self.cluster.name, flags)
    }

    /// Makes these charts, by name and version, all that the chart repository has.
    fn offer(&self, charts: &[(&str, &str, Files)]) {
        let (mut repository, mut index) = (Files::new(), json!({}));
        for (name, version, files) in charts {
            let file = format!("{name}-{version}.tgz");
            let mut versions = index[name].as_array().cloned().unwrap_or_default();
            versions.push(json!({"version": version, "urls": [file]}));
            index[name] = versions.into();
            repository.insert(file, tarball(&prefixed(&format!("{name}/"), files.clone())));
        }
        repository.insert(
            "index.yaml".into(),
            json!({"entries": index}).to_string().into(),
        );
        write_folder(self.site.charts_dir(), &repository);
    }
}

/// Creates the class `handmade` and its two templates.
fn create_class(kube: &Kube, api: ClusterApi) {
    let mut spec = json!({});
    for (part, group, kind) in [
        ("infrastructure", "infrastructure", "DemoClusterTemplate"),
        ("controlPlane", "controlplane", "DemoControlPlaneTemplate"),
    ] {
        let api_version = format!("{group}.cluster.x-k8s.io/v1alpha1");
        let spec_of_template = json!({"template": {"spec": {"region": "north"}}});
        kube.apply(&json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": CLASS}, "spec": spec_of_template}));
        let mut reference = json!({"apiVersion": api_version, "kind": kind, "name": CLASS});
        spec[part] = match api {
            ClusterApi::V1beta2 => json!({"templateRef": reference}),
            ClusterApi::V1beta1 => {
                reference["namespace"] = kube.namespace().into();
                json!({"ref": reference})
            }
        };
    }
    let api_version = format!("cluster.x-k8s.io/{}", api.version());
    kube.apply(&json!({"apiVersion": api_version, "kind": "ClusterClass", "metadata": {"name": CLASS}, "spec": spec}));
}

fn files(entries: &[(&str, &str)]) -> Files {
    (entries.iter())
        .map(|(path, text)| ((*path).into(), (*text).into()))
        .collect()
}

/// A chart of version 1.0.0 with one template.
fn chart(name: &str, template: &str) -> Files {
    let metadata = format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n");
    files(&[("Chart.yaml", &metadata), ("templates/all.yaml", template)])
}

/// A template of a ConfigMap that is named as its release, with this `data`.
fn config_map(data: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{{{ .Release.Name }}}}\ndata: {data}\n"
    )
}

fn secret(name: &str, data: &Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

fn base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

fn yaml(text: &str) -> Value {
    documents(text).remove(0)
}
