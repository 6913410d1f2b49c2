//! The ClusterClass of the release that a command names.

use std::path::PathBuf;

use serde_json::Value as Json;

use super::fetch::{Fetcher, ReleaseArgs};
use super::tailoring::{read_specs, render_failure};
use crate::cli::Failure;
use crate::release::Release;

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ClassArgs {
    #[command(flatten)]
    pub release: ReleaseArgs,
    /// Render the class with the classValues of the ClusterStack in this file
    #[arg(long, value_name = "FILE")]
    stack: Option<PathBuf>,
}

impl ClassArgs {
    pub fn load(&self, namespace: &str) -> Result<(Release, Json), Failure> {
        let mut fetcher = Fetcher::new(&self.release.fetch);
        let limits = fetcher.limits();
        let specs = read_specs(self.stack.as_deref(), None, &limits)?;
        let release = fetcher.load(&self.release.release, self.release.tag.as_ref())?;
        let name = release.name().class_name();
        let mut objects = specs
            .class(&release, namespace, &limits)
            .map_err(render_failure)?
            .into_iter()
            .map(|it| it.object);
        let class =
            objects.find(|it| it["kind"] == "ClusterClass" && it["metadata"]["name"] == *name);
        Ok((release, class.ok_or("the release renders no ClusterClass")?))
    }
}
