//! The flags `--chart` and `--image`, and the part of a cluster's record that they select.

use std::str::FromStr;

use regex::Regex;

use crate::api::{ChartVersion, InstalledChart, Software};
use crate::helm::{Constraint, Version};

#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Filter {
    /// Only images that match, such as '*/cilium:v1.16.*'. A * also matches a slash
    #[arg(long, value_name = "GLOB")]
    image: Option<ImageGlob>,
    /// Only this chart or subchart, perhaps in a range of versions, such as 'cilium@<1.17'
    #[arg(long, value_name = "NAME[@RANGE]")]
    chart: Option<ChartRange>,
}

/// What a cluster has of what was asked for.
#[derive(Default)]
pub struct Selection {
    pub charts: Vec<InstalledChart>,
    /// Why the cluster may have more of it.
    pub gaps: Vec<String>,
}

impl Filter {
    pub fn is_given(&self) -> bool {
        self.image.is_some() || self.chart.is_some()
    }

    pub fn select(&self, software: &Software) -> Selection {
        let Selection {
            mut charts,
            mut gaps,
        } = Selection::default();
        gaps.extend((software.truncated).then(|| "its record is cut at 32 KiB".into()));
        let unrecorded = software.unrecorded.iter();
        gaps.extend(unrecorded.map(|it| format!("chart {it} is not recorded")));
        for chart in &software.charts {
            let folder = &chart.folder;
            gaps.extend((chart.partial).then(|| format!("chart {folder} is applied in part")));
            if self.chart.as_ref().is_some_and(|it| !it.matches(chart)) {
                continue;
            }
            if chart.images_withheld {
                gaps.push(format!(
                    "an image of chart {folder} is withheld, since its name has a value from a Secret"
                ));
            }
            let mut chart = chart.clone();
            if let Some(glob) = &self.image {
                chart.images.retain(|it| glob.matches(it));
            }
            charts.extend((self.image.is_none() || !chart.images.is_empty()).then_some(chart));
        }
        Selection { charts, gaps }
    }
}

#[derive(Clone)]
struct ImageGlob(Regex);

impl FromStr for ImageGlob {
    type Err = regex::Error;

    fn from_str(glob: &str) -> Result<Self, Self::Err> {
        let pattern = (regex::escape(glob).replace(r"\*", ".*")).replace(r"\?", ".");
        Regex::new(&format!("^{pattern}$")).map(Self)
    }
}

impl ImageGlob {
    /// People leave out the digest, the tag and Docker Hub's prefix, so each form counts.
    fn matches(&self, image: &str) -> bool {
        let tagged = image.split_once('@').map_or(image, |(name, _)| name);
        let bare = (tagged
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/')))
        .map_or(tagged, |(name, _)| name);
        [image, tagged, bare].into_iter().any(|name| {
            let prefixes = ["", "docker.io/", "docker.io/library/"].into_iter();
            (prefixes.filter_map(|it| name.strip_prefix(it))).any(|it| self.0.is_match(it))
        })
    }
}

#[derive(Clone)]
struct ChartRange {
    name: String,
    range: Option<Constraint>,
}

impl FromStr for ChartRange {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (name, range) = (text.split_once('@')).map_or((text, None), |(a, b)| (a, Some(b)));
        if name.is_empty() {
            return Err("the chart's name is missing".into());
        }
        Ok(Self {
            name: name.into(),
            range: (range.map(Constraint::parse).transpose()).map_err(|it| it.to_string())?,
        })
    }
}

impl ChartRange {
    fn matches(&self, installed: &InstalledChart) -> bool {
        let mut all = (installed.chart.with(&installed.subcharts)).chain(&installed.earlier);
        (self.range.is_none() && installed.folder == self.name)
            || all.any(|it| it.name.eq_ignore_ascii_case(&self.name) && self.is_in_range(it))
    }

    /// Helm's ranges skip pre-releases, but a search for old versions must find `1.16.0-rc.1`.
    fn is_in_range(&self, chart: &ChartVersion) -> bool {
        let (Some(range), Ok(mut version)) = (&self.range, Version::parse(&chart.version)) else {
            return true;
        };
        range.matches(&version) || {
            version.prerelease.clear();
            range.matches(&version)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_image_is_found_by_each_form_of_its_name() {
        let cilium = "quay.io/cilium/cilium:v1.16.6@sha256:ab";
        for (glob, image, expected) in [
            ("*cilium*", cilium, true),
            ("*/cilium:v1.16.?", cilium, true),
            ("quay.io/cilium/cilium", cilium, true),
            ("*@sha256:ab", cilium, true),
            ("cilium", cilium, false),
            ("*:v1.17.*", cilium, false),
            ("quay.io/cilium/cilium:v1x16.6", cilium, false),
            ("nginx:1.*", "docker.io/library/nginx:1.27", true),
            ("bitnami/redis", "docker.io/bitnami/redis:7", true),
            ("host", "host:5000/app", false),
            (r"[(\*", cilium, false),
        ] {
            let found = glob.parse::<ImageGlob>().unwrap().matches(image);
            assert_eq!(found, expected, "{glob}");
        }
    }

    #[test]
    fn a_chart_is_found_inside_its_wrapper_and_while_an_earlier_version_remains() {
        let installed = serde_json::from_value(json!({
            "folder": "cni", "name": "Cilium", "version": "v1",
            "subcharts": [{"name": "cilium", "version": "1.17.2"}, {"name": "ui", "version": "2.0.0-rc.1"}],
            "earlier": [{"name": "proxy", "version": "0.9.0"}],
        }))
        .unwrap();
        for (text, expected) in [
            ("cni", Some(true)),
            ("CILIUM@>=1.17", Some(true)),
            ("cilium@<1.17", Some(false)),
            ("ui@<3", Some(true)),
            ("proxy@0.9.x", Some(true)),
            ("cni@1", Some(false)),
            ("other", Some(false)),
            ("cilium@", None),
            ("cilium@new", None),
            ("@1", None),
        ] {
            let range = text.parse::<ChartRange>().ok();
            assert_eq!(range.map(|it| it.matches(&installed)), expected, "{text}");
        }
    }

    #[test]
    fn a_gap_in_a_record_is_named_although_nothing_matches() {
        let chart = json!({"folder": "a", "name": "a", "version": "1", "partial": true, "imagesWithheld": true});
        let software = json!({"charts": [chart], "unrecorded": ["b"], "truncated": true});
        let filter = Filter {
            image: "nginx".parse().ok(),
            chart: None,
        };
        let selection = filter.select(&serde_json::from_value(software).unwrap());
        assert_eq!((selection.charts.len(), selection.gaps.len()), (0, 4));
    }
}
