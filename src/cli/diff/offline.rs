//! Comparing the classes of two releases, and the addons that each gives a new cluster.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value as Json;

use crate::addon::{Difference, Preview};
use crate::cli::{Failure, output};
use crate::cluster::ObjectId;
use crate::engine::{Ledger, Manifest};
use crate::limits::Limits;
use crate::release::offline::{self, Keys};
use crate::release::{ClusterFile, Release, Stage};

pub fn compare(
    releases: [&Release; 2],
    cluster: Option<&Path>,
    namespace: &str,
    limits: &Limits,
) -> Result<Preview, Failure> {
    // The second release replays what the first has generated, as it would in an upgrade.
    let mut generated = Ledger::default();
    let mut objects = BTreeMap::<(bool, ObjectId), Difference>::new();
    for (is_new, release) in [false, true].into_iter().zip(releases) {
        let class = offline::class(release, namespace, limits)
            .map_err(|fault| output::failure(&[fault]))?;
        let file = match cluster {
            Some(path) => ClusterFile::read(path, namespace, limits)?,
            None => ClusterFile::sample(release, &class, namespace),
        };
        let charts = release.charts_of(Stage::AfterControlPlaneInitialized);
        let (addons, findings) = offline::addons(
            release,
            &charts,
            &file,
            &mut generated,
            Keys::Throwaway,
            limits,
        );
        if !findings.faults.is_empty() {
            return Err(output::failure(&findings.faults));
        }
        let class = class.into_iter().map(|object| (false, object));
        for (is_addon, Manifest { object, .. }) in
            class.chain(addons.into_iter().map(|object| (true, object)))
        {
            let id = identify(&object, is_addon.then_some("kube-system"));
            // A class's objects are named for their release.
            let name = id.name.replace(&release.name().class_name(), "");
            let pair = objects.entry((is_addon, ObjectId { name, ..id.clone() }));
            let pair = pair.or_insert(Difference {
                id: id.clone(),
                before: None,
                after: None,
            });
            pair.id = id;
            *(if is_new {
                &mut pair.after
            } else {
                &mut pair.before
            }) = Some(object);
        }
    }
    let mut preview = Preview::default();
    preview.differences.extend(
        objects
            .into_values()
            .filter(|pair| pair.before != pair.after),
    );
    Ok(preview)
}

/// Without a server a kind's scope is not known, so the `implied` namespace is left out instead.
fn identify(object: &Json, implied: Option<&str>) -> ObjectId {
    let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
    let namespace = object["metadata"]["namespace"].as_str();
    ObjectId {
        group: text(&object["apiVersion"])
            .split_once('/')
            .unwrap_or_default()
            .0
            .into(),
        kind: text(&object["kind"]),
        namespace: namespace.filter(|_| namespace != implied).map(Into::into),
        name: text(&object["metadata"]["name"]),
    }
}
