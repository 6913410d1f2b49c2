//! `.Capabilities`

use std::sync::Arc;

use super::record::Record;
use crate::helm::chart::Capabilities;
use crate::helm::template::{Function, Object, Param, Value};

pub(super) fn object(capabilities: &Capabilities) -> Value {
    let traits = capabilities.helm.traits();
    let kube_version = Value::object(KubeVersion(capabilities.clone()));
    let api_versions = Value::object(ApiVersions(
        Arc::clone(&capabilities.api_versions),
        traits.type_names[3],
    ));
    let add =
        |record: Record, &[name, key, value]: &[&'static str; 3]| record.optional(name, key, value);
    let helm_version = traits
        .build
        .iter()
        .fold(Record::new("version.BuildInfo"), add);
    Record::new(traits.type_names[1])
        .with("KubeVersion", "KubeVersion", kube_version)
        .with("APIVersions", "APIVersions", api_versions)
        .with("HelmVersion", "HelmVersion", helm_version)
        .into()
}

struct KubeVersion(Capabilities);

impl KubeVersion {
    fn in_full(&self) -> &str {
        self.0
            .typed_version
            .as_ref()
            .unwrap_or(&self.0.kube_version)
    }
}

impl Object for KubeVersion {
    fn type_name(&self) -> &'static str {
        self.0.helm.traits().type_names[2]
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let numbers = self
            .0
            .kube_version
            .split(|c: char| !c.is_ascii_digit())
            .skip(1);
        let texts = [self.in_full()].into_iter().chain(numbers).map(Value::from);
        ["Version", "Major", "Minor"]
            .into_iter()
            .zip(texts)
            .collect()
    }

    fn methods(&self) -> &'static [Function] {
        const GIT_VERSION: Function = Function::new("GitVersion", &[], |_, args| {
            Ok(args.receiver::<KubeVersion>().in_full().into())
        });
        const STRING: Function = Function::new("String", &[], |_, args| {
            Ok(args
                .receiver::<KubeVersion>()
                .0
                .kube_version
                .as_str()
                .into())
        });
        &[GIT_VERSION, STRING]
    }

    fn without_address(&self) -> Option<Value> {
        let mut record = Record::new(self.type_name());
        for (name, value) in self.fields() {
            record = record.with(name, name, value);
            if name == "Version" && self.0.helm.traits().keeps_version_suffix {
                let plain = self
                    .0
                    .typed_version
                    .as_ref()
                    .map_or("", |_| &self.0.kube_version);
                record = record.private("normalizedVersion", plain);
            }
        }
        Some(record.into())
    }

    fn display_alone(&self) -> Option<String> {
        Some(self.0.kube_version.clone())
    }
}

/// With the name of its type.
struct ApiVersions(Arc<[String]>, &'static str);

impl Object for ApiVersions {
    fn type_name(&self) -> &'static str {
        self.1
    }

    fn methods(&self) -> &'static [Function] {
        const HAS: Function = Function::new("Has", &[Param::String], |_, args| {
            let mut served = args.receiver::<ApiVersions>().0.iter();
            Ok(served.any(|api| api.as_bytes() == &**args.str(0)).into())
        });
        &[HAS]
    }

    fn underlying(&self) -> Option<Value> {
        Some(Value::strings(self.0.iter().map(String::as_str)))
    }
}
