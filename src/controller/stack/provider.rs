//! Making each release's provider object from the stack's template.

use std::time::Duration;

use kube::{Resource, ResourceExt};
use serde_json::{Map, Value as Json, json};

use crate::api::{ClusterStack, ClusterStackRelease, ObjectReference, annotation};
use crate::cluster::{self, Comparison, Inventory, LiveObjects, OnImmutable, Target};
use crate::controller::class_policy::ClassPolicy;
use crate::controller::provider;
use crate::controller::runtime::Reported;
use crate::helm::Manifest;
use crate::key::Key;
use crate::management::{Context, Management, Reader};
use crate::problem::Problem;
use crate::reason::Reason;

/// The template that a stack names, and the kind that it is a template of.
pub struct Template<'a> {
    reference: &'a ObjectReference,
    kind: &'a str,
}

impl<'a> Template<'a> {
    /// None if the stack has no provider step.
    pub fn of(stack: &'a ClusterStack) -> Result<Option<Self>, Problem> {
        let Some(reference) = stack
            .spec
            .provider_ref
            .as_ref()
            .filter(|_| !stack.spec.no_provider)
        else {
            return Ok(None);
        };
        let kind = reference
            .kind
            .as_deref()
            .and_then(|kind| kind.strip_suffix("Template"));
        let kind = kind.filter(|kind| !kind.is_empty()).ok_or_else(|| {
            Problem::stall(
                Reason::InvalidSpec,
                "spec.providerRef must name a kind that ends in Template",
            )
        })?;
        Ok(Some(Self { reference, kind }))
    }

    /// What a release refers to its provider object by.
    pub fn reference_for(&self, release: &Key) -> ObjectReference {
        ObjectReference {
            api_version: self.reference.api_version.clone(),
            kind: Some(self.kind.into()),
            name: Some(release.name.clone()),
            namespace: Some(release.namespace.clone()),
            ..ObjectReference::default()
        }
    }

    /// Gives each release that the stack controls an object that agrees with the template.
    pub async fn apply(
        &self,
        reader: Reader<'_>,
        policy: &ClassPolicy,
        stack: &ClusterStack,
        releases: Vec<&ClusterStackRelease>,
    ) -> Result<(), Problem> {
        let management = reader.management;
        let template = provider::read(reader, stack.namespace_name(), self.reference).await?;
        let template = template.ok_or_else(|| {
            let (kind, name) = (
                self.kind,
                self.reference.name.as_deref().unwrap_or_default(),
            );
            Problem::wait(
                Reason::ProviderTemplateNotFound,
                format!("{kind}Template {name} of spec.providerRef does not exist; create it"),
            )
        })?;
        let manifest = |release: &&ClusterStackRelease| Manifest {
            source: "spec.providerRef".into(),
            object: self.instantiate(&template["spec"]["template"], stack, release),
        };
        let discovery = management.discovery(Duration::from_secs(1)).await?;
        let resolved = cluster::resolve(
            releases.iter().map(manifest).collect(),
            &discovery,
            stack.namespace_name(),
        );
        cluster::check(&[], &resolved.unresolved)?;

        for object in &resolved.objects {
            policy.check(&object.id, stack.namespace_name())?;
            let key = Key::new(stack.namespace_name(), &object.id.name);
            reader.track(&object.kind, key);
        }
        let (mut live, what) = (LiveObjects::default(), "applying the provider objects");
        live.read(management, &resolved.objects)
            .await
            .context(what)?;
        let target = |object| Target::new(object, &Inventory::default());
        let mut targets: Vec<_> = resolved.objects.into_iter().map(target).collect();
        let observed = live.compare(management, &mut targets).await.context(what)?;
        let mut due = Vec::new();
        for target in targets {
            let id = &target.object.id;
            if !matches!(observed[id], Comparison::Equal { .. })
                && let Some(release) = releases.iter().find(|it| it.name_any() == id.name)
                && is_still_live(management, release).await?
            {
                due.push(target);
            }
        }
        let discovery = &mut (*discovery).clone();
        let outcomes = cluster::apply(management, discovery, &due, OnImmutable::Refuse).await;
        cluster::check(&outcomes.context(what)?, &[])
    }

    fn instantiate(
        &self,
        template: &Json,
        stack: &ClusterStack,
        release: &ClusterStackRelease,
    ) -> Json {
        let merged = |field: &str, stacks: &std::collections::BTreeMap<String, String>| {
            let mut all = template["metadata"][field]
                .as_object()
                .cloned()
                .unwrap_or_default();
            all.extend(
                stacks
                    .iter()
                    .map(|(key, value)| (key.clone(), value.as_str().into())),
            );
            // These annotations describe the stack itself, so they are not copied.
            all.remove("kubectl.kubernetes.io/last-applied-configuration");
            all.remove(annotation::REQUESTED_AT);
            all
        };
        let mut object = template.as_object().cloned().unwrap_or_else(Map::new);
        object.insert("apiVersion".into(), json!(self.reference.api_version));
        object.insert("kind".into(), self.kind.into());
        let metadata = json!({
            "name": release.name_any(),
            "labels": merged("labels", stack.labels()),
            "annotations": merged("annotations", stack.annotations()),
            "ownerReferences": [release.controller_owner_ref(&())],
        });
        object.insert("metadata".into(), metadata);
        object.into()
    }
}

/// Whether the release still exists as the watch has shown it. A release that is being deleted must
/// not get its provider object back.
async fn is_still_live(
    management: &Management,
    seen: &ClusterStackRelease,
) -> Result<bool, Problem> {
    let live = management.metadata(&seen.path()).await;
    let live = live.context(format!("reading ClusterStackRelease {}", seen.name_any()))?;
    Ok(live.is_some_and(|live| {
        live.uid == seen.metadata.uid
            && live.deletion_timestamp.is_none()
            && live.owner_references == seen.metadata.owner_references
    }))
}
