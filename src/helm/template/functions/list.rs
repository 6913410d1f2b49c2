//! Sprig's functions for lists. In a template, a `must` function fails just as its twin does.

use foldhash::HashSet;

use super::convert::{to_int64, to_strings};
use super::reflect::deep_equal;
use crate::helm::template::Param::{Any, Int};
use crate::helm::template::{
    Args, Budget, Context, Fault, Function, List, ListType, Outcome, Value,
};

const APPEND: Function = Function::new("append", &[Any, Any], |cx, args| {
    Ok(items(args.value(0), cx.budget())?
        .appended(args.value(1).clone())
        .into())
});
const PREPEND: Function = Function::new("prepend", &[Any, Any], |cx, args| {
    Ok(collect(
        [args.value(1)]
            .into_iter()
            .chain(&*items(args.value(0), cx.budget())?),
    ))
});
const FIRST: Function = Function::new("first", &[Any], |cx, args| {
    Ok(items(args.value(0), cx.budget())?
        .first()
        .cloned()
        .unwrap_or_default())
});
const LAST: Function = Function::new("last", &[Any], |cx, args| {
    Ok(items(args.value(0), cx.budget())?
        .last()
        .cloned()
        .unwrap_or_default())
});
const REST: Function = Function::new("rest", &[Any], |cx, args| {
    Ok(items(args.value(0), cx.budget())?
        .split_first()
        .map_or_else(nil_list, |(_, rest)| collect(rest)))
});
const INITIAL: Function = Function::new("initial", &[Any], |cx, args| {
    Ok(items(args.value(0), cx.budget())?
        .split_last()
        .map_or_else(nil_list, |(_, initial)| collect(initial)))
});
const REVERSE: Function = Function::new("reverse", &[Any], |cx, args| {
    Ok(collect(items(args.value(0), cx.budget())?.iter().rev()))
});
const COMPACT: Function = Function::new("compact", &[Any], |cx, args| {
    Ok(collect(
        items(args.value(0), cx.budget())?
            .iter()
            .filter(|item| item.is_true()),
    ))
});
const UNIQ: Function = Function::new("uniq", &[Any], uniq);
const WITHOUT: Function = Function::variadic("without", &[Any], Any, without);
const HAS: Function = Function::new("has", &[Any, Any], |cx, args| match args.value(1) {
    Value::Nil => Ok(false.into()),
    list => Ok(contains(&items(list, cx.budget())?, args.value(0), cx.budget())?.into()),
});
const SLICE: Function = Function::variadic("slice", &[Any], Any, slice);
const CHUNK: Function = Function::new("chunk", &[Int, Any], chunk);
const LIST: Function = Function::variadic("list", &[], Any, |_, args| Ok(collect(args.all())));

pub(super) const FUNCTIONS: &[Function] = &[
    LIST,
    LIST.named("tuple"),
    APPEND,
    APPEND.named("mustAppend"),
    APPEND.named("push"),
    APPEND.named("mustPush"),
    PREPEND,
    PREPEND.named("mustPrepend"),
    FIRST,
    FIRST.named("mustFirst"),
    LAST,
    LAST.named("mustLast"),
    REST,
    REST.named("mustRest"),
    INITIAL,
    INITIAL.named("mustInitial"),
    REVERSE,
    REVERSE.named("mustReverse"),
    COMPACT,
    COMPACT.named("mustCompact"),
    UNIQ,
    UNIQ.named("mustUniq"),
    WITHOUT,
    WITHOUT.named("mustWithout"),
    HAS,
    HAS.named("mustHas"),
    SLICE,
    SLICE.named("mustSlice"),
    CHUNK,
    CHUNK.named("mustChunk"),
    Function::variadic("concat", &[], Any, concat),
    Function::new("sortAlpha", &[Any], sort_alpha),
];

