//! A crate's modules, and where the paths in them lead.

use std::collections::{BTreeMap, BTreeSet};

use super::tokens::{self, is_word};

type Path = Vec<String>;

#[derive(Default)]
pub struct Module {
    /// Relative to `src/`.
    pub file: String,
    path: Path,
    children: Vec<String>,
    defined: BTreeSet<String>,
    /// What `use` declarations bring into scope: by name, and with `*`.
    aliases: BTreeMap<String, Path>,
    globs: Vec<Path>,
    /// Each path, and whether it stands in a `pub use`.
    paths: Vec<(Path, bool)>,
}

/// A path that leads to something in the crate.
pub struct Import<'a> {
    pub text: String,
    /// The modules that the path spells out.
    pub named: Vec<&'a Module>,
    /// The module that defines the item.
    pub target: &'a Module,
    /// False for a re-export and for a module's bare name, which use nothing yet.
    pub is_dependency: bool,
}

#[derive(Clone, Copy)]
enum Meaning<'a> {
    Module(&'a Module),
    ItemOf(&'a Module),
}

#[derive(Default)]
pub struct Crate(BTreeMap<Path, Module>);

impl Module {
    /// Whether it is the module `ancestor`, such as `a::b`, or inside it.
    pub fn is_within(&self, ancestor: &str) -> bool {
        let ancestor: Path = ancestor.split("::").map(Into::into).collect();
        self.path.starts_with(&ancestor)
    }

    /// Reads the tree of a `use` declaration, and returns the tokens after it.
    fn read_use<'a, 'b>(
        &mut self,
        mut path: Path,
        mut tokens: &'a [&'b str],
        is_public: bool,
    ) -> &'a [&'b str] {
        let mut alias = None;
        loop {
            match tokens {
                ["{", ..] => {
                    while tokens[0] != "}" && tokens[1] != "}" {
                        tokens = self.read_use(path.clone(), &tokens[1..], is_public);
                    }
                    return &tokens[if tokens[0] == "}" { 1 } else { 2 }..];
                }
                ["*", ..] => {
                    self.globs.push(path.clone());
                    self.paths.push((path, is_public));
                    return &tokens[1..];
                }
                ["as", name, ..] => {
                    alias = Some((*name).to_owned());
                    tokens = &tokens[1..];
                }
                ["self", ..] if !path.is_empty() => {}
                ["::", ..] => {}
                [word, ..] if is_word(word) => path.push((*word).to_owned()),
                _ => break,
            }
            tokens = &tokens[1..];
        }
        let name = alias.or_else(|| path.last().cloned());
        self.aliases.extend(name.map(|name| (name, path.clone())));
        self.paths.push((path, is_public));
        tokens
    }

    /// Reads a path in code, and returns the tokens after it.
    fn read_path<'a, 'b>(&mut self, tokens: &'a [&'b str]) -> &'a [&'b str] {
        let (mut path, mut rest) = (vec![tokens[0].to_owned()], &tokens[1..]);
        while let ["::", word, after @ ..] = rest
            && is_word(word)
        {
            path.push((*word).to_owned());
            rest = after;
        }
        // A lone word in lower case may as well be a variable or a field.
        let is_call = rest.first() == Some(&"(");
        if path.len() > 1 || is_call || tokens[0].starts_with(char::is_uppercase) {
            self.paths.push((path, false));
        }
        rest
    }
}

impl Crate {
    /// Follows the `mod` declarations from `lib.rs`.
    pub fn read(read: &dyn Fn(&str) -> Option<String>) -> Self {
        let mut tree = Self::default();
        tree.add_file(Path::new(), &["lib.rs".into()], read);
        tree
    }

    fn add_file(&mut self, path: Path, files: &[String], read: &dyn Fn(&str) -> Option<String>) {
        let found = files.iter().find_map(|file| Some((file, read(file)?)));
        let (file, text) = found.unwrap_or_else(|| panic!("none of {files:?} can be read"));
        self.add(path, file, &tokens::of(&text), read);
    }

