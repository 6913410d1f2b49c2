//! Every chart of the corpus, installed by Helm on one server and by the operator on another.

mod round_trip;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use clusterstack::helm::archive::{self, Allowance};
use clusterstack::limits::Limits;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{CHART, yaml};
use crate::charts::{entries, has_extension, name, same_shape};
use crate::operator::life::Life;
use crate::support::api_server::ApiServer;
use crate::support::helm::{Helm, Major};
use crate::support::jobs::end_hooks;
use crate::support::kube::text;
use crate::support::live::{Difference, Id, Live, describe_all, id};
use crate::support::required_corpus;
use crate::support::site::{ADDON, RELEASE, Site};
use crate::support::stack::{Files, Stack};
use crate::support::status::{false_condition_message, is_ready, is_true};
use crate::support::wait::{eventually, eventually_after};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Agreement {
    Equal,
    Shape,
    Refusal,
    OnlyHelmRefuses,
}

/// A server that is emptied after each install.
struct Bench {
    server: ApiServer,
    major: Major,
    /// What it has when it is empty.
    own: BTreeSet<Id>,
}

impl Bench {
    fn new(major: Major) -> Self {
        let server = ApiServer::audited();
        // No Pod is admitted without it.
        let account =
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}});
        server.kube("kube-system").apply(&account);
        // The server makes these two just after it is ready.
        server.kube("kube-system").wait_for(
            "ConfigMap",
            "kube-apiserver-legacy-service-account-token-tracking",
        );
        server.kube("default").wait_for("Service", "kubernetes");
        let own = server.kube("").everything().iter().map(id).collect();
        Self { server, major, own }
    }

    /// Empties the server, and returns what was on it.
    fn sweep(&self) -> Live {
        let mut objects = self.server.kube("").everything();
        objects.retain(|object| !self.own.contains(&id(object)) && object["kind"] != "Lease");
        let mut ids: Vec<_> = objects.iter().map(id).collect();
        // A webhook would refuse deletions, and a kind must outlast its objects.
        ids.sort_by_key(|(kind, ..)| {
            (
                !kind.ends_with("WebhookConfiguration"),
                kind == "CustomResourceDefinition",
            )
        });
        for (kind, namespace, name) in &ids {
            eventually(&format!("{kind} {name} to go"), || {
                self.server.kube(namespace).purge(kind, name)
            });
        }
        Live::of(objects)
    }

    fn install_with_helm(&self, chart: &Files, values: &str) -> Result<Live, String> {
        let mut helm = Helm::new(&self.server, "cluster-addon", "kube-system");
        helm.major = self.major;
        let result = helm.deploy(chart, values);
        let live = self.sweep();
        result.map(|()| live)
    }

    /// A release whose one addon is this chart.
    fn release(&self, version: &str, chart: &Files) -> Stack {
        let stages = format!(
            "addonStages: {{AfterControlPlaneInitialized: [{{name: {CHART}, action: apply}}]}}"
        );
        let bare = Stack::multi_stage()
            .version(version)
            .without("cluster-addon/")
            .replace(
                "metadata.yaml",
                "versions:",
                &format!("helm: {}\nversions:", self.major),
            )
            .with("clusteraddon.yaml", stages);
        chart.iter().fold(bare, |stack, (path, content)| {
            stack.with(&format!("cluster-addon/{CHART}/{path}"), content.clone())
        })
    }

    /// Returns once the operator has applied the chart and its hooks have ended, or has refused it.
    /// If Helm has installed the chart, the operator adopts it.
    fn install_with_operator(&self, chart: &Files, values: &str) -> Result<Life, String> {
        let stack = self.release("v1", chart);
        let mut life = Life::on(&self.server, Site::start());
        self.server
            .kube("")
            .purge("Namespace", life.site.name())
            .unwrap();
        life.site.publish(&stack);
        life.site.subscribe(&stack);
        outcome(&life.site, RELEASE, &stack.tag())?;

        life.site.kube.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "values"}, "data": {"values.yaml": values}}));
        life.site.kube.apply(&json!({
            "apiVersion": "clusterstack.x-k8s.io/v1alpha1",
            "kind": ADDON,
            "metadata": {"name": life.cluster.addon()},
            "spec": {
                "clusterRef": {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "name": life.cluster.name},
                "valuesFrom": [{"chart": CHART, "kind": "ConfigMap", "name": "values"}],
                "adoptHelmReleases": true,
            },
        }));
        // Helm tells charts the server's version, and we tell them the Cluster's.
        let version = yaml(&self.server.kube("").get_path("/version").unwrap());
        life.cluster.version = text(&version["gitVersion"]).into();
        life.begin_on(&self.server, &stack);
        outcome(&life.site, ADDON, &life.cluster.addon())?;

        let hooks = self.server.kube("kube-system");
        if !hooks.list("Job").is_empty() || !hooks.list("Pod").is_empty() {
            end_hooks(&hooks);
            life.reconcile();
        }
        Ok(life)
    }
}

