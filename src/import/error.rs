//! Why an import writes nothing.

use std::io;
use std::path::PathBuf;

use crate::cluster;
use crate::key::Key;
use crate::problem::Problem;
use crate::release::NameError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Management(#[from] Problem),
    #[error("there is no Cluster {0}; --namespace chooses another namespace")]
    NoCluster(Key),
    #[error(
        "the Cluster {0} has no spec.topology with a class and a version; a stack is built around a ClusterClass, so give the Cluster one first"
    )]
    NoTopology(Key),
    #[error("spec.topology.version of the Cluster: {0}")]
    Version(String),
    #[error("the Cluster's ClusterClass {0} does not exist")]
    NoClass(Key),
    #[error("the ClusterClass {class} refers to the {template}, which {why}")]
    Template {
        class: Key,
        template: String,
        why: String,
    },
    #[error("cannot name the stack: {0}; choose the names with --provider and --name")]
    Name(#[from] NameError),
    #[error("cannot read the cluster's Helm releases: {0}")]
    Workload(Problem),
    #[error("cannot list the Secrets of the workload cluster: {0}")]
    Secrets(cluster::Error),
    #[error("the cluster has no Helm release {0}")]
    NoRelease(Key),
    #[error("--chart {}: {}", .0.display(), .1)]
    Chart(PathBuf, String),
    #[error("{} exists and is no empty folder, and nothing is overwritten; choose another", .0.display())]
    Exists(PathBuf),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
}
