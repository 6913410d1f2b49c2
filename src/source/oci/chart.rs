//! A Helm chart in a registry.

use std::time::Duration;

use super::repository::Repository;
use crate::helm::{Constraint, Version};
use crate::limits::Exceeded;
use crate::source::digest::{Blob, Digest};
use crate::source::http::bad_answer;
use crate::source::{Error, Nearest};

const CHART_TYPE: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
/// How many versions of a range are searched for the one that is pinned.
const CANDIDATES: usize = 64;

impl Repository {
    /// The highest version in `range`, or with `pinned` the one that has this digest.
    pub(in crate::source) async fn chart(
        &self,
        range: &str,
        pinned: Option<Digest>,
        limit: u64,
    ) -> Result<Blob, Error> {
        let mut mismatch = None;
        for tag in self.candidates(range).await? {
            let Some(manifest) = self.0.tagged(&tag).await? else {
                continue;
            };
            let Some(layer) = manifest
                .layers
                .iter()
                .find(|layer| layer.media_type == CHART_TYPE)
            else {
                return Err(bad_answer(
                    &self.0.url(&["manifests", &tag]).await?,
                    "holds no Helm chart",
                ));
            };
            match layer.digest.check_pin(pinned) {
                Ok(()) if layer.size > limit => return Err(Exceeded::AssetBytes(limit).into()),
                Ok(()) => return self.0.blob(layer).await,
                Err(error) => mismatch = mismatch.or(Some(error)),
            }
        }
        let listed = self
            .release_list(Duration::from_mins(1))
            .await
            .unwrap_or_default();
        let nearest = Nearest::among(range, listed.iter().map(|other| other.tag.as_str()));
        let absent = Error::NoChart {
            index: self.to_string(),
            nearest,
        };
        Err(mismatch.unwrap_or(if pinned.is_some() {
            Error::NotAsPinned(absent.to_string())
        } else {
            absent
        }))
    }

    /// The tags that meet the range, the highest first. A tag has `_` for a version's `+`.
    async fn candidates(&self, range: &str) -> Result<Vec<String>, Error> {
        if semver::Version::parse(range.trim_start_matches('v')).is_ok() {
            return Ok(vec![range.replace('+', "_")]);
        }
        let range =
            Constraint::parse(range).map_err(|error| Error::InvalidSource(error.to_string()))?;
        let listed = self.release_list(Duration::from_secs(10)).await?;
        let versions = listed.iter().filter_map(|listed| {
            Some((
                Version::parse(&listed.tag.replace('_', "+")).ok()?,
                &listed.tag,
            ))
        });
        let mut matching: Vec<_> = versions
            .filter(|(version, _)| range.matches(version))
            .collect();
        matching.sort();
        Ok(matching
            .into_iter()
            .rev()
            .take(CANDIDATES)
            .map(|(_, tag)| tag.clone())
            .collect())
    }
}
