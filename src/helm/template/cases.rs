//! Runs the cases under `testdata/templates`, whose results come from real Helm.
//!
//! `record.py` there describes the format, records new cases and checks old ones.
//! `CASES=strings` runs only `strings.cases`.

use std::path::Path;
use std::{env, fs};

use serde_json::Value as Json;

use super::generated::Generator;
use super::{Context, Error, Host, Map, MapType, Template, Templates, Value};
use crate::limits::Limits;

const FILE: &str = "cases/templates/cases.yaml";

/// Renders a chart's only file, with `values` as `.Values`.
pub(super) fn render(source: &str, values: &Json, limits: &Limits) -> Result<Vec<u8>, Error> {
    let template = Template::parse(FILE, source.as_bytes())?;
    let templates = Templates::new([(FILE.to_owned(), &template)]);
    let mut generator = Generator::fresh(jiff::Timestamp::now());
    let mut host = Host {
        generator: &mut generator,
        lookup: None,
    };
    let dot = Map::new().with_type(MapType::Values(crate::helm::version::Helm::V3));
    if let Value::Map(values) = values.into() {
        dot.insert(
            "Values",
            values.with_type(MapType::Values(crate::helm::version::Helm::V3)),
        );
    }
    Context::new(&templates, &mut host, limits).render(FILE, &dot.into())
}

fn with_floats(json: &mut Json) {
    match json {
        Json::Number(number) => *json = number.as_f64().into(),
        Json::Array(items) => items.iter_mut().for_each(with_floats),
        Json::Object(entries) => entries.values_mut().for_each(with_floats),
        _ => {}
    }
}

/// What is wrong with one case, if anything.
fn disagreement(case: &str, values: &Json) -> Option<String> {
    let Some((source, recorded)) = case.rsplit_once(" => ") else {
        return Some("no result is recorded".to_owned());
    };
    let expected =
        (recorded != "refused").then(|| serde_json::from_str::<String>(recorded).unwrap());
    match (
        render(&source.replace('⏎', "\n"), values, &Limits::default()),
        expected,
    ) {
        (Ok(printed), Some(expected)) if printed == expected.as_bytes() => None,
        (Ok(printed), _) => Some(format!("we print {:?}", String::from_utf8_lossy(&printed))),
        (Err(error), Some(_)) => Some(format!("we refuse: {}", error.message())),
        (Err(_), None) => None,
    }
}

#[test]
fn every_case_agrees_with_helm() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("testdata/templates");
    let mut values =
        serde_json::from_slice(&fs::read(folder.join("values.json")).unwrap()).unwrap();
    with_floats(&mut values);
    let suffix = format!("{}.cases", env::var("CASES").unwrap_or_default());
    let (mut count, mut failures) = (0, Vec::new());
    for entry in fs::read_dir(&folder).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if !name.ends_with(&suffix) {
            continue;
        }
        for (index, case) in fs::read_to_string(folder.join(&name))
            .unwrap()
            .split('\n')
            .enumerate()
        {
            if !case.is_empty() && !case.starts_with('#') {
                count += 1;
                let failure = disagreement(case, &values);
                failures.extend(
                    failure.map(|failure| format!("{name}:{}: {case}\n    {failure}", index + 1)),
                );
            }
        }
    }
    assert!(count > 0, "no cases were found");
    assert!(
        failures.is_empty(),
        "{} of {count} cases differ:\n{}",
        failures.len(),
        failures.join("\n")
    );
}
