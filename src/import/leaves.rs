//! The strings and numbers of a JSON document, each with its place.

use std::fmt::{self, Display};

use serde_json::Value as Json;

use crate::limits::Size;

/// Keys that say nothing about their value. A `name` or `path` beside them does, or their parent.
const NEUTRAL_KEYS: [&str; 5] = ["value", "default", "example", "schema", "openAPIV3Schema"];

/// Each leaf has a copy of its path, so a long key over many leaves takes far more than the document.
const MAX_PATH_BYTES: usize = 64 << 20;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Key(String),
    Index(usize),
}

/// A place in a document. It prints as `users[0].password`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ValuePath(Vec<Step>);

impl ValuePath {
    /// As a JSON pointer.
    pub fn pointer(&self) -> String {
        let token = |step: &Step| match step {
            Step::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Step::Index(index) => format!("/{index}"),
        };
        self.0.iter().map(token).collect()
    }

    /// As `kubectl -o jsonpath` takes it, unless a key has a sign that it cannot read.
    pub fn json_path(&self) -> Option<String> {
        let fits = |it: char| it.is_ascii_alphanumeric() || "-_./".contains(it);
        let token = |step: &Step| match step {
            Step::Key(key) if key.is_empty() || !key.chars().all(fits) => None,
            Step::Key(key) => Some(format!(".{}", key.replace('.', r"\."))),
            Step::Index(index) => Some(format!("[{index}]")),
        };
        self.0.iter().map(token).collect()
    }

    /// As a call of `index` in a Go template.
    pub fn go_index(&self) -> String {
        let token = |step: &Step| match step {
            Step::Key(key) => format!(" {}", Json::from(key.as_str())),
            Step::Index(index) => format!(" {index}"),
        };
        format!("index .{}", self.0.iter().map(token).collect::<String>())
    }

    fn bytes(&self) -> usize {
        let own = |step: &Step| match step {
            Step::Key(key) => key.len(),
            Step::Index(_) => 0,
        };
        self.0.iter().map(|it| size_of::<Step>() + own(it)).sum()
    }

    /// The part before the first list item. Values merge by key, and a list is replaced as a whole.
    pub fn up_to_list(&self) -> Self {
        let keys = self.0.iter().take_while(|it| matches!(it, Step::Key(_)));
        Self(keys.cloned().collect())
    }

    /// Whether it has only keys, and none of them needs an escape in a dotted path.
    pub fn is_plain(&self) -> bool {
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        (self.0.iter())
            .all(|it| matches!(it, Step::Key(key) if !key.is_empty() && key.bytes().all(is_plain)))
    }

    /// Replaces the value at this place, if there is one.
    pub fn replace(&self, document: &mut Json, value: Json) {
        if let Some(place) = document.pointer_mut(&self.pointer()) {
            *place = value;
        }
    }

    /// A document that has nothing but `value`, at this place.
    pub fn wrap(&self, value: Json) -> Json {
        self.0.iter().rev().fold(value, |inner, step| match step {
            Step::Key(key) => Json::from_iter([(key, inner)]),
            Step::Index(_) => Json::Array(vec![inner]),
        })
    }
}

impl Display for ValuePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.0.iter().enumerate()).try_for_each(|(place, step)| match step {
            Step::Key(key) if place == 0 => f.write_str(key),
            Step::Key(key) => write!(f, ".{key}"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// A number, or a string that is not blank.
pub struct Leaf {
    pub path: ValuePath,
    /// What the document calls it: its key, or the name of its variable.
    pub name: String,
    pub text: String,
    pub is_number: bool,
}

/// Passes on every leaf of the document.
pub fn each_leaf(document: &Json, each: &mut impl FnMut(Leaf)) {
    walk(
        document,
        "",
        &mut ValuePath::default(),
        &mut |path, name, value| {
            let text = match value {
                Json::String(text) if !text.trim().is_empty() => text.clone(),
                Json::Number(number) => number.to_string(),
                _ => return,
            };
            each(Leaf {
                path: path.clone(),
                name: name.to_owned(),
                text,
                is_number: value.is_number(),
            });
        },
    );
}

/// Fails if a list of the leaves of one of these documents would take too much memory.
pub fn check_paths<'a>(documents: impl IntoIterator<Item = &'a Json>) -> Result<(), String> {
    for document in documents {
        let mut bytes = 0_usize;
        walk(
            document,
            "",
            &mut ValuePath::default(),
            &mut |path, name, _| {
                bytes = bytes.saturating_add(path.bytes() + name.len());
            },
        );
        if bytes > MAX_PATH_BYTES {
            let limit = Size(MAX_PATH_BYTES as u64);
            return Err(format!(
                "the paths of its values or of an object's fields add up to more than {limit}"
            ));
        }
    }
    Ok(())
}

fn walk(
    value: &Json,
    name: &str,
    path: &mut ValuePath,
    each: &mut impl FnMut(&ValuePath, &str, &Json),
) {
    match value {
        Json::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                path.0.push(Step::Index(index));
                walk(item, name, path, each);
                path.0.pop();
            }
        }
        Json::Object(fields) => {
            let own_name = value["name"].as_str().or(value["path"].as_str());
            for (key, inner) in fields {
                let is_neutral = NEUTRAL_KEYS.contains(&key.as_str());
                let name = if is_neutral {
                    own_name.unwrap_or(name)
                } else {
                    key
                };
                path.0.push(Step::Key(key.clone()));
                walk(inner, name, path, each);
                path.0.pop();
            }
        }
        _ => each(path, name, value),
    }
}
