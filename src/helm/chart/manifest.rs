//! Splits what templates print into documents, and puts them in Helm's order.

use std::fmt;
use std::sync::Arc;

use serde_json::Value as Json;

use super::Error;
use super::fields::{self, Read, field};
use crate::helm::version::Helm;
use crate::helm::yaml;
use crate::limits::{Exceeded, Limits};

/// Other kinds follow, by name.
const INSTALL_ORDER: &[&str] = &[
    "PriorityClass",
    "Namespace",
    "NetworkPolicy",
    "ResourceQuota",
    "LimitRange",
    "PodSecurityPolicy",
    "PodDisruptionBudget",
    "ServiceAccount",
    "Secret",
    "SecretList",
    "ConfigMap",
    "StorageClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "CustomResourceDefinition",
    "ClusterRole",
    "ClusterRoleList",
    "ClusterRoleBinding",
    "ClusterRoleBindingList",
    "Role",
    "RoleList",
    "RoleBinding",
    "RoleBindingList",
    "Service",
    "DaemonSet",
    "Pod",
    "ReplicationController",
    "ReplicaSet",
    "Deployment",
    "HorizontalPodAutoscaler",
    "StatefulSet",
    "Job",
    "CronJob",
    "IngressClass",
    "Ingress",
    "APIService",
];

/// Objects that are read during a render add to its memory, so those of a longer output wait for its end.
const READ_ONCE_BYTES: u64 = 4 << 20;

const HOOK_ANNOTATION: &str = "helm.sh/hook";

/// A hook that names any other event is dropped.
const HOOK_EVENTS: &[&str] = &[
    "pre-install",
    "post-install",
    "pre-delete",
    "post-delete",
    "pre-upgrade",
    "post-upgrade",
    "pre-rollback",
    "post-rollback",
    "test",
    "test-success",
];

/// One object of a render.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    /// The file that it came from, as `# Source:` names it.
    pub source: String,
    /// A map.
    pub object: Json,
}

impl Manifest {
    /// Whether Helm creates the object in an install or an upgrade. Other hooks are for tests and the like.
    pub fn is_installed(&self) -> bool {
        self.is_plain_or(|event| event.ends_with("-install") || event.ends_with("-upgrade"))
    }

    /// Whether only `helm test` creates the object.
    pub fn is_test(&self) -> bool {
        !self.is_plain_or(|event| !event.starts_with("test"))
    }

    /// Whether it is no hook, or one with such an event.
    fn is_plain_or(&self, is_meant: fn(&str) -> bool) -> bool {
        let events = self.object["metadata"]["annotations"][HOOK_ANNOTATION].as_str();
        events.is_none_or(|all| all.split(',').any(|it| is_meant(&it.trim().to_lowercase())))
    }
}

/// The result of a render. It prints as the output of `helm template`.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Rendered {
    /// CRDs first.
    resources: Vec<Document>,
    crd_count: usize,
    hooks: Vec<Document>,
    /// What aliases have added to the documents that are parsed.
    copied: u64,
}

#[derive(Clone, PartialEq, Eq)]
struct Document {
    source: Arc<str>,
    text: String,
    /// Its content, if sorting has read all of that already.
    parsed: Option<Json>,
}

/// What a render is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Text,
    Objects,
}

impl Rendered {
    /// The CRDs, resources and hooks, in that order. A `List` gives its items.
    pub fn into_objects(self, limits: &Limits) -> Result<Vec<Manifest>, Error> {
        let mut manifests = Vec::new();
        let mut reader = yaml::BatchParser::resume(limits, self.copied);
        let resources = self.crd_count..self.resources.len();
        for (index, document) in self.resources.into_iter().chain(self.hooks).enumerate() {
            let (source, text) = (&document.source, &document.text);
            // Helm adds a newline to each resource, and to another document that has none. A block scalar keeps it.
            let is_resource = resources.contains(&index);
            let ending = if text.ends_with('\n') && !is_resource {
                ""
            } else {
                "\n"
            };
            let documents = match document.parsed {
                Some(parsed) => vec![parsed],
                None => (reader.parse_all(&[text, ending].concat()))
                    .map_err(|error| invalid(source, error))?,
            };
            add_objects(source, documents, &mut manifests)?;
        }
        Ok(manifests)
    }
}

