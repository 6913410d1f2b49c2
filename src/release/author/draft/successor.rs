//! The versions of the release that follows another.
//!
//! What a build would hold is compared with what the previous release holds. Hashes of the sources
//! would miss a dependency that has moved within its range, and a placeholder that carries one
//! part's version into another.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{BuildVersions, Draft, LOOSE_FILES, NODE_IMAGES};
use crate::helm::{Allowance, Files, unpack};
use crate::release::format::asset_names::{STAGES, VALUES};
use crate::release::load::assets::Selection;
use crate::release::name::version::newest;
use crate::release::{
    Fault, Faults, Findings, METADATA, ReleaseName, Version, is_worth_inspecting,
};

/// How a draft relates to the previous release.
#[derive(Debug, PartialEq, Eq)]
pub struct NextRelease {
    /// The versions for the new release.
    pub versions: BuildVersions,
    /// What has changed, in words. Empty if nothing has.
    pub changes: Vec<&'static str>,
}

/// Whether [`Draft::follow`] wants this asset of the previous release.
pub fn is_worth_comparing(asset: &str) -> bool {
    is_worth_inspecting(asset) || LOOSE_FILES.contains(&asset)
}

impl Draft {
    /// The release among these tags that a build follows: the newest stable one of its series.
    pub fn previous_release<'a>(&self, tags: impl Iterator<Item = &'a str>) -> Option<ReleaseName> {
        let series = &self.config.series;
        let versions = tags.filter_map(|tag| series.version_of(tag));
        let stable: Vec<_> = versions.filter(Version::is_stable).collect();
        Some(ReleaseName {
            series: series.clone(),
            version: newest(stable.iter(), |it| (it, ()))?.clone(),
        })
    }

    /// `version` is that of the new release, if it is not to be the next one.
    pub fn follow(
        &self,
        previous: &ReleaseName,
        assets: &BTreeMap<String, Bytes>,
        version: Option<Version>,
    ) -> Result<NextRelease, Faults> {
        let refuse = |message: String| Faults(vec![Fault::new(previous.to_string(), message)]);
        if previous.series != self.config.series {
            return Err(refuse(format!(
                "the previous release is not one of {}; a new series starts without one",
                self.config.series
            )));
        }
        let mut findings = Findings::default();
        let offered: Vec<_> = assets.keys().map(String::as_str).collect();
        let selection = Selection::make(
            previous,
            assets.get(METADATA).map(Bytes::as_ref),
            &offered,
            &self.limits,
            &mut findings,
        );
        // The previous release may be broken, since a new release is often made to fix it.
        let unpack = |asset: Option<&str>| {
            unpack(assets.get(asset?)?, &mut Allowance::new(&self.limits)).ok()
        };
        let (class, addons) = (unpack(selection.class), unpack(selection.addon));
        let versions = selection.metadata.map(|metadata| metadata.versions);
        let component = |pick: fn(&crate::release::Components) -> Option<&String>| {
            let version = versions
                .as_ref()
                .and_then(|versions| pick(&versions.components)?.parse().ok());
            version.unwrap_or_else(|| previous.version.clone())
        };
        let old = BuildVersions {
            class: previous.version.clone(),
            addon: component(|components| Some(&components.cluster_addon)),
            node_image: component(|components| components.node_image.as_ref()),
        };

        let same_files = |names: &[&str], versions: &BuildVersions| {
            let loose: Files = self.loose_files(versions);
            names
                .iter()
                .all(|name| loose.get(*name) == assets.get(*name))
        };
        let same_addons = |versions: &BuildVersions| {
            let form: &[&str] = if self.is_multi_stage() {
                &[STAGES]
            } else {
                &[STAGES, VALUES]
            };
            same_files(form, versions) && addons.as_ref() == Some(&self.addon_files(versions))
        };
        let parts = [
            ("the class", class == Some(self.class_files(&old))),
            ("the addons", same_addons(&old)),
            ("the node images", same_files(&[NODE_IMAGES], &old)),
            (
                "the Kubernetes version",
                versions.is_some_and(|versions| versions.kubernetes == self.config.kubernetes),
            ),
        ];
        let changes = parts
            .into_iter()
            .filter(|(_, is_same)| !is_same)
            .map(|(part, _)| part)
            .collect();

        let class = version.or_else(|| previous.version.next());
        let class = class.ok_or_else(|| {
            refuse("no version follows a hash; give one with --version, or use --hash".into())
        })?;
        // A trial must not take a number that a later stable release will use for something else.
        let next = |version: &Version| {
            version
                .next()
                .filter(|next| next.is_stable() && class.is_stable())
                .unwrap_or_else(|| class.clone())
        };
        let mut versions = BuildVersions {
            class: class.clone(),
            ..old
        };
        if !same_files(&[NODE_IMAGES], &versions) {
            versions.node_image = next(&versions.node_image);
        }
        if !same_addons(&versions) {
            versions.addon = next(&versions.addon);
        }
        Ok(NextRelease { versions, changes })
    }
}
