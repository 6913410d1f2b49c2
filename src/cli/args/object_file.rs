//! One of our resources that is still a file. It is held to its CRD, as the API server would hold it.

use std::path::Path;

use kube::Resource;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::api::{Form, schema_of_kind};
use crate::cli::Failure;
use crate::helm::yaml;
use crate::limits::Limits;
use crate::release::{Fault, disk};
use crate::text::enumerate;

/// More than an API server takes for one object.
const MAX_BYTES: u64 = 4 << 20;

/// The one object of the kind among those in the file. `-` is standard input.
pub fn read<K: Resource<DynamicType = ()> + DeserializeOwned>(
    path: &Path,
    limits: &Limits,
) -> Result<K, Failure> {
    let (file, kind) = (path.to_string_lossy(), K::kind(&()));
    let bytes = match &*file {
        "-" => disk::read_stream(path, std::io::stdin(), limits)?,
        _ => disk::read_file(path, limits)?,
    };
    let fault = |message: String| Fault::new(&*file, message);
    if bytes.len() as u64 > MAX_BYTES {
        return Err(fault(format!("is larger than {} MiB", MAX_BYTES >> 20)).into());
    }
    let text = yaml::decode(&bytes).map_err(|error| Fault::of_yaml(&file, "", &error))?;
    let mut objects =
        yaml::parse_all(&text, limits).map_err(|error| Fault::of_yaml(&file, &text, &error))?;
    objects.retain(|object| object["kind"] == *kind);
    let count = objects.len();
    let [mut object] = <[Json; 1]>::try_from(objects)
        .map_err(|_| fault(format!("must hold one {kind}, and has {count}")))?;
    if !object["metadata"]["name"].is_string() {
        return Err(fault("metadata.name is missing".into()).into());
    }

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
        return Err(fault(format!("a {kind} has no field {paths}{advice}")).into());
    }
    let validator = jsonschema::validator_for(&schema).map_err(|error| error.to_string())?;
    if let Err(error) = validator.validate(&object) {
        let place = error.instance_path().to_string().replace('/', ".");
        return Err(fault(format!(
            "{}: {}",
            place.trim_start_matches('.'),
            error.masked()
        ))
        .into());
    }
    object["status"] = Json::Null;
    serde_path_to_error::deserialize(object).map_err(|error| fault(error.to_string()).into())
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
