//! One render, from values to manifests.

use std::time::Duration;

use foldhash::HashMap;
use serde_json::Value as Json;

use super::audit::{Audit, UnreadValue};
use super::known_keys::KnownKeys;
use super::manifest::{Manifest, Sorter, Wanted};
use super::metadata::is_in_range;
use super::scope::Shared;
use super::tree::Node;
use super::values::{self, Nulls};
use super::{Chart, Error, RenderOptions, Rendered, is_partial};
use crate::helm::template::generated::Generator;
use crate::helm::template::{
    Budget, Context, Host, Lookup, Map, MapType, Template, Templates, Value,
};
use crate::helm::version::{ADVICE, Helm};
use crate::limits::Limits;
use crate::text::is_label;

const MAX_RELEASE_NAME: usize = 53;

impl Chart {
    /// Renders the chart as `helm template` does.
    pub fn render(&self, options: &RenderOptions, host: &mut Host) -> Result<Rendered, Error> {
        Ok(self.run(Wanted::Text, 1, options, &Json::Null, host)?.0)
    }

    /// The objects of a render with this `.Release.Revision`. It also gives the values in `audited` that no template has read.
    pub fn render_revision(
        &self,
        revision: i64,
        options: &RenderOptions,
        audited: &Json,
        host: &mut Host,
    ) -> Result<(Vec<Manifest>, Vec<UnreadValue>), Error> {
        let (rendered, unread) = self.run(Wanted::Objects, revision, options, audited, host)?;
        Ok((rendered.into_objects(options.limits)?, unread))
    }

    fn run(
        &self,
        wanted: Wanted,
        revision: i64,
        options: &RenderOptions,
        audited: &Json,
        host: &mut Host,
    ) -> Result<(Rendered, Vec<UnreadValue>), Error> {
        self.check_renderable(options)?;
        let budget = Budget::new(options.limits);
        let values = values::from_json(options.values);
        let root = Node::select(self, &values, options.capabilities.helm, &budget)?;
        root.complete(&values, Nulls::Delete, &budget)?;

        let mut plan = Plan {
            options,
            budget: &budget,
            shared: Shared::new(options, revision),
            templates: HashMap::default(),
            scopes: HashMap::default(),
            sorter: Sorter::new(options.limits, options.capabilities.helm, wanted),
        };
        check_schemas(&root, &values, &budget)?;
        let audit = Audit::begin(self, &values, audited);
        plan.add(&root, values)?;
        drop(root);
        let known = KnownKeys {
            chart: self,
            helm: options.capabilities.helm,
            limits: options.limits,
        };
        Ok((plan.run(host)?, audit.finish(&known)))
    }

    /// Whether a render that has failed with `error` passes under the newest Helm.
    pub fn needs_newer_helm(
        &self,
        error: &Error,
        options: &RenderOptions,
        lookup: Option<&dyn Lookup>,
    ) -> bool {
        let is_open = matches!(
            error,
            Error::Template(_) | Error::Output { .. } | Error::Schema { .. }
        ) && !error.cause().contains(ADVICE);
        let capabilities = &options.capabilities.clone().with_helm(Helm::NEWEST);
        // Advice is worth a moment, but not a second wait for the limit.
        let limits = &Limits {
            render_time: options.limits.render_time.min(Duration::from_secs(1)),
            ..*options.limits
        };
        let generator = &mut Generator::fresh(jiff::Timestamp::now()).rehearsing();
        let newer = RenderOptions {
            capabilities,
            limits,
            ..*options
        };
        is_open
            && options.capabilities.helm != Helm::NEWEST
            && self.render(&newer, &mut Host { generator, lookup }).is_ok()
    }

    /// The values that a render has without any of the user's, those of subcharts included.
    pub fn default_values(&self, helm: Helm, limits: &Limits) -> Result<Json, Error> {
        let (budget, values) = (Budget::new(limits), Map::new());
        Node::select(self, &values, helm, &budget)?.complete(&values, Nulls::Delete, &budget)?;
        Ok(Value::Map(values).to_json(&budget)?)
    }

