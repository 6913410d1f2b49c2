//! Which objects of a chart that waits for its upgrade may be written.
//!
//! Such a chart is rendered from a Cluster that has changed for the new class, so nothing new may be
//! applied. But the wait can outlast a certificate.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use super::generated::pem;
use super::workload::{Workload, unreachable};
use crate::cluster::{Desired, Inventory, LiveObjects};
use crate::problem::Problem;

/// The objects that are rendered as they were applied, or differ from the live ones only in keys
/// and certificates.
pub async fn applied_or_renewed(
    mut objects: Vec<Desired>,
    inventory: &Inventory,
    workload: &Workload,
) -> Result<Vec<Desired>, Problem> {
    let changed = objects.iter().filter(|it| {
        inventory.contains(&it.id) && !inventory.is_current(it) && !pem::texts(&it.body).is_empty()
    });
    let (changed, mut live): (Vec<_>, _) = (changed.collect(), LiveObjects::default());
    (live.read(&workload.connection, changed).await).map_err(unreachable)?;
    objects.retain(|it| {
        inventory.is_current(it) || (live.get(&it.id)).is_some_and(|live| is_alike(&it.body, live))
    });
    Ok(objects)
}

/// Whether the live object has every rendered value, but for those that hold PEM in both.
fn is_alike(rendered: &Json, live: &Json) -> bool {
    match rendered {
        Json::Null => true,
        Json::Object(fields) => fields.iter().all(|(key, value)| {
            if key == "stringData" {
                has_strings(&live["data"], value)
            } else {
                is_alike(value, &live[key])
            }
        }),
        Json::Array(items) => {
            items.len() == live.as_array().map_or(0, Vec::len)
                && (items.iter().enumerate()).all(|(index, item)| is_alike(item, &live[index]))
        }
        // The server leaves out what is empty, zero or false.
        _ if live.is_null() => *rendered == "" || *rendered == 0 || *rendered == false,
        _ => rendered == live || (pem::text(rendered).is_some() && pem::text(live).is_some()),
    }
}

/// The server stores a Secret's `stringData` as `data`, in base64.
fn has_strings(data: &Json, strings: &Json) -> bool {
    let mut strings = strings.as_object().into_iter().flatten();
    strings.all(|(key, text)| {
        let encoded = BASE64_STANDARD.encode(text.as_str().unwrap_or_default());
        is_alike(&encoded.into(), &data[key])
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_keys_and_certificates_may_differ() {
        let [old, new] = ["old", "new"].map(|it| format!("-----BEGIN {}", it.repeat(40)));
        let data = json!({"crt": BASE64_STANDARD.encode(&old), "user": "bWU="});
        let live = json!({"data": data, "hooks": [{"caBundle": old, "port": 443}], "uid": "1"});
        for (rendered, expected) in [
            (json!({"stringData": {"crt": new, "user": "me"}}), true),
            (json!({"stringData": {"crt": new, "user": "you"}}), false),
            (json!({"stringData": {"other": new}}), false),
            (json!({"hooks": [{"caBundle": new, "on": false}]}), true),
            (json!({"hooks": [{"caBundle": new, "port": 80}]}), false),
            (json!({"hooks": []}), false),
        ] {
            assert_eq!(is_alike(&rendered, &live), expected, "{rendered}");
        }
    }
}
