//! A small `kubectl`: untyped objects, and kinds by name.
//!
//! It shares no code with the operator's client, so a fault there cannot hide itself.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Certificate, Method, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};

use super::status::check_invariants;
use super::wait::{block_on, eventually};

const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// The field manager of its writes.
pub const MANAGER: &str = "test";

/// A client of one API server, working in one namespace. Whatever the server refuses fails the
/// test, except in the `try_` methods.
#[derive(Clone)]
pub struct Kube {
    http: reqwest::Client,
    url: String,
    token: String,
    namespace: String,
    manager: String,
    kinds: Arc<Mutex<HashMap<String, Resource>>>,
}

/// Where a kind is served, in its preferred version.
#[derive(Clone)]
struct Resource {
    api_version: String,
    plural: String,
    namespaced: bool,
}

/// The server's answer to a request that it refused.
#[derive(Debug)]
pub struct Refusal {
    /// The HTTP status, or 0 if there was no answer.
    pub code: u16,
    pub message: String,
}

impl Kube {
    pub(super) fn new(url: &str, ca: &str, token: &str) -> Self {
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([Certificate::from_pem(ca.as_bytes()).expect("a certificate")])
            .timeout(Duration::from_mins(1))
            .build()
            .expect("an HTTP client");
        Self {
            http,
            url: url.to_owned(),
            token: token.to_owned(),
            namespace: "default".to_owned(),
            manager: MANAGER.to_owned(),
            kinds: Arc::default(),
        }
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn in_namespace(&self, namespace: &str) -> Self {
        Self {
            namespace: namespace.to_owned(),
            ..self.clone()
        }
    }

    /// A client that writes as another field manager.
    pub fn as_manager(&self, manager: &str) -> Self {
        Self {
            manager: manager.to_owned(),
            ..self.clone()
        }
    }

    /// Creates a namespace, and returns a client that works in it.
    pub fn create_namespace(&self, name: &str) -> Self {
        self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        self.in_namespace(name)
    }

    /// The object, if it exists. The status of one of ours is checked on every read.
    #[track_caller]
    pub fn find(&self, kind: &str, name: &str) -> Option<Value> {
        match send(self.request(Method::GET, &self.path(kind, name))) {
            Err(Refusal { code: 404, .. }) => None,
            answer => Some(parse(answer)).inspect(check_invariants),
        }
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Value {
        let Some(object) = self.find(kind, name) else {
            panic!("no {kind} {name} among {:?}", self.names(kind));
        };
        object
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let list = parse(send(self.request(Method::GET, &self.path(kind, ""))));
        let objects = items(&list["items"]).to_vec();
        objects.iter().for_each(check_invariants);
        objects
    }

    /// The objects of every kind that can be listed: those of this namespace, and those of none.
    pub fn everything(&self) -> Vec<Value> {
        let kinds = self.discover();
        self.kinds.lock().clone_from(&kinds);
        let mut objects = Vec::new();
        for (kind, resource) in kinds {
            let path = resource.path(&self.namespace, "");
            let list = send(self.request(Method::GET, &path));
            // Some kinds cannot be listed, and another test may have just removed its CRD.
            if matches!(
                list,
                Err(Refusal {
                    code: 404 | 405,
                    ..
                })
            ) {
                continue;
            }
            if let Value::Array(listed) = parse(list)["items"].take() {
                objects.extend(listed.into_iter().map(|mut object| {
                    object["kind"] = kind.as_str().into();
                    object
                }));
            }
        }
        objects
    }

    /// The names of all objects of a kind, sorted.
    #[track_caller]
    pub fn names(&self, kind: &str) -> Vec<String> {
        let name = |object: &Value| text(&object["metadata"]["name"]).to_owned();
        let mut names: Vec<_> = self.list(kind).iter().map(name).collect();
        names.sort();
        names
    }

    /// Waits until the object exists and satisfies `wanted`.
    #[track_caller]
    pub fn wait_until(&self, kind: &str, name: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{kind} {name}"), || match self.find(kind, name) {
            Some(object) if wanted(&object) => Ok(object),
            Some(object) => Err(describe(&object)),
            None => Err(format!("no such object among {:?}", self.names(kind))),
        })
    }

    #[track_caller]
    pub fn wait_for(&self, kind: &str, name: &str) -> Value {
        self.wait_until(kind, name, |_| true)
    }

