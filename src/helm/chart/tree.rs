//! The charts that take part in one render: aliases applied, conditions and tags decided.

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

use super::metadata::is_in_range;
use super::values::{self, Nulls};
use super::{Chart, Dependency, Import};
use crate::helm::template::{Budget, Fault, Map, Str, Value};
use crate::helm::version::Helm;

/// Helm 3.19 rewrites a chart's list of dependencies as it reads it, and all aliases of that chart
/// share the list. So the aliases and imports in it work for the chart's first use alone.
type Seen = HashSet<*const Chart>;

/// One use of a chart. A chart with several aliases has several.
pub(super) struct Node<'a> {
    pub chart: &'a Chart,
    pub helm: Helm,
    /// The chart's own values, as that Helm reads them.
    own_values: &'a Json,
    /// The alias, or the chart's name.
    pub name: &'a str,
    /// Where Helm says that its files are, such as `top/charts/alias`.
    pub folder: String,
    /// Whether it stands for an entry of its parent's dependencies, or only lies in `charts/`.
    is_declared: bool,
    pub children: Vec<Node<'a>>,
    /// The declared dependencies, without those that are disabled.
    pub dependencies: Vec<&'a Dependency>,
    /// Whether its aliases and conditions were read. They are not below a chart that declares
    /// no dependencies.
    pub is_pruned: bool,
    /// What replaces the chart's own values, once its subcharts' are folded in.
    defaults: Option<Map>,
}

impl<'a> Node<'a> {
    /// The tree that these values select.
    pub fn select(
        chart: &'a Chart,
        given: &Map,
        helm: Helm,
        budget: &Budget,
    ) -> Result<Self, Fault> {
        let mut builder = TreeBuilder {
            helm,
            budget,
            bytes: 0,
            renamed: Seen::default(),
        };
        let mut root = builder.plant(chart, &chart.metadata.name)?;
        root.prune(given, "", &mut builder)?;
        root.import(&mut Seen::default(), budget)?;
        root.name.clone_into(&mut root.folder);
        builder.charge(chart, root.folder.len())?;
        // The second pass knows the last use of each chart.
        let mut last_folders = HashMap::default();
        root.name_folders(
            root.name,
            &mut |chart, folder| {
                last_folders.insert(chart, folder.clone());
                folder
            },
            &mut builder,
        )?;
        root.name_folders(
            root.name,
            &mut |chart, _| last_folders[&chart].clone(),
            &mut builder,
        )?;
        Ok(root)
    }

    /// Completes `values` with the defaults and globals of this chart and all below it.
    pub fn complete(&self, values: &Map, nulls: Nulls, budget: &Budget) -> Result<(), Fault> {
        // A null for a subchart has to last until it meets that chart's defaults.
        let children: HashSet<_> = self.children.iter().map(|c| c.name.as_bytes()).collect();
        let nulls_under = |key: &Str| {
            if children.contains(&**key) {
                Nulls::Keep
            } else {
                nulls
            }
        };
        let defaults = match &self.defaults {
            Some(defaults) => values::copy(defaults, budget)?,
            None => values::from_json(self.own_values),
        };
        budget.step()?;
        if nulls == Nulls::Delete && self.helm.traits().drops_null_defaults {
            values::drop_null_defaults(values, &defaults, &nulls_under, budget)?;
        }
        values::fill(values, &defaults, nulls, &nulls_under, budget)?;
        for child in &self.children {
            let Value::Map(own) = values.get(child.name).unwrap_or_else(|| Map::new().into())
            else {
                return Err(format!("{} names a subchart, so it must be a map", child.name).into());
            };
            values::inherit_globals(&own, values, budget)?;
            budget.descend(|| child.complete(&own, nulls, budget))?;
            values.insert(child.name, own);
        }
        Ok(())
    }

    /// Whether it shares nothing with other uses of its chart.
    fn is_copy(&self) -> bool {
        self.is_declared && self.helm.traits().copies_dependencies
    }

