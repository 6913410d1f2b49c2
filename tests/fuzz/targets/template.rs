//! Input: a template. It is parsed, rendered under small limits, and rendered again as a replay.

#![no_main]

/// The engine's modules name each other by these paths.
#[path = "../../../src/helm"]
mod helm {
    pub mod template;
    pub mod version;
    pub mod yaml;
}
#[path = "../../../src/limits.rs"]
mod limits;
mod operands;

use std::sync::LazyLock;
use std::time::Duration;

use helm::template::generated::{Generator, Ledger};
use helm::template::{Context, Error, Fault, Host, Map, MapType, Template, Templates, Value};
use helm::version::Helm;
use helm::yaml;
use jiff::Timestamp;
use limits::{Exceeded, Limits};
use serde_json::Value as Json;

const FILE: &str = "fuzz/templates/a.yaml";

/// What the names of the functions that are slow by design start with.
const SLOW: [&str; 6] = [
    "genCA",
    "genPriv",
    "genS",
    "bcrypt",
    "htpasswd",
    "derivePass",
];

static VALUES: LazyLock<Json> = LazyLock::new(|| {
    let text = include_str!("../../../testdata/templates/values.json");
    yaml::parse_values(text, &Limits::default()).expect("the values are valid")
});

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let template = match Template::parse(FILE, source) {
        Ok(template) => template,
        Err(error) => return check_error(&error, source),
    };
    let text = String::from_utf8_lossy(source);
    if SLOW.iter().any(|name| text.contains(name)) {
        return;
    }
    match render(&template, Ledger::default()) {
        Ok((printed, ledger)) => match render(&template, ledger) {
            Ok((replayed, _)) => assert_eq!(printed, replayed, "a replay prints the same"),
            Err(error) => assert!(is_out_of_time(&error), "only the replay fails: {error}"),
        },
        Err(error) => check_error(&error, source),
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max: usize, seed: u32| {
    // The mutation leaves the top byte of the seed unused.
    let replaced = (seed & (1 << 24) == 0).then(|| operands::replace_one(&data[..size], seed));
    match replaced.flatten().filter(|it| it.len() <= max) {
        Some(replaced) => {
            data[..replaced.len()].copy_from_slice(&replaced);
            replaced.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max),
    }
});

fn render(template: &Template, ledger: Ledger) -> Result<(Vec<u8>, Ledger), Error> {
    let limits = Limits {
        yaml_depth: 20,
        yaml_nodes: 500,
        render_output_bytes: 16 << 10,
        render_alloc_bytes: 256 << 10,
        render_time: Duration::from_millis(50),
        include_depth: 20,
        ..Limits::default()
    };
    let dot = Map::new().with_type(MapType::Values(Helm::V3));
    if let Value::Map(values) = Value::from(&*VALUES) {
        dot.insert("Values", values.with_type(MapType::Values(Helm::V3)));
    }
    let templates = Templates::new([(FILE.to_owned(), template)]);
    let mut generator = Generator::replaying(ledger, Timestamp::constant(1_700_000_000, 0));
    let mut host = Host {
        generator: &mut generator,
        lookup: None,
    };
    let printed = Context::new(&templates, &mut host, &limits).render(FILE, &dot.into())?;
    assert!(printed.len() as u64 <= limits.render_output_bytes);
    Ok((printed, generator.into_ledger()))
}

fn is_out_of_time(error: &Error) -> bool {
    matches!(error.cause, Fault::Exceeded(Exceeded::RenderTime(_)))
}

/// An error is one line, and its outermost place lies inside the file.
fn check_error(error: &Error, source: &[u8]) {
    assert!(!error.to_string().contains(['\n', '\r']), "{error:?}");
    let place = error.included_from.last().unwrap_or(&error.place);
    assert_eq!(place.file, FILE);
    let line = source.split(|&byte| byte == b'\n').nth(place.line - 1);
    let columns = 1..=line.expect("the line exists").len() + 1;
    assert!(columns.contains(&place.column), "{error}");
}
