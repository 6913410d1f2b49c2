//! The state of one render, and the ways in which it enters a template.

use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;
use std::sync::LazyLock;

use foldhash::HashMap;
use memchr::memmem::Finder;

use super::eval::{Dialect, Held, Slot, settle};
use super::generated::Generator;
use super::set::{Source, TextSource, Unit};
use super::value::WeakMap;
use super::{
    Budget, Error, Fault, Host, Lookup, Map, Str, Template, TemplateParser, Templates, Value,
};
use crate::helm::version::Helm;
use crate::limits::{Exceeded, Limits};

/// What Go prints for a missing value.
pub(super) const NO_VALUE: &[u8] = b"<no value>";
/// How much memory `tpl` spends on keeping texts parsed.
const TPL_CACHE_BYTES: usize = 4 << 20;

/// One render: what its functions can reach, and what it has spent.
///
/// Dropping it empties the maps that templates have put collections into, because those may form
/// cycles. So the values that a render was given are not fit for another.
pub struct Context<'a> {
    templates: &'a Templates<'a>,
    generator: &'a mut Generator,
    pub(super) lookup: Option<&'a dyn Lookup>,
    pub(super) dialect: Dialect,
    pub(super) helm: Helm,
    pub(super) budget: Budget,
    file: &'a str,
    /// The current file's text so far. `include` and `tpl` write here too, and take their part back.
    pub(super) output: Vec<u8>,
    /// The bytes of the files before it.
    printed: usize,
    /// The variables of every running definition.
    pub(super) slots: Vec<Slot>,
    depth: u64,
    /// The running `tpl` texts that define templates, innermost last.
    overlays: Vec<Rc<Template>>,
    tpl_cache: HashMap<Str, Rc<Template>>,
    tpl_cache_bytes: usize,
    linked_maps: LinkedMaps,
}

impl<'a> Context<'a> {
    /// Starts a render. The limits hold for all its files together.
    pub fn new(templates: &'a Templates<'a>, host: &'a mut Host<'_>, limits: &Limits) -> Self {
        Self::within(templates, host, Budget::new(limits), Helm::default())
    }

    /// Starts the templates of a render that has already spent some of its budget.
    pub fn within(
        templates: &'a Templates<'a>,
        host: &'a mut Host<'_>,
        budget: Budget,
        helm: Helm,
    ) -> Self {
        Self {
            templates,
            generator: host.generator,
            lookup: host.lookup,
            dialect: Dialect::Helm,
            helm,
            budget,
            file: "",
            output: Vec::new(),
            printed: 0,
            slots: Vec::new(),
            depth: 0,
            overlays: Vec::new(),
            tpl_cache: HashMap::default(),
            tpl_cache_bytes: 0,
            linked_maps: LinkedMaps::default(),
        }
    }

    /// Executes one file.
    pub fn render(&mut self, name: &str, dot: &Value) -> Result<Vec<u8>, Error> {
        let Some(unit) = self.templates.find(name.as_bytes()) else {
            let nowhere = Source {
                origin: TextSource::File(name),
                text: b"",
            };
            return Err(nowhere.error(0, String::new(), "no such file".into()));
        };
        if let TextSource::File(file) = unit.source.origin {
            self.file = file;
        }
        self.output.clear();
        self.execute(unit, &settle(dot.clone()))?;
        self.remove_no_value(0);
        self.printed += self.output.len();
        Ok(mem::take(&mut self.output))
    }

    /// The source of time and randomness.
    pub fn generator(&mut self) -> &mut Generator {
        self.generator
    }