    /// Applies aliases and drops what is disabled. `path` leads from the top of the values here.
    fn prune(&mut self, values: &Map, path: &str, builder: &mut TreeBuilder) -> Result<(), Fault> {
        let Some(declared) = &self.chart.metadata.dependencies else {
            return Ok(());
        };
        self.is_pruned = true;
        self.apply_aliases(declared, builder)?;
        // Helm completes the top of the values here, whichever chart this is. So a subchart's
        // own `tags` count for its dependencies.
        let own = self.own_values.as_object().into_iter().flatten();
        let completed = (own.map(|(key, _)| key.as_str()))
            .chain(self.children.iter().map(|child| child.name))
            .chain([values::GLOBAL]);
        values::tentatively(
            values,
            completed.map(Str::from).collect(),
            builder.budget,
            || {
                self.complete(values, Nulls::Delete, builder.budget)?;
                let disabled = declared
                    .iter()
                    .filter(|entry| !is_enabled(entry, values, path));
                let disabled: HashSet<_> = disabled.map(Dependency::local_name).collect();
                self.children.retain(|child| !disabled.contains(child.name));
                self.dependencies
                    .retain(|entry| !disabled.contains(entry.local_name()));
                for child in &mut self.children {
                    child.prune(values, &format!("{path}{}.", child.name), builder)?;
                }
                Ok(())
            },
        )
    }

    /// Subcharts that meet no dependency stay as they are, before those that do.
    fn apply_aliases(
        &mut self,
        declared: &'a [Dependency],
        builder: &mut TreeBuilder,
    ) -> Result<(), Fault> {
        let is_first_use = self.is_copy() || builder.renamed.insert(self.chart);
        let mut aliased = Vec::new();
        for entry in declared {
            builder.budget.step()?;
            let name = if is_first_use {
                &entry.name
            } else {
                entry.local_name()
            };
            let meets = |chart: &Chart| {
                chart.metadata.name == name && is_in_range(&chart.metadata.version, &entry.version)
            };
            self.children.retain(|child| !meets(child.chart));
            if let Some(chart) = self.chart.subcharts.iter().find(|chart| meets(chart)) {
                let node = builder.plant(chart, entry.local_name())?;
                aliased.push(Node {
                    is_declared: true,
                    ..node
                });
            }
        }
        self.children.append(&mut aliased);
        Ok(())
    }

    /// Sets the folders below this chart. `unaliased` is its own folder had it no alias.
    ///
    /// Helm has one object for all uses of an undeclared subchart, which knows only its last
    /// parent. `shared` gives that folder, so such a chart renders once.
    fn name_folders(
        &mut self,
        unaliased: &str,
        shared: &mut dyn FnMut(*const Chart, String) -> String,
        builder: &mut TreeBuilder,
    ) -> Result<(), Fault> {
        let is_copy = self.is_copy();
        let parent = if self.is_pruned || is_copy {
            &self.folder
        } else {
            unaliased
        };
        for child in &mut self.children {
            child.folder = format!("{parent}/charts/{}", child.name);
            let unaliased = if child.is_declared || is_copy {
                format!("{unaliased}/charts/{}", child.chart.metadata.name)
            } else {
                child.folder = shared(child.chart, std::mem::take(&mut child.folder));
                child.folder.clone()
            };
            builder.charge(child.chart, child.folder.len())?;
            child.name_folders(&unaliased, shared, builder)?;
        }
        Ok(())
    }

    /// Folds the subcharts' defaults into this chart's, and `import-values` beneath them.
    fn import(&mut self, seen: &mut Seen, budget: &Budget) -> Result<(), Fault> {
        for child in &mut self.children {
            child.import(seen, budget)?;
        }
        if self.dependencies.is_empty() {
            return Ok(());
        }
        let mut defaults = Map::new();
        self.complete(&defaults, Nulls::Keep, budget)?;
        let has_imports = self
            .dependencies
            .iter()
            .any(|entry| !entry.imports.is_empty());
        if has_imports && (self.is_copy() || seen.insert(self.chart)) {
            let imported = self.imported(&defaults, budget)?;
            defaults = values::copy(&defaults, budget)?;
            values::adopt(&defaults, &imported, budget)?;
        }
        self.defaults = Some(defaults);
        Ok(())
    }

