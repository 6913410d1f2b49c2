//! Comparing the classes of two releases, and the addons that each gives a new cluster.

use std::collections::BTreeMap;

use std::sync::Arc;

use serde_json::Value as Json;

use super::preview::{Difference, Preview};
use crate::cluster::ObjectId;
use crate::helm::{Ledger, Manifest};
use crate::limits::Limits;
use crate::release::offline::Keys;
use crate::release::{ClusterFile, DEFAULT_NAMESPACE, Release, Stage};
use crate::tailor::offline::{Error, ExtraChartLoader, Specs};

/// Compares two releases. `sides` holds the old release, then the new one.
pub fn compare_releases(
    sides: [(Arc<Release>, Specs); 2],
    cluster: Option<&ClusterFile>,
    namespace: &str,
    loader: &mut dyn ExtraChartLoader,
    limits: &Limits,
) -> Result<Preview, Error> {
    // The second release replays what the first has generated, as it would in an upgrade.
    let mut generated = Ledger::default();
    let mut objects = BTreeMap::<(bool, ObjectId), Difference>::new();
    let mut preview = Preview::default();
    for (is_new, (release, specs)) in [false, true].into_iter().zip(sides) {
        let class = specs.class(&release, namespace, limits)?;
        let file = match cluster {
            Some(file) => file,
            None => &ClusterFile::sample(&release, &class, namespace),
        };
        let tailored = specs.tailor(&release, file);
        let charts = tailored.charts_of(Stage::AfterControlPlaneInitialized);
        let mut addons =
            tailored.render(&charts, &mut generated, Keys::Throwaway, loader, limits)?;
        tailored.add_copies(&mut addons);
        preview.warnings = addons.warnings;
        let addons = addons
            .objects
            .into_iter()
            .map(|(namespace, it)| (Some(namespace), it));
        for (implied, Manifest { object, .. }) in
            class.into_iter().map(|it| (None, it)).chain(addons)
        {
            let (is_addon, id) = (implied.is_some(), identify(&object, implied.as_deref()));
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
    preview.differences.extend(
        objects
            .into_values()
            .filter(|pair| pair.before != pair.after),
    );
    Ok(preview)
}

/// The object's ID. A kind's scope is unknown without a server, so the addons' default namespace is
/// left out.
fn identify(object: &Json, implied: Option<&str>) -> ObjectId {
    let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
    let namespace = object["metadata"]["namespace"].as_str().or(implied);
    ObjectId {
        group: text(&object["apiVersion"])
            .split_once('/')
            .unwrap_or_default()
            .0
            .into(),
        kind: text(&object["kind"]),
        namespace: namespace
            .filter(|it| implied.is_none() || *it != DEFAULT_NAMESPACE)
            .map(Into::into),
        name: text(&object["metadata"]["name"]),
    }
}