/// The items of any kind of slice.
pub(super) fn items(value: &Value, budget: &Budget) -> Result<List, Fault> {
    match &*value.plain() {
        Value::List(list) => Ok(list.clone()),
        Value::Bytes(bytes) => {
            budget.reserve(bytes.len() * size_of::<Value>())?;
            Ok(bytes.iter().copied().map(Value::Byte).collect())
        }
        _ => Err(format!("expected a list; got {}", value.type_name()).into()),
    }
}

fn collect<'v>(items: impl IntoIterator<Item = &'v Value>) -> Value {
    Value::List(items.into_iter().cloned().collect())
}

fn nil_list() -> Value {
    List::nil(ListType::Any).into()
}

fn contains(items: &[Value], wanted: &Value, budget: &Budget) -> Result<bool, Fault> {
    for item in items {
        if deep_equal(item, wanted, budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn uniq(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let list = items(args.value(0), cx.budget())?;
    // Scalars are hashed, so that long lists of them take linear time.
    let (mut strings, mut numbers, mut others) =
        (HashSet::default(), HashSet::default(), Vec::new());
    let mut kept = Vec::new();
    for item in list.iter() {
        cx.budget().step()?;
        let is_new = match item {
            Value::String(text) => strings.insert(text),
            Value::Int(number) | Value::Int64(number) => {
                numbers.insert((item.type_name(), number.cast_unsigned()))
            }
            // Adding zero makes -0 and 0 the same.
            Value::Float(number) => {
                number.is_nan() || numbers.insert((item.type_name(), (number + 0.0).to_bits()))
            }
            _ if contains(&others, item, cx.budget())? => false,
            _ => {
                others.push(item.clone());
                true
            }
        };
        kept.extend(is_new.then_some(item));
    }
    Ok(collect(kept))
}

fn without(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut kept = Vec::new();
    for item in items(args.value(0), cx.budget())?.iter() {
        if !contains(&args.all()[1..], item, cx.budget())? {
            kept.push(item.clone());
        }
    }
    Ok(List::new(kept).into())
}

fn slice(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let list = items(args.value(0), cx.budget())?;
    if list.is_empty() {
        return Ok(Value::Nil);
    }
    let bound = |index, absent| {
        args.all()
            .get(index)
            .map_or(Some(absent), |bound| to_int64(bound).try_into().ok())
    };
    let range = bound(1, 0)
        .zip(bound(2, list.len()))
        .map(|(start, end)| start..end);
    let range = range
        .filter(|range| list.get(range.clone()).is_some())
        .ok_or("slice index out of bounds")?;
    Ok(match args.value(0) {
        Value::Bytes(bytes) => Value::Bytes(bytes[range].into()),
        _ => List::typed(list.list_type(), list[range].to_vec()).into(),
    })
}

fn chunk(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let list = items(args.value(1), cx.budget())?;
    let size = usize::try_from(args.int(0).unsigned_abs()).unwrap_or(usize::MAX);
    // Helm's arithmetic happens to get through with some negative sizes.
    let list = match (args.int(0), list.len()) {
        (1.., _) | (..=-2, 1) => &list[..],
        (..=-1, length @ 2..) if length - 1 <= size => &[],
        _ => return Err("the size must be positive".into()),
    };
    let chunks = list
        .chunks(size)
        .map(|chunk| cx.budget().step().map(|()| collect(chunk)));
    Ok(List::typed(
        ListType::Other("[][]interface {}"),
        chunks.collect::<Result<_, _>>()?,
    )
    .into())
}

fn concat(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let mut all = Vec::new();
    for list in args.all() {
        let list = items(list, cx.budget())?;
        cx.budget()
            .reserve(size_of_val(&*all) + size_of_val(&*list))?;
        all.extend_from_slice(&list);
    }
    Ok(if all.is_empty() {
        nil_list()
    } else {
        List::new(all).into()
    })
}

fn sort_alpha(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let value = args.value(0);
    if value.kind_name() != "slice" {
        return Ok(Value::strings([value.to_str(cx.budget())?]));
    }
    let strings = to_strings(value, cx.budget())?;
    strings.sort_strings();
    Ok(strings.into())
}
