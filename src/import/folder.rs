//! Writing the stack's folder, all or nothing.

use std::path::Path;
use std::{fs, io};

use super::error::Error;
use crate::helm::Files;

/// Fails unless the path is free, or an empty folder.
pub fn check_free(path: &Path) -> Result<(), Error> {
    let Ok(metadata) = fs::symlink_metadata(path) else {
        return Ok(());
    };
    let is_empty = metadata.is_dir() && fs::read_dir(path).is_ok_and(|mut it| it.next().is_none());
    is_empty
        .then_some(())
        .ok_or_else(|| Error::Exists(path.to_owned()))
}

/// Writes the files beside `path`, and then gives their folder that name.
pub fn write_folder(path: &Path, files: &Files) -> Result<(), Error> {
    try_write(path, files).map_err(|cause| Error::Write {
        path: path.to_owned(),
        cause,
    })
}

fn try_write(path: &Path, files: &Files) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let parent = path.parent().unwrap_or(&path);
    fs::create_dir_all(parent)?;
    let scratch = tempfile::Builder::new()
        .prefix(".clusterstack-")
        .tempdir_in(parent)?;
    let new = scratch.path().join("new");
    for (name, content) in files {
        let file = new.join(name);
        fs::create_dir_all(file.parent().unwrap_or(&new))?;
        fs::write(file, content)?;
    }
    // This replaces an empty folder, and fails if someone has filled it in the meantime.
    fs::rename(new, &path)
}
