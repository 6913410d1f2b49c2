//! Go's slices and maps.

use std::cell::{OnceCell, Ref, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::{Rc, Weak};
use std::{fmt, mem};

use super::marks::{Marks, ReadMark};
use super::{Str, Value, meter};
use crate::helm::version::Helm;

/// Estimates for the meter. A map's first node has room for eleven entries, and later nodes are
/// about half full.
const LIST_COST: usize = 96;
const MAP_COST: usize = 600;
const ENTRY_COST: usize = 2 * size_of::<(Str, Value)>();

/// The Go type of a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListType {
    /// `[]interface {}`
    Any,
    /// `[]string`
    Strings,
    /// `[]int`
    Ints,
    /// Another type, by its full name, such as `[]*chart.Maintainer`.
    Other(&'static str),
}

impl ListType {
    pub(in crate::helm::template) fn name(self) -> &'static str {
        match self {
            Self::Any => "[]interface {}",
            Self::Strings => "[]string",
            Self::Ints => "[]int",
            Self::Other(name) => name,
        }
    }
}

/// A shared slice. It dereferences to its items.
#[derive(Clone)]
pub struct List(Rc<Slice>);

struct Slice {
    list_type: ListType,
    is_nil: bool,
    items: Vec<Value>,
    /// Sorting is the only change that templates can make to a slice in place, and doing it twice
    /// changes nothing. So one cell stands in for mutability, and readers need no guard.
    sorted: OnceCell<Box<[Value]>>,
}

impl List {
    /// A `[]interface {}`.
    pub fn new(items: Vec<Value>) -> Self {
        Self::typed(ListType::Any, items)
    }

    /// A slice of the given type.
    pub fn typed(list_type: ListType, items: Vec<Value>) -> Self {
        Self::build(list_type, false, items)
    }

    /// A nil slice: empty, but `null` in JSON and YAML.
    pub fn nil(list_type: ListType) -> Self {
        Self::build(list_type, true, Vec::new())
    }

    fn build(list_type: ListType, is_nil: bool, items: Vec<Value>) -> Self {
        meter::acquire(LIST_COST + size_of_val(&*items));
        Self(Rc::new(Slice {
            list_type,
            is_nil,
            items,
            sorted: OnceCell::new(),
        }))
    }

    /// The Go type.
    pub fn list_type(&self) -> ListType {
        self.0.list_type
    }

    /// Whether this is a nil slice.
    pub fn is_nil(&self) -> bool {
        self.0.is_nil
    }

    /// Sorts a `[]string` for everyone who holds it.
    pub fn sort_strings(&self) {
        self.0.sorted.get_or_init(|| {
            let mut items = self.0.items.clone();
            items.sort_by(|left, right| match (left, right) {
                (Value::String(left), Value::String(right)) => left.cmp(right),
                _ => std::cmp::Ordering::Equal,
            });
            meter::acquire(size_of_val(&*items));
            items.into()
        });
    }

    /// A `[]interface {}` with one more item. It copies only if someone else holds the list.
    #[must_use]
    pub fn appended(mut self, item: Value) -> Self {
        match Rc::get_mut(&mut self.0) {
            Some(own) if own.list_type == ListType::Any => {
                meter::acquire(size_of::<Value>());
                own.items.push(item);
                own.is_nil = false;
                self
            }
            _ => self.iter().cloned().chain([item]).collect(),
        }
    }
}

impl Deref for List {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.0.sorted.get().map_or(&self.0.items, |sorted| sorted)
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Self::new(items.into_iter().collect())
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.list_type().name(), self.len())
    }
}

/// The Go type of a map.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapType {
    /// `map[string]interface {}`
    Any,
    /// `chartutil.Values`: the same with a few methods. Helm's `.` and `.Values` have this type.
    Values(Helm),
    /// `map[string]string`
    Strings,
    /// `map[string][]uint8`
    Bytes,
}

impl MapType {
    pub(in crate::helm::template) fn name(self) -> &'static str {
        match self {
            Self::Any => "map[string]interface {}",
            Self::Values(helm) => helm.traits().type_names[0],
            Self::Strings => "map[string]string",
            Self::Bytes => "map[string][]uint8",
        }
    }

    /// What an absent key yields.
    pub fn zero(self) -> Value {
        match self {
            Self::Any | Self::Values(_) => Value::Nil,
            Self::Strings => Value::String(Str::EMPTY),
            Self::Bytes => Value::Bytes(Str::EMPTY),
        }
    }
}

/// A shared, mutable map, sorted by key. A clone is another name for the same map.
#[derive(Clone)]
pub struct Map {
    entries: Rc<Entries>,
    flavour: MapType,
    is_nil: bool,
}

struct Entries(RefCell<BTreeMap<Str, Value>>, OnceCell<Box<Marks>>);

impl Map {
    /// An empty `map[string]interface {}`.
    pub fn new() -> Self {
        BTreeMap::new().into()
    }

    /// A nil map: empty, but `null` in JSON and YAML.
    pub fn nil(map_type: MapType) -> Self {
        Self {
            is_nil: true,
            ..Self::new().with_type(map_type)
        }
    }

    /// The same map, seen as another type.
    #[must_use]
    pub fn with_type(self, map_type: MapType) -> Self {
        Self {
            flavour: map_type,
            ..self
        }
    }

    /// The Go type.
    pub fn map_type(&self) -> MapType {
        self.flavour
    }

    /// Whether this is a nil map.
    pub fn is_nil(&self) -> bool {
        self.is_nil
    }

