//! The worker classes of a ClusterClass.

use serde::Serialize;
use serde_json::Value as Json;

/// A kind of workers that a Cluster can ask for.
#[derive(Serialize)]
pub struct WorkerClass<'a> {
    pub name: &'a str,
    /// The list of `workers` that it is for.
    pub list: &'static str,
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
