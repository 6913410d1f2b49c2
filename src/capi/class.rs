//! What a ClusterClass asks of a Cluster, and what it makes the Cluster's machines from.

use serde_json::Value as Json;

use super::{items, text};

/// The lists of workers in a class and in a topology, and what one of each is called.
const WORKERS: [(&str, &str); 2] = [
    ("machineDeployments", "MachineDeployment"),
    ("machinePools", "MachinePool"),
];

/// Whether the class itself says which Kubernetes versions a Cluster may have.
pub fn decides_versions(class: &Json) -> bool {
    let spec = &class["spec"];
    !items(&spec["kubernetesVersions"]).is_empty()
        || text(&spec["upgrade"]["external"]["generateUpgradePlanExtension"]).is_some()
}

/// A set of machines that are made alike.
pub struct MachineGroup<'a> {
    /// What to call it in a message.
    pub name: String,
    /// References to the templates that its machines are made from. None if the class lacks its worker class.
    pub templates: Option<[&'a Json; 2]>,
}

/// The control plane and each group of workers of the Cluster, under this class.
pub fn machine_groups<'a>(cluster: &Json, class: &'a Json) -> Vec<MachineGroup<'a>> {
    let (topology, spec) = (&cluster["spec"]["topology"], &class["spec"]);
    let control_plane = &spec["controlPlane"];
    let mut groups = vec![MachineGroup {
        name: "the control plane".into(),
        templates: Some([control_plane, &control_plane["machineInfrastructure"]].map(reference)),
    }];
    for (list, kind) in WORKERS {
        for workers in items(&topology["workers"][list]) {
            let mut classes = items(&spec["workers"][list]).iter();
            let found = classes.find(|it| it["class"] == workers["class"]);
            // v1beta1 has the references one level deeper.
            let found = found.map(|it| it.get("template").unwrap_or(it));
            let [name, class] = ["name", "class"].map(|it| text(&workers[it]).unwrap_or_default());
            groups.push(MachineGroup {
                name: format!("{kind} {name} (worker class {class})"),
                templates: found.map(|it| [&it["bootstrap"], &it["infrastructure"]].map(reference)),
            });
        }
    }
    groups
}

fn reference(part: &Json) -> &Json {
    part.get("templateRef").unwrap_or(&part["ref"])
}

/// The commonest causes for which Cluster API refuses to give the Cluster this class.
///
/// It can be asked only about a class that is installed, and then knows more of them.
pub fn misfits(cluster: &Json, class: &Json) -> Vec<String> {
    let groups = machine_groups(cluster, class).into_iter();
    let mut found: Vec<_> = (groups.filter(|group| group.templates.is_none()))
        .map(|group| format!("the class lacks the worker class of {}", group.name))
        .collect();
    let set = items(&cluster["spec"]["topology"]["variables"]);
    let defined = items(&class["spec"]["variables"]);
    let name = |variable: &Json| text(&variable["name"]).unwrap_or_default().to_owned();
    let is_among =
        |all: &[Json], variable: &Json| all.iter().any(|it| it["name"] == variable["name"]);
    for variable in defined {
        let has_default = !variable["schema"]["openAPIV3Schema"]["default"].is_null();
        if variable["required"] == true && !has_default && !is_among(set, variable) {
            found.push(format!(
                "the class requires the variable {}, which the Cluster does not set",
                name(variable)
            ));
        }
    }
    // An external patch may bring variables of its own.
    if (items(&class["spec"]["patches"]).iter()).all(|patch| patch["external"].is_null()) {
        found.extend(set.iter().filter(|it| !is_among(defined, it)).map(|it| {
            format!(
                "the Cluster sets the variable {}, which the class lacks",
                name(it)
            )
        }));
    }
    found
}
