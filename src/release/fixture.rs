//! Small releases in memory, for this module's tests.

use std::collections::BTreeMap;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::{Faults, Findings, Release, ReleaseName, Unbundled, inspect};
use crate::limits::Limits;

pub const CLASS: &str = "demo-web-1-32-cluster-class-v3.tgz";
pub const ADDON: &str = "demo-web-1-32-cluster-addon-v2.tgz";

pub const METADATA_TEXT: &str = "\
apiVersion: metadata.clusterstack.x-k8s.io/v1alpha1
versions:
  clusterStack: v3
  kubernetes: v1.32.5
  components:
    clusterAddon: v2
";

pub const CLASS_TEMPLATE: &str = "\
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: {{ .Release.Name }}-{{ .Chart.Version }}
  namespace: {{ .Release.Namespace }}
";

/// Shows the values that a chart gets, and how it prints one of them.
const ECHO_TEMPLATE: &str = "\
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
values: {{ toJson .Values }}
size: {{ .Values.size | quote }}
";

const STAGES_TEXT: &str = "\
addonStages:
  AfterControlPlaneInitialized:
    - {name: cni, action: apply}
    - {name: csi, action: apply}
";

pub fn name() -> ReleaseName {
    ReleaseName::parse("demo-web-1-32-v3").unwrap()
}

pub fn chart_file(name: &str, version: &str) -> String {
    format!("apiVersion: v2\nname: {name}\nversion: {version}\n")
}

pub fn tarball<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Bytes {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        // The builder would tidy `./` away, so a path that fits is written as it is.
        if let Some(field) = header.as_old_mut().name.get_mut(..path.len()) {
            field.copy_from_slice(path.as_bytes());
            header.set_cksum();
            builder.append(&header, text.as_bytes()).unwrap();
        } else {
            builder
                .append_data(&mut header, path, text.as_bytes())
                .unwrap();
        }
    }
    builder.into_inner().unwrap().finish().unwrap().into()
}

/// A release as text files. The path `asset.tgz/file` puts a file into a tarball.
#[derive(Clone)]
pub struct Fixture(BTreeMap<String, String>);

impl Fixture {
    fn without_addons() -> Self {
        Self(BTreeMap::new())
            .with("metadata.yaml", METADATA_TEXT)
            .class("class/Chart.yaml", &chart_file("some-class", "v3"))
            .class("class/templates/class.yaml", CLASS_TEMPLATE)
    }

    pub fn single_chart() -> Self {
        Self::without_addons().echo_chart("addon")
    }

    pub fn multi_stage() -> Self {
        let charts = Self::without_addons().echo_chart("cni").echo_chart("csi");
        charts.with("clusteraddon.yaml", STAGES_TEXT)
    }

    fn echo_chart(self, folder: &str) -> Self {
        self.addon(&format!("{folder}/Chart.yaml"), &chart_file("echo", "v2"))
            .addon(&format!("{folder}/templates/echo.yaml"), ECHO_TEMPLATE)
    }

    pub fn with(mut self, path: &str, text: &str) -> Self {
        self.0.insert(path.to_owned(), text.to_owned());
        self
    }

    pub fn class(self, path: &str, text: &str) -> Self {
        self.with(&format!("{CLASS}/{path}"), text)
    }

    pub fn addon(self, path: &str, text: &str) -> Self {
        self.with(&format!("{ADDON}/{path}"), text)
    }

    pub fn without(mut self, prefix: &str) -> Self {
        self.0.retain(|path, _| !path.starts_with(prefix));
        self
    }

    /// Replaces a part of every path.
    pub fn renamed(self, from: &str, to: &str) -> Self {
        let files = self.0.into_iter();
        Self(
            files
                .map(|(path, text)| (path.replacen(from, to, 1), text))
                .collect(),
        )
    }

    pub fn assets(&self) -> BTreeMap<String, Bytes> {
        let mut assets = BTreeMap::new();
        let mut tarballs = BTreeMap::<_, Vec<_>>::new();
        for (path, text) in &self.0 {
            if let Some((asset, inner)) = path.split_once('/') {
                tarballs
                    .entry(asset)
                    .or_default()
                    .push((inner, text.as_str()));
            } else {
                assets.insert(path.clone(), Bytes::from(text.clone()));
            }
        }
        let packed = tarballs.into_iter();
        assets.extend(packed.map(|(asset, files)| (asset.to_owned(), tarball(files))));
        assets
    }

    pub fn unbundled(&self) -> Result<Unbundled, Faults> {
        Unbundled::load(&name(), &self.assets(), &Limits::default())
    }

    pub fn load(&self) -> Release {
        let unbundled = self.unbundled().unwrap();
        unbundled
            .complete(&BTreeMap::new(), &Limits::default())
            .unwrap()
    }

    pub fn findings(&self) -> Findings {
        let limits = Limits::default();
        inspect(&name(), &self.assets(), &limits)
            .finish(&BTreeMap::new(), &limits)
            .1
    }

    pub fn faults(&self) -> Vec<String> {
        self.findings()
            .faults
            .iter()
            .map(ToString::to_string)
            .collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        self.findings()
            .warnings
            .iter()
            .map(ToString::to_string)
            .collect()
    }
}

/// Asserts that there is one message for each prefix, in that order.
#[track_caller]
pub fn assert_starts(messages: &[String], prefixes: &[&str]) {
    let mut pairs = messages.iter().zip(prefixes);
    let alike = messages.len() == prefixes.len() && pairs.all(|(m, p)| m.starts_with(p));
    assert!(alike, "found {messages:#?}\nexpected {prefixes:#?}");
}
