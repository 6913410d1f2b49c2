//! Holding an object to its CRD without an API server.

use kube::Resource;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::embedded::schema_of_kind;
use crate::api::unknown_keys::Form;
use crate::text::enumerate;

/// The object without its status, or why the API server would refuse it. Rules in CEL are not checked.
pub fn validate_object<K: Resource<DynamicType = ()> + DeserializeOwned>(
    mut object: Json,
) -> Result<K, String> {
    if !object["metadata"]["name"].is_string() {
        return Err("metadata.name is missing".into());
    }
    let kind = K::kind(&());
    let (mut schema, mut unknown) = (schema_of_kind(&kind), Vec::new());
    for part in ["apiVersion", "kind", "metadata", "status"] {
        schema["properties"][part] = true.into();
    }
    tidy(&mut object, &schema, "", &mut unknown);
    // A misspelt field would be taken for its default.
    if !unknown.is_empty() {
        let advice = unknown.iter().find_map(|it| it.advice);
        let advice = advice.map(|it| format!("; {it}")).unwrap_or_default();
        let paths = enumerate(unknown.iter().map(|it| &it.path), ", ");
        return Err(format!("a {kind} has no field {paths}{advice}"));
    }
    let validator = jsonschema::validator_for(&schema).map_err(|error| error.to_string())?;
    if let Err(error) = validator.validate(&object) {
        let place = error.instance_path().to_string().replace('/', ".");
        return Err(format!(
            "{}: {}",
            place.trim_start_matches('.'),
            error.masked()
        ));
    }
    object["status"] = Json::Null;
    serde_path_to_error::deserialize(object).map_err(|error| error.to_string())
}

struct UnknownField {
    path: String,
    /// How the part that has it is written.
    advice: Option<&'static str>,
}

/// Drops the nulls that the server would, and collects the fields that the schema lacks.
fn tidy(value: &mut Json, schema: &Json, path: &str, unknown: &mut Vec<UnknownField>) {
    match value {
        Json::Array(items) if schema["items"].is_object() => {
            for (index, item) in items.iter_mut().enumerate() {
                tidy(item, &schema["items"], &format!("{path}[{index}]"), unknown);
            }
        }
        Json::Object(fields)
            if schema["properties"].is_object() || schema["additionalProperties"].is_object() =>
        {
            let holder = path.rsplit('.').next().and_then(|it| it.split('[').next());
            let advice = holder.and_then(Form::advice_for);
            for (name, field) in fields.iter_mut() {
                let path = if path.is_empty() {
                    name.clone()
                } else {
                    format!("{path}.{name}")
                };
                match (schema["properties"].get(name)).or(schema.get("additionalProperties")) {
                    Some(schema) => tidy(field, schema, &path, unknown),
                    None => unknown.push(UnknownField { path, advice }),
                }
            }
            fields.retain(|_, field| !field.is_null());
        }
        _ => {}
    }
}
