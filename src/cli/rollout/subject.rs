//! The arguments that name a rollout.

use crate::api::ClusterStackRollout;
use crate::cli::Failure;
use crate::cli::args::management::ManagementArgs;
use crate::cluster::{Connection, Path};
use crate::key::Key;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Subject {
    /// The ClusterStackRollout
    name: String,
    /// Its namespace [default: that of the kubeconfig's context]
    #[arg(long, short)]
    namespace: Option<String>,
    #[command(flatten)]
    management: ManagementArgs,
}

impl Subject {
    pub async fn connect(&self) -> Result<(Connection, Key), Failure> {
        let (management, namespace) = self.management.connect().await?;
        Ok((
            management,
            Key::new(self.namespace.clone().unwrap_or(namespace), &self.name),
        ))
    }
}

pub fn path(key: &Key) -> Path {
    Path::of::<ClusterStackRollout>(&key.namespace, &key.name)
}

pub async fn read(management: &Connection, key: &Key) -> Result<ClusterStackRollout, Failure> {
    let found = management.get(&path(key)).await?;
    found.ok_or_else(|| missing(key))
}

pub fn missing(key: &Key) -> Failure {
    format!("ClusterStackRollout {key} does not exist").into()
}