    fn check_renderable(&self, options: &RenderOptions) -> Result<(), Error> {
        let metadata = &self.metadata;
        let missing = self.missing_dependencies();
        let actual = &options.capabilities.kube_version;
        Err(if metadata.is_library() {
            Error::Library(metadata.name.clone())
        } else if !missing.is_empty() {
            Error::MissingDependencies(missing.into_iter().map(|entry| entry.name).collect())
        } else if !is_release_name(options.release_name) {
            Error::ReleaseName(options.release_name.to_owned())
        } else if !metadata.kube_version.is_empty() && !is_in_range(actual, &metadata.kube_version)
        {
            Error::KubeVersion {
                chart: metadata.name.clone(),
                required: metadata.kube_version.clone(),
                actual: actual.clone(),
            }
        } else if !options.values.is_object() && !options.values.is_null() {
            Error::Values("the document must be a map".to_owned())
        } else {
            return Ok(());
        })
    }
}

/// Whether Helm takes this name for a release.
pub fn is_release_name(name: &str) -> bool {
    name.len() <= MAX_RELEASE_NAME && name.split('.').all(|it| is_label(it, MAX_RELEASE_NAME))
}

fn check_schemas(node: &Node, values: &Map, budget: &Budget) -> Result<(), Error> {
    if let Some(schema) = &node.chart.schema {
        let violations = schema.violations(Value::Map(values.clone()).to_json(budget)?, budget)?;
        if !violations.is_empty() {
            return Err(Error::Schema {
                chart: node.name.to_owned(),
                violations,
            });
        }
    }
    for child in &node.children {
        if let Some(Value::Map(values)) = values.get(child.name) {
            check_schemas(child, &values, budget).map_err(|error| match error {
                Error::File { .. } => error.inside(&format!("charts/{}", child.name)),
                other => other,
            })?;
        }
    }
    Ok(())
}

/// The templates of all charts that take part, and the dot that each one starts with.
struct Plan<'a> {
    options: &'a RenderOptions<'a>,
    budget: &'a Budget,
    shared: Shared,
    /// Of two charts in one folder, the later wins.
    templates: HashMap<String, &'a Template>,
    /// The dot and `.Template.BasePath`, by the name of each template that prints.
    scopes: HashMap<String, (Map, Value)>,
    sorter: Sorter<'a>,
}

impl<'a> Plan<'a> {
    /// Adds a chart and those below it, and returns its dot.
    fn add(&mut self, node: &Node<'a>, values: Map) -> Result<Map, Error> {
        self.budget.step()?;
        let folder = &*node.folder;
        if self.options.include_crds {
            for path in &node.chart.crds {
                self.sorter
                    .add_crds([folder, path].join("/"), &node.chart.files[path])?;
            }
        }
        let subcharts = Map::new();
        for child in &node.children {
            let values = values::map_at(&values, child.name).unwrap_or_default();
            subcharts.insert(child.name, self.add(child, values)?);
        }
        let dot = self
            .shared
            .dot(node, !folder.contains('/'), values, subcharts);
        let base_path = Value::from(format!("{folder}/templates"));
        for template in node.chart.named_templates(folder, node.helm) {
            let (name, template) = template?;
            if !is_partial(&name) {
                self.scopes
                    .insert(name.clone(), (dot.clone(), base_path.clone()));
            }
            self.templates.insert(name, template);
        }
        Ok(dot)
    }

    fn run(mut self, host: &mut Host) -> Result<Rendered, Error> {
        let templates = Templates::new(self.templates);
        host.generator.locate_charts(templates.names());
        let helm = self.options.capabilities.helm;
        let mut context = Context::within(&templates, host, self.budget.clone(), helm);
        for name in templates.names() {
            let Some((dot, base_path)) = self.scopes.get(name) else {
                continue;
            };
            let about = Map::from_iter([("Name", name.into()), ("BasePath", base_path.clone())]);
            dot.insert("Template", about.with_type(MapType::Values(helm)));
            let output =
                context.render(name, &dot.clone().with_type(MapType::Values(helm)).into())?;
            // Notes are rendered for their errors alone.
            if !name.ends_with("NOTES.txt") {
                self.sorter.add_output(name, &output)?;
            }
        }
        Ok(self.sorter.finish())
    }
}
