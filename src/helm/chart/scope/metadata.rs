//! `.Chart`

use std::rc::Rc;

use super::record::Record;
use crate::helm::chart::tree::Node;
use crate::helm::chart::{Dependency, Import, Maintainer};
use crate::helm::template::{List, ListType, Map, MapType, Marshalled, Object, Value};

/// The metadata, embedded in a struct that adds `IsRoot`.
struct ChartObject {
    metadata: Rc<Record>,
    is_root: bool,
}

impl Object for ChartObject {
    fn type_name(&self) -> &'static str {
        "struct { chart.Metadata; IsRoot bool }"
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("Metadata", Value::Object(self.metadata.clone())),
            ("IsRoot", self.is_root.into()),
        ]
    }

    fn field(&self, name: &str) -> Option<Value> {
        let own = || self.fields().into_iter().find(|field| field.0 == name);
        self.metadata.field(name).or_else(|| Some(own()?.1))
    }

    fn marshal(&self) -> Marshalled {
        let mut fields = self.metadata.json_fields();
        fields.push(("IsRoot", self.is_root.into()));
        Marshalled::Fields(fields)
    }
}

pub(super) fn object(node: &Node, is_root: bool) -> Value {
    let chart = &node.chart.metadata;
    let maintainers = list(
        ListType::Other("[]*chart.Maintainer"),
        &chart.maintainers,
        maintainer,
    );
    let dependencies = list(
        ListType::Other("[]*chart.Dependency"),
        &node.dependencies,
        |entry| dependency(entry, node.is_pruned),
    );
    let annotations = if chart.annotations.is_empty() {
        Map::nil(MapType::Strings)
    } else {
        string_map(
            chart
                .annotations
                .iter()
                .map(|(key, value)| (&**key, &**value)),
        )
    };
    let metadata = Record::new("chart.Metadata")
        .optional("Name", "name", node.name)
        .optional("Home", "home", &*chart.home)
        .optional("Sources", "sources", strings(&chart.sources))
        .optional("Version", "version", &*chart.version)
        .optional("Description", "description", &*chart.description)
        .optional("Keywords", "keywords", strings(&chart.keywords))
        .optional("Maintainers", "maintainers", maintainers)
        .optional("Icon", "icon", &*chart.icon)
        .optional("APIVersion", "apiVersion", &*chart.api_version)
        .optional("Condition", "condition", &*chart.condition)
        .optional("Tags", "tags", &*chart.tags)
        .optional("AppVersion", "appVersion", &*chart.app_version)
        .optional("Deprecated", "deprecated", chart.deprecated)
        .optional("Annotations", "annotations", annotations)
        .optional("KubeVersion", "kubeVersion", &*chart.kube_version)
        .optional("Dependencies", "dependencies", dependencies)
        .optional("Type", "type", &*chart.chart_type);
    if node.helm.traits().has_chart_as_map {
        let map = as_map(&metadata);
        map.insert("IsRoot", is_root);
        return map.into();
    }
    Value::object(ChartObject {
        metadata: Rc::new(metadata),
        is_root,
    })
}

/// Every field under its own name. Structs in it become maps too, and lists lose their types.
fn as_map(object: &dyn Object) -> Map {
    let item = |item: &Value| match item {
        Value::Object(inner) => as_map(&**inner).into(),
        other => other.clone(),
    };
    let fields = object
        .fields()
        .into_iter()
        .map(|(name, value)| match value {
            Value::List(items) => (name, Value::List(items.iter().map(item).collect())),
            other => (name, other),
        });
    fields.collect()
}

fn maintainer(maintainer: &Maintainer) -> Value {
    Record::new("*chart.Maintainer")
        .optional("Name", "name", &*maintainer.name)
        .optional("Email", "email", &*maintainer.email)
        .optional("URL", "url", &*maintainer.url)
        .into()
}

fn dependency(entry: &Dependency, is_pruned: bool) -> Value {
    let import = |Import { child, parent }: &_| {
        string_map([("child", &**child), ("parent", &**parent)]).into()
    };
    let name = if is_pruned {
        entry.local_name()
    } else {
        &entry.name
    };
    Record::new("*chart.Dependency")
        .with("Name", "name", name)
        .optional("Version", "version", &*entry.version)
        .with("Repository", "repository", &*entry.repository)
        .optional("Condition", "condition", &*entry.condition)
        .optional("Tags", "tags", strings(&entry.tags))
        .optional("Enabled", "enabled", is_pruned)
        .optional(
            "ImportValues",
            "import-values",
            list(ListType::Any, &entry.imports, import),
        )
        .optional("Alias", "alias", &*entry.alias)
        .into()
}

fn string_map<'a>(entries: impl IntoIterator<Item = (&'a str, &'a str)>) -> Map {
    Map::from_iter(entries).with_type(MapType::Strings)
}

fn strings(items: &[String]) -> List {
    list(ListType::Strings, items, |item| item.as_str().into())
}

/// A list that the chart leaves out is nil.
fn list<T>(list_type: ListType, items: &[T], convert: impl Fn(&T) -> Value) -> List {
    match items {
        [] => List::nil(list_type),
        _ => List::typed(list_type, items.iter().map(convert).collect()),
    }
}
