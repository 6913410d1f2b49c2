//! Keeps `schemas/` equal to the types that read the files.

use std::path::Path;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value as Json, json};

use super::stages::StagesFile;
use crate::release::Metadata;
use crate::release::author::draft::config::ConfigFile;

/// Draft 7 is the newest that the YAML language server of most editors supports in full.
fn schema_of<T: JsonSchema>() -> Json {
    let generator = SchemaSettings::draft07().into_generator();
    generator.into_root_schema_for::<T>().into()
}

#[test]
fn generated_schemas_are_current() {
    for (file, schema) in [
        ("metadata.schema.json", schema_of::<Metadata>()),
        ("csctl.schema.json", schema_of::<ConfigFile>()),
        ("clusteraddon.schema.json", schema_of::<StagesFile>()),
    ] {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("schemas")
            .join(file);
        let expected = format!("{schema:#}\n");
        if std::env::var("UPDATE_GENERATED").is_ok_and(|value| value == "1") {
            std::fs::write(&path, &expected).unwrap();
        }
        let current = std::fs::read_to_string(&path).is_ok_and(|found| found == expected);
        assert!(current, "schemas/{file} is stale; run `make generate`");
    }
}

#[test]
fn the_metadata_schema_demands_what_loading_demands() {
    let accepts =
        |versions| jsonschema::is_valid(&schema_of::<Metadata>(), &json!({"versions": versions}));
    let components = json!({"clusterAddon": "v0-sha.abc1234", "other": 1});
    let valid = json!({"clusterStack": "v1", "kubernetes": "1.32.5", "components": components});
    assert!(accepts(valid.clone()));
    for key in ["clusterStack", "kubernetes", "components"] {
        let mut broken = valid.clone();
        broken[key] = json!("latest");
        assert!(!accepts(broken.clone()), "a wrong {key}");
        broken.as_object_mut().unwrap().remove(key);
        assert!(!accepts(broken), "no {key}");
    }
}

#[test]
fn the_stages_schema_refuses_what_loading_refuses() {
    let accepts = |stage: &str, step| {
        let file = json!({"addonStages": {stage: [step]}});
        jsonschema::is_valid(&schema_of::<StagesFile>(), &file)
    };
    let stage = "AfterClusterUpgrade";
    assert!(accepts(stage, json!({"name": "a", "action": "delete"})));
    assert!(!accepts("Later", json!({"name": "a", "action": "delete"})));
    assert!(!accepts(stage, json!({"name": "a", "action": "remove"})));
    assert!(!accepts(stage, json!({"name": "a"})));
    assert!(!accepts(
        stage,
        json!({"name": "a", "action": "apply", "wait": {}})
    ));
}