/// The objects of YAML texts, each of which comes with its source.
pub fn read_objects<'a>(
    texts: impl IntoIterator<Item = (&'a str, &'a str)>,
    limits: &Limits,
) -> Result<Vec<Manifest>, Error> {
    let (mut manifests, mut reader) = (Vec::new(), yaml::BatchParser::resume(limits, 0));
    for (source, text) in texts {
        let documents = reader.parse_all(text);
        let documents = documents.map_err(|error| invalid(source, error))?;
        add_objects(source, documents, &mut manifests)?;
    }
    Ok(manifests)
}

fn add_objects(
    source: &str,
    mut pending: Vec<Json>,
    manifests: &mut Vec<Manifest>,
) -> Result<(), Error> {
    pending.retain(|document| !document.is_null());
    pending.reverse();
    while let Some(mut object) = pending.pop() {
        if !object.is_object() {
            return Err(invalid(source, "an object must be a map"));
        }
        match take_items(&mut object) {
            Some(items) => pending.extend(items.into_iter().rev()),
            None => manifests.push(Manifest {
                source: source.to_string(),
                object,
            }),
        }
    }
    Ok(())
}

/// A custom kind may be called `AllowList` and have `items`, but unlike a list it has a name.
fn take_items(object: &mut Json) -> Option<Vec<Json>> {
    let kind = object["kind"].as_str()?;
    let is_generic = kind == "List";
    let is_typed = kind.ends_with("List") && object["metadata"]["name"].is_null();
    match object.get_mut("items") {
        Some(Json::Array(items)) if is_generic || is_typed => Some(std::mem::take(items)),
        Some(Json::Null) if is_generic || is_typed => Some(Vec::new()),
        None if is_generic => Some(Vec::new()),
        _ => None,
    }
}

impl fmt::Display for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Helm trims the resources as one text, and ends it with a newline even if it is empty.
        match self.resources.split_last() {
            Some((last, others)) => {
                others
                    .iter()
                    .try_for_each(|document| writeln!(f, "{document}"))?;
                writeln!(f, "{}", last.to_string().trim_end())?;
            }
            None => writeln!(f)?,
        }
        self.hooks
            .iter()
            .try_for_each(|document| writeln!(f, "{document}"))
    }
}

/// The text may hold Secrets.
impl fmt::Debug for Rendered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let documents = self.resources.iter().chain(&self.hooks);
        f.debug_list()
            .entries(documents.map(|document| &document.source))
            .finish()
    }
}

impl fmt::Display for Document {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "---\n# Source: {}\n{}", self.source, self.text)
    }
}

/// Collects the documents of a render.
pub(super) struct Sorter<'a> {
    limits: &'a Limits,
    helm: Helm,
    wanted: Wanted,
    reader: yaml::BatchParser<'a>,
    whole_reader: yaml::BatchParser<'a>,
    crds: Vec<Document>,
    printed: Vec<(Head, Document)>,
    /// The size of the output so far, with its `# Source:` lines.
    bytes: u64,
}

/// What decides a document's place.
struct Head {
    rank: usize,
    kind: String,
    hook_events: Option<String>,
}

impl<'a> Sorter<'a> {
    pub fn new(limits: &'a Limits, helm: Helm, wanted: Wanted) -> Self {
        let reader = yaml::BatchParser::new(limits);
        Self {
            limits,
            helm,
            wanted,
            reader,
            whole_reader: yaml::BatchParser::new(limits),
            crds: Vec::new(),
            printed: Vec::new(),
            bytes: 0,
        }
    }

    /// Adds a file of `crds/`, which is printed as it is.
    pub fn add_crds(&mut self, source: String, content: &[u8]) -> Result<(), Error> {
        let source = Arc::from(source);
        let text = yaml::decode(content).map_err(|error| invalid(&source, error))?;
        let document = self.document(&source, &text)?;
        self.crds.push(document);
        Ok(())
    }

    /// Adds what one template printed.
    pub fn add_output(&mut self, source: &str, output: &[u8]) -> Result<(), Error> {
        let output = str::from_utf8(output).map_err(|_| invalid(source, "it is not UTF-8"))?;
        let source = Arc::from(source);
        for text in split(output, self.helm) {
            let mut document = self.document(&source, text)?;
            document.parsed = self.parse_whole(text);
            let head = if let Some(whole) = &document.parsed {
                Head::read(whole, self.helm)
            } else {
                let outline = self.reader.parse_outline(text, Head::reads);
                Head::read(
                    &outline.map_err(|error| invalid(&source, error))?,
                    self.helm,
                )
            };
            let head = head.map_err(|error| invalid(&source, error))?;
            if head.hook_events.as_deref().is_none_or(are_known_events) {
                self.printed.push((head, document));
            }
        }
        Ok(())
    }

