//! A variable of a ClusterClass, and the values that Cluster API takes for it.

use std::net::IpAddr;

use serde_json::{Map, Value as Json, json};

use crate::text::enumerate;

/// One entry of `spec.variables`, or a field inside one.
#[derive(Clone)]
pub struct Variable<'a> {
    /// For a field, its dotted path.
    pub name: String,
    /// Whether it needs a value, which may be its default.
    pub is_required: bool,
    /// Its `openAPIV3Schema`, or the part of that for the field.
    pub schema: &'a Json,
}

impl<'a> Variable<'a> {
    /// The variables that the ClusterClass defines itself.
    pub fn all(class: &'a Json) -> Vec<Self> {
        let variables = class["spec"]["variables"].as_array().into_iter().flatten();
        let variables = variables.map(|it| Self {
            name: it["name"].as_str().unwrap_or_default().into(),
            is_required: it["required"] == true,
            schema: &it["schema"]["openAPIV3Schema"],
        });
        variables.collect()
    }

    /// The fields of an object, or of the objects in a list.
    pub fn fields(&self) -> Vec<Self> {
        let (schema, index) = self
            .schema
            .get("items")
            .map_or((self.schema, ""), |it| (it, "[0]"));
        let field = |(name, field): (&String, _)| Self {
            name: format!("{}{index}.{name}", self.name),
            is_required: requires(schema, name),
            schema: field,
        };
        properties(schema).map(field).collect()
    }

    /// As in `string` or `[]integer`.
    pub fn type_name(&self) -> String {
        let mut name = String::new();
        let mut schema = self.schema;
        while let Some(items) = schema.get("items") {
            name += "[]";
            schema = items;
        }
        name + schema["type"].as_str().unwrap_or("any")
    }

    /// Converts each string in the value to the type in its schema, if it parses as that type.
    pub fn give_types(&self, value: &mut Json) {
        walk(value, self.schema, &self.name, &mut |value, schema, _| {
            let may_be_number = schema["x-kubernetes-int-or-string"] == true;
            let typed = value
                .as_str()
                .and_then(|it| serde_json::from_str::<Json>(it).ok());
            let fits = |typed: &Json| match schema["type"].as_str() {
                Some("integer" | "number") => typed.is_number(),
                Some("boolean") => typed.is_boolean(),
                _ => may_be_number && typed.is_i64(),
            };
            if let Some(typed) = typed.filter(fits) {
                *value = typed;
            }
        });
    }

    /// Checks the value, or its absence, as Cluster API would. CEL rules are not checked.
    pub fn check(&self, value: Option<&Json>) -> Result<(), String> {
        let Some(mut value) = value.cloned() else {
            let is_missing = self.is_required && self.schema.get("default").is_none();
            return if is_missing {
                Err(format!("the variable {} is required", self.name))
            } else {
                Ok(())
            };
        };
        let mut faults = Vec::new();
        walk(
            &mut value,
            self.schema,
            &self.name,
            &mut |value, schema, path| {
                let Some(fields) = value.as_object_mut() else {
                    return;
                };
                let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true
                    || schema.get("additionalProperties").is_some();
                if let Some(name) = fields.keys().find(|it| {
                    !is_open && schema["type"] == "object" && schema["properties"].get(it).is_none()
                }) {
                    let known = enumerate(properties(schema).map(|(name, _)| name), ", ");
                    faults.push(format!(
                        "the variable {path} has no field {name:?}; its fields: {known}"
                    ));
                }
                for (name, default) in
                    properties(schema).filter_map(|(name, it)| Some((name, it.get("default")?)))
                {
                    fields.entry(name).or_insert_with(|| default.clone());
                }
            },
        );
        // OpenAPI 3.0 spells its bounds as this draft does.
        let validator = (["uuid", "uuid3", "uuid4", "uuid5"].into_iter())
            .fold(
                jsonschema::draft4::options().with_format("cidr", is_cidr),
                |options, name| {
                    options.with_format(name, move |it| is_uuid(it, &name["uuid".len()..]))
                },
            )
            .build(self.schema)
            .map_err(|error| {
                format!(
                    "the schema of the variable {} is invalid: {error}",
                    self.name
                )
            })?;
        faults.extend(validator.validate(&value).err().map(|error| {
            let field = error.instance_path().to_string().replace('/', ".");
            format!("the variable {}{field}: {error}", self.name)
        }));
        faults.into_iter().next().map_or(Ok(()), Err)
    }

    /// The author's example, or else a value of the right shape.
    pub fn example(&self) -> Json {
        example(self.schema)
    }
}

/// Whether it is a range of addresses, such as `10.0.0.0/16`.
pub fn is_cidr(text: &str) -> bool {
    let parts = (text.split_once('/'))
        .and_then(|(address, bits)| address.parse::<IpAddr>().ok().zip(bits.parse::<u8>().ok()));
    parts.is_some_and(|(address, bits)| bits <= if address.is_ipv4() { 32 } else { 128 })
}

/// As in Kubernetes, its dashes may be left out. An empty `version` stands for any.
fn is_uuid(text: &str, version: &str) -> bool {
    let digits = text.replace('-', "");
    digits.len() == 32
        && digits.bytes().all(|it| it.is_ascii_hexdigit())
        && digits[12..].starts_with(version)
}

fn properties(schema: &Json) -> impl Iterator<Item = (&String, &Json)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn requires(schema: &Json, field: &str) -> bool {
    (schema["required"].as_array().into_iter().flatten()).any(|it| it == field)
}

/// Visits the value and then all inside it, each with its schema and path.
fn walk(
    value: &mut Json,
    schema: &Json,
    path: &str,
    visit: &mut dyn FnMut(&mut Json, &Json, &str),
) {
    visit(value, schema, path);
    match value {
        Json::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                walk(item, &schema["items"], &format!("{path}[{index}]"), visit);
            }
        }
        Json::Object(fields) => {
            for (name, field) in fields {
                let schema = schema["properties"]
                    .get(name)
                    .unwrap_or(&schema["additionalProperties"]);
                walk(field, schema, &format!("{path}.{name}"), visit);
            }
        }
        _ => {}
    }
}

fn example(schema: &Json) -> Json {
    let given = [&schema["example"], &schema["default"], &schema["enum"][0]];
    if let Some(given) = given.into_iter().find(|it| !it.is_null()) {
        return given.clone();
    }
    match schema["type"].as_str() {
        Some("object") => {
            let needed = properties(schema).filter(|(name, _)| requires(schema, name));
            needed
                .map(|(name, it)| (name.clone(), example(it)))
                .collect::<Map<_, _>>()
                .into()
        }
        Some("array") => json!([example(&schema["items"])]),
        Some("integer" | "number") => schema.get("minimum").cloned().unwrap_or(1.into()),
        Some("boolean") => true.into(),
        _ => "text".into(),
    }
}
