//! Input: a YAML file, which is also written as one string and as one key.

#![no_main]

/// The module names itself by this path.
#[path = "../../../src/helm"]
mod helm {
    pub mod yaml;
}
#[path = "../../../src/limits.rs"]
mod limits;

use helm::yaml;
use limits::Limits;
use serde_json::{Value as Json, json};

const DEPTH: u64 = 20;
const NODES: u64 = 500;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(text) = yaml::decode(bytes) else {
        return;
    };
    let limits = Limits {
        yaml_depth: DEPTH,
        yaml_nodes: NODES,
        ..Limits::default()
    };
    let all = yaml::parse_all(&text, &limits);
    assert_eq!(
        all.as_ref().err(),
        yaml::check_limits(&text, &limits).err().as_ref()
    );
    yaml::locate(&text, &["a", "0"]);
    match all {
        Ok(documents) => {
            let first = documents.first().cloned().unwrap_or_default();
            assert_eq!(yaml::parse(&text, &limits), Ok(first));
            assert!(yaml::parse_values(&text, &limits).is_ok());
            assert!(documents.iter().all(|it| depth(it) <= DEPTH));
            // Without aliases, the densest text is `[?,?]`, and yields fewer nodes than this.
            let written = 2 * text.len() as u64 + 1;
            assert!(documents.iter().map(nodes).sum::<u64>() <= written + NODES);
            documents.iter().for_each(reads_back);
        }
        Err(error) => assert!(error.position.is_some(), "{error} has no place"),
    }
    if text.len() <= 300 {
        reads_back(&json!({ &*text: [text] }));
    }
});

fn reads_back(value: &Json) {
    // Helm leaves the key `<<` bare, and so reads it back as a merge.
    if has_key(value, "<<") {
        return;
    }
    // Nor can it read the block that `toYamlPretty` makes of lines that start with a tab.
    let pretty = Some(yaml::to_pretty_string(value)).filter(|it| !starts_block_with_tab(it));
    for written in pretty.into_iter().chain([yaml::to_string(value)]) {
        let read = yaml::parse(&written, &Limits::default());
        assert_eq!(read.as_ref(), Ok(value), "written as {written:?}");
    }
    yaml::to_template_string(value);
}

fn starts_block_with_tab(text: &str) -> bool {
    let mut pairs = text.lines().zip(text.lines().skip(1));
    pairs.any(|(header, first)| {
        header.trim_end_matches(['-', '+']).ends_with('|')
            && first.trim_start_matches(' ').starts_with('\t')
    })
}

fn children(value: &Json) -> impl Iterator<Item = &Json> {
    let items = value.as_array().into_iter().flatten();
    items.chain(value.as_object().into_iter().flat_map(|map| map.values()))
}

fn has_key(value: &Json, key: &str) -> bool {
    value.get(key).is_some() || children(value).any(|child| has_key(child, key))
}

fn nodes(value: &Json) -> u64 {
    1 + children(value).map(nodes).sum::<u64>()
}

fn depth(value: &Json) -> u64 {
    let own = u64::from(value.is_array() || value.is_object());
    own + children(value).map(depth).max().unwrap_or(0)
}