    /// Spares the objects a second reading. How a text that has its newline ends depends on its place.
    fn parse_whole(&mut self, text: &str) -> Option<Json> {
        if self.wanted == Wanted::Text || self.bytes > READ_ONCE_BYTES || text.ends_with('\n') {
            return None;
        }
        let copied = self.whole_reader.copied();
        match self.whole_reader.parse_all(&[text, "\n"].concat()) {
            Ok(mut documents) if documents.len() <= 1 => Some(documents.pop().unwrap_or_default()),
            // The text is charged when it is read again. So this attempt is free, and there must be no other.
            _ => {
                self.whole_reader = yaml::BatchParser::resume(self.limits, copied);
                self.wanted = Wanted::Text;
                None
            }
        }
    }

    fn document(&mut self, source: &Arc<str>, text: &str) -> Result<Document, Error> {
        self.bytes += ("---\n# Source: \n\n".len() + source.len() + text.len()) as u64;
        if self.bytes > self.limits.render_output_bytes {
            return Err(Exceeded::RenderOutput(self.limits.render_output_bytes)
                .outgrown()
                .into());
        }
        Ok(Document {
            source: Arc::clone(source),
            text: text.to_owned(),
            parsed: None,
        })
    }

    /// Orders by kind, then by file, then by place in the file.
    pub fn finish(mut self) -> Rendered {
        fn key((head, document): &(Head, Document)) -> (usize, &str, &str) {
            (head.rank, &head.kind, &document.source)
        }
        self.printed.sort_by(|a, b| key(a).cmp(&key(b)));
        let mut rendered = Rendered {
            crd_count: self.crds.len(),
            resources: self.crds,
            hooks: Vec::new(),
            copied: self.whole_reader.copied(),
        };
        for (head, document) in self.printed {
            match head.hook_events {
                Some(_) => rendered.hooks.push(document),
                None => rendered.resources.push(document),
            }
        }
        rendered
    }
}

impl Head {
    fn reads(key: &str) -> bool {
        ["apiVersion", "kind", "metadata"]
            .iter()
            .any(|name| key.eq_ignore_ascii_case(name))
    }

    /// Helm refuses a document in which any of these fields has a wrong type.
    fn read(outline: &Json, helm: Helm) -> Read<Self> {
        field(outline, "apiVersion", fields::string)?;
        let kind = field(outline, "kind", fields::string)?;
        let mut annotations = field(outline, "metadata", |metadata| {
            field(metadata, "name", fields::string)?;
            field(metadata, "annotations", fields::string_map)
        })?;
        let rank = INSTALL_ORDER
            .iter()
            .chain(helm.traits().further_kinds)
            .position(|known| *known == kind);
        Ok(Self {
            rank: rank.unwrap_or(usize::MAX),
            kind,
            hook_events: annotations.remove(HOOK_ANNOTATION),
        })
    }
}

fn are_known_events(events: &str) -> bool {
    let is_known = |event: &str| HOOK_EVENTS.contains(&&*event.trim().to_lowercase());
    events.split(',').all(is_known)
}

/// Helm splits at every line that starts with `---`, whatever YAML would say. The white space
/// after a separator belongs to it, so a second separator right behind one is text.
fn split(output: &str, helm: Helm) -> impl Iterator<Item = &str> {
    fn skip_space(text: &str) -> &str {
        text.trim_ascii_start()
    }
    let keeps_space = helm.traits().keeps_trailing_space;
    let output = if keeps_space {
        output.trim_start()
    } else {
        output.trim()
    };
    let mut rest = output.strip_prefix("---").map_or(output, skip_space);
    std::iter::from_fn(move || {
        let end = memchr::memmem::find(rest.as_bytes(), b"\n---").unwrap_or(rest.len());
        let (document, tail) = rest.split_at(end);
        rest = tail.strip_prefix("\n---").map_or(tail, skip_space);
        (!document.is_empty()).then(|| match tail {
            _ if !keeps_space => document.trim(),
            "" => document.trim_start(),
            _ => document.trim_ascii_end().trim_start(),
        })
    })
    .filter(move |document| !keeps_space || !document.is_empty())
}

fn invalid(source: &str, cause: impl fmt::Display) -> Error {
    Error::Output {
        origin: source.to_owned(),
        cause: format!("gives an invalid manifest: {cause}"),
    }
}
