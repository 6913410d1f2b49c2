//! The inventory for a terminal. Clusters that have the same are printed together.

use std::collections::HashMap;
use std::fmt;
use std::hash::Hash;

use super::read::Inventory;
use crate::api::{ChartVersion, InstalledChart};
use crate::cli::output::one_line;

pub fn draw(inventory: &Inventory, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let mut separator = "";
    let items = (inventory.items.iter()).map(|it| (&it.charts, (&*it.namespace, &*it.name)));
    for (charts, clusters) in grouped(items) {
        writeln!(f, "{separator}{}", named(&clusters))?;
        if charts.is_empty() {
            writeln!(f, "  no chart is installed")?;
        }
        charts.iter().try_for_each(|it| draw_chart(it, f))?;
        separator = "\n";
    }
    let unknown = (inventory.unknown.iter()).map(|it| (&it.reason, (&*it.namespace, &*it.name)));
    for (reason, clusters) in grouped(unknown) {
        writeln!(f, "{separator}{}", named(&clusters))?;
        writeln!(f, "  UNKNOWN: {}", one_line(reason))?;
        separator = "\n";
    }
    Ok(())
}

/// The values of each key, in the order in which the keys first come.
fn grouped<K: Copy + Eq + Hash, V>(pairs: impl Iterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let (mut groups, mut places) = (Vec::new(), HashMap::new());
    for (key, value) in pairs {
        let place = *places.entry(key).or_insert_with(|| {
            groups.push((key, Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(value);
    }
    groups
}

fn named(clusters: &[(&str, &str)]) -> String {
    let names = (clusters.iter()).map(|(namespace, name)| format!("{namespace}/{name}"));
    let (count, names) = (clusters.len(), names.collect::<Vec<_>>().join(", "));
    let noun = if count == 1 { "cluster" } else { "clusters" };
    one_line(format_args!("{count} {noun}: {names}"))
}

fn draw_chart(installed: &InstalledChart, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let version = |it: &ChartVersion| one_line(format_args!("{} {}", it.name, it.version));
    let (folder, chart) = (one_line(&installed.folder), version(&installed.chart));
    let note = if installed.partial { ", in part" } else { "" };
    writeln!(f, "  {folder}: chart {chart}{note}")?;
    for it in &installed.subcharts {
        writeln!(f, "    subchart {}", version(it))?;
    }
    for it in &installed.earlier {
        writeln!(f, "    remains of {}", version(it))?;
    }
    (installed.images.iter()).try_for_each(|it| writeln!(f, "    image {}", one_line(it)))
}
