//! Changes the class and version in the manifests of Clusters, and no other byte.
//!
//! The files below a folder (`folder`) are searched for each Cluster's manifest (`index`). Then
//! each file that has one is read again, changed (`edit`), checked and replaced (`file`).

mod edit;
mod file;
mod folder;
mod index;
mod manifest;
mod outline;
mod request;
mod splice;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use self::index::Index;
pub use self::request::{Edit, Move, Topology};
use crate::cli::Failure;
use crate::limits::Limits;

/// Makes the moves in the manifests below `folder`. It gives one result for each move, in order,
/// and fails as a whole only if the folder cannot be listed. A refusal does not repeat the
/// Cluster's name.
pub fn write(
    folder: &Path,
    moves: &[Move],
    limits: &Limits,
) -> Result<Vec<Result<Edit, String>>, Failure> {
    let listing = folder::list(folder).map_err(|why| format!("{}: {why}", folder.display()))?;
    let index = Index::build(listing, moves, limits)?;
    let (mut results, mut by_file) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    let mut taken = HashSet::new();
    for (number, wanted) in moves.iter().enumerate() {
        match index.find(wanted) {
            Ok(found) if taken.insert((&found.file.path, &found.manifest.pointer)) => {
                let jobs = by_file.entry(&found.file).or_default();
                jobs.push((number, (&found.manifest, wanted)));
            }
            Ok(found) => {
                let why = format!("{found}: an earlier move is for the same manifest");
                results.insert(number, Err(why));
            }
            Err(why) => drop(results.insert(number, Err(why))),
        }
    }
    for (file, jobs) in by_file {
        let (numbers, jobs): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
        results.extend(numbers.into_iter().zip(edit::edit(file, &jobs, limits)));
    }
    Ok(results.into_values().collect())
}
