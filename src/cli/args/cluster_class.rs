//! The ClusterClass of the release that a command names.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value as Json;

use super::fetch::{Fetcher, ReleaseArgs};
use super::tailoring::Specs;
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

/// A kind of workers that a Cluster can ask for.
#[derive(Serialize)]
pub struct WorkerClass<'a> {
    pub name: &'a str,
    /// The list of `workers` that it is for.
    pub list: &'static str,
}

impl ClassArgs {
    pub fn load(&self, namespace: &str) -> Result<(Release, Json), Failure> {
        let mut fetcher = Fetcher::new(&self.release.fetch);
        let limits = fetcher.limits();
        let specs = Specs::read(self.stack.as_deref(), None, &limits)?;
        let release = fetcher.load(&self.release.release, self.release.tag.as_ref())?;
        let name = release.name().class_name();
        let mut objects = specs
            .class(&release, namespace, &limits)?
            .into_iter()
            .map(|it| it.object);
        let class =
            objects.find(|it| it["kind"] == "ClusterClass" && it["metadata"]["name"] == *name);
        Ok((release, class.ok_or("the release renders no ClusterClass")?))
    }
}

pub fn worker_classes(class: &Json) -> Vec<WorkerClass<'_>> {
    let of_list = |list: &'static str| {
        let classes = class["spec"]["workers"][list]
            .as_array()
            .into_iter()
            .flatten();
        classes.filter_map(move |it| it["class"].as_str().map(|name| WorkerClass { name, list }))
    };
    ["machineDeployments", "machinePools"]
        .into_iter()
        .flat_map(of_list)
        .collect()
}
