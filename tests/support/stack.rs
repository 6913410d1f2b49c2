//! Stacks as source files, and the releases that they pack into.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::package_dir;

/// Contents by relative path.
pub type Files = BTreeMap<String, Vec<u8>>;

/// The source of one release: a stack of `testdata/stacks`, with whatever a test changes.
#[derive(Clone)]
pub struct Stack {
    pub provider: String,
    pub name: String,
    pub version: String,
    /// The minor version of Kubernetes.
    pub kubernetes: String,
    files: Files,
}

impl Stack {
    /// `demo-basic-1-34-v1`: one addon chart, with the subchart `network`.
    pub fn single_chart() -> Self {
        Self::read("single-chart", "basic")
    }

    /// `demo-staged-1-34-v1`: the addon charts `network` and `storage`.
    pub fn multi_stage() -> Self {
        Self::read("multi-stage", "staged")
    }

    /// `demo-keyed-1-34-v1`: the addon chart `vault`, with generated keys and a hook.
    pub fn keyed() -> Self {
        Self::read("keyed", "keyed")
    }

    /// `docker-real-1-34-v1`: a class that real Cluster API can use, and the charts `network` and `storage`.
    pub fn docker() -> Self {
        let provider = "docker".to_owned();
        Self {
            provider,
            ..Self::read("docker", "real")
        }
    }

    /// Builds it for another version of Kubernetes, such as `v1.33.2`.
    pub fn for_kubernetes(mut self, version: &str) -> Self {
        let (minor, _) = version[1..].rsplit_once('.').expect("a patch version");
        minor.clone_into(&mut self.kubernetes);
        self.replace("metadata.yaml", "v1.34.1", version)
    }

    fn read(folder: &str, name: &str) -> Self {
        Self {
            provider: "demo".to_owned(),
            name: name.to_owned(),
            version: "v1".to_owned(),
            kubernetes: "1.34".to_owned(),
            files: read_folder(&package_dir().join("testdata/stacks").join(folder)),
        }
    }

    pub fn named(mut self, name: &str) -> Self {
        name.clone_into(&mut self.name);
        self
    }

    /// Moves the release and its class chart to another version. The addons keep theirs.
    pub fn version(mut self, version: &str) -> Self {
        let old = std::mem::replace(&mut self.version, version.to_owned());
        let change = |stack: Self, path, key| {
            stack.replace(path, &format!("{key}: {old}"), &format!("{key}: {version}"))
        };
        let stack = change(self, "metadata.yaml", "clusterStack");
        change(stack, "cluster-class/Chart.yaml", "version")
    }

    /// Writes the class in Cluster API's v1beta1.
    pub fn v1beta1(self) -> Self {
        let path = "cluster-class/values.yaml";
        self.replace(path, "clusterApi: v1beta2", "clusterApi: v1beta1")
    }

    /// Adds or overwrites a file.
    pub fn with(mut self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.to_owned(), content.into());
        self
    }

    /// Removes the files whose paths start so.
    pub fn without(mut self, prefix: &str) -> Self {
        self.files.retain(|path, _| !path.starts_with(prefix));
        self
    }

    /// Changes a piece of a file, which must be there.
    #[track_caller]
    pub fn replace(self, path: &str, old: &str, new: &str) -> Self {
        let text = String::from_utf8(self.files[path].clone()).expect("text");
        assert!(text.contains(old), "{path} has no {old:?}");
        self.with(path, text.replacen(old, new, 1))
    }

    /// The files under a folder, with paths that start below it.
    pub fn folder(&self, folder: &str) -> Files {
        let below = |path: &str| Some(path.strip_prefix(folder)?.strip_prefix('/')?.to_owned());
        (self.files.iter())
            .filter_map(|(path, content)| Some((below(path)?, content.clone())))
            .collect()
    }

    pub fn series(&self) -> String {
        let kubernetes = self.kubernetes.replace('.', "-");
        format!("{}-{}-{kubernetes}", self.provider, self.name)
    }

    /// The release's tag, and the name of its ClusterStackRelease.
    pub fn tag(&self) -> String {
        self.class_name().replace('.', "-")
    }

    pub fn class_name(&self) -> String {
        format!("{}-{}", self.series(), self.version)
    }

    pub fn class_asset(&self) -> String {
        format!("{}-cluster-class-{}.tgz", self.series(), self.version)
    }

    pub fn addon_asset(&self) -> String {
        format!("{}-cluster-addon-v1.tgz", self.series())
    }

    /// The assets of the release.
    pub fn pack(&self) -> Files {
        let class = prefixed("cluster-class/", self.folder("cluster-class"));
        let mut addon = self.folder("cluster-addon");
        if !self.files.contains_key("clusteraddon.yaml") {
            addon = prefixed("cluster-addon/", addon);
        }
        let mut assets = self.files.clone();
        assets.retain(|path, _| !path.contains('/'));
        assets.insert(self.class_asset(), tarball(&class));
        assets.insert(self.addon_asset(), tarball(&addon));
        assets
    }
}

pub fn prefixed(prefix: &str, files: Files) -> Files {
    (files.into_iter())
        .map(|(path, content)| (format!("{prefix}{path}"), content))
        .collect()
}

/// A `.tgz` that is the same whenever the files are.
pub fn tarball(files: &Files) -> Vec<u8> {
    tarball_with(|archive| {
        for (path, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_mode(0o644);
            header.set_size(content.len() as u64);
            archive.append_data(&mut header, path, content.as_slice())?;
        }
        Ok(())
    })
}

/// A `.tgz` of whatever entries `fill` appends.
pub fn tarball_with(
    fill: impl FnOnce(&mut tar::Builder<GzEncoder<Vec<u8>>>) -> std::io::Result<()>,
) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    fill(&mut archive)
        .and_then(|()| archive.into_inner()?.finish())
        .expect("write an archive")
}

/// Every file under a folder.
pub fn read_folder(folder: &Path) -> Files {
    let mut files = Files::new();
    for entry in fs::read_dir(folder).expect("list a folder") {
        let path = entry.expect("list a folder").path();
        let name = path.file_name().expect("a name").to_string_lossy();
        if path.is_dir() {
            files.extend(prefixed(&format!("{name}/"), read_folder(&path)));
        } else {
            files.insert(name.into_owned(), fs::read(&path).expect("read a file"));
        }
    }
    files
}

pub fn write_folder(folder: &Path, files: &Files) {
    for (path, content) in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().expect("a folder")).expect("make a folder");
        fs::write(path, content).expect("write a file");
    }
}
