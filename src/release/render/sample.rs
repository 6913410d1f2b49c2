//! A Cluster of a release's class, as Cluster API would have filled it in.

use serde_json::{Value as Json, json};

use crate::helm::Manifest;
use crate::release::{ClusterFile, Release};

const NAME: &str = "sample";

impl ClusterFile {
    /// `class` is the render of the class chart. Its templates give the objects that the Cluster refers to.
    pub fn sample(release: &Release, class: &[Manifest], namespace: &str) -> Self {
        let (class_name, version) = (
            release.name().class_name(),
            &release.metadata().versions.kubernetes,
        );
        let find = |kind: &Json, name: &Json| {
            let mut objects = class.iter().map(|manifest| &manifest.object);
            objects
                .find(|object| object["kind"] == *kind && object["metadata"]["name"] == *name)
                .unwrap_or(&Json::Null)
        };
        let class = find(&"ClusterClass".into(), &class_name.as_str().into());
        let is_v1beta1 = class["apiVersion"] == "cluster.x-k8s.io/v1beta1";
        let metadata = json!({
            "name": NAME,
            "namespace": namespace,
            "uid": "00000000-0000-4000-8000-000000000000",
            "labels": {"cluster.x-k8s.io/cluster-name": NAME},
        });
        let endpoint = json!({"host": "192.0.2.1", "port": 6443});
        let instantiate = |part: &str, field: &str, value: &Json| {
            let reference = &class["spec"][part][if is_v1beta1 { "ref" } else { "templateRef" }];
            let template = find(&reference["kind"], &reference["name"]);
            let mut spec = template["spec"]["template"]["spec"]
                .as_object()
                .cloned()
                .unwrap_or_default();
            spec.insert(field.into(), value.clone());
            let kind = reference["kind"].as_str()?.strip_suffix("Template")?;
            Some(
                json!({"apiVersion": reference["apiVersion"], "kind": kind, "metadata": metadata, "spec": spec}),
            )
        };
        let control_plane = instantiate("controlPlane", "version", &version.as_str().into());
        let infra_cluster = instantiate("infrastructure", "controlPlaneEndpoint", &endpoint);
        let reference = |object: &Option<Json>| {
            let object = object.as_ref()?;
            let api_version = object["apiVersion"].as_str()?;
            Some(if is_v1beta1 {
                json!({"apiVersion": api_version, "kind": object["kind"], "name": NAME, "namespace": namespace})
            } else {
                json!({"apiGroup": api_version.split('/').next(), "kind": object["kind"], "name": NAME})
            })
        };

        let variables = class["spec"]["variables"].as_array().into_iter().flatten();
        let variables = variables.filter_map(|variable| {
            let schema = &variable["schema"]["openAPIV3Schema"];
            let example = schema
                .get("example")
                .filter(|_| variable["required"] == true);
            Some(json!({"name": variable["name"], "value": schema.get("default").or(example)?}))
        });
        let mut topology = json!({"version": version, "controlPlane": {"replicas": 3}, "variables": variables.collect::<Vec<_>>()});
        if is_v1beta1 {
            topology["class"] = class_name.into();
        } else {
            topology["classRef"] = json!({"name": class_name});
        }
        let cluster = json!({
            "apiVersion": class["apiVersion"],
            "kind": "Cluster",
            "metadata": metadata,
            "spec": {
                "clusterNetwork": {
                    "pods": {"cidrBlocks": ["192.168.0.0/16"]},
                    "services": {"cidrBlocks": ["10.96.0.0/12"]},
                    "serviceDomain": "cluster.local",
                },
                "controlPlaneEndpoint": endpoint,
                "controlPlaneRef": reference(&control_plane),
                "infrastructureRef": reference(&infra_cluster),
                "topology": topology,
            },
        });
        Self {
            name: "the sample Cluster".into(),
            cluster,
            control_plane,
            infra_cluster,
        }
    }
}
