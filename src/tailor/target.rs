//! Which objects a patch is for.

use std::collections::BTreeMap;

use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::api::PatchTarget;
use crate::label_selector::LabelSelector;
use crate::release::BUILTIN;

const MAX_PATTERN_BYTES: usize = 256 << 10;

pub struct Target {
    /// For the group, the version, the kind, the name and the namespace.
    patterns: [Pattern; 5],
    /// For `labels` and `annotations`.
    selectors: Vec<(&'static str, LabelSelector)>,
}

enum Pattern {
    Any,
    /// Plain text. Nearly all patterns are, and compiling a regex would cost more than the patch.
    Literal(String),
    Whole(Regex),
}

impl Pattern {
    fn parse(field: &str, text: Option<&String>) -> Result<Self, String> {
        match text.filter(|it| !it.is_empty()) {
            None => Ok(Self::Any),
            Some(text)
                if text
                    .bytes()
                    .all(|it| it.is_ascii_alphanumeric() || it == b'-') =>
            {
                Ok(Self::Literal(text.clone()))
            }
            Some(text) => {
                let built = RegexBuilder::new(&format!("^(?:{text})$"))
                    .size_limit(MAX_PATTERN_BYTES)
                    .build();
                (built.map(Self::Whole)).map_err(|_| {
                    format!("target.{field} {text:?} is no regular expression, or too large a one")
                })
            }
        }
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Literal(literal) => literal == text,
            Self::Whole(regex) => regex.is_match(text),
        }
    }
}

impl Target {
    pub fn parse(spec: &PatchTarget) -> Result<Self, String> {
        let selectors = [
            ("labels", "labelSelector", &spec.label_selector),
            (
                "annotations",
                "annotationSelector",
                &spec.annotation_selector,
            ),
        ];
        let selectors = selectors.into_iter().filter_map(|(part, field, text)| {
            let parsed = text
                .as_ref()?
                .parse()
                .map_err(|why| format!("target.{field}: {why}"));
            Some(parsed.map(|it| (part, it)))
        });
        Ok(Self {
            selectors: selectors.collect::<Result<_, _>>()?,
            patterns: [
                Pattern::parse("group", spec.group.as_ref())?,
                Pattern::parse("version", spec.version.as_ref())?,
                Pattern::parse("kind", spec.kind.as_ref())?,
                Pattern::parse("name", spec.name.as_ref())?,
                Pattern::parse("namespace", spec.namespace.as_ref())?,
            ],
        })
    }

    /// Targets the object that a strategic merge patch names. A patch without a namespace matches
    /// that name in any namespace.
    pub fn named_by(patch: &Json) -> Result<Self, String> {
        let [group, version, kind, name, namespace] = identity(patch, "");
        if [version, kind, name].contains(&"") {
            return Err(
                "without a target, the patch needs apiVersion, kind and metadata.name".into(),
            );
        }
        let literal = |text: &str| Pattern::Literal(text.into());
        let namespace = if namespace.is_empty() {
            Pattern::Any
        } else {
            literal(namespace)
        };
        Ok(Self {
            patterns: [
                literal(group),
                literal(version),
                literal(kind),
                literal(name),
                namespace,
            ],
            selectors: Vec::new(),
        })
    }

    /// `namespace` is that of the object's chart.
    pub fn matches(&self, object: &Json, namespace: &str) -> bool {
        let [api_version, kind] =
            ["apiVersion", "kind"].map(|it| object[it].as_str().unwrap_or_default());
        let has_none = || {
            BUILTIN
                .of_kind(api_version, kind)
                .is_some_and(|it| it["clusterScoped"] == true)
        };
        let [.., wanted] = &self.patterns;
        let namespace = if matches!(wanted, Pattern::Any) || has_none() {
            ""
        } else {
            namespace
        };
        let selects = |(part, selector): &(&str, LabelSelector)| {
            selector.matches(&BTreeMap::deserialize(&object["metadata"][part]).unwrap_or_default())
        };
        (self.patterns.iter().zip(identity(object, namespace)))
            .all(|(pattern, text)| pattern.matches(text))
            && self.selectors.iter().all(selects)
    }
}

fn identity<'a>(object: &'a Json, namespace: &'a str) -> [&'a str; 5] {
    let text = |value: &'a Json| value.as_str().unwrap_or_default();
    let (api_version, metadata) = (text(&object["apiVersion"]), &object["metadata"]);
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let own = Some(text(&metadata["namespace"])).filter(|it| !it.is_empty());
    [
        group,
        version,
        text(&object["kind"]),
        text(&metadata["name"]),
        own.unwrap_or(namespace),
    ]
}