/// Waits until an object is ready, or says why it will not be.
fn outcome(site: &Site, kind: &str, name: &str) -> Result<(), String> {
    eventually_after(Duration::from_mins(1), name, || {
        let object = site.kube.find(kind, name).ok_or("nothing")?;
        let refusal = false_condition_message(&object, "HelmChartApplied")
            .or(false_condition_message(&object, "Ready").filter(|_| is_true(&object, "Stalled")))
            .or(false_condition_message(
                &object,
                "ClusterStackReleaseDownloaded",
            ));
        match refusal {
            _ if is_ready(&object) => Ok(Ok(())),
            Some(refusal) => Ok(Err(refusal.to_owned())),
            None => Err(object["status"].to_string()),
        }
    })
}

/// Neither a drift check nor a restart writes anything.
fn check_left_alone(life: &mut Life, server: &ApiServer) -> Result<(), String> {
    let before = server.writes().len();
    life.reconcile();
    life.site.operator.restart();
    life.reconcile();
    let addon = life.wait_until(|_| true);
    match &server.writes()[before..] {
        [] if is_ready(&addon) && is_true(&addon, "InSync") => Ok(()),
        [] => Err(format!(
            "it is not in sync: {}",
            addon["status"]["conditions"]
        )),
        writes => Err(format!("it was not left alone: {writes:#?}")),
    }
}

/// Whether two installs by Helm differ here too, and ours looks like theirs.
fn is_generated(difference: &Difference, again: &Live) -> bool {
    match (
        &difference.values,
        again.field(&difference.id, &difference.pointer),
    ) {
        ([_, Some(first)], Some(second)) if first == second => false,
        ([Some(Value::String(ours)), Some(Value::String(first))], Some(Value::String(second))) => {
            same_shape(ours, first, second)
        }
        ([Some(Value::Number(_)), Some(Value::Number(_))], Some(Value::Number(_))) => true,
        _ => false,
    }
}

/// A chart, and what Helm makes of it.
struct Case {
    name: String,
    chart: Files,
    values: String,
    expected: Result<Live, String>,
}

impl Case {
    fn new(folder: &Path, helms: &Bench) -> Self {
        let chart = unpack(&folder.join("chart.tgz"));
        let mut values = String::new();
        let mut expected = helms.install_with_helm(&chart, &values);
        for file in values_files(folder) {
            if expected.is_err() {
                values = file;
                expected = helms.install_with_helm(&chart, &values);
            }
        }
        let name = name(folder).to_owned();
        Self {
            name,
            chart,
            values,
            expected,
        }
    }

