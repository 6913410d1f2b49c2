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

/// Writes the files to a scratch folder, and then moves them to `path`.
pub fn write_folder(path: &Path, files: &Files) -> Result<(), Error> {
    try_write(path, files).map_err(|cause| Error::Write {
        path: path.to_owned(),
        cause,
    })
}

fn try_write(path: &Path, files: &Files) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    // An existing folder may be the working directory or a mount point, and has its own mode.
    let exists = path.is_dir();
    let home = path.parent().filter(|_| !exists).unwrap_or(&path);
    fs::create_dir_all(home)?;
    let scratch = tempfile::Builder::new()
        .prefix(".clusterstack-")
        .tempdir_in(home)?;
    let new = scratch.path().join("new");
    for (name, content) in files {
        let file = new.join(name);
        fs::create_dir_all(file.parent().unwrap_or(&new))?;
        fs::write(file, content)?;
    }
    if !exists {
        return fs::rename(new, &path);
    }
    // Someone may have added to it since `check_free`.
    if fs::read_dir(&path)?.count() > 1 {
        return Err(io::ErrorKind::DirectoryNotEmpty.into());
    }
    move_entries(&new, &path)
}

/// Moves all that is in one folder to another, or takes back what it has moved.
fn move_entries(from: &Path, to: &Path) -> io::Result<()> {
    let names = fs::read_dir(from)?.map(|entry| Ok(entry?.file_name()));
    let names: Vec<_> = names.collect::<io::Result<_>>()?;
    for (count, name) in names.iter().enumerate() {
        if let Err(error) = fs::rename(from.join(name), to.join(name)) {
            for moved in &names[..count] {
                // The first error is the one to report.
                let _ = fs::rename(to.join(moved), from.join(moved));
            }
            return Err(error);
        }
    }
    Ok(())
}
