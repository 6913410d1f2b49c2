//! Watching one kind.

use std::fmt::Debug;
use std::pin::pin;

use futures::StreamExt;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::core::DynamicResourceScope;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use crate::cluster::{Kind, describe};
use crate::key::Key;
use crate::management::Management;

/// The objects of a namespaced kind, as far as they are worked on.
pub fn api<K>(management: &Management, kind: &Kind) -> Api<K>
where
    K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
{
    let gvk = GroupVersionKind::gvk(&kind.group, &kind.version, &kind.name);
    let resource = &ApiResource::from_gvk_with_plural(&gvk, &kind.plural);
    match management.namespace() {
        Some(namespace) => Api::namespaced_with(management.client(), namespace, resource),
        None => Api::all_with(management.client(), resource),
    }
}

/// Converts the object. If it does not fit the type, logs that and returns None.
pub fn typed<K: DeserializeOwned>(mut object: DynamicObject) -> Option<K> {
    object.metadata.managed_fields = None;
    let key = Key::of(&object.metadata);
    let parsed = serde_json::from_value(serde_json::json!(object));
    parsed.inspect_err(|error| tracing::warn!(object = %key, %error, "ignoring an object that does not fit its CRD")).ok()
}

/// Watches for ever, and starts over after any failure.
pub async fn events<K>(api: Api<K>, config: watcher::Config, mut handle: impl FnMut(Event<K>))
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let path = api.resource_url().to_owned();
    // Small pages keep the peak of memory low, and the process tends to keep its peak.
    let mut events = pin!(watcher::watcher(api, config.page_size(100)).default_backoff());
    while let Some(event) = events.next().await {
        match event {
            Ok(event) => handle(event),
            Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
            Err(error) => tracing::warn!(
                path,
                error = describe(&error),
                "a watch failed and will be retried"
            ),
        }
    }
}