    /// Whether both are names for one map.
    pub fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.entries, &other.entries)
    }

    /// The entries, which all count as read. Drop the guard before anything may change the map.
    pub fn entries(&self) -> Ref<'_, BTreeMap<Str, Value>> {
        if let Some(marks) = self.entries.1.get() {
            marks.read_all();
        }
        self.entries.0.borrow()
    }

    /// The entries, for a caller that only moves them to another map, and their marks with them.
    pub fn entries_to_move(&self) -> Ref<'_, BTreeMap<Str, Value>> {
        self.entries.0.borrow()
    }

    /// Begins to note whether the key is read, here or in a map that it is copied to.
    pub fn mark(&self, key: &str) -> ReadMark {
        self.entries.1.get_or_init(Box::default).add(key.into())
    }

    /// This new map as a copy of `original`: to read a key here is to read it there.
    #[must_use]
    pub fn with_marks_of(self, original: &Self) -> Self {
        if let Some(marks) = original.entries.1.get() {
            self.entries.1.get_or_init(|| marks.clone());
        }
        self
    }

    /// Sets a key to what `source` has under it. To read it here is to read it there.
    pub fn insert_from(&self, source: &Self, key: Str, value: Value) {
        if let Some(mark) = source.entries.1.get().and_then(|marks| marks.get(&key)) {
            (self.entries.1.get_or_init(Box::default)).replace(key.clone(), mark);
        }
        self.insert(key, value);
    }

    /// Counts a key as read.
    pub fn note_read(&self, key: &[u8]) {
        if let Some(marks) = self.entries.1.get() {
            marks.read(key);
        }
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.entries.0.borrow().len()
    }

    /// Whether there are no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value under a key.
    pub fn get(&self, key: impl AsRef<[u8]>) -> Option<Value> {
        self.note_read(key.as_ref());
        self.entries.0.borrow().get(key.as_ref()).cloned()
    }

    /// Sets a key.
    pub fn insert(&self, key: impl Into<Str>, value: impl Into<Value>) {
        let previous = self.entries.0.borrow_mut().insert(key.into(), value.into());
        if previous.is_none() {
            meter::acquire(ENTRY_COST);
        }
    }

    /// Removes a key.
    pub fn remove(&self, key: impl AsRef<[u8]>) {
        // A chart that names a key to leave it out knows that key.
        self.note_read(key.as_ref());
        let previous = self.entries.0.borrow_mut().remove(key.as_ref());
        if previous.is_some() {
            meter::release(ENTRY_COST);
        }
    }

    /// A handle that does not keep the map alive.
    pub(in crate::helm::template) fn downgrade(&self) -> WeakMap {
        WeakMap(Rc::downgrade(&self.entries))
    }
}

/// A map that may be gone. Emptying it breaks any cycle that runs through it.
pub(in crate::helm::template) struct WeakMap(Weak<Entries>);

impl WeakMap {
    /// What tells this map from every other, for as long as the handle lives.
    pub fn address(&self) -> usize {
        self.0.as_ptr().addr()
    }

    /// Whether anything still holds the map.
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }

    /// Removes every entry.
    pub fn clear(&self) {
        if let Some(entries) = self.0.upgrade() {
            dismantle(entries.drain().collect());
        }
    }
}

impl Default for Map {
    fn default() -> Self {
        Self::new()
    }
}

impl From<BTreeMap<Str, Value>> for Map {
    fn from(entries: BTreeMap<Str, Value>) -> Self {
        meter::acquire(MAP_COST + entries.len() * ENTRY_COST);
        Self {
            entries: Rc::new(Entries(entries.into(), OnceCell::new())),
            flavour: MapType::Any,
            is_nil: false,
        }
    }
}

impl<K: Into<Str>, V: Into<Value>> FromIterator<(K, V)> for Map {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries
            .into_iter()
            .map(|(key, value)| (key.into(), value.into()));
        entries.collect::<BTreeMap<_, _>>().into()
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.flavour.name(), self.len())
    }
}

impl Slice {
    /// Empties the list and yields the collections that were in it.
    fn drain(&mut self) -> impl Iterator<Item = Value> + use<> {
        let sorted = self.sorted.take().unwrap_or_default();
        meter::release(size_of_val(&*self.items) + size_of_val(&*sorted));
        mem::take(&mut self.items)
            .into_iter()
            .filter(Value::is_collection)
    }
}

impl Entries {
    /// Empties the map and yields the collections that were in it.
    fn drain(&self) -> impl Iterator<Item = Value> + use<> {
        let entries = self.0.take();
        meter::release(entries.len() * ENTRY_COST);
        entries.into_values().filter(Value::is_collection)
    }
}

impl Drop for Slice {
    fn drop(&mut self) {
        meter::release(LIST_COST);
        dismantle(self.drain().collect());
    }
}

impl Drop for Entries {
    fn drop(&mut self) {
        meter::release(MAP_COST);
        dismantle(self.drain().collect());
    }
}

/// Drops values without recursion: a loop in a template can nest them a million deep.
fn dismantle(mut pending: Vec<Value>) {
    while let Some(value) = pending.pop() {
        match value {
            Value::List(list) => {
                if let Some(mut items) = Rc::into_inner(list.0) {
                    pending.extend(items.drain());
                }
            }
            Value::Map(map) => {
                if let Some(entries) = Rc::into_inner(map.entries) {
                    pending.extend(entries.drain());
                }
            }
            _ => {}
        }
    }
}
