//! `.Capabilities`

use std::sync::Arc;

use super::record::Record;
use crate::chart::Capabilities;
use crate::template::{Function, Object, Param, Value};

/// The release of Helm whose behaviour charts get.
const HELM_VERSION: &str = "v3.19.0";

pub(super) fn object(capabilities: &Capabilities) -> Value {
    let kube_version = Value::object(KubeVersion(capabilities.kube_version.clone()));
    let api_versions = Value::object(ApiVersions(Arc::clone(&capabilities.api_versions)));
    let helm_version = Record::new("version.BuildInfo")
        .optional("Version", "version", HELM_VERSION)
        .optional("GitCommit", "git_commit", "")
        .optional("GitTreeState", "git_tree_state", "")
        .optional("GoVersion", "go_version", "");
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
