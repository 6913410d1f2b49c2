//! Finds the one manifest of each Cluster, or says why there is none.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::PathBuf;
use std::rc::Rc;

use aho_corasick::AhoCorasick;

use super::file::{self, SeenFile, Text, shown};
use super::folder::Listing;
use super::manifest::{Manifest, Parsed, Standing};
use super::request::Move;
use crate::cli::Failure;
use crate::limits::Limits;
use crate::text::{enumerate, shorten};

/// A manifest and its file.
pub struct Found {
    pub file: Rc<SeenFile>,
    pub manifest: Manifest,
}

impl fmt::Display for Found {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", shown(&self.file.path), self.manifest.line)
    }
}

/// All that the folder has under one name.
#[derive(Default)]
struct Named {
    /// The manifests that set a class or a version, in the order of their files.
    manifests: Vec<Rc<Found>>,
    by_namespace: HashMap<Option<String>, Vec<Rc<Found>>>,
    /// Those that set neither.
    patches: Vec<Found>,
    /// Objects of another API version or kind.
    foreign: Vec<Found>,
    /// The files that contain the name but cannot be parsed, each with the cause.
    unparsed: Vec<Rc<str>>,
}

/// It holds only what concerns the Clusters that move.
pub struct Index<'a> {
    names: HashMap<&'a str, Named>,
    skipped: Vec<String>,
}

impl<'a> Index<'a> {
    pub fn build(listing: Listing, moves: &'a [Move], limits: &Limits) -> Result<Self, Failure> {
        let names = moves.iter().map(|it| it.cluster.name.as_str());
        let mut index = Self {
            names: names.map(|name| (name, Named::default())).collect(),
            skipped: listing.skipped.into_iter().collect(),
        };
        let search = AhoCorasick::new(index.names.keys()).map_err(|why| why.to_string())?;
        for path in listing.files {
            match file::read(&path, limits) {
                Ok(bytes) => index.add(path, &bytes, &search, limits),
                Err(why) => index.skipped.push(format!("{} ({why})", shown(&path))),
            }
        }
        Ok(index)
    }

    fn add(&mut self, path: PathBuf, bytes: &[u8], search: &AhoCorasick, limits: &Limits) {
        match Text::decode(bytes).and_then(|text| Parsed::of(&text.body, limits)) {
            Ok(parsed) => {
                let file = Rc::new(SeenFile::new(path, bytes));
                for manifest in parsed.manifests() {
                    if let Some(named) = self.names.get_mut(manifest.name.as_str()) {
                        let file = file.clone();
                        named.add(Found { file, manifest });
                    }
                }
            }
            Err(why) => {
                let note = Rc::<str>::from(format!("{} ({})", shown(&path), shorten(&why, 200)));
                // Without its zeros, a name in UTF-16 reads as in UTF-8.
                let text = String::from_utf8_lossy(bytes).replace('\0', "");
                for name in words(search, &text) {
                    if let Some(named) = self.names.get_mut(name) {
                        named.unparsed.push(note.clone());
                    }
                }
            }
        }
    }

    pub fn find(&self, wanted: &Move) -> Result<&Found, String> {
        let Some(named) = self.names.get(wanted.cluster.name.as_str()) else {
            return Err(self.not_found(&Named::default()));
        };
        let exact = (named.by_namespace).get(&Some(wanted.cluster.namespace.clone()));
        let candidates = match (exact, named.by_namespace.get(&None)) {
            (Some(exact), _) => exact,
            (None, Some(loose)) if wanted.has_unique_name => loose,
            (None, Some(loose)) => {
                return Err(format!(
                    "{}: not taken, because it has no namespace and another Cluster has the same \
                     name; set its metadata.namespace",
                    enumerate(loose, ", ")
                ));
            }
            (None, None) => return Err(self.not_found(named)),
        };
        match &candidates[..] {
            [only] => Ok(only),
            several => Err(format!(
                "more than one manifest sets its class or version: {}",
                enumerate(several, ", ")
            )),
        }
    }

    fn not_found(&self, named: &Named) -> String {
        let leads = [
            ("in another namespace", enumerate(&named.manifests, ", ")),
            (
                "with neither class nor version",
                enumerate(&named.patches, ", "),
            ),
            (
                "with another apiVersion or kind",
                enumerate(&named.foreign, ", "),
            ),
            (
                "not YAML, but has its name",
                enumerate(&named.unparsed, ", "),
            ),
            ("not searched", enumerate(&self.skipped, ", ")),
        ];
        let leads = leads.iter().filter(|(_, places)| !places.is_empty());
        leads.fold("no manifest found".to_owned(), |all, (what, places)| {
            format!("{all}; {what}: {places}")
        })
    }
}

impl Named {
    fn add(&mut self, found: Found) {
        match found.manifest.standing {
            Standing::Topology => {
                let (namespace, found) = (found.manifest.namespace.clone(), Rc::new(found));
                self.manifests.push(found.clone());
                self.by_namespace.entry(namespace).or_default().push(found);
            }
            Standing::Patch => self.patches.push(found),
            Standing::Foreign => self.foreign.push(found),
        }
    }
}

/// The names that stand in the text, other than inside a longer word.
fn words<'t>(search: &AhoCorasick, text: &'t str) -> HashSet<&'t str> {
    let is_in_word = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    let whole = search.find_overlapping_iter(text).filter(|it| {
        let bytes = text.as_bytes();
        !is_in_word(bytes[..it.start()].last()) && !is_in_word(bytes.get(it.end()))
    });
    whole.filter_map(|it| text.get(it.range())).collect()
}
