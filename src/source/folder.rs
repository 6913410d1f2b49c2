//! Releases in a local folder, for developing a stack.

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, os::unix::fs::MetadataExt};

use futures::FutureExt;
use futures::future::BoxFuture;

use super::Error;
use super::backend::{Backend, Listed};
use super::blocking::blocking;
use super::digest::{Blob, Digest};
use super::error::Nearest;
use super::publish::{Published, Upload};
use super::remote::{Asset, RemoteRelease, verify};
use crate::release::ReleaseName;

/// The folder that has one folder for each release.
pub(super) struct Folder(PathBuf);

impl Folder {
    pub fn new(mut release_dir: PathBuf) -> Self {
        release_dir.push("cluster-stacks");
        Self(release_dir)
    }

    /// Where the releases' folders lie in `path` itself.
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.display().fmt(f)
    }
}

impl Backend for Folder {
    fn id(&self) -> Digest {
        Digest::key(&[&"folder", &self.0.as_os_str().as_encoded_bytes()])
    }

    fn id_with_credentials(&self) -> Digest {
        self.id()
    }

    fn is_pinned(&self) -> bool {
        false
    }

    fn list(&self, _: Duration) -> BoxFuture<'_, Result<Arc<[Listed]>, Error>> {
        let root = self.0.clone();
        blocking(move || list(&root).map(Arc::from)).boxed()
    }

    fn release<'a>(
        &'a self,
        name: &'a ReleaseName,
    ) -> BoxFuture<'a, Result<Box<dyn RemoteRelease>, Error>> {
        let (root, name) = (self.0.clone(), name.clone());
        blocking(move || Ok(Box::new(open(&root, &name)?) as _)).boxed()
    }

    fn publish<'a>(&'a self, _: &'a Upload) -> BoxFuture<'a, Result<Published, Error>> {
        let advice = "a release is published to github://owner/repository or oci://host/path";
        Box::pin(async { Err(Error::InvalidSource(advice.to_owned())) })
    }
}

struct Files {
    folder: PathBuf,
    assets: BTreeMap<String, Asset>,
}

impl RemoteRelease for Files {
    fn assets(&self) -> &BTreeMap<String, Asset> {
        &self.assets
    }

    fn download<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Blob, Error>> {
        let (path, size) = (self.folder.join(name), self.assets[name].size);
        Box::pin(async move {
            let read = move || read(&path, size).map_err(|error| unreadable(&path, &error));
            verify(blocking(read).await?.into(), Some(size), None).await
        })
    }
}

fn list(root: &Path) -> Result<Vec<Listed>, Error> {
    let folders = entries(root)?.into_iter().filter(|(_, file)| file.is_dir());
    let listed = folders.map(|(tag, _)| Listed {
        tag,
        prerelease: false,
    });
    Ok(listed.collect())
}

fn open(root: &Path, name: &ReleaseName) -> Result<Files, Error> {
    let mut folders = name.tags().into_iter().map(|tag| root.join(tag));
    let Some(folder) = folders.find(|folder| folder.is_dir()) else {
        let tag = name.object_name();
        let listed = list(root).unwrap_or_default();
        return Err(Error::NoFolder {
            path: root.join(&tag).display().to_string(),
            nearest: Nearest::among(&tag, listed.iter().map(|other| other.tag.as_str())),
        });
    };
    let assets = (entries(&folder)?.into_iter())
        .filter(|(_, file)| file.is_file())
        .map(|(name, file)| (name, describe(&file)))
        .collect();
    Ok(Files { folder, assets })
}

fn describe(file: &Metadata) -> Asset {
    Asset {
        size: file.len(),
        digest: None,
        // Unlike the time of modification, the time of change cannot be set back.
        revision: format!(
            "{} {} {}.{}",
            file.ino(),
            file.len(),
            file.ctime(),
            file.ctime_nsec()
        ),
        uploading: false,
    }
}

/// A folder's entries, with links followed: a mounted ConfigMap consists of links.
fn entries(folder: &Path) -> Result<BTreeMap<String, Metadata>, Error> {
    let entries = fs::read_dir(folder).map_err(|error| unreadable(folder, &error))?;
    let described = entries.flatten().filter_map(|entry| {
        let name = entry.file_name().into_string().ok()?;
        Some((name, fs::metadata(entry.path()).ok()?))
    });
    Ok(described.collect())
}

/// Reads one byte more than `size` at most, which shows a file that has grown.
fn read(path: &Path, size: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    File::open(path)?.take(size + 1).read_to_end(&mut content)?;
    Ok(content)
}

fn unreadable(path: &Path, error: &io::Error) -> Error {
    Error::Unreadable {
        path: path.display().to_string(),
        cause: error.to_string(),
    }
}