    #[track_caller]
    pub fn wait_gone(&self, kind: &str, name: &str) {
        eventually(&format!("{kind} {name} to go"), || {
            (self.find(kind, name)).map_or(Ok(()), |object| Err(describe(&object)))
        });
    }

    /// `kubectl apply --server-side --force-conflicts`.
    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        parse(self.send_apply(object))
    }

    pub fn try_apply(&self, object: &Value) -> Result<(), Refusal> {
        self.send_apply(object).map(drop)
    }

    fn send_apply(&self, object: &Value) -> Result<String, Refusal> {
        let resource = Resource {
            api_version: text(&object["apiVersion"]).to_owned(),
            ..self.resource(text(&object["kind"]))
        };
        let path = resource.path(&self.namespace, text(&object["metadata"]["name"]));
        let path = format!("{path}?force=true");
        self.send_patch(&path, "application/apply-patch+yaml", object)
    }

    /// `kubectl create`.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        let path = self.path(text(&object["kind"]), "");
        parse(self.send_body(Method::POST, &path, JSON, object))
    }

    /// `kubectl patch --type=merge`.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: &Value) -> Value {
        parse(self.send_patch(&self.path(kind, name), MERGE, patch))
    }

    pub fn try_patch(&self, kind: &str, name: &str, patch: &Value) -> Result<(), Refusal> {
        (self.send_patch(&self.path(kind, name), MERGE, patch)).map(drop)
    }

    /// `kubectl edit`: reads the object, changes it, and puts it back.
    #[track_caller]
    pub fn edit(&self, kind: &str, name: &str, mut change: impl FnMut(&mut Value)) -> Value {
        parse(eventually("an edit without a conflict", || {
            let mut object = self.get(kind, name);
            change(&mut object);
            match self.send_body(Method::PUT, &self.path(kind, name), JSON, &object) {
                Err(Refusal { code: 409, message }) => Err(message),
                answer => Ok(answer),
            }
        }))
    }

    /// Merges into an object's status, as its controller would.
    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: &Value) {
        (self.try_patch_status(kind, name, status)).expect("the API server's consent");
    }

    pub fn try_patch_status(&self, kind: &str, name: &str, status: &Value) -> Result<(), Refusal> {
        let path = format!("{}/status", self.path(kind, name));
        (self.send_patch(&path, MERGE, &json!({"status": status}))).map(drop)
    }

    #[track_caller]
    pub fn annotate(&self, kind: &str, name: &str, key: &str, value: &str) -> Value {
        let patch = json!({"metadata": {"annotations": {key: value}}});
        self.patch(kind, name, &patch)
    }

    /// Asks for the deletion, and does not wait for finalizers.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        let path = format!("{}?propagationPolicy=Background", self.path(kind, name));
        parse(send(self.request(Method::DELETE, &path)));
    }

    /// Deletes an object, and lifts the finalizers that no controller here would. Fails while it is there.
    pub fn purge(&self, kind: &str, name: &str) -> Result<(), String> {
        let path = self.path(kind, name);
        let is_there = |answer| !matches!(answer, Err(Refusal { code: 404, .. }));
        let lift = || match kind {
            "Namespace" => {
                let bare = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}});
                self.send_body(Method::PUT, &format!("{path}/finalize"), JSON, &bare)
            }
            // The server itself lifts a CRD's, once the objects have gone.
            "CustomResourceDefinition" => Ok(String::new()),
            _ => self.send_patch(&path, MERGE, &json!({"metadata": {"finalizers": null}})),
        };
        let delete = self.request(
            Method::DELETE,
            &format!("{path}?propagationPolicy=Background"),
        );
        if is_there(send(delete))
            && is_there(lift())
            && is_there(send(self.request(Method::GET, &path)))
        {
            return Err(format!("{kind} {name} is still there"));
        }
        Ok(())
    }

    /// Applies CRDs, and waits until discovery lists their kinds.
    pub fn install(&self, crds: &[Value]) {
        for crd in crds {
            self.apply(crd);
        }
        for crd in crds {
            self.resource(text(&crd["spec"]["names"]["kind"]));
        }
    }

    /// The body at a path of the server.
    pub fn get_path(&self, path: &str) -> Result<String, String> {
        send(self.request(Method::GET, path)).map_err(|refusal| refusal.message)
    }

    fn send_patch(&self, path: &str, format: &str, body: &Value) -> Result<String, Refusal> {
        self.send_body(Method::PATCH, path, format, body)
    }

    fn send_body(
        &self,
        method: Method,
        path: &str,
        format: &str,
        body: &Value,
    ) -> Result<String, Refusal> {
        let joint = if path.contains('?') { '&' } else { '?' };
        let request = self.request(
            method,
            &format!("{path}{joint}fieldManager={}", self.manager),
        );
        send(request.header(CONTENT_TYPE, format).body(body.to_string()))
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", self.url);
        self.http.request(method, url).bearer_auth(&self.token)
    }

    fn path(&self, kind: &str, name: &str) -> String {
        self.resource(kind).path(&self.namespace, name)
    }

    /// An unknown kind fails the test, or a misspelt one would prove any object absent.
    fn resource(&self, kind: &str) -> Resource {
        eventually(&format!("the kind {kind} to be served"), || {
            let mut kinds = self.kinds.lock();
            if !kinds.contains_key(kind) {
                *kinds = self.discover();
            }
            kinds.get(kind).cloned().ok_or("no such kind".to_owned())
        })
    }

    fn discover(&self) -> HashMap<String, Resource> {
        let mut kinds = HashMap::new();
        for path in ["/api", "/apis"] {
            let request = self.request(Method::GET, path).header(ACCEPT, DISCOVERY);
            for group in items(&parse(send(request))["items"]) {
                // Groups and versions come in order of preference.
                for version in items(&group["versions"]) {
                    let api_version = match group["metadata"]["name"].as_str() {
                        Some(group) => format!("{group}/{}", text(&version["version"])),
                        None => text(&version["version"]).to_owned(),
                    };
                    for resource in items(&version["resources"]) {
                        let kind = resource["responseKind"]["kind"].as_str().unwrap_or("");
                        kinds.entry(kind.to_owned()).or_insert_with(|| Resource {
                            api_version: api_version.clone(),
                            plural: text(&resource["resource"]).to_owned(),
                            namespaced: resource["scope"] == "Namespaced",
                        });
                    }
                }
            }
        }
        kinds
    }
}

