//! Reading and writing releases, and single files, on this machine.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::limits::{Exceeded, Limits};
use crate::release::{Assets, ReleaseName, name_from_asset};

/// Why a file or a folder could not be read or written.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
    #[error("{} exists; remove it, or pass --force to replace it", .0.display())]
    Exists(PathBuf),
    #[error("{}: {cause}", path.display())]
    TooLarge { path: PathBuf, cause: Exceeded },
    #[error("{} is a file; give the folder that holds the release's assets", .0.display())]
    NotFolder(PathBuf),
    #[error(
        "cannot tell which release {} holds: it is not named like a tag, and has no single asset \
         <series>-cluster-class-<version>.tgz; give the tag with --tag",
        .0.display()
    )]
    Unnamed(PathBuf),
}

/// The files of a folder whose names are `wanted`.
pub fn read_assets(
    folder: &Path,
    wanted: fn(&str) -> bool,
    limits: &Limits,
) -> Result<Assets, Error> {
    if folder.is_file() {
        return Err(Error::NotFolder(folder.to_owned()));
    }
    let io_error = |cause| Error::Io {
        path: folder.to_owned(),
        cause,
    };
    let mut assets = Assets::new();
    for entry in fs::read_dir(folder).map_err(io_error)? {
        let entry = entry.map_err(io_error)?;
        // Opening a named pipe would block.
        if let Some(name) = entry.file_name().to_str()
            && wanted(name)
            && entry.path().is_file()
        {
            assets.insert(name.to_owned(), read_file(&entry.path(), limits)?.into());
        }
    }
    Ok(assets)
}

/// A file that is no larger than an asset may be.
pub fn read_file(path: &Path, limits: &Limits) -> Result<Vec<u8>, Error> {
    let file = File::open(path).map_err(|cause| Error::Io {
        path: path.to_owned(),
        cause,
    })?;
    read_stream(path, file, limits)
}

/// All of a stream that is no larger than an asset may be. `path` names it in an error.
pub fn read_stream(path: &Path, stream: impl Read, limits: &Limits) -> Result<Vec<u8>, Error> {
    let limit = limits.asset_bytes;
    let mut content = Vec::new();
    (stream
        .take(limit.saturating_add(1))
        .read_to_end(&mut content))
    .map_err(|cause| Error::Io {
        path: path.to_owned(),
        cause,
    })?;
    if content.len() as u64 > limit {
        return Err(Error::TooLarge {
            path: path.to_owned(),
            cause: Exceeded::AssetBytes(limit),
        });
    }
    Ok(content)
}

/// The release that the folder is named for, or else the one that its class asset is named for.
pub fn release_name(folder: &Path, assets: &Assets) -> Result<ReleaseName, Error> {
    let by_path = |path: &Path| ReleaseName::parse(path.file_name()?.to_str()?).ok();
    let by_asset = || {
        let names = assets.keys().filter_map(|asset| name_from_asset(asset));
        let mut names: BTreeSet<_> = names.collect();
        names.pop_first().filter(|_| names.is_empty())
    };
    by_path(folder)
        .or_else(|| by_path(&folder.canonicalize().ok()?))
        .or_else(by_asset)
        .ok_or_else(|| Error::Unnamed(folder.to_owned()))
}

/// Writes `files` as the folder `path`, all or nothing. An existing folder is replaced only if
/// `replace` is set.
pub fn write_folder(path: &Path, files: &Assets, replace: bool) -> Result<(), Error> {
    let failed = |cause| Error::Write {
        path: path.to_owned(),
        cause,
    };
    let exists = fs::symlink_metadata(path).is_ok();
    if exists && !replace {
        return Err(Error::Exists(path.to_owned()));
    }
    let parent = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    fs::create_dir_all(parent).map_err(failed)?;
    let scratch = tempfile::Builder::new()
        .prefix(".clusterstack-")
        .tempdir_in(parent)
        .map_err(failed)?;
    let [new, old] = ["new", "old"].map(|name| scratch.path().join(name));
    fs::create_dir(&new).map_err(failed)?;
    for (name, content) in files {
        fs::write(new.join(name), content).map_err(failed)?;
    }
    if exists {
        fs::rename(path, &old).map_err(failed)?;
    }
    fs::rename(&new, path).map_err(|cause| {
        // If this fails too, the first cause is the one to tell.
        let _ = fs::rename(&old, path);
        failed(cause)
    })
}

/// Whether an asset can have this name everywhere: in a folder, in `SHA256SUMS`, and on GitHub,
/// which rewrites other names.
pub fn is_plain_name(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.+".contains(&byte);
    !name.is_empty() && !name.starts_with('.') && !name.ends_with('.') && name.bytes().all(is_plain)
}
