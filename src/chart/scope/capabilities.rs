//! `.Capabilities`

use std::sync::Arc;

use super::record::Record;
use crate::chart::Capabilities;
use crate::template::{Function, Object, Param, Value};

pub(super) fn object(capabilities: &Capabilities) -> Value {
    let kube_version = Value::object(KubeVersion(capabilities.kube_version.clone()));
    let api_versions = Value::object(ApiVersions(Arc::clone(&capabilities.api_versions)));
    // The official build of the release whose behaviour charts get.
    let helm_version = Record::new("version.BuildInfo")
        .optional("Version", "version", "v3.19.0")
        .optional(
            "GitCommit",
            "git_commit",
            "3d8990f0836691f0229297773f3524598f46bda6",
        )
        .optional("GitTreeState", "git_tree_state", "clean")
        .optional("GoVersion", "go_version", "go1.24.7");
    Record::new("*chartutil.Capabilities")
        .with("KubeVersion", "KubeVersion", kube_version)
        .with("APIVersions", "APIVersions", api_versions)
        .with("HelmVersion", "HelmVersion", helm_version)
        .into()
}

struct KubeVersion(String);

impl Object for KubeVersion {
    fn type_name(&self) -> &'static str {
        "chartutil.KubeVersion"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        let numbers = self.0.split(|c: char| !c.is_ascii_digit()).skip(1);
        let texts = [self.0.as_str()]
            .into_iter()
            .chain(numbers)
            .map(Value::from);
        ["Version", "Major", "Minor"]
            .into_iter()
            .zip(texts)
            .collect()
    }

    fn methods(&self) -> &'static [Function] {
        const fn version(name: &'static str) -> Function {
            Function::new(name, &[], |_, args| {
                Ok(args.receiver::<KubeVersion>().0.as_str().into())
            })
        }
        const { &[version("GitVersion"), version("String")] }
    }

    fn without_address(&self) -> Option<Value> {
        let add = |record: Record, (name, value)| record.with(name, name, value);
        Some(
            self.fields()
                .into_iter()
                .fold(Record::new(self.type_name()), add)
                .into(),
        )
    }

    fn display_alone(&self) -> Option<String> {
        Some(self.0.clone())
    }
}

struct ApiVersions(Arc<[String]>);

impl Object for ApiVersions {
    fn type_name(&self) -> &'static str {
        "chartutil.VersionSet"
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
