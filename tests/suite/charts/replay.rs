//! Real Cilium keeps its certificates from one render to the next.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use clusterstack::helm::chart::Capabilities;
use clusterstack::helm::template::generated::{Generator, Ledger};
use clusterstack::helm::template::{Host, Lookup};
use clusterstack::limits::Limits;
use clusterstack::release::{AddonInput, Release, ReleaseName, Unbundled};
use serde_json::{Value as Json, json};

use super::corpus::{entries, name, sample_objects};
use crate::support::required_corpus;

/// A cluster's way through the releases. Cilium moves to another parent, and then to new versions.
const UPGRADES: [(&str, &str); 4] = [
    ("openstack-scs-1-30-v1", "cluster-addon"),
    ("openstack-scs-1-30-v3", "cni"),
    ("openstack-scs-1-32-v2", "cni"),
    ("openstack-scs-1-35-v1", "cni"),
];

/// The Secrets of a render, by name.
#[derive(Default)]
struct Secrets(BTreeMap<String, Json>);

impl Secrets {
    fn certificates(&self) -> [&Json; 2] {
        ["cilium-ca", "hubble-server-certs"].map(|name| &self.0[name]["data"])
    }
}

impl Lookup for Secrets {
    fn lookup(&self, _: &str, kind: &str, _: &str, name: &str) -> Result<Option<Json>, String> {
        Ok(self.0.get(name).filter(|_| kind == "Secret").cloned())
    }
}

#[test]
#[ignore = "needs CORPUS_DIR"]
fn cilium_keeps_its_certificates_across_renders_and_releases() {
    let corpus = required_corpus();
    let upgrades = UPGRADES.map(|(tag, chart)| (load(&corpus, tag), chart));
    let nothing = Secrets::default();
    let (installed, first_ledger) = render(&upgrades[0], Ledger::default(), &nothing);
    let (unrelated, _) = render(&upgrades[0], Ledger::default(), &nothing);
    for (one, other) in installed
        .certificates()
        .iter()
        .zip(unrelated.certificates())
    {
        assert_ne!(*one, other);
    }

    let authority = Secrets([("cilium-ca".into(), installed.0["cilium-ca"].clone())].into());
    // Whether the chart finds its authority, in the two renders of each release.
    for finds in [[false, false], [true, true], [true, false]] {
        let mut ledger = first_ledger.clone();
        for (upgrade, finds) in upgrades
            .iter()
            .flat_map(|it| finds.map(|finds| (it, finds)))
        {
            let secrets;
            (secrets, ledger) = render(upgrade, ledger, if finds { &authority } else { &nothing });
            assert!(
                secrets.certificates() == installed.certificates(),
                "{upgrade:?}, with lookup: {finds}"
            );
        }
    }
}

fn load(corpus: &Path, tag: &str) -> Release {
    let read = |path: &Path| fs::read(path).expect("a file of the corpus").into();
    let files = entries(&corpus.join("releases").join(tag));
    let assets = files.iter().map(|path| (name(path).to_owned(), read(path)));
    let (tag, limits) = (ReleaseName::parse(tag).expect("a tag"), Limits::default());
    let unbundled = Unbundled::load(&tag, &assets.collect(), &limits).expect("the release loads");
    let fetched = unbundled.dependencies().into_iter().map(|chart| {
        let file = format!("chart-mirror/{}-{}.tgz", chart.name, chart.version);
        (chart, read(&corpus.join(file)))
    });
    let release = unbundled.complete(&fetched.collect(), &limits);
    release.expect("the dependencies load")
}

/// The ledger comes back through its stored form.
fn render(
    (release, chart): &(Release, &str),
    ledger: Ledger,
    in_cluster: &Secrets,
) -> (Secrets, Ledger) {
    let sample = sample_objects();
    // Its default changes between these versions, and other arguments rightly give a new leaf.
    let validity = json!({"cilium": {"hubble": {"tls": {"auto": {"certValidityDuration": 365}}}}});
    let input = AddonInput {
        cluster: &sample["Cluster"],
        control_plane: None,
        infra_cluster: Some(&sample["InfraCluster"]),
        overrides: &[validity],
        capabilities: &Capabilities::default(),
    };
    let mut generator = Generator::replaying(ledger, jiff::Timestamp::now());
    let mut host = Host {
        generator: &mut generator,
        lookup: Some(in_cluster),
    };
    let rendered = release.render_addon(chart, &input, &mut host, &Limits::default());
    let objects = rendered.expect("the addon renders").objects.into_iter();
    let secrets = objects
        .map(|it| it.object)
        .filter(|it| it["kind"] == "Secret");
    let named = secrets.filter_map(|it| Some((it["metadata"]["name"].as_str()?.to_owned(), it)));
    let stored = serde_json::to_vec(&generator.into_ledger()).expect("a ledger serializes");
    let ledger = serde_json::from_slice(&stored).expect("a stored ledger loads");
    (Secrets(named.collect()), ledger)
}
