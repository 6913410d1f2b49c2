//! Every chart of the corpus goes from Helm to the operator, through an upgrade, and back to Helm.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Bench, check_left_alone, outcome, print, unpack, values_files};
use crate::charts::{entries, name};
use crate::operator::life::Life;
use crate::support::helm::{Helm, Major};
use crate::support::jobs::end_hooks;
use crate::support::kube::{describe, documents, items, text};
use crate::support::live::{Id, Live, describe_all, id};
use crate::support::required_corpus;
use crate::support::site::{ADDON, RELEASE, STACK};
use crate::support::stack::Files;
use crate::support::status::{is_ready, is_true};
use crate::support::wait::eventually_after;

/// The fields that an upgrade by Helm changes, each as its object and a JSON pointer.
type Changed = BTreeSet<(Id, String)>;

enum Trip {
    Whole,
    /// Helm cannot upgrade its own install here, so the trip ends with the adoption and `eject`.
    WithoutUpgrades,
    NotInstalled,
}

impl Bench {
    fn helm(&self) -> Helm<'_> {
        let mut helm = Helm::new(&self.server, "cluster-addon", "kube-system");
        helm.major = self.major;
        helm
    }

    /// The pod templates and the data of the Secrets. Hooks that run and end do not count.
    fn running(&self) -> Live {
        let kube = self.server.kube("");
        let kinds = [
            ("Secret", "/data"),
            ("Deployment", "/spec/template"),
            ("DaemonSet", "/spec/template"),
            ("StatefulSet", "/spec/template"),
            ("Job", "/spec/template"),
            ("CronJob", "/spec/jobTemplate"),
        ];
        let mut parts = BTreeMap::new();
        for (kind, pointer) in kinds {
            for mut object in kube.list(kind) {
                let is_hook = object["metadata"]["annotations"]["helm.sh/hook"].is_string();
                object["kind"] = kind.into();
                if object["type"] != "helm.sh/release.v1" && !(is_hook && kind == "Job") {
                    parts.insert(id(&object), json!({"part": object.pointer(pointer)}));
                }
            }
        }
        Live(parts)
    }

    /// Installs the chart with Helm, and finds the values that it needs.
    fn begin(&self, folder: &Path, chart: &Files) -> Option<String> {
        let mut tried = [String::new()].into_iter().chain(values_files(folder));
        tried.find(|values| {
            self.helm()
                .deploy(chart, values)
                .inspect_err(|_| drop(self.sweep()))
                .is_ok()
        })
    }

    /// What two upgrades by Helm change. None if it cannot make them.
    fn changed_by_helm(&self, chart: &Files, values: &str) -> Option<Changed> {
        let mut changed = Changed::new();
        for _ in 0..2 {
            let before = self.running();
            self.helm().deploy(chart, values).ok()?;
            let differences = self.running().differences(&before);
            changed.extend(differences.into_iter().map(|it| (it.id, it.pointer)));
        }
        Some(changed)
    }
}

/// One chart's way, with what must stay the same on it.
struct Watch<'a> {
    bench: &'a Bench,
    running: Live,
    /// Each hook with its events, and the UID of its object if that exists.
    hooks: Vec<(Id, String, Value)>,
    writes: usize,
}

impl<'a> Watch<'a> {
    fn new(bench: &'a Bench) -> Self {
        let printed = bench
            .helm()
            .command(&["get", "hooks", "cluster-addon"])
            .unwrap();
        let hooks = documents(&printed[printed.find("---").unwrap_or(printed.len())..]);
        let named = hooks.iter().filter(|it| it["metadata"]["name"].is_string());
        let hook = |it: &Value| {
            let events = text(&it["metadata"]["annotations"]["helm.sh/hook"]);
            (id(it), events.to_owned(), uid(bench, &id(it)))
        };
        Self {
            bench,
            running: bench.running(),
            hooks: named.map(hook).collect(),
            writes: bench.server.writes().len(),
        }
    }

    /// Fails if the step has changed a pod template or a Secret, or has run a hook. An upgrade may
    /// change what Helm's does, and run its own hooks.
    fn check(&mut self, step: &str, upgrade: Option<&Changed>) -> Result<(), String> {
        let now = self.bench.running();
        let mut differences = now.differences(&self.running);
        let helms = || upgrade.into_iter().flatten();
        differences.retain(|it| {
            // The name of an object that each upgrade makes anew has a revision or a random part.
            let is_anew = |(id, pointer): &(Id, String)| {
                id.0 == it.id.0 && pointer.is_empty() && it.pointer.is_empty()
            };
            !helms().any(|helms| is_anew(helms) || (helms.0 == it.id && helms.1 == it.pointer))
        });
        if !differences.is_empty() {
            return Err(format!("{step}: {}", describe_all(&differences)));
        }
        let writes = self.bench.server.writes();
        for (id, events, known) in &mut self.hooks {
            let path = format!("{}s/{}?", id.0.to_lowercase(), id.2);
            let was_sent = writes[self.writes..]
                .iter()
                .any(|it| it.starts_with("patch") && it.contains(&path));
            let found = uid(self.bench, id);
            let has_run = if found.is_null() {
                was_sent && known.is_null()
            } else {
                found != *known
            };
            if has_run && !(upgrade.is_some() && events.contains("upgrade")) {
                return Err(format!("{step}: the hook {id:?} has run again"));
            }
            *known = found;
        }
        (self.running, self.writes) = (now, writes.len());
        Ok(())
    }
}