const JSON: &str = "application/json";
const MERGE: &str = "application/merge-patch+json";

impl Resource {
    fn path(&self, namespace: &str, name: &str) -> String {
        let mut parts = match &*self.api_version {
            "v1" => vec!["/api/v1"],
            grouped => vec!["/apis", grouped],
        };
        // No namespace means all of them.
        if self.namespaced && !namespace.is_empty() {
            parts.extend(["namespaces", namespace]);
        }
        parts.push(&self.plural);
        parts.extend((!name.is_empty()).then_some(name));
        parts.join("/")
    }
}

fn send(request: RequestBuilder) -> Result<String, Refusal> {
    let answer = block_on(async {
        let response = request.send().await?;
        Ok::<_, reqwest::Error>((response.status(), response.text().await?))
    });
    match answer {
        Ok((status, body)) if status.is_success() => Ok(body),
        Ok((status, body)) => Err(Refusal {
            code: status.as_u16(),
            message: serde_json::from_str::<Value>(&body)
                .ok()
                .and_then(|status| Some(status["message"].as_str()?.to_owned()))
                .unwrap_or(body),
        }),
        Err(error) => Err(Refusal {
            code: 0,
            message: format!("{error:?}"),
        }),
    }
}

#[track_caller]
fn parse(answer: Result<String, Refusal>) -> Value {
    serde_json::from_str(&answer.expect("the API server's consent")).expect("JSON")
}

/// The items of a list, which may be absent.
pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    let Some(text) = value.as_str() else {
        panic!("expected a string, found {value}");
    };
    text
}

/// The objects in a YAML stream.
pub fn documents(yaml: &str) -> Vec<Value> {
    serde_yaml::Deserializer::from_str(yaml)
        .map(|document| Value::deserialize(document).expect("YAML"))
        .filter(|document| !document.is_null())
        .collect()
}

/// An object as `kubectl get -o yaml` prints it.
pub fn describe(object: &Value) -> String {
    let mut object = object.clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    serde_yaml::to_string(&object).expect("YAML")
}
