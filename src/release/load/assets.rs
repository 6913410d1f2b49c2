//! Which of a release's assets are ours to read.

use std::collections::BTreeMap;

use bytes::Bytes;

use crate::limits::Limits;
use crate::release::fault::enumerate;
use crate::release::format::asset_names::{STAGES, VALUES};
use crate::release::format::metadata;
use crate::release::{Fault, Faults, Findings, METADATA, Metadata, ReleaseName, Series, Version};

/// The contents of a release's assets, by name.
pub type Assets = BTreeMap<String, Bytes>;

const CLASS: &str = "cluster-class";
const ADDON: &str = "cluster-addon";

/// The assets to read out of those `offered`, `metadata.yaml` included.
///
/// `metadata` is the content of that asset, if it is offered.
pub fn select_assets(
    name: &ReleaseName,
    metadata: Option<&[u8]>,
    offered: &[String],
    limits: &Limits,
) -> Result<Vec<String>, Faults> {
    let mut findings = Findings::default();
    let form = form_asset(offered.iter()).map(String::as_str);
    let offered: Vec<&str> = offered.iter().map(String::as_str).collect();
    let selection = Selection::make(name, metadata, &offered, limits, &mut findings);
    if !findings.faults.is_empty() {
        return Err(Faults(findings.faults));
    }
    let selected = [Some(METADATA), selection.class, selection.addon, form];
    Ok(selected.into_iter().flatten().map(str::to_owned).collect())
}

/// The one of these assets that goes with the addon tarball: its stages, or else its values template.
pub fn form_asset<'a>(assets: impl Iterator<Item = &'a String>) -> Option<&'a String> {
    let forms = assets.filter(|asset| [STAGES, VALUES].contains(&asset.as_str()));
    forms.min_by_key(|asset| *asset != STAGES)
}

/// Reads `metadata.yaml` alone, if there is one, and checks it against the tag.
pub fn read_metadata(
    name: &ReleaseName,
    content: Option<&[u8]>,
    limits: &Limits,
) -> Result<Metadata, Faults> {
    let mut findings = Findings::default();
    let content = content.ok_or_else(|| Faults(vec![missing(METADATA, &[])]))?;
    let reading = metadata::read(name, content, limits, &mut findings);
    reading.metadata.ok_or(Faults(findings.faults))
}

/// Whether an asset is one of ours, or is likely meant to be. [`inspect`](crate::release::inspect) wants these.
pub fn is_worth_inspecting(asset: &str) -> bool {
    [METADATA, STAGES, VALUES]
        .iter()
        .any(|file| is_spelling_of(asset, file))
        || [CLASS, ADDON].iter().any(|role| resembles(asset, role))
}

/// The release that a class asset such as `docker-scs-1-32-cluster-class-v1.tgz` is named for.
pub fn name_from_asset(asset: &str) -> Option<ReleaseName> {
    let stem = asset.strip_suffix(".tgz")?;
    let (series, version) = stem.rsplit_once(&format!("-{CLASS}-"))?;
    Some(ReleaseName {
        series: Series::parse(series)?,
        version: version.parse().ok()?,
    })
}

/// The metadata, and the tarballs that it names.
///
/// A misnamed tarball is a fault, but is still selected, so that its content gets checked too.
pub(crate) struct Selection<'a> {
    pub metadata: Option<Metadata>,
    pub class: Option<&'a str>,
    pub addon: Option<&'a str>,
}

impl<'a> Selection<'a> {
    pub fn make(
        name: &ReleaseName,
        metadata: Option<&[u8]>,
        offered: &[&'a str],
        limits: &Limits,
        findings: &mut Findings,
    ) -> Self {
        let reading = metadata.map(|bytes| metadata::read(name, bytes, limits, findings));
        if reading.is_none() {
            let similar = offered.iter().filter(|a| is_spelling_of(a, METADATA));
            let similar: Vec<&str> = similar.copied().collect();
            findings.faults.push(missing(METADATA, &similar));
        }
        // Passing over such a file would install addons without their stages or values.
        for file in [STAGES, VALUES]
            .into_iter()
            .filter(|f| !offered.contains(f))
        {
            if let Some(similar) = offered.iter().find(|asset| is_spelling_of(asset, file)) {
                findings.faults.push(missing(file, &[similar]));
            }
        }
        let reading = reading.unwrap_or_default();
        let mut find = |role, version| tarball(&name.series, role, version, offered, findings);
        Self {
            class: find(CLASS, Some(&name.version)),
            addon: find(ADDON, reading.addon_version.as_ref()),
            metadata: reading.metadata,
        }
    }
}

/// Finds the tarball of a role. Its version is unknown where the metadata has a fault.
fn tarball<'a>(
    series: &Series,
    role: &str,
    version: Option<&Version>,
    offered: &[&'a str],
    findings: &mut Findings,
) -> Option<&'a str> {
    let spellings = version
        .into_iter()
        .flat_map(|v| [v.to_string(), v.dashed()]);
    let accepted: Vec<String> = spellings
        .map(|version| format!("{series}-{role}-{version}.tgz"))
        .chain([format!("{role}.tgz")])
        .collect();
    let offered_as = |name: &String| offered.iter().copied().find(|asset| asset == name);
    if let Some(asset) = accepted.iter().find_map(offered_as) {
        return Some(asset);
    }
    let similar = offered.iter().filter(|asset| resembles(asset, role));
    let similar: Vec<&str> = similar.copied().collect();
    if version.is_some() {
        findings.faults.push(missing(&accepted[0], &similar));
    } else if similar.is_empty() {
        let expected = format!("{series}-{role}-<version>.tgz");
        findings.faults.push(missing(&expected, &[]));
    }
    match similar[..] {
        [only] => Some(only),
        _ => None,
    }
}

fn missing(expected: &str, similar: &[&str]) -> Fault {
    if similar.is_empty() {
        return Fault::new(expected, "this asset is missing; add it to the release");
    }
    let found = enumerate(similar);
    let message = format!("expected this asset, but found {found}; publish it under this name");
    Fault::new(expected, message)
}

fn resembles(asset: &str, role: &str) -> bool {
    let asset = asset.to_ascii_lowercase();
    let stem = (asset.strip_suffix(".tgz")).or_else(|| asset.strip_suffix(".tar.gz"));
    stem.is_some_and(|stem| stem.contains(role) && !stem.starts_with('.'))
}

/// Whether `asset` is `file` but for case, dashes and `.yml`.
fn is_spelling_of(asset: &str, file: &str) -> bool {
    let plain = |name: &str| {
        let name = name.to_ascii_lowercase();
        name.replace(['-', '_'], "").replace(".yml", ".yaml")
    };
    plain(asset) == plain(file)
}
