//! `.Files`

use std::cell::OnceCell;
use std::sync::Arc;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;

use crate::helm::archive::Files;
use crate::helm::chart::base_name;
use crate::helm::chart::glob::{Pattern, Syntax};
use crate::helm::template::{
    Args, Context, Function, Map, MapType, Object, Outcome, Param, Str, Value,
};
use crate::helm::yaml;

const METHODS: &[Function] = &[
    Function::new("Get", &[Param::String], |_, args| {
        Ok(Value::String(content(args)))
    }),
    Function::new("GetBytes", &[Param::String], |_, args| {
        Ok(Value::Bytes(content(args)))
    }),
    Function::new("Glob", &[Param::String], glob),
    Function::new("Lines", &[Param::String], lines),
    Function::new("AsConfig", &[], |context, args| {
        as_yaml(context, args, |content| {
            Str::from(content).to_text().into_owned()
        })
    }),
    Function::new("AsSecrets", &[], |context, args| {
        as_yaml(context, args, |content| BASE64_STANDARD.encode(content))
    }),
];

struct FileSet {
    files: Arc<Files>,
    /// A copy for `range` and `index`, which few charts need.
    map: OnceCell<Map>,
}

pub(super) fn object(files: &Arc<Files>) -> Value {
    Value::object(FileSet {
        files: Arc::clone(files),
        map: OnceCell::new(),
    })
}

impl Object for FileSet {
    fn type_name(&self) -> &'static str {
        "engine.files"
    }

    fn methods(&self) -> &'static [Function] {
        METHODS
    }

    fn underlying(&self) -> Option<Value> {
        let entry = |(path, content): (&String, &Bytes)| {
            (Str::from(&**path), Value::Bytes(Str::from(&**content)))
        };
        let map = self
            .map
            .get_or_init(|| self.files.iter().map(entry).collect());
        Some(map.clone().with_type(MapType::Bytes).into())
    }
}

fn files(args: Args<'_>) -> &Files {
    &args.receiver::<FileSet>().files
}

/// A missing file is empty.
fn content(args: Args) -> Str {
    files(args)
        .get(&*args.text(0))
        .map_or(Str::EMPTY, |content| Str::from(&**content))
}

/// A malformed pattern matches every file.
fn glob(context: &mut Context, args: Args) -> Outcome {
    let pattern = Pattern::parse(&args.text(0), Syntax::Extended);
    let mut matching = Files::new();
    for (path, bytes) in files(args) {
        context.budget().step()?;
        if pattern.as_ref().is_none_or(|pattern| pattern.matches(path)) {
            matching.insert(path.clone(), bytes.clone());
        }
    }
    let set = FileSet {
        files: Arc::new(matching),
        map: OnceCell::new(),
    };
    // The memory limit sees template values only, so a selection pays for itself as one.
    set.underlying();
    Ok(Value::object(set))
}

fn lines(context: &mut Context, args: Args) -> Outcome {
    let Some(text) = files(args).get(&*args.text(0)) else {
        return Ok(Value::strings([""; 0]));
    };
    if text.is_empty() {
        return Err("the file is empty".into());
    }
    let count = memchr::memchr_iter(b'\n', text).count();
    context.budget().reserve(count * size_of::<Value>())?;
    let text = text.strip_suffix(b"\n").unwrap_or(text);
    Ok(Value::strings(text.split(|&byte| byte == b'\n')))
}

/// The files by base name, for the `data` of a `ConfigMap` or Secret.
fn as_yaml(context: &mut Context, args: Args, encode: fn(&[u8]) -> String) -> Outcome {
    /// An encoded copy, and its YAML with room for escapes.
    const GROWTH: usize = 6;
    let size: usize = files(args).values().map(Bytes::len).sum();
    context.budget().reserve(size.saturating_mul(GROWTH))?;
    let data = files(args)
        .iter()
        .map(|(path, content)| (base_name(path), encode(content)));
    let text = yaml::to_template_string(&data.collect()).unwrap_or_default();
    Ok(text.strip_suffix('\n').unwrap_or(&text).into())
}
