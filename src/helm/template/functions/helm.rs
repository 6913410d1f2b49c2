//! The functions through which a template reaches the render around it, and the methods of `.Values`.

use crate::helm::template::Param::{Any, String};
use crate::helm::template::eval::settle;
use crate::helm::template::{Args, Context, Fault, Function, Map, MapType, Outcome, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("include", &[String, Any], |cx, args| {
        Ok(cx
            .include(args.str(0), &settle(args.value(1).clone()))?
            .into())
    }),
    Function::new("tpl", &[String, Any], |cx, args| {
        Ok(cx.tpl(args.str(0), &settle(args.value(1).clone()))?.into())
    }),
    Function::new("fail", &[String], |_, args| {
        Err(Fault::Raised(args.text(0).into()))
    }),
    Function::new("required", &[String, Any], |_, args| match args.value(1) {
        Value::Nil => Err(Fault::Raised(args.text(0).into())),
        Value::String(text) if text.is_empty() => Err(Fault::Raised(args.text(0).into())),
        value => Ok(value.clone()),
    }),
    Function::new("lookup", &[String, String, String, String], lookup),
    // Templates have no network, and neither has Helm unless it is told otherwise.
    Function::new("getHostByName", &[String], |_, _| Ok("".into())),
];

fn lookup(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let found = match cx.lookup {
        Some(cluster) => {
            cluster.lookup(&args.text(0), &args.text(1), &args.text(2), &args.text(3))?
        }
        None => None,
    };
    cx.budget().check_clock()?;
    Ok(found
        .as_ref()
        .map_or_else(|| Map::new().into(), Value::from))
}

/// The methods of `chartutil.Values`. They hide keys of the same name.
pub(in crate::helm::template) const VALUES_METHODS: &[Function] = &[
    Function::new("AsMap", &[], |_, args| {
        Ok(receiver(args).with_type(MapType::Any).into())
    }),
    Function::new("Table", &[String], |_, args| {
        Ok(table(receiver(args), args.text(0).split('.'))?.into())
    }),
    Function::new("PathValue", &[String], |_, args| {
        let path = args.text(0);
        let mut keys = path.split('.');
        let last = keys.next_back().unwrap_or_default();
        let value = table(receiver(args), keys)?
            .get(last)
            .filter(|value| !matches!(value, Value::Map(_)));
        value.ok_or_else(|| format!("{last:?} is not a value").into())
    }),
    Function::new("YAML", &[], |cx, args| {
        Ok(crate::helm::yaml::to_string(&args.receiver_value().to_json(cx.budget())?).into())
    }),
];

fn receiver(args: Args<'_>) -> Map {
    match args.receiver_value() {
        Value::Map(map) => map.clone(),
        _ => Map::new(),
    }
}

fn table<'k>(root: Map, mut keys: impl Iterator<Item = &'k str>) -> Result<Map, Fault> {
    keys.try_fold(root, |map, key| match map.get(key) {
        Some(Value::Map(inner)) => Ok(inner.with_type(map.map_type())),
        _ => Err(format!("{key:?} is not a table").into()),
    })
}
