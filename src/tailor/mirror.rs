//! Pointing containers at other registries.

use serde_json::Value as Json;

use super::image::{Image, for_each_pulled, full_name, host_name, is_host, mentioned};
use crate::api::ImageMirror;

/// Each `from` in full, with its `to`.
pub struct Mirrors<'a>(Vec<(String, &'a str)>);

impl<'a> Mirrors<'a> {
    pub fn new(specs: &'a [ImageMirror]) -> Self {
        let full = |from: &str| match from.split_once('/') {
            None if is_host(from) => vec![host_name(from)],
            // `docker.io/bitnami` is a folder, and `docker.io/nginx` an image of `library`.
            Some((host, path)) if is_host(host) => {
                vec![format!("{}/{path}", host_name(host)), full_name(from)]
            }
            _ => vec![format!("docker.io/{from}"), full_name(from)],
        };
        let each = specs.iter().flat_map(|it| {
            let to = it.to.trim_end_matches('/');
            full(it.from.trim_end_matches('/'))
                .into_iter()
                .map(move |from| (from, to))
        });
        Self(each.collect())
    }

    /// The image's name at its mirror, or None if no mirror matches. Of equally long matches, the
    /// later wins.
    fn mirrored(&self, image: &Image) -> Option<Image> {
        let matches = self.0.iter().filter_map(|(from, to)| {
            let rest = image.repository.strip_prefix(from)?;
            (rest.is_empty() || rest.starts_with('/')).then_some((from.len(), to, rest))
        });
        let (_, to, rest) = matches.max_by_key(|(length, ..)| *length)?;
        Some(Image {
            repository: format!("{to}{rest}"),
            ..image.clone()
        })
    }

    /// Rewrites the object's images. Returns a warning for each image that matches a mirror and is
    /// not rewritten.
    pub fn apply(&self, object: &mut Json) -> Vec<String> {
        for_each_pulled(object, |text| {
            if let Some(mirrored) = Image::parse(text).and_then(|it| self.mirrored(&it)) {
                *text = mirrored.to_string();
            }
        });
        let [kind, name] = [&object["kind"], &object["metadata"]["name"]]
            .map(|it| it.as_str().unwrap_or_default());
        let is_at_a_mirror = |image: &Image| {
            (self.0.iter()).any(|(_, to)| {
                image
                    .repository
                    .strip_prefix(to)
                    .is_some_and(|it| it.starts_with('/'))
            })
        };
        let left = mentioned(object)
            .into_iter()
            .filter(|it| self.mirrored(it).is_some() && !is_at_a_mirror(it));
        left.map(|image| format!("{kind} {name} names {image} where no image mirror reaches; set it with a value or a patch"))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_longest_match_of_whole_parts_counts_and_keeps_tag_and_digest() {
        let specs = [
            ("quay.io", "m.org/old"),
            ("quay.io/a", "m.org/a/"),
            ("quay.io/", "m.org/quay"),
            ("nginx", "m.org/web"),
            ("docker.io/bitnami", "m.org/b"),
        ];
        let specs = specs
            .map(|(from, to)| serde_json::from_value(json!({"from": from, "to": to})).unwrap());
        for (image, expected) in [
            ("quay.io/a/b:1@sha256:ab", "m.org/a/b:1@sha256:ab"),
            ("quay.io/ab/c", "m.org/quay/ab/c"),
            ("quay.io.example.org/a", "quay.io.example.org/a"),
            ("docker.io/library/nginx:1", "m.org/web:1"),
            ("nginx-unprivileged", "nginx-unprivileged"),
            ("bitnami/redis", "m.org/b/redis"),
        ] {
            let pods = json!({"template": {"spec": {"initContainers": [{"image": image}]}}});
            let mut object = json!({"apiVersion": "batch/v1", "kind": "CronJob", "spec": {"jobTemplate": {"spec": pods}}});
            assert_eq!(Mirrors::new(&specs).apply(&mut object), [""; 0]);
            assert_eq!(
                object["spec"]["jobTemplate"]["spec"]["template"]["spec"]["initContainers"][0]["image"],
                expected
            );
        }
    }
}
