//! The releases of the corpus, on the real CRDs of Cluster API and its providers.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use clusterstack::helm::archive::{self, Allowance};
use clusterstack::limits::Limits;
use serde_json::{Value, json};

use super::api_server::ApiServer;
use super::cluster::Cluster;
use super::github::ChartRepository;
use super::kube::{documents, text};
use super::management::{ClusterApi, Management};
use super::site::{STACK, Site};
use super::stack::{Files, read_folder, write_folder};

/// A release folder of the corpus.
pub struct RealRelease {
    corpus: PathBuf,
    folder: PathBuf,
    pub tag: String,
    version: String,
    kubernetes: String,
}

impl RealRelease {
    /// The release at `path` in the corpus, such as `releases/docker-scs-1-30-v1`.
    pub fn read(corpus: &Path, path: impl AsRef<Path>) -> Self {
        let folder = corpus.join(path);
        let metadata = fs::read_to_string(folder.join("metadata.yaml")).expect("metadata.yaml");
        let versions = &documents(&metadata)[0]["versions"];
        Self {
            corpus: corpus.to_owned(),
            tag: folder.file_name().expect("a name").display().to_string(),
            folder,
            version: text(&versions["clusterStack"]).to_owned(),
            kubernetes: text(&versions["kubernetes"]).to_owned(),
        }
    }

    pub fn all(corpus: &Path) -> Vec<Self> {
        let folders = fs::read_dir(corpus.join("releases")).expect("the releases");
        let mut all: Vec<_> = folders
            .map(|entry| Self::read(corpus, entry.expect("an entry").path()))
            .collect();
        all.sort_by(|a, b| a.tag.cmp(&b.tag));
        all
    }

    /// The version that its class is written in. The stacks moved with Kubernetes 1.35.
    pub fn cluster_api(&self) -> ClusterApi {
        match self.kubernetes.split('.').nth(1).map(str::parse) {
            Some(Ok(35_u32..)) => ClusterApi::V1beta2,
            _ => ClusterApi::V1beta1,
        }
    }

    pub fn provider(&self) -> &str {
        self.tag.split('-').next().expect("a provider")
    }

    pub fn class_name(&self) -> String {
        let series = &self.tag[..self.tag.len() - self.version.len()];
        format!("{series}{}", self.version)
    }

    /// A site with this release published and its dependencies mirrored. The operator is not started.
    pub fn site(&self) -> Site {
        static SERVERS: [OnceLock<Arc<Management>>; 2] = [const { OnceLock::new() }; 2];
        let api = self.cluster_api();
        let management = SERVERS[api as usize]
            .get_or_init(|| Management::on(ApiServer::audited(), api, api.real_crds(&self.corpus)));
        let mut site = Site::prepare(Arc::clone(management));
        self.publish(&site);
        site.charts = ChartRepository::serve(self.corpus.join("chart-mirror"));
        (site.operator).flag("--chart-mirror", &format!("*={}", site.charts.url()));
        site
    }

    /// Writes the source folder that it could have been packaged from.
    pub fn write_source(&self, folder: &Path) {
        let assets = read_folder(&self.folder);
        let config = json!({"config": {
            "provider": {"type": self.provider()},
            "clusterStackName": self.tag.split('-').nth(1),
            "kubernetesVersion": self.kubernetes,
        }});
        let mut files = Files::from([("csctl.yaml".to_owned(), config.to_string().into_bytes())]);
        for (name, content) in &assets {
            let role = ["cluster-class", "cluster-addon"]
                .into_iter()
                .find(|role| name.contains(role));
            let Some(role) = role.filter(|_| name.strip_suffix(".tgz").is_some()) else {
                files.extend(
                    name.starts_with("cluster")
                        .then(|| (name.clone(), content.clone())),
                );
                continue;
            };
            let is_wrapped = role == "cluster-class" || !assets.contains_key("clusteraddon.yaml");
            let unpacked = archive::unpack(content, &mut Allowance::new(&Limits::default()))
                .expect("a tarball");
            for (path, content) in unpacked {
                let inside = if is_wrapped {
                    path.split_once('/').expect("a folder").1
                } else {
                    &path
                };
                files.insert(format!("{role}/{inside}"), content.into());
            }
        }
        write_folder(folder, &files);
    }

    /// The addons of a first install, as `clusterstack render` prints them.
    pub fn render(&self, site: &Site, cluster: &Cluster) -> Vec<Value> {
        let folder = super::process::scratch("cluster");
        let file = folder.path().join("cluster.yaml");
        let mut parts = [
            cluster.object(),
            cluster.control_plane.clone(),
            cluster.infrastructure.clone(),
        ];
        for part in &mut parts {
            part["metadata"]["name"] = cluster.name.as_str().into();
        }
        fs::write(&file, parts.map(|part| part.to_string()).join("\n---\n"))
            .expect("write a Cluster");
        let [release, file] = [&self.folder, &file].map(|path| path.display().to_string());
        let output = site
            .operator
            .command(&["render", &release, "--cluster", &file]);
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        documents(&String::from_utf8_lossy(&output.stdout))
    }

    /// What `clusterstack generate cluster` prints for it.
    pub fn generate_cluster(&self, site: &Site) -> Value {
        let output = (site.operator).command(&[
            "generate",
            "cluster",
            "first",
            &self.folder.to_string_lossy(),
        ]);
        assert!(output.status.success(), "{}: {output:?}", self.tag);
        documents(&String::from_utf8_lossy(&output.stdout)).remove(0)
    }

    pub fn publish(&self, site: &Site) {
        site.repository.publish_folder(&self.folder);
    }

    /// A ClusterStack that asks for just this release.
    pub fn cluster_stack(&self) -> Value {
        json!({
            "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
            "kind": STACK,
            "metadata": {"name": "real"},
            "spec": {
                "provider": self.provider(),
                "name": self.tag.split('-').nth(1),
                "kubernetesVersion": self.kubernetes,
                "channel": "custom",
                "versions": [self.version],
                "autoSubscribe": false,
                "source": {"github": {"owner": "acme", "repository": "stacks"}},
            },
        })
    }

    /// A Cluster of this release's class and provider, with a kubeadm control plane.
    pub fn cluster(&self, site: &Site) -> Cluster {
        let api = self.cluster_api();
        let mut cluster = Cluster::new(&site.kube, api, site.name(), &self.class_name());
        cluster.version.clone_from(&self.kubernetes);
        let group = "infrastructure.cluster.x-k8s.io";
        cluster.infrastructure = match self.provider() {
            "openstack" => json!({
                "apiVersion": format!("{group}/v1beta1"),
                "kind": "OpenStackCluster",
                "spec": {"identityRef": {"name": "cloud", "cloudName": "openstack"}},
            }),
            _ => json!({
                "apiVersion": format!("{group}/{}", api.version()),
                "kind": "DockerCluster",
            }),
        };
        let mut spec = match api {
            ClusterApi::V1beta1 => json!({
                "kubeadmConfigSpec": {},
                "machineTemplate": {"infrastructureRef": {"kind": "Template", "name": "machines"}},
            }),
            ClusterApi::V1beta2 => json!({"machineTemplate": {"spec": {
                "infrastructureRef": {"apiGroup": group, "kind": "Template", "name": "machines"},
            }}}),
        };
        spec["version"] = json!(self.kubernetes);
        cluster.control_plane = json!({
            "apiVersion": format!("controlplane.cluster.x-k8s.io/{}", api.version()),
            "kind": "KubeadmControlPlane",
            "spec": spec,
        });
        cluster
    }
}