    /// The name of the file being rendered, whatever it has included since.
    pub fn file(&self) -> &'a str {
        self.file
    }

    /// What the render may still spend.
    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    /// Appends to the output, within its limit.
    #[inline]
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let limit = self.budget.limits().render_output_bytes;
        if (self.printed + self.output.len() + bytes.len()) as u64 > limit {
            return Err(Exceeded::RenderOutput(limit).outgrown().into());
        }
        self.output.extend_from_slice(bytes);
        Ok(())
    }

    /// Notes a map that a template has put a collection into.
    pub(super) fn watch_for_cycles(&mut self, map: &Map) {
        self.linked_maps.add(map);
    }

    /// The `template` action: prints a named template.
    pub(super) fn invoke(&mut self, name: &Str, dot: &Held) -> Result<(), Fault> {
        let shared = self.templates.find(name);
        let defining = || {
            self.overlays
                .iter()
                .filter_map(|text| Some((text, text.tree.definitions.get(name)?)))
        };
        let overlay = defining()
            .rfind(|(_, definition)| !definition.is_blank)
            .or_else(|| defining().next().filter(|_| shared.is_none()))
            .map(|(text, _)| Rc::clone(text));
        let unit = match &overlay {
            Some(text) => text.unit(TextSource::Value, &text.tree.definitions[name]),
            None => shared.ok_or_else(|| format!("no template {name:?} is defined"))?,
        };
        self.enter(unit, dot)
    }

    /// The `include` function: the text of a named template.
    pub(super) fn include(&mut self, name: &Str, dot: &Held) -> Result<Str, Fault> {
        let start = self.output.len();
        self.invoke(name, dot)?;
        Ok(self.take_output(start))
    }

    /// The `tpl` function: a string, executed as a template. What it defines lasts until it ends.
    pub(super) fn tpl(&mut self, text: &Str, dot: &Held) -> Result<Str, Fault> {
        let start = self.output.len();
        if text.contains(&b'{') {
            let template = self.parse_tpl(text)?;
            let outer_overlays = self.overlays.len();
            if !template.tree.definitions.is_empty() {
                self.overlays.push(Rc::clone(&template));
            }
            self.budget.hold(template.bytes());
            let result = self.enter(template.unit(TextSource::Value, &template.tree.main), dot);
            self.budget.release(template.bytes());
            self.overlays.truncate(outer_overlays);
            result?;
        } else {
            self.write(text)?;
        }
        self.remove_no_value(start);
        Ok(self.take_output(start))
    }

    fn parse_tpl(&mut self, text: &Str) -> Result<Rc<Template>, Fault> {
        if let Some(template) = self.tpl_cache.get(text) {
            return Ok(Rc::clone(template));
        }
        let parsed = TemplateParser::within(&self.budget).parse_from(TextSource::Value, text);
        let template = Rc::new(parsed.map_err(Fault::Nested)?);
        (template.check_functions_from(TextSource::Value, self.helm)).map_err(Fault::Nested)?;
        if self.tpl_cache_bytes + template.bytes() <= TPL_CACHE_BYTES {
            self.tpl_cache_bytes += template.bytes();
            self.tpl_cache.insert(text.clone(), Rc::clone(&template));
        }
        Ok(template)
    }

    fn enter(&mut self, unit: Unit<'_>, dot: &Held) -> Result<(), Fault> {
        let limit = self.budget.limits().include_depth;
        if self.depth >= limit {
            return Err(Exceeded::IncludeDepth(limit).into());
        }
        self.budget.step()?;
        self.depth += 1;
        let result = self.execute(unit, dot);
        self.depth -= 1;
        result.map_err(Fault::Nested)
    }

    fn take_output(&mut self, start: usize) -> Str {
        let text = self.output[start..].into();
        self.output.truncate(start);
        text
    }

    /// Helm deletes these words from finished text, wherever they came from.
    fn remove_no_value(&mut self, start: usize) {
        static FINDER: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new(NO_VALUE));
        if !matches!(self.dialect, Dialect::Helm) {
            return;
        }
        let Some(first) = FINDER.find(&self.output[start..]) else {
            return;
        };
        let tail = self.output.split_off(start + first);
        let mut kept = 0;
        for found in FINDER.find_iter(&tail) {
            self.output.extend_from_slice(&tail[kept..found]);
            kept = found + NO_VALUE.len();
        }
        self.output.extend_from_slice(&tail[kept..]);
    }
}

/// The maps that may be part of a cycle, which reference counting alone would never free.
#[derive(Default)]
struct LinkedMaps {
    by_address: BTreeMap<usize, WeakMap>,
    alive_at_last_sweep: usize,
}

impl LinkedMaps {
    fn add(&mut self, map: &Map) {
        let map = map.downgrade();
        self.by_address.insert(map.address(), map);
        if self.by_address.len() > 2 * self.alive_at_last_sweep + 64 {
            self.by_address.retain(|_, map| map.is_alive());
            self.alive_at_last_sweep = self.by_address.len();
        }
    }
}

impl Drop for LinkedMaps {
    fn drop(&mut self) {
        self.by_address.values().for_each(WeakMap::clear);
    }
}
