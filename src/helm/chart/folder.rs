//! Reads a chart's folder from disk.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::Path;

use bytes::Bytes;

use super::Error;
use super::ignore::{HELMIGNORE, Ignore};
use crate::helm::archive::{Allowance, Files};
use crate::limits::Limits;

/// Paths and contents. Their order decides that of the CRDs.
pub(super) type OrderedFiles = Vec<(String, Bytes)>;

/// The files of a chart's folder that a package of it has.
pub fn read_folder(
    root: &Path,
    allowance: &mut Allowance,
    limits: &Limits,
) -> Result<Files, Error> {
    let mut files: Files = read(root, allowance, limits)?.into_iter().collect();
    // Its rules have done their work, and could hide what is bundled later.
    files.remove(HELMIGNORE);
    Ok(files)
}

/// The files under `root` that its `.helmignore` leaves, each folder in the order of its names.
pub(super) fn read(
    root: &Path,
    allowance: &mut Allowance,
    limits: &Limits,
) -> Result<OrderedFiles, Error> {
    let rules = match fs::metadata(root.join(HELMIGNORE)) {
        Ok(metadata) => read_file(root, HELMIGNORE, &metadata, &mut allowance.clone())?,
        Err(_) => Bytes::new(),
    };
    let ignore = Ignore::parse(&rules, limits)?;
    let mut ordered = OrderedFiles::new();
    let mut pending = names_descending(root).map_err(|error| Error::in_file(".", error))?;
    while let Some(path) = pending.pop() {
        let unreadable = |error| Error::in_file(&path, error);
        let metadata = fs::metadata(root.join(&path)).map_err(unreadable)?;
        if ignore.hides(&path, metadata.is_dir())? {
            continue;
        }
        if metadata.is_dir() {
            // Folders count as files, which ends a cycle of links.
            allowance.take_file(0)?;
            let names = names_descending(&root.join(&path)).map_err(unreadable)?;
            pending.extend(names.iter().map(|name| format!("{path}/{name}")));
        } else {
            let content = read_file(root, &path, &metadata, allowance)?;
            ordered.push((path, content));
        }
    }
    Ok(ordered)
}

fn names_descending(folder: &Path) -> io::Result<Vec<String>> {
    let name = |entry: io::Result<fs::DirEntry>| {
        let name = entry?.file_name().into_string();
        name.map_err(|name| io::Error::other(format!("the name {} is not UTF-8", name.display())))
    };
    let mut names = fs::read_dir(folder)?
        .map(name)
        .collect::<io::Result<Vec<_>>>()?;
    names.sort_unstable_by(|a, b| b.cmp(a));
    Ok(names)
}

fn read_file(
    root: &Path,
    path: &str,
    metadata: &fs::Metadata,
    allowance: &mut Allowance,
) -> Result<Bytes, Error> {
    if !metadata.is_file() {
        return Err(Error::in_file(path, "is neither a file nor a folder"));
    }
    allowance.take_file(metadata.len())?;
    let mut content = Vec::with_capacity(metadata.len().try_into().unwrap_or(0));
    File::open(root.join(path))
        .and_then(|file| file.take(metadata.len()).read_to_end(&mut content))
        .map_err(|error| Error::in_file(path, error))?;
    Ok(content.into())
}
