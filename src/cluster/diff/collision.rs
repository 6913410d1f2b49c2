//! Whether one object keeps another from being written or from running. Nothing here does I/O.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use crate::cluster::{Desired, ObjectId, Refusal};

/// Whether the `live` object is why the server has refused to write `wanted`.
pub fn causes_refusal(id: &ObjectId, live: &Json, wanted: &Desired, refusal: &Refusal) -> bool {
    if refusal
        .admitter
        .as_ref()
        .is_some_and(|it| admits_as(id, live, &it.name))
    {
        return true;
    }
    if *id == wanted.id
        || !id.is(&wanted.id.group, &wanted.id.kind)
        || !refusal.message.contains("already")
    {
        return false;
    }
    if id.is("", "Service") {
        return !allocations(live).is_disjoint(&allocations(&wanted.body));
    }
    // Such as the default PriorityClass, or the Ingress that has a host.
    let name = (id.namespace.as_ref()).map_or(id.name.clone(), |it| format!("{it}/{}", id.name));
    let mut words = refusal.message.split([' ', '"', '\'', ',']);
    words.any(|word| word.trim_end_matches(['.', ':']) == name)
}

/// Whether the object is, or configures, the webhook, policy or quota of this name.
fn admits_as(id: &ObjectId, live: &Json, name: &str) -> bool {
    let mut webhooks = live["webhooks"].as_array().into_iter().flatten();
    id.can_refuse_writes() && (id.name == name || webhooks.any(|it| it["name"] == name))
}

/// The node ports and addresses of a Service, of which a cluster has each only once.
fn allocations(service: &Json) -> BTreeSet<String> {
    let spec = &service["spec"];
    let list = |key: &str| spec[key].as_array().into_iter().flatten();
    let ports = list("ports").map(|port| &port["nodePort"]);
    let all = ports
        .chain(list("clusterIPs"))
        .chain([&spec["clusterIP"], &spec["healthCheckNodePort"]]);
    let allocated = all.filter(|it| !it.is_null() && **it != "None" && **it != "" && **it != 0);
    allocated.map(Json::to_string).collect()
}

/// Whether the pods of two live workloads cannot run on one node.
pub fn share_a_host_port(one: &Json, other: &Json) -> bool {
    !host_ports(one).is_disjoint(&host_ports(other))
}

fn host_ports(workload: &Json) -> BTreeSet<(i64, Option<&str>)> {
    let pod = &workload["spec"]["template"]["spec"];
    let field = if pod["hostNetwork"] == true {
        "containerPort"
    } else {
        "hostPort"
    };
    let containers = pod["containers"].as_array().into_iter().flatten();
    let ports = containers.filter_map(|it| it["ports"].as_array()).flatten();
    ports
        .filter_map(|port| Some((port[field].as_i64()?, port["protocol"].as_str())))
        .collect()
}
