//! Slash-separated paths, as text. The `os` functions act as on Linux, on every system.

use crate::helm::template::{Function, Param, Value};

const PATH: &[Param] = &[Param::String];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("base", PATH, |_, args| Ok(base(args.str(0)))),
    Function::new("clean", PATH, |_, args| Ok(clean(args.str(0)))),
    Function::new("dir", PATH, |_, args| Ok(dir(args.str(0)))),
    Function::new("ext", PATH, |_, args| Ok(ext(args.str(0)))),
    Function::new("isAbs", PATH, |_, args| Ok(is_abs(args.str(0)))),
    Function::new("osBase", PATH, |_, args| Ok(base(args.str(0)))),
    Function::new("osClean", PATH, |_, args| Ok(clean(args.str(0)))),
    Function::new("osDir", PATH, |_, args| Ok(dir(args.str(0)))),
    Function::new("osExt", PATH, |_, args| Ok(ext(args.str(0)))),
    Function::new("osIsAbs", PATH, |_, args| Ok(is_abs(args.str(0)))),
];

fn base(path: &[u8]) -> Value {
    let nameless: &[u8] = if path.is_empty() { b"." } else { b"/" };
    names(path).next_back().unwrap_or(nameless).into()
}

fn clean(path: &[u8]) -> Value {
    shortest(path).into()
}

fn dir(path: &[u8]) -> Value {
    shortest(split_file(path).0).into()
}

fn ext(path: &[u8]) -> Value {
    let (_, file) = split_file(path);
    file[memchr::memrchr(b'.', file).unwrap_or(file.len())..].into()
}

fn is_abs(path: &[u8]) -> Value {
    path.starts_with(b"/").into()
}

fn names(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/')
        .filter(|name| !name.is_empty())
}

/// Splits behind the last slash.
fn split_file(path: &[u8]) -> (&[u8], &[u8]) {
    path.split_at(memchr::memrchr(b'/', path).map_or(0, |slash| slash + 1))
}

/// The shortest path that means the same.
fn shortest(path: &[u8]) -> Vec<u8> {
    let absolute = path.starts_with(b"/");
    // Each name is kept with a slash behind it.
    let mut kept = Vec::new();
    let mut removable = 0_usize;
    for name in names(path) {
        match name {
            b"." => {}
            b".." if removable > 0 => {
                removable -= 1;
                kept.pop();
                kept.truncate(split_file(&kept).0.len());
            }
            b".." if absolute => {}
            _ => {
                removable += usize::from(name != b"..");
                kept.extend_from_slice(name);
                kept.push(b'/');
            }
        }
    }
    kept.pop();
    if absolute {
        kept.insert(0, b'/');
    } else if kept.is_empty() {
        kept.push(b'.');
    }
    kept
}