    fn compare(&self, ours: &Bench, helms: &Mutex<Bench>) -> Result<Agreement, String> {
        let Self {
            name,
            chart,
            values,
            expected,
        } = self;
        // One chart's failure must not hide the others.
        let installed = catch_unwind(AssertUnwindSafe(|| {
            let mut life = ours.install_with_operator(chart, values)?;
            Ok::<_, String>(check_left_alone(&mut life, &ours.server))
        }));
        let live = ours.sweep();
        let installed = installed.map_err(|_| "a step failed; see the test's output")?;
        let mut differences = match (installed, expected) {
            (Ok(Err(problem)), _) => return Err(problem),
            (Ok(Ok(())), Ok(expected)) => live.differences(expected),
            (Err(error), Ok(_)) => return Err(format!("only we refuse it: {error}")),
            (Err(error), Err(helms)) => {
                println!("{name}: we say: {error}\nHelm says: {helms}");
                return Ok(Agreement::Refusal);
            }
            (Ok(Ok(())), Err(error)) => {
                let reason = error
                    .split_once("Error: ")
                    .map_or(&**error, |(_, reason)| reason);
                print(&format!("{name}: only Helm refuses it: {}", reason.trim()));
                return Ok(Agreement::OnlyHelmRefuses);
            }
        };
        if differences.is_empty() {
            return Ok(Agreement::Equal);
        }
        // Two installs may pick the same node port by chance.
        for _ in 0..2 {
            let again = helms.lock().install_with_helm(chart, values)?;
            differences.retain(|difference| !is_generated(difference, &again));
            if differences.is_empty() {
                return Ok(Agreement::Shape);
            }
        }
        Err(describe_all(&differences))
    }
}

/// Some charts need a value or two, which one of these has.
fn values_files(folder: &Path) -> impl Iterator<Item = String> {
    let files = entries(folder)
        .into_iter()
        .filter(|it| has_extension(it, "yaml"));
    files.map(|it| fs::read_to_string(it).unwrap())
}

/// The files of a packed chart, without its top folder.
fn unpack(path: &Path) -> Files {
    let files = archive::unpack(
        &fs::read(path).unwrap(),
        &mut Allowance::new(&Limits::default()),
    );
    (files.unwrap().into_iter())
        .map(|(path, content)| (path.split_once('/').unwrap().1.to_owned(), content.into()))
        .collect()
}

/// The test runner hides what `eprintln!` prints.
fn print(line: &str) {
    let line = format!("{line}\n");
    io::stderr().write_all(line.as_bytes()).unwrap();
}

#[test]
#[ignore = "it takes minutes; `make parity` runs it"]
fn the_operator_installs_what_helm_3_does_and_then_leaves_it_alone() {
    compare_with(Major::V3);
}

#[test]
#[ignore = "it takes minutes; `make parity` runs it"]
fn the_operator_installs_what_helm_4_does_and_then_leaves_it_alone() {
    compare_with(Major::V4);
}

fn compare_with(major: Major) {
    let corpus = required_corpus();
    let mut folders = entries(&corpus.join("charts"));
    folders.retain(|folder| name(folder).contains(&env::var("CHART").unwrap_or_default()));
    assert!(!folders.is_empty(), "no charts");
    let (ours, helms) = (Bench::new(major), Mutex::new(Bench::new(major)));
    let (mut counts, mut different) = (BTreeMap::new(), Vec::new());
    thread::scope(|scope| {
        // Helm works one chart ahead.
        let (sender, cases) = mpsc::sync_channel(0);
        let (folders, helms) = (&folders, &helms);
        scope.spawn(move || {
            for folder in folders {
                let case = Case::new(folder, &helms.lock());
                sender.send(case).unwrap();
            }
        });
        for case in cases {
            match case.compare(&ours, helms) {
                Ok(agreement) => *counts.entry(agreement).or_insert(0) += 1,
                Err(difference) => {
                    print(&format!("{}: {difference}", case.name));
                    different.push(case.name);
                }
            }
        }
    });
    let count = |agreement| counts.get(&agreement).unwrap_or(&0);
    print(&format!(
        "parity of installs with Helm {major}: {} charts, {} equal, {} equal by shape of generated values, {} refused \
         by both, {} refused only by Helm, {} different",
        folders.len(),
        count(Agreement::Equal),
        count(Agreement::Shape),
        count(Agreement::Refusal),
        count(Agreement::OnlyHelmRefuses),
        different.len(),
    ));
    assert!(different.is_empty(), "{different:?}");
    // A Helm or a server that refuses everything must not pass for agreement.
    let compared = count(Agreement::Equal) + count(Agreement::Shape);
    assert!(compared * 3 >= folders.len() * 2, "{compared} compared");
}
