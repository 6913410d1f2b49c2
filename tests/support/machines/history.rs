//! Every state that a namespace's Clusters, Machines, ClusterAddons and rollouts have been in.
//!
//! Polling could miss a short overlap, so this watches. One etcd holds all four kinds, so their
//! resource versions put the changes in their true order.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::{Certificate, Client, Response};
use serde::Deserialize;
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::support::api_server::User;
use crate::support::kube::{Kube, items, text};
use crate::support::site::{ADDON, ROLLOUT, Site};
use crate::support::wait::{block_on, eventually};

/// Each kind, and its group and version.
const KINDS: [(&str, &str); 4] = [
    ("Cluster", "cluster.x-k8s.io/v1beta2"),
    ("Machine", "cluster.x-k8s.io/v1beta2"),
    (ADDON, "clusterstack.x-k8s.io/v1alpha1"),
    (ROLLOUT, "clusterstack.x-k8s.io/v1alpha1"),
];

pub struct History {
    kube: Kube,
    start: Snapshot,
    /// By resource version.
    events: Arc<Mutex<BTreeMap<u64, Event>>>,
    watches: Vec<JoinHandle<()>>,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    change: String,
    object: Arc<Value>,
}

/// The objects at one moment, by UID.
#[derive(Clone, Default, PartialEq)]
pub struct Snapshot(BTreeMap<String, Arc<Value>>);

impl History {
    pub fn record(site: &Site) -> Self {
        let server = &site.management.server;
        let ca = Certificate::from_pem(server.ca().as_bytes()).expect("a certificate");
        let http = Client::builder().no_proxy().tls_certs_only([ca]);
        let http = http.build().expect("a client");
        let mut history = Self {
            kube: site.kube.clone(),
            start: Snapshot::default(),
            events: Arc::default(),
            watches: Vec::new(),
        };
        for (kind, api) in KINDS {
            let plural = kind.to_lowercase() + "s";
            let path = format!("/apis/{api}/namespaces/{}/{plural}", site.name());
            let list = site.kube.get_path(&path).expect("a list");
            let list: Value = list.parse().expect("JSON");
            for object in items(&list["items"]) {
                history.start.insert(Arc::new(object.clone()));
            }
            let (address, since) = (server.address(), text(&list["metadata"]["resourceVersion"]));
            let url = format!("https://{address}{path}?watch=true&resourceVersion={since}");
            let events = history.events.clone();
            block_on(async {
                let answer = http.get(url).bearer_auth(User::Admin.token()).send().await;
                let answer = answer.and_then(Response::error_for_status);
                let watch = collect(answer.expect("a watch"), events);
                history.watches.push(tokio::spawn(watch));
            });
        }
        history
    }

    /// The objects when the recording began.
    pub fn start(&self) -> &Snapshot {
        &self.start
    }

    /// The objects at the start, and after each change until now.
    #[track_caller]
    pub fn snapshots(&self) -> Vec<Snapshot> {
        eventually("the watches to catch up", || {
            assert!(
                !self.watches.iter().any(JoinHandle::is_finished),
                "a watch has ended, so the history has a gap"
            );
            let mut now = Snapshot::default();
            for object in KINDS.iter().flat_map(|(kind, _)| self.kube.list(kind)) {
                now.insert(Arc::new(object));
            }
            let snapshots = self.replay();
            let is_complete = snapshots.last() == Some(&now);
            (is_complete.then_some(snapshots)).ok_or("newer objects".to_owned())
        })
    }

    fn replay(&self) -> Vec<Snapshot> {
        let mut current = self.start.clone();
        let mut snapshots = vec![current.clone()];
        for event in self.events.lock().values() {
            if event.change == "DELETED" {
                current.0.remove(uid(&event.object));
            } else {
                current.insert(event.object.clone());
            }
            snapshots.push(current.clone());
        }
        snapshots
    }
}

impl Drop for History {
    fn drop(&mut self) {
        self.watches.iter().for_each(JoinHandle::abort);
    }
}

impl Snapshot {
    fn insert(&mut self, object: Arc<Value>) {
        self.0.insert(uid(&object).to_owned(), object);
    }

    pub fn list(&self, kind: &str) -> impl Iterator<Item = &Value> {
        let objects = self.0.values().map(Arc::as_ref);
        objects.filter(move |it| it["kind"] == kind)
    }

    pub fn find(&self, kind: &str, name: &str) -> Option<&Value> {
        self.list(kind).find(|it| it["metadata"]["name"] == name)
    }

    /// Whether it has an object with the same UID.
    pub fn contains(&self, object: &Value) -> bool {
        self.0.contains_key(uid(object))
    }
}

fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

async fn collect(mut watch: Response, events: Arc<Mutex<BTreeMap<u64, Event>>>) {
    let mut unread = Vec::new();
    while let Ok(Some(chunk)) = watch.chunk().await {
        unread.extend_from_slice(&chunk);
        while let Some(end) = unread.iter().position(|byte| *byte == b'\n') {
            let event: Event = serde_json::from_slice(&unread[..end]).expect("an event");
            unread.drain(..=end);
            let version = text(&event.object["metadata"]["resourceVersion"]).parse();
            events.lock().insert(version.expect("a number"), event);
        }
    }
}
