//! The names of images, and where objects have them.

use std::fmt;

use serde_json::Value as Json;

use crate::helm::Manifest;
use crate::release::BUILTIN;

const DOCKER_HUB: &str = "docker.io";
const CONTAINERS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

/// An image, under its full name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Image {
    /// `docker.io/library/nginx`, for `nginx`.
    pub repository: String,
    /// Its tag, if it is given.
    pub tag: Option<String>,
    /// Its digest, as `sha256:…`, if it is given.
    pub digest: Option<String>,
}

impl Image {
    /// None for what a container runtime would not take for an image.
    pub fn parse(text: &str) -> Option<Self> {
        let (rest, digest) = split_off(text, '@');
        let (name, tag) = match split_off(rest, ':') {
            (_, Some(port)) if port.contains('/') => (rest, None),
            parts => parts,
        };
        let repository = full_name(name);
        let (host, path) = repository.split_once('/')?;
        let consists_of = |text: &str, others: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && text
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let is_valid = consists_of(host, ".-:")
            && path
                .split('/')
                .all(|it| consists_of(it, "._-") && !it.contains(char::is_uppercase))
            && tag.is_none_or(|it| it.len() <= 128 && consists_of(it, "._-"))
            && digest.is_none_or(|it| it.contains(':') && consists_of(it, ":"));
        is_valid.then(|| Self {
            repository,
            tag: tag.map(Into::into),
            digest: digest.map(Into::into),
        })
    }

    /// Its registry, and its path there.
    pub fn host_and_path(&self) -> (&str, &str) {
        self.repository.split_once('/').unwrap_or_default()
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.repository)?;
        self.tag.iter().try_for_each(|tag| write!(f, ":{tag}"))?;
        (self.digest.iter()).try_for_each(|digest| write!(f, "@{digest}"))
    }
}

fn split_off(text: &str, separator: char) -> (&str, Option<&str>) {
    (text.rsplit_once(separator)).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

pub(super) fn is_host(part: &str) -> bool {
    part.contains(['.', ':']) || part == "localhost"
}

/// The name with the registry and the folder that Docker Hub's images leave out.
pub(super) fn full_name(name: &str) -> String {
    let (host, path) =
        (name.split_once('/').filter(|(first, _)| is_host(first))).unwrap_or((DOCKER_HUB, name));
    match host_name(host) {
        hub if hub == DOCKER_HUB && !path.contains('/') => format!("{hub}/library/{path}"),
        host => format!("{host}/{path}"),
    }
}

pub(super) fn host_name(host: &str) -> String {
    match &*host.to_ascii_lowercase() {
        "index.docker.io" | "registry-1.docker.io" => DOCKER_HUB.into(),
        host => host.into(),
    }
}

/// The JSON pointer to the object's pod spec.
fn pod_spec(object: &Json) -> Option<&'static str> {
    let api_version = object["apiVersion"].as_str()?;
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    match (group, object["kind"].as_str()?) {
        ("", "Pod") => Some("/spec"),
        ("", "PodTemplate") => Some("/template/spec"),
        ("batch", "CronJob") => Some("/spec/jobTemplate/spec/template/spec"),
        ("", "ReplicationController") | ("apps" | "batch", _) => Some("/spec/template/spec"),
        _ => None,
    }
}

/// Calls `visit` with each image that the kubelet pulls for the object's pods.
pub(super) fn for_each_pulled(object: &mut Json, mut visit: impl FnMut(&mut String)) {
    let Some(spec) = pod_spec(object).and_then(|it| object.pointer_mut(it)) else {
        return;
    };
    let places = CONTAINERS.map(|list| (list, "/image"));
    for (list, field) in places.into_iter().chain([("volumes", "/image/reference")]) {
        for item in spec
            .get_mut(list)
            .and_then(Json::as_array_mut)
            .into_iter()
            .flatten()
        {
            if let Some(Json::String(image)) = item.pointer_mut(field) {
                visit(image);
            }
        }
    }
}