    fn add(
        &mut self,
        path: Path,
        file: &str,
        mut rest: &[&str],
        read: &dyn Fn(&str) -> Option<String>,
    ) {
        let mut module = Module {
            file: file.into(),
            path,
            ..Module::default()
        };
        let mut is_public = false;
        while let [first, others @ ..] = rest {
            let was_public = std::mem::replace(&mut is_public, *first == "pub");
            rest = match (*first, others) {
                ("pub", ["(", ..]) => &others[tokens::item_length(&others[1..]) + 2..],
                ("use", [next, ..]) if *next != "<" => {
                    module.read_use(Path::new(), others, was_public)
                }
                ("mod", [name, body @ ..]) => {
                    module.children.push((*name).to_owned());
                    let child = [module.path.as_slice(), &[(*name).to_owned()]].concat();
                    let (body, after) = body.split_at(tokens::item_length(body));
                    if body == [";"] {
                        let stem = child.join("/");
                        let files = [format!("{stem}.rs"), format!("{stem}/mod.rs")];
                        self.add_file(child, &files, read);
                    } else {
                        self.add(child, file, body, read);
                    }
                    after
                }
                ("'" | ".", [word, after @ ..])
                    if is_word(word) && after.first() != Some(&"::") =>
                {
                    after
                }
                (
                    "struct" | "enum" | "trait" | "type" | "fn" | "const" | "static",
                    [name, after @ ..],
                ) if is_word(name) && *name != "fn" => {
                    module.defined.insert((*name).to_owned());
                    after
                }
                (word, _) if is_word(word) => module.read_path(rest),
                _ => others,
            };
        }
        self.0.insert(module.path.clone(), module);
    }

    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        self.0.values()
    }

    /// Whether both are inside `parent`, and that declares the child with `other` after the child with `module`.
    pub fn is_below(&self, module: &Module, other: &Module, parent: &[&str]) -> bool {
        let parent: Path = parent.iter().map(|&it| it.into()).collect();
        let layer = |module: &Module| {
            let child = module.path.strip_prefix(parent.as_slice())?.first()?;
            self.0[&parent]
                .children
                .iter()
                .position(|name| name == child)
        };
        layer(module).is_some_and(|own| layer(other) > Some(own))
    }

    pub fn imports<'a>(&'a self, module: &'a Module) -> impl Iterator<Item = Import<'a>> {
        module.paths.iter().filter_map(|(path, is_re_export)| {
            let mut named = Vec::new();
            let meaning = self.resolve(module, path, &mut named, 0)?;
            let (Meaning::Module(target) | Meaning::ItemOf(target)) = meaning;
            Some(Import {
                text: path.join("::"),
                named,
                target,
                is_dependency: !is_re_export && matches!(meaning, Meaning::ItemOf(_)),
            })
        })
    }

    /// None for what belongs to another crate.
    fn resolve<'a>(
        &'a self,
        from: &'a Module,
        path: &[String],
        named: &mut Vec<&'a Module>,
        depth: usize,
    ) -> Option<Meaning<'a>> {
        let mut module = from;
        for (index, name) in path.iter().enumerate() {
            let is_last = index + 1 == path.len();
            let meaning = match name.as_str() {
                "crate" => Meaning::Module(&self.0[&Path::new()]),
                "self" => Meaning::Module(module),
                "super" => Meaning::Module(&self.0[module.path.split_last()?.1]),
                _ => self.look_up(module, name, is_last, depth)?,
            };
            match meaning {
                Meaning::Module(inner) => module = inner,
                Meaning::ItemOf(_) => return Some(meaning),
            }
            named.push(module);
        }
        Some(Meaning::Module(module))
    }

    fn look_up<'a>(
        &'a self,
        module: &'a Module,
        name: &str,
        is_last: bool,
        depth: usize,
    ) -> Option<Meaning<'a>> {
        // `use name::name` of another crate, and globs that import each other, lead nowhere.
        const MAX_DEPTH: usize = 8;
        if depth > MAX_DEPTH {
            return None;
        }
        let follow = |path: &Path| self.resolve(module, path, &mut Vec::new(), depth + 1);
        let child = [module.path.as_slice(), &[name.to_owned()]].concat();
        let child = self.0.get(&child).map(Meaning::Module);
        let alias = module.aliases.get(name);
        // A module and a function may share a name, and only the module can have more after it.
        match (child, alias) {
            (Some(_), Some(path)) if is_last => follow(path),
            (Some(_), _) => child,
            (None, Some(path)) => follow(path),
            _ if module.defined.contains(name) => Some(Meaning::ItemOf(module)),
            _ => module.globs.iter().find_map(|glob| match follow(glob)? {
                Meaning::Module(source) => self.look_up(source, name, is_last, depth + 1),
                Meaning::ItemOf(_) => None,
            }),
        }
    }
}
