//! Lists the files below a folder that may hold manifests.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::file::shown;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const GIT: &str = ".git";

#[derive(Default)]
pub struct Listing {
    /// Regular files, each under a path that has no link below the folder.
    pub files: BTreeSet<PathBuf>,
    /// Each place that could hold a manifest but is not searched, with the cause.
    pub skipped: BTreeSet<String>,
}

/// No link to a folder is entered: what it leads to is either outside, or listed under its own path.
pub fn list(folder: &Path) -> io::Result<Listing> {
    let mut walk = Walk {
        folder,
        real_folder: folder.canonicalize()?,
        pending: Vec::new(),
        listing: Listing::default(),
    };
    walk.enter(folder)?;
    while let Some(below) = walk.pending.pop() {
        if let Err(why) = walk.enter(&below) {
            walk.skip(&below, &why.to_string());
        }
    }
    Ok(walk.listing)
}

struct Walk<'a> {
    folder: &'a Path,
    real_folder: PathBuf,
    pending: Vec<PathBuf>,
    listing: Listing,
}

impl Walk<'_> {
    fn enter(&mut self, folder: &Path) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let path = entry.path();
            match entry.file_type() {
                _ if entry.file_name() == GIT => {}
                Ok(kind) if kind.is_dir() => self.pending.push(path),
                Ok(kind) if kind.is_symlink() => self.follow(&path),
                _ if !has_extension(&path) => {}
                Ok(kind) if kind.is_file() => drop(self.listing.files.insert(path)),
                Ok(_) => self.skip(&path, "it is not a regular file"),
                Err(why) => self.skip(&path, &why.to_string()),
            }
        }
        Ok(())
    }

    /// Lists the target and not the link, so that a write leaves the link in place.
    fn follow(&mut self, link: &Path) {
        // A link that leads nowhere, or in a circle, hides no manifest.
        let Ok(target) = link.canonicalize() else {
            return;
        };
        let is_manifest = has_extension(link) && target.is_file();
        match target.strip_prefix(&self.real_folder) {
            Ok(inside) if is_manifest && !inside.iter().any(|name| name == GIT) => {
                self.listing.files.insert(self.folder.join(inside));
            }
            Err(_) if is_manifest || target.is_dir() => {
                self.skip(link, "it is a link out of the folder")
            }
            _ => {}
        }
    }

    fn skip(&mut self, path: &Path, why: &str) {
        (self.listing.skipped).insert(format!("{} ({why})", shown(path)));
    }
}

fn has_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    (EXTENSIONS.iter()).any(|it| extension.eq_ignore_ascii_case(it))
}