    /// All imports as one map, in which the first wins. As in Helm, a later import to the same
    /// place also shows in the subchart's map that an earlier one took.
    fn imported(&self, defaults: &Map, budget: &Budget) -> Result<Map, Fault> {
        let imported = Map::new();
        let mut taken: Vec<String> = Vec::new();
        for entry in &self.dependencies {
            for Import { child, parent } in &entry.imports {
                budget.step()?;
                let path = format!("{}.{child}", entry.local_name());
                let Some(mut map) = values::map_at(defaults, &path) else {
                    continue;
                };
                // A map that is shared twice could come to contain itself.
                let path = path + ".";
                let overlaps = |other: &String| other.starts_with(&path) || path.starts_with(other);
                if values::is_global(child) || taken.iter().any(overlaps) {
                    map = values::copy(&map, budget)?;
                }
                taken.push(path);
                for key in parent.rsplit('.').filter(|_| parent != ".") {
                    budget.step()?;
                    map = Map::from_iter([(key, map)]);
                }
                values::adopt(&imported, &map, budget)?;
            }
        }
        Ok(imported)
    }
}

/// Makes nodes and counts what they cost, because nested aliases multiply them.
struct TreeBuilder<'b> {
    helm: Helm,
    budget: &'b Budget,
    bytes: usize,
    /// The charts whose aliases have been applied.
    renamed: Seen,
}

impl TreeBuilder<'_> {
    fn charge(&mut self, chart: &Chart, bytes_per_file: usize) -> Result<(), Fault> {
        let declared = chart.metadata.dependencies.as_ref().map_or(0, Vec::len);
        let files = 1 + chart.templates.len() + chart.crds.len() + declared;
        self.bytes = self
            .bytes
            .saturating_add(files.saturating_mul(bytes_per_file));
        self.budget.reserve(self.bytes)
    }

    /// The node of a chart, with all its subcharts under their own names.
    fn plant<'a>(&mut self, chart: &'a Chart, name: &'a str) -> Result<Node<'a>, Fault> {
        /// What a render holds for each chart and file, besides names and values.
        const COST: usize = 2 << 10;
        self.charge(chart, COST + chart.metadata.name.len())?;
        let declared = chart.metadata.dependencies.as_deref().unwrap_or_default();
        let (helm, own_values) = (
            self.helm,
            chart.values.values(self.helm, self.budget.limits()),
        );
        let own_values =
            own_values.map_err(|why| format!("values.yaml of {}: {why}", chart.metadata.name))?;
        let children = chart
            .subcharts
            .iter()
            .map(|sub| self.plant(sub, &sub.metadata.name));
        Ok(Node {
            chart,
            helm,
            own_values,
            name,
            children: children.collect::<Result<_, _>>()?,
            dependencies: declared.iter().collect(),
            folder: String::new(),
            is_declared: false,
            is_pruned: false,
            defaults: None,
        })
    }
}

/// The first condition that is a boolean decides. Failing that, any true tag beats false ones.
fn is_enabled(entry: &Dependency, values: &Map, path: &str) -> bool {
    let boolean = |value| match value {
        Some(Value::Bool(value)) => Some(value),
        _ => None,
    };
    let by_tags = || {
        let tags = values::map_at(values, "tags")?;
        entry
            .tags
            .iter()
            .filter_map(|tag| boolean(tags.get(tag)))
            .max()
    };
    (entry.condition.trim().split(','))
        .filter(|condition| !condition.is_empty())
        .find_map(|condition| boolean(values::at(values, &format!("{path}{condition}"))))
        .or_else(by_tags)
        .unwrap_or(true)
}
