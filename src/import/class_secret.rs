//! A secret of the class, and how `kubectl` prints the text that the new class needs in its place.

use std::fmt::Write;

use serde_json::Value as Json;

use super::leaves::Leaf;
use crate::class::name_reads;
use crate::cluster::split_api_version;

pub struct ClassSecret {
    /// The field and the object that have it.
    pub place: String,
    /// The arguments of `kubectl get`.
    pub query: Vec<String>,
}

impl ClassSecret {
    /// `leaf` is from the copy of the `live` object. None if only the copy has it.
    pub fn new(leaf: &Leaf, live: &Json) -> Option<Self> {
        let field = |pointer| live.pointer(pointer).and_then(Json::as_str);
        let [api_version, kind, name, namespace] = [
            "/apiVersion",
            "/kind",
            "/metadata/name",
            "/metadata/namespace",
        ]
        .map(|it| field(it).unwrap_or_default());
        let output = match (
            live.pointer(&leaf.path.pointer())?.as_str(),
            leaf.path.json_path(),
        ) {
            (Some(old), _) if old != leaf.text => pinning_template(leaf, old, name),
            (_, Some(path)) => format!("jsonpath={{{path}}}"),
            (_, None) => format!("go-template={{{{{}}}}}", leaf.path.go_index()),
        };
        let (group, version) = split_api_version(api_version);
        let resource = format!("{kind}.{version}.{group}");
        let query = [&resource, name, "--namespace", namespace, "-o", &output];
        Some(Self {
            place: format!("{} of {kind} {name}", leaf.path),
            query: query.map(String::from).into(),
        })
    }
}

/// Prints a patch's `old` text with the class's name pinned. It cuts by position, so that the
/// command quotes nothing of the secret.
fn pinning_template(leaf: &Leaf, old: &str, class: &str) -> String {
    let mut template = format!("go-template={{{{$t := {}}}}}", leaf.path.go_index());
    let mut done = 0;
    for read in name_reads(old) {
        // Writing to a string cannot fail.
        let _ = write!(template, "{{{{slice $t {done} {}}}}}{class:?}", read.start);
        done = read.end;
    }
    format!("{template}{{{{slice $t {done}}}}}")
}