/// The images that the object passes to a program: in arguments, in environment variables, or in a
/// custom resource.
pub(super) fn mentioned(object: &Json) -> Vec<Image> {
    let (mut pending, mut found) = (Vec::new(), Vec::new());
    if let Some(spec) = pod_spec(object).and_then(|it| object.pointer(it)) {
        let containers = CONTAINERS
            .iter()
            .filter_map(|list| spec[list].as_array())
            .flatten();
        pending.extend(
            containers.flat_map(|it| ["command", "args", "env"].map(|field| (field, &it[field]))),
        );
    } else {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|it| object[it].as_str().unwrap_or_default());
        let is_custom = api_version.contains('.')
            && kind != "CustomResourceDefinition"
            && BUILTIN.of_kind(api_version, kind).is_none();
        pending.extend(is_custom.then(|| ("spec", &object["spec"])));
    }
    while let Some((key, value)) = pending.pop() {
        match value {
            Json::Array(items) => pending.extend(items.iter().map(|it| (key, it))),
            Json::Object(fields) => pending.extend(fields.iter().map(|(key, it)| (&**key, it))),
            Json::String(text) if key == "image" => found
                .extend(Image::parse(text).filter(|it| it.tag.is_some() || it.digest.is_some())),
            Json::String(text) if text.contains('/') => {
                let words = text.split(|c: char| c.is_whitespace() || "=,\"'".contains(c));
                found.extend(words.filter_map(unmistakable));
            }
            _ => {}
        }
    }
    found
}

/// Parses an image only if it has a registry and a tag or digest. A shorter name could be a label,
/// a path or an address.
fn unmistakable(word: &str) -> Option<Image> {
    let has_registry = word
        .split_once('/')
        .is_some_and(|(first, _)| is_host(first));
    Image::parse(word).filter(|it| has_registry && (it.tag.is_some() || it.digest.is_some()))
}

/// Every image that the objects name, each once. Hooks that only test do not count.
pub fn images_of(objects: impl IntoIterator<Item = Manifest>) -> Vec<Image> {
    let mut images = Vec::new();
    for Manifest { mut object, .. } in objects.into_iter().filter(|it| !it.is_test()) {
        for_each_pulled(&mut object, |it| images.extend(Image::parse(it)));
        images.extend(mentioned(&object));
    }
    images.sort();
    images.dedup();
    images
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_name_is_completed_as_a_container_runtime_does() {
        for (text, expected) in [
            ("nginx", Some("docker.io/library/nginx")),
            ("bitnami/redis:7", Some("docker.io/bitnami/redis:7")),
            ("index.docker.io/nginx:1", Some("docker.io/library/nginx:1")),
            ("localhost/a", Some("localhost/a")),
            (
                "Host.org:5000/a/b:v1@sha256:ab",
                Some("host.org:5000/a/b:v1@sha256:ab"),
            ),
            ("host:5000/a", Some("host:5000/a")),
            ("https://host.org/a:b", None),
            ("quay.io/A", None),
            ("quay.io/a:", None),
            ("", None),
        ] {
            assert_eq!(
                Image::parse(text).map(|it| it.to_string()).as_deref(),
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn only_what_cannot_be_anything_else_counts_in_an_argument() {
        let args = [
            "--sidecar=quay.io/a/b:1",
            "--label=kubernetes.io/os",
            "unix:///run/a.sock",
            "--to=10.0.0.1:443/healthz",
        ];
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [{"image": "own", "args": args}]}});
        assert_eq!(mentioned(&pod), [Image::parse("quay.io/a/b:1").unwrap()]);
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(512))]

        #[test]
        fn what_is_printed_reads_back(text in "[aA./:@é_-]{0,10}(/[a.]{1,2}){0,2}(:[a1])?(@a:1)?") {
            if let Some(image) = Image::parse(&text) {
                prop_assert_eq!(Image::parse(&image.to_string()), Some(image));
            }
        }
    }
}
