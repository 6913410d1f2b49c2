//! Decides which objects may be written while a chart waits for its upgrade.
//!
//! The chart is rendered from a Cluster that has already changed for the new class, so nothing new
//! may be applied. But certificates must still be renewed, since one may expire during the wait.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Map, Value as Json, json};

use crate::addon::Workload;
use crate::addon::render::generated::{Generated, pem};
use crate::addon::workload::unreachable;
use crate::cluster::{Desired, Entry, FIELD_MANAGER, Inventory, LiveObjects};
use crate::helm::ParsedCertificate;
use crate::problem::Problem;

/// The objects that are rendered as they were applied, or differ from the live ones only in keys
/// and certificates that the chart has renewed.
pub async fn applied_or_renewed(
    mut objects: Vec<Desired>,
    generated: &Generated,
    inventory: &Inventory,
    workload: &Workload,
) -> Result<Vec<Desired>, Problem> {
    let changed = objects.iter().filter(|it| {
        inventory.contains(&it.id) && !inventory.is_current(it) && !pem::texts(&it.body).is_empty()
    });
    let (changed, mut live): (Vec<_>, _) = (changed.collect(), LiveObjects::default());
    (live.read(&workload.connection, changed).await).map_err(unreachable)?;
    let renewal = Renewal {
        own: generated.blocks(),
        now: Timestamp::now(),
    };
    objects.retain(|it| {
        let is_renewed = |live| {
            renewal.is_alike(&it.body, live)
                && has_fields(&it.body, &written_fields(inventory.get(&it.id), live))
        };
        inventory.is_current(it) || live.get(&it.id).is_some_and(is_renewed)
    });
    Ok(objects)
}

struct Renewal {
    /// The PEM blocks that the chart has generated or reads back.
    own: BTreeSet<String>,
    now: Timestamp,
}

impl Renewal {
    /// Whether the live object has every rendered value, but for renewed keys and certificates.
    fn is_alike(&self, rendered: &Json, live: &Json) -> bool {
        match rendered {
            Json::Null => true,
            Json::Object(fields) => (fields.iter()).all(|(key, it)| self.is_alike(it, &live[key])),
            Json::Array(items) => {
                items.len() == live.as_array().map_or(0, Vec::len)
                    && (items.iter().enumerate()).all(|(at, it)| self.is_alike(it, &live[at]))
            }
            // The server leaves out what is empty, zero or false.
            _ if live.is_null() => *rendered == "" || *rendered == 0 || *rendered == false,
            _ if rendered == live => true,
            _ => (pem::text(rendered).zip(pem::text(live)))
                .is_some_and(|(rendered, live)| self.is_renewed(&rendered, &live)),
        }
    }

    /// Whether the texts differ only in PEM blocks, the new blocks are the chart's own, and each
    /// removed block is replaced or has expired.
    fn is_renewed(&self, rendered: &str, live: &str) -> bool {
        let [(around, new), (around_old, old)] = [rendered, live].map(ParsedCertificate::split);
        // A key has no subject.
        let subject = |block: &str| ParsedCertificate::first_in(block).map(|it| it.subject);
        let own = new.iter().filter(|it| self.own.contains(*it));
        let successors: BTreeSet<_> = own.map(|it| subject(it)).collect();
        let may_go = |block: &String| {
            let parsed = ParsedCertificate::first_in(block);
            successors.contains(&parsed.as_ref().map(|it| it.subject))
                || parsed.is_some_and(|it| it.facts.not_after <= self.now)
        };
        around == around_old
            && (new.iter()).all(|it| old.contains(it) || self.own.contains(it))
            && (old.iter()).all(|it| new.contains(it) || may_go(it))
    }
}

/// The fields of our last write, as `FieldsV1`. Uses `managedFields` if the state has dropped them
/// to save space.
fn written_fields(entry: Option<&Entry>, live: &Json) -> Json {
    if let Some(fields) = entry.and_then(Entry::fields) {
        return json!(fields);
    }
    let mut managers = (live["metadata"]["managedFields"].as_array().into_iter()).flatten();
    let ours = managers.find(|it| it["manager"] == FIELD_MANAGER && it["operation"] == "Apply");
    ours.map_or(Json::Null, |it| it["fieldsV1"].clone())
}

/// Whether the render still sets all these fields. An apply would remove the others.
fn has_fields(rendered: &Json, fields: &Json) -> bool {
    let has_item = |key: &str, inner: &Json| {
        let key: Map<String, Json> = serde_json::from_str(key).unwrap_or_default();
        rendered.as_array().into_iter().flatten().any(|item| {
            // The server fills in a part of a key that has a default, such as a port's protocol.
            (key.iter()).all(|(name, value)| item[name].is_null() || item[name] == *value)
                && has_fields(item, inner)
        })
    };
    let mut members = fields.as_object().into_iter().flatten();
    members.all(|(member, inner)| match member.split_once(':') {
        Some(("f", name)) => rendered.get(name).is_some_and(|it| has_fields(it, inner)),
        Some(("k", key)) => has_item(key, inner),
        _ => true,
    })
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    fn certificate(name: &str) -> String {
        let mut request = rcgen::CertificateParams::default();
        (request.distinguished_name).push(rcgen::DnType::CommonName, name);
        let key = rcgen::KeyPair::generate().unwrap();
        request.self_signed(&key).unwrap().pem()
    }

    #[test]
    fn only_renewed_keys_and_certificates_may_differ() {
        let [old, new, given, other] = ["ca", "ca", "ca", "other"].map(certificate);
        let renewal = Renewal {
            own: [new.clone(), other.clone()].into(),
            now: Timestamp::now(),
        };
        let file = |ca: &str, pods: &str| {
            BASE64_STANDARD.encode(format!(
                "ca: |\n  {}\npods: {pods}",
                ca.replace('\n', "\n  ")
            ))
        };
        let live = json!({
            "file": file(&old, "10.1.0.0/16"),
            "hooks": [{"caBundle": old, "port": 443}],
            "trusted": format!("{given}{other}"),
        });
        for (rendered, expected) in [
            (json!({"file": file(&new, "10.1.0.0/16")}), true),
            (json!({"file": file(&new, "10.2.0.0/16")}), false),
            (json!({"file": file(&old, "10.2.0.0/16")}), false),
            (json!({"more": new}), false),
            (json!({"trusted": other}), false),
            (json!({"hooks": [{"caBundle": new, "on": false}]}), true),
            (
                json!({"hooks": [{"caBundle": format!("{new}{old}")}]}),
                true,
            ),
            (json!({"hooks": [{"caBundle": given}]}), false),
            (json!({"hooks": [{"caBundle": other}]}), false),
            (json!({"hooks": [{"caBundle": new, "port": 80}]}), false),
            (json!({"hooks": []}), false),
        ] {
            assert_eq!(renewal.is_alike(&rendered, &live), expected, "{rendered}");
        }
    }

    #[test]
    fn no_field_of_the_last_write_may_be_dropped() {
        let port = r#"k:{"port":1,"protocol":"TCP"}"#;
        let fields = json!({"f:data": {"f:a": {}}, "f:ports": {port: {".": {}, "f:name": {}}}});
        for (data, port, expected) in [
            (json!({"a": 1}), json!({"port": 1, "name": "a"}), true),
            (json!({}), json!({"port": 1, "name": "a"}), false),
            (json!({"a": 1}), json!({"port": 1}), false),
        ] {
            let rendered = json!({"data": data, "ports": [port]});
            assert_eq!(has_fields(&rendered, &fields), expected, "{rendered}");
        }
    }
}
