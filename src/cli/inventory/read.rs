//! Reads each cluster's record from its ClusterAddon. Equal records are kept once.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

use serde::Serialize;

use super::filter::{Filter, Selection};
use crate::addon::key_for as addon_key;
use crate::api::{ClusterAddon, InstalledChart};
use crate::cli::Failure;
use crate::cli::args::management::{Unreadable, list_clusters_as_of, list_each};
use crate::cluster::{Connection, Freshness};
use crate::key::Key;

const NO_RECORD: &str = "the operator has recorded nothing yet; see `clusterstack status`";

type Charts = Rc<[InstalledChart]>;

#[derive(Default, Serialize)]
pub struct Inventory {
    /// Every image of the items, each once.
    pub images: BTreeSet<String>,
    /// The clusters that have what was asked for.
    pub items: Vec<Item>,
    /// The clusters that may have it, or more of it.
    pub unknown: Vec<Unknown>,
}

#[derive(Serialize)]
pub struct Item {
    pub namespace: String,
    pub name: String,
    pub charts: Charts,
}

#[derive(Serialize)]
pub struct Unknown {
    pub namespace: String,
    pub name: String,
    pub reason: String,
}

/// What is kept of one ClusterAddon.
struct Found {
    /// None if the cluster is not among the items.
    charts: Option<Charts>,
    gap: Option<String>,
}

impl Found {
    fn unknown(why: impl Into<String>) -> Self {
        Self {
            charts: None,
            gap: Some(why.into()),
        }
    }
}

pub async fn read(
    management: &Connection,
    namespace: Option<&str>,
    filter: &Filter,
) -> Result<Inventory, Failure> {
    let (mut addons, mut distinct) = (BTreeMap::new(), HashSet::<Charts>::new());
    let mut select = |addon: ClusterAddon| {
        let Some(software) = addon.status.and_then(|it| it.software) else {
            return Found::unknown(NO_RECORD);
        };
        let Selection { charts, gaps } = filter.select(&software);
        let is_item = !charts.is_empty() || (!filter.is_given() && gaps.is_empty());
        let charts = (distinct.get(&*charts).cloned()).unwrap_or_else(|| {
            let new = Charts::from(charts);
            distinct.insert(new.clone());
            new
        });
        Found {
            charts: is_item.then_some(charts),
            gap: (!gaps.is_empty()).then(|| gaps.join("; ")),
        }
    };
    let listed = list_each(management, namespace, |listed| {
        let (key, found) = match listed {
            Ok(addon @ ClusterAddon { .. }) => (Key::of(&addon.metadata), select(addon)),
            Err(Unreadable { key, why }) => (key, Found::unknown(why)),
        };
        addons.insert(key, found);
    });
    let ((), clusters) = tokio::try_join!(
        listed,
        list_clusters_as_of(management, namespace, Freshness::Cached)
    )?;

    let mut inventory = Inventory::default();
    for (key, view) in clusters {
        let missing = || view.release.map(|_| Found::unknown(NO_RECORD));
        if let Some(found) = addons.remove(&addon_key(&key)).or_else(missing) {
            inventory.add(key, found);
        }
    }
    Ok(inventory)
}

impl Inventory {
    fn add(&mut self, Key { namespace, name }: Key, Found { charts, gap }: Found) {
        self.unknown.extend(gap.map(|reason| Unknown {
            namespace: namespace.clone(),
            name: name.clone(),
            reason,
        }));
        if let Some(charts) = charts {
            (self.images).extend(charts.iter().flat_map(|it| it.images.iter().cloned()));
            self.items.push(Item {
                namespace,
                name,
                charts,
            });
        }
    }
}
