//! Merges a stack's settings and a ClusterAddon's into the settings of one cluster.

use std::collections::{BTreeMap, BTreeSet};

use super::changes::Changes;
use super::given::{GivenValues, PlannedCopy};
use super::settings::StackSettings;
use crate::api::{ClusterAddonSpec, ExtraChart, Tailoring};
use crate::helm::Helm;
use crate::key::Key;
use crate::release::{ChartSettings, IgnoreRule, Outline};
use crate::text::enumerate;

/// One cluster's charts, and how they differ from the release's.
#[derive(Default)]
pub struct EffectiveSettings {
    /// The release's Helm version, which also applies to its extra charts.
    pub helm: Helm,
    /// The overrides that apply, each as its place and its selector.
    pub overrides: Vec<String>,
    /// The values and the Secrets to copy.
    pub given: GivenValues,
    /// The charts to leave out.
    pub disabled: Vec<String>,
    /// The charts to install although no stage may name them: those that are enabled, and then the extra ones.
    pub added: Vec<String>,
    /// The ClusterAddon's rules, then the stack's and the author's.
    pub ignore: Vec<IgnoreRule>,
    /// The patches and the mirrors.
    pub changes: Changes,
    /// Why it is not known which overrides apply, or to which objects. Nothing may be changed then.
    pub fault: Option<String>,
    /// Warnings about settings that have no effect.
    pub warnings: Vec<String>,
    extras: BTreeMap<String, ExtraChart>,
    settings: BTreeMap<String, ChartSettings>,
}

impl EffectiveSettings {
    /// Computes the settings for a Cluster with these labels.
    pub fn new(
        outline: &Outline,
        stack: &StackSettings,
        labels: &BTreeMap<String, String>,
        own: &ClusterAddonSpec,
    ) -> Self {
        let optional = outline.settings.iter().filter(|(_, it)| it.optional);
        let mut choice = Choice {
            is_on: optional.map(|(name, _)| (&**name, false)).collect(),
            ..Choice::default()
        };
        let mut effective = Self {
            helm: outline.helm,
            given: GivenValues::new(stack, labels, own),
            ignore: own
                .drift
                .iter()
                .flat_map(|it| &it.ignore)
                .cloned()
                .collect(),
            settings: outline.settings.clone(),
            ..Self::default()
        };
        let mut extra_names = Vec::new();
        for (index, it) in stack.addon_overrides.iter().enumerate() {
            let (place, selector) = (
                format!("addonOverrides[{index}]"),
                it.cluster_selector.clone().unwrap_or_default(),
            );
            if let Err(why) = it.check(&place) {
                effective.fault.get_or_insert(why);
                continue;
            }
            if !selector.matches(labels) {
                continue;
            }
            let selector = Some(selector.to_string()).filter(|it| !it.is_empty());
            (effective.overrides)
                .push(format!("{index}: {}", selector.as_deref().unwrap_or("all")));
            (effective.ignore).extend(it.drift.iter().flat_map(|it| &it.ignore).cloned());
            effective.add_changes(&place, &it.tailoring);
            choice.take(&place, &it.tailoring, &it.disabled_charts);
            for extra in &it.extra_charts {
                if outline.charts.contains(&extra.name) {
                    let message = format!(
                        "{place}.extraCharts has {:?}, which the release has too; the release's is used",
                        extra.name
                    );
                    effective.warnings.push(message);
                } else if effective.add_extra(extra) {
                    extra_names.push(extra.name.clone());
                }
            }
        }
        effective.add_changes("spec", &own.tailoring);
        choice.take("spec", &own.tailoring, &own.disabled_charts);

        let is_set = |wanted| {
            (choice.is_on.iter())
                .filter(move |(_, is_on)| **is_on == wanted)
                .map(|(name, _)| (*name).to_owned())
        };
        effective.disabled = is_set(false).collect();
        effective.added = (is_set(true).filter(|it| outline.charts.contains(it)))
            .filter(|it| !outline.is_only_for_deletion(it))
            .chain(extra_names)
            .collect();
        let enabled = outline
            .settings
            .iter()
            .filter(|(name, _)| !effective.disabled.contains(name));
        (effective.ignore).extend(enabled.flat_map(|(_, it)| &it.drift_ignore).cloned());
        effective.warn_of_unknown_charts(outline, choice.named);
        effective.fault = (effective.fault.take()).or_else(|| effective.given.check().err());
        effective
    }