fn uid(bench: &Bench, (kind, namespace, name): &Id) -> Value {
    let namespace = Some(&**namespace).filter(|it| !it.is_empty());
    let kube = bench.server.kube(namespace.unwrap_or("kube-system"));
    kube.find(kind, name).unwrap_or_default()["metadata"]["uid"].clone()
}

/// Moves the cluster to another release of the same chart, and lets its hooks succeed.
fn upgrade(bench: &Bench, life: &mut Life, chart: &Files) -> Result<(), String> {
    let stack = bench.release("v2", chart);
    life.site.publish(&stack);
    (life.site.kube).patch(
        STACK,
        &stack.name,
        &json!({"spec": {"versions": ["v1", "v2"]}}),
    );
    outcome(&life.site, RELEASE, &stack.tag())?;
    life.move_to(&stack);
    eventually_after(Duration::from_mins(3), "the upgrade", || {
        end_hooks(&bench.server.kube("kube-system"));
        let addon = life.site.kube.get(ADDON, &life.cluster.addon());
        let is_begun = items(&addon["status"]["history"]).len() == 2;
        if is_ready(&addon) && addon["spec"]["clusterStack"] == life.cluster.class {
            Ok(Ok(()))
        } else if is_begun && is_true(&addon, "Stalled") {
            Ok(Err(format!("the upgrade: {}", describe(&addon))))
        } else {
            Err(describe(&addon))
        }
    })
}

fn round_trip(bench: &Bench, folder: &Path) -> Result<Trip, String> {
    let chart = unpack(&folder.join("chart.tgz"));
    let Some(values) = bench.begin(folder, &chart) else {
        return Ok(Trip::NotInstalled);
    };
    let changed = bench.changed_by_helm(&chart, &values);
    bench.sweep();

    bench.helm().deploy(&chart, &values)?;
    let mut watch = Watch::new(bench);
    let mut life = bench.install_with_operator(&chart, &values)?;
    watch.check("the adoption", None)?;
    check_left_alone(&mut life, &bench.server)?;
    if bench.helm().command(&["status", "cluster-addon"]).is_ok() {
        return Err("Helm still has the release".into());
    }
    if changed.is_some() {
        upgrade(bench, &mut life, &chart)?;
        watch.check("the operator's upgrade", changed.as_ref())?;
    }
    let ejected =
        (life.site.operator).command(&["eject", &life.cluster.name, "-n", life.site.name()]);
    if !ejected.status.success() {
        return Err(String::from_utf8_lossy(&ejected.stderr).into());
    }
    watch.check("eject", None)?;
    bench.helm().command(&["status", "cluster-addon"])?;
    if changed.is_none() {
        return Ok(Trip::WithoutUpgrades);
    }
    bench.helm().deploy(&chart, &values)?;
    watch.check("Helm's upgrade", changed.as_ref())?;
    Ok(Trip::Whole)
}

#[test]
#[ignore = "it takes minutes; `make parity` runs it"]
fn a_release_of_helm_3_comes_and_goes_without_a_restart() {
    all_with(Major::V3);
}

#[test]
#[ignore = "it takes minutes; `make parity` runs it"]
fn a_release_of_helm_4_comes_and_goes_without_a_restart() {
    all_with(Major::V4);
}

fn all_with(major: Major) {
    let mut folders = entries(&required_corpus().join("charts"));
    folders.retain(|folder| name(folder).contains(&env::var("CHART").unwrap_or_default()));
    assert!(!folders.is_empty(), "no charts");
    let bench = Bench::new(major);
    let ([mut whole, mut short, mut refused], mut failed) = ([0; 3], Vec::new());
    for folder in &folders {
        // One chart's failure must not hide the others.
        let trip = catch_unwind(AssertUnwindSafe(|| round_trip(&bench, folder)));
        bench.sweep();
        match trip.unwrap_or_else(|_| Err("a step failed; see the test's output".into())) {
            Ok(Trip::Whole) => whole += 1,
            Ok(Trip::WithoutUpgrades) => short += 1,
            Ok(Trip::NotInstalled) => refused += 1,
            Err(fault) => {
                print(&format!("{} with Helm {major}: {fault}", name(folder)));
                failed.push(name(folder));
            }
        }
    }
    print(&format!(
        "round trips with Helm {major}: {} charts, {whole} whole, {short} that Helm cannot upgrade, {refused} that Helm cannot install, {} failed",
        folders.len(),
        failed.len(),
    ));
    assert!(failed.is_empty(), "{failed:?}");
    // A Helm or a server that refuses everything must not pass for agreement.
    assert!(whole * 3 >= folders.len() * 2, "{whole} whole trips");
}
