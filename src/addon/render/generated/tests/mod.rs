//! Real templates, and a cluster in memory that holds whatever was last rendered.

mod answers;
mod fields;
mod old_ledger;
mod renewal;

use std::cell::Cell;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::SignedDuration;
use serde_json::{Value as Json, json};

use super::output::decoded;
use super::*;
use crate::cluster::Discovery;
use crate::helm::{Allowance, Capabilities, Chart, Host, Lookup, RenderOptions};
use crate::limits::Limits;
use crate::release::Fault;

/// Objects by name.
#[derive(Clone, Debug, Default, PartialEq)]
struct Objects(BTreeMap<String, Json>);

impl Objects {
    fn of(addon: &RenderedAddon) -> Self {
        let named = addon.objects.iter().map(|manifest| {
            let mut object = manifest.object.clone();
            object["metadata"]["namespace"] = "home".into();
            object["metadata"]["labels"] = json!({"clusterstack.x-k8s.io/instance": "owned"});
            object["metadata"]["managedFields"] = json!([]);
            (object["metadata"]["name"].as_str().unwrap().into(), object)
        });
        Self(named.collect())
    }

    #[track_caller]
    fn get(&self, name: &str, key: &str) -> String {
        decoded(self.0[name]["data"][key].as_str().unwrap()).into_owned()
    }

    fn set(&mut self, name: &str, key: &str, text: &str) {
        self.0.get_mut(name).unwrap()["data"][key] = BASE64_STANDARD.encode(text).into();
    }
}

impl Lookup for Objects {
    fn lookup(&self, _: &str, kind: &str, _: &str, name: &str) -> Result<Option<Json>, String> {
        if name.is_empty() {
            let items = self.0.values().filter(|it| it["kind"] == kind);
            return Ok(Some(json!({"items": items.collect::<Vec<_>>()})));
        }
        Ok(self.0.get(name).cloned())
    }
}

/// One chart in one cluster.
#[derive(Default)]
struct Addon {
    files: Vec<String>,
    values: Json,
    live: Objects,
    /// Objects that the chart does not render.
    foreign: Objects,
    stored: Generated,
    day: i64,
    unrenewed: BTreeSet<Digest>,
    /// Whether the first object's data counts as values from a template, and new values as an upgrade.
    has_values_template: bool,
    /// How many renders the last call took.
    renders: Cell<usize>,
}

impl Addon {
    fn installed(files: &[&str]) -> Self {
        let mut addon = Self::default();
        addon.upgrade(files);
        addon
    }

    fn now(&self) -> Timestamp {
        Timestamp::constant(1_800_000_000, 0) + SignedDuration::from_hours(24 * self.day)
    }

    fn render(&self, host: &mut Host) -> Result<RenderedAddon, RenderError> {
        self.renders.set(self.renders.get() + 1);
        let limits = Limits::default();
        let files = (self.files.iter().enumerate())
            .map(|(index, text)| (format!("templates/{index}.yaml"), text.clone().into()))
            .chain([("Chart.yaml".into(), "{name: app, version: 1.0.0}".into())]);
        let chart = Chart::from_files(files.collect(), &mut Allowance::new(&limits), &limits);
        let options = RenderOptions {
            release_name: "app",
            namespace: "home",
            values: &self.values,
            capabilities: &Capabilities::default(),
            include_crds: true,
            is_upgrade: false,
            limits: &limits,
        };
        let objects =
            (chart.unwrap().render(&options, host)).and_then(|it| it.into_objects(&limits));
        let objects = objects.map_err(|error| RenderError::Chart(Fault::new("app", error)))?;
        let values = if self.has_values_template {
            json!([self.values, objects[0].object["data"]])
        } else {
            self.values.clone()
        };
        Ok(RenderedAddon {
            unread: Vec::new(),
            objects,
            warnings: Vec::new(),
            values,
        })
    }

    fn settle(&self, purpose: Purpose) -> Result<Settled, RenderError> {
        self.renders.set(0);
        let mut cluster = self.live.clone();
        cluster.0.extend(self.foreign.0.clone());
        let request = Request {
            render: &|host, _| self.render(host),
            occasion: Occasion::default(),
            values_are_upgrades: self.has_values_template,
            release: Digest::of(self.files.iter().map(String::as_bytes)),
            cluster: &cluster,
            discovery: &Discovery::of(&[("v1", "Secret", true), ("v1", "Pod", true)]),
            namespace: "home",
            now: self.now(),
            unrenewed: &self.unrenewed,
            probe_time: Duration::MAX,
            purpose,
        };
        settle(&request, &self.stored)
    }

    /// Applies a render, and checks that the next one is the same and costs no more than itself.
    #[track_caller]
    fn apply(&mut self) -> Settled {
        let settled = self.settle(Purpose::Apply(None)).unwrap();
        let renders = self.renders.get();
        self.live = Objects::of(&settled.addon);
        let stored = serde_json::to_vec(&settled.generated).unwrap();
        self.stored = serde_json::from_slice(&stored).unwrap();

        let next = self.settle(Purpose::Apply(None)).unwrap();
        assert_eq!(Objects::of(&next.addon), self.live);
        assert_eq!(json!(next.generated), json!(self.stored));
        assert_eq!(self.renders.replace(renders), 1);
        assert!(!next.has_new_values);
        settled
    }

    /// Returns the objects from before.
    #[track_caller]
    fn upgrade(&mut self, files: &[&str]) -> Objects {
        self.files = files.iter().map(|&file| file.into()).collect();
        let before = self.live.clone();
        self.apply();
        before
    }

    /// Returns the objects from before.
    #[track_caller]
    fn set(&mut self, values: Json) -> Objects {
        self.values = values;
        let before = self.live.clone();
        self.apply();
        before
    }
}

/// A Secret with a key for each pair, and the result of its pipeline.
fn secret(name: &str, data: &[(&str, &str)]) -> String {
    let line = |(key, pipeline): &(&str, &str)| {
        format!("  {key}: {{{{ {pipeline} | toString | b64enc | quote }}}}\n")
    };
    let data: String = data.iter().map(line).collect();
    format!("---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\ndata:\n{data}")
}

/// The Secret `db`. It generates `root` only if it cannot read it back, and `app` always.
fn reading_back(pipeline: &str) -> String {
    let root = r#"{{ define "root" }}{{ with lookup "v1" "Secret" "home" "db" }}
        {{- .data.root | b64dec }}{{ else }}{{ randAlphaNum 12 }}{{ end }}{{ end }}"#;
    let data = [("root", r#"include "root" ."#), ("app", pipeline)];
    format!("{root}\n{}", secret("db", &data))
}

const PASSWORD: &str = "randAlphaNum 12";

/// A pod with the checksum of the first file.
const POD: &str = r#"
apiVersion: v1
kind: Pod
metadata:
  name: pod
  annotations:
    checksum/secret: {{ include "app/templates/0.yaml" . | sha256sum | quote }}
"#;