    /// Says which namespace the stack is in.
    #[must_use]
    pub fn of_stack_in(mut self, namespace: &str) -> Self {
        self.given = self.given.of_stack_in(namespace);
        self
    }

    /// Puts these copies in place of those that the entries of `secrets` name.
    #[must_use]
    pub fn with_copies(mut self, copies: Vec<PlannedCopy>) -> Self {
        self.given.fixed_copies = Some(copies);
        self
    }

    fn add_changes(&mut self, place: &str, tailoring: &Tailoring) {
        for (index, patch) in tailoring.patches.iter().enumerate() {
            if let Err(why) = patch.check(&format!("{place}.patches[{index}]")) {
                self.fault.get_or_insert(why);
            }
        }
        self.changes.add(place, tailoring);
    }

    /// Adds an extra chart. Returns whether it is the first with its name.
    fn add_extra(&mut self, extra: &ExtraChart) -> bool {
        let settings = ChartSettings {
            namespace: extra.namespace.clone(),
            release_name: Some(extra.name.clone()),
            ..ChartSettings::default()
        };
        self.settings.insert(extra.name.clone(), settings);
        (self.extras.insert(extra.name.clone(), extra.clone())).is_none()
    }

    fn warn_of_unknown_charts(&mut self, outline: &Outline, named: Vec<(String, &str)>) {
        let with_values: BTreeSet<_> = self.given.layers.iter().map(|(chart, _)| chart).collect();
        let with_values = with_values
            .into_iter()
            .map(|chart| ("values are set for".to_owned(), &**chart));
        let unknown = (with_values.chain(named)).filter(|(_, chart)| {
            !outline.charts.contains(*chart) && !self.extras.contains_key(*chart)
        });
        let warnings = unknown.map(|(what, chart)| {
            let (release, shipped) = (&outline.name, enumerate(&outline.charts, ", "));
            format!("{what} the chart {chart:?}, which {release} lacks; its charts: {shipped}")
        });
        self.warnings.extend(warnings.collect::<Vec<_>>());
    }

    /// Whether the release or an override has the chart, and nothing turns it off.
    pub fn has_chart(&self, outline: &Outline, chart: &str) -> bool {
        (outline.charts.contains(chart) || self.extras.contains_key(chart))
            && !self.disabled.iter().any(|it| it == chart)
    }

    /// The extra chart with this name. None for a chart of the release.
    pub fn extra(&self, chart: &str) -> Option<&ExtraChart> {
        self.extras.get(chart)
    }

    /// How the chart is installed.
    pub fn settings(&self, chart: &str) -> ChartSettings {
        self.settings.get(chart).cloned().unwrap_or_default()
    }

    /// The namespace and name of the chart's Helm release.
    pub(crate) fn helm_release(&self, chart: &str) -> Key {
        let settings = self.settings(chart);
        Key::new(settings.namespace(), settings.release_name())
    }

    /// Gives the chart another `.Release.Name`.
    pub fn rename_release(&mut self, chart: &str, name: &str) {
        self.settings.entry(chart.into()).or_default().release_name = Some(name.into());
    }

    /// The digest of the settings that affect the chart's render, except its values. None if there
    /// are none.
    ///
    /// It is part of the chart's stored input digest. Changing it needs a migration.
    pub fn digest(&self, chart: &str) -> Option<String> {
        let parts = (
            self.changes.digest(),
            self.extra(chart).map(|it| (it, self.helm.to_string())),
        );
        (parts != (None, None)).then(|| crate::digest::digest(&parts))
    }
}

/// Which charts are enabled. The last setting for a chart wins.
#[derive(Default)]
struct Choice<'a> {
    is_on: BTreeMap<&'a str, bool>,
    /// Each mention, with its field.
    named: Vec<(String, &'a str)>,
}

impl<'a> Choice<'a> {
    fn take(&mut self, place: &str, tailoring: &'a Tailoring, disabled: &'a [String]) {
        for (field, charts, is_on) in [
            ("enabledCharts", &tailoring.enabled_charts[..], true),
            ("disabledCharts", disabled, false),
        ] {
            self.is_on.extend(charts.iter().map(|it| (&**it, is_on)));
            (self.named).extend(
                charts
                    .iter()
                    .map(|it| (format!("{place}.{field} names"), &**it)),
            );
        }
    }
}
