//! The names and addresses that are a cluster's own, and placeholders for them.

use serde_json::Value as Json;

use crate::capi::items;

const NAME: &str = "<cluster>";
const ADDRESS: &str = "<address>";

const NAMES: [&str; 5] = [
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/uid",
    "/spec/controlPlaneRef/name",
    "/spec/infrastructureRef/name",
];
const ADDRESSES: [&str; 5] = [
    "/spec/controlPlaneEndpoint/host",
    "/spec/controlPlaneEndpoint/port",
    "/spec/clusterNetwork/serviceDomain",
    "/spec/clusterNetwork/pods/cidrBlocks",
    "/spec/clusterNetwork/services/cidrBlocks",
];
/// How the keys end under which a provider reports the networks and load balancers that it has made.
const PROVIDED: [&str; 5] = ["id", "ip", "cidr", "host", "name"];

/// Each with its placeholder, the longest first.
#[derive(Debug, Default)]
pub struct OwnNames(Vec<(String, &'static str)>);

impl OwnNames {
    /// Those of a Cluster, and of its infrastructure.
    pub fn of(cluster: &Json, infrastructure: Option<&Json>) -> Self {
        let mut own = Self::default();
        for (pointers, placeholder) in [(NAMES, NAME), (ADDRESSES, ADDRESS)] {
            for value in pointers.iter().filter_map(|it| cluster.pointer(it)) {
                (items(value).iter().chain([value])).for_each(|it| own.add(it, placeholder));
            }
        }
        infrastructure.inspect(|it| own.add_provided(&it["status"]));
        own.0.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        own
    }

    fn add(&mut self, value: &Json, placeholder: &'static str) {
        let text = match value {
            Json::String(text) => text.clone(),
            Json::Number(number) => number.to_string(),
            _ => return,
        };
        if !text.is_empty() && self.0.iter().all(|(known, _)| *known != text) {
            self.0.push((text, placeholder));
        }
    }

    fn add_provided(&mut self, status: &Json) {
        for item in items(status) {
            self.add_provided(item);
        }
        // A failure domain is shared with other clusters.
        let fields = status.as_object().into_iter().flatten();
        for (key, value) in fields.filter(|(key, _)| *key != "failureDomains") {
            let key = key.to_lowercase();
            if PROVIDED.iter().any(|it| key.ends_with(it)) {
                self.add(value, ADDRESS);
            }
            self.add_provided(value);
        }
    }

    /// The text with a placeholder for each own name that is not just a part of a word.
    pub fn mask(&self, text: &str) -> String {
        let is_word = |it: char| it.is_ascii_alphanumeric();
        let (mut masked, mut rest, mut is_in_word) =
            (String::with_capacity(text.len()), text, false);
        while let Some(next) = rest.chars().next() {
            let mut candidates = self.0.iter().filter(|_| !is_in_word);
            let found = candidates.find_map(|(own, placeholder)| {
                let after = rest.strip_prefix(own.as_str())?;
                (!after.starts_with(is_word)).then_some((placeholder, after))
            });
            if let Some((placeholder, after)) = found {
                masked.push_str(placeholder);
                rest = after;
            } else {
                masked.push(next);
                (rest, is_in_word) = (&rest[next.len_utf8()..], is_word(next));
            }
        }
        masked
    }
}
