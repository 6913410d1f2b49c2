//! Reads the Secrets and ConfigMaps that `secrets` and `valuesFrom` name, and decides which of them
//! addons may have.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::context::Context;
use super::reader::Reader;
use crate::api::{SHARE_LABEL, ValuesKind};
use crate::cluster::Kind;
use crate::key::Key;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::tailor::Reference;

/// How the types of the addons' state and of stored content begin.
const OWN_TYPES: &str = "clusterstack.x-k8s.io/";
const TOKEN_TYPE: &str = "kubernetes.io/service-account-token";
/// The type of each cluster's kubeconfig, CA keys and bootstrap data.
const CLUSTER_API_TYPE: &str = "cluster.x-k8s.io/secret";

/// What a Secret or a ConfigMap holds.
pub struct ReferencedData {
    /// None for a ConfigMap.
    pub secret_type: Option<String>,
    pub data: BTreeMap<String, Vec<u8>>,
}

impl Reference {
    pub(crate) fn object_kind(&self) -> Kind {
        match self.kind {
            ValuesKind::Secret => Kind::of::<Secret>(),
            ValuesKind::ConfigMap => Kind::of::<ConfigMap>(),
        }
    }

    /// Fails unless addons may have the object.
    fn check(&self, metadata: &ObjectMeta, secret_type: Option<&str>) -> Result<(), Problem> {
        let advice = format!("give it the label {SHARE_LABEL}=true if addons may have it");
        let why = match secret_type {
            _ if self.is_foreign && !is_shared(metadata) => {
                format!("is not shared with stacks of other namespaces; {advice}")
            }
            Some(type_) if type_.starts_with(OWN_TYPES) || type_ == TOKEN_TYPE => {
                format!("has the type {type_}, which is never given to addons")
            }
            Some(CLUSTER_API_TYPE) if !self.is_own_values && !is_shared(metadata) => {
                format!("has the type {CLUSTER_API_TYPE}, as a cluster's own keys do; {advice}")
            }
            _ => return Ok(()),
        };
        Err(Problem::wait(Reason::NotShared, format!("{self} {why}")))
    }
}

fn is_shared(metadata: &ObjectMeta) -> bool {
    let labels = metadata.labels.as_ref();
    (labels.and_then(|it| it.get(SHARE_LABEL))).is_some_and(|it| it == "true")
}

impl Reader<'_> {
    /// Reads the object in the Cluster's `namespace`, if it exists. Fails if addons may not have it.
    pub async fn referenced_data(
        self,
        namespace: &str,
        reference: &Reference,
    ) -> Result<Option<ReferencedData>, Problem> {
        let (kind, key) = (
            reference.object_kind(),
            Key::new(namespace, &reference.name),
        );
        let what = format!("reading {reference}");
        let found = match reference.kind {
            ValuesKind::Secret => self.get(&kind, key).await.context(what)?.map(of_secret),
            ValuesKind::ConfigMap => self.get(&kind, key).await.context(what)?.map(of_config_map),
        };
        let Some((metadata, content)) = found else {
            return Ok(None);
        };
        reference.check(&metadata, content.secret_type.as_deref())?;
        Ok(Some(content))
    }
}

fn of_secret(secret: Secret) -> (ObjectMeta, ReferencedData) {
    let content = ReferencedData {
        secret_type: secret.type_,
        data: bytes(secret.data).collect(),
    };
    (secret.metadata, content)
}

fn of_config_map(map: ConfigMap) -> (ObjectMeta, ReferencedData) {
    let texts = (map.data.into_iter().flatten()).map(|(key, text)| (key, text.into_bytes()));
    let content = ReferencedData {
        secret_type: None,
        data: bytes(map.binary_data).chain(texts).collect(),
    };
    (map.metadata, content)
}

fn bytes(data: Option<BTreeMap<String, ByteString>>) -> impl Iterator<Item = (String, Vec<u8>)> {
    (data.into_iter().flatten()).map(|(key, value)| (key, value.0))
}
