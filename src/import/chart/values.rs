//! The values of a recovered chart, and their files.

use std::collections::BTreeSet;
use std::time::Instant;

use serde_json::{Value as Json, json};

use super::compare::compare;
use super::render::Renderer;
use crate::helm::{Files, Manifest, merge_values};
use crate::import::escape::{to_template, to_yaml};
use crate::import::leaves::{Leaf, ValuePath, each_leaf};
use crate::import::secrets::{NUMBER_STAND_IN, STAND_IN, hex_stand_in};
use crate::release::FOLDER_VALUES;

/// From here on, Go prints a float with an exponent.
const FIRST_WITH_EXPONENT: u64 = 1_000_000;

#[derive(Clone)]
pub struct ChartValues {
    /// The chart's own.
    pub defaults: Json,
    /// Those that the user gave to Helm.
    pub user: Json,
}

impl ChartValues {
    pub fn merged(&self) -> Json {
        let mut merged = self.defaults.clone();
        merge_values(&mut merged, &self.user);
        merged
    }

    /// The user's values go into the values template, where a null still deletes a default.
    pub fn files(&self) -> Files {
        let mut files = Files::from([("values.yaml".into(), to_yaml(&self.defaults).into())]);
        if self.user != json!({}) {
            let template = to_template(&json!({"values": to_yaml(&self.user)}), &[]);
            files.insert(FOLDER_VALUES.into(), template.into());
        }
        files
    }

    /// Makes a string of each large number that Helm had from `--set`. As a number from a file, it
    /// would print as `1e+06`.
    pub fn quote_large_numbers(&mut self, renderer: Renderer, recorded: &[Manifest]) {
        let mut large = Vec::new();
        each_leaf(&self.user, &mut |leaf| {
            let number = leaf.text.parse::<i64>().ok().filter(|_| leaf.is_number);
            let is_large = number.is_some_and(|it| it.unsigned_abs() >= FIRST_WITH_EXPONENT);
            large.extend(is_large.then_some(leaf));
        });
        let distance =
            |values: &Json| compare(renderer, values, recorded).map_or(usize::MAX, |it| it.size);
        let (started, mut best) = (Instant::now(), None);
        for leaf in large {
            let least = *best.get_or_insert_with(|| distance(&self.user));
            if least == 0 || started.elapsed() > renderer.environment.limits.render_time {
                return;
            }
            let mut quoted = self.user.clone();
            leaf.path.replace(&mut quoted, leaf.text.into());
            let size = distance(&quoted);
            if size < least {
                (self.user, best) = (quoted, Some(size));
            }
        }
    }

    /// These values with the stand-in for each secret, or with digits where the chart refuses that.
    pub fn without(&self, secrets: &[Leaf], renderer: Option<Renderer>) -> Self {
        let mut all = self.clone();
        for secret in secrets {
            all.replace(secret, &STAND_IN.into());
        }
        let Some(renderer) = renderer.filter(|_| !secrets.is_empty()) else {
            return all;
        };
        let renders = |values: &Self| renderer.check_offline(&values.merged()).is_ok();
        if renders(&all) {
            return all;
        }
        let (started, mut done) = (Instant::now(), self.clone());
        for secret in secrets {
            let mut tried = done.clone();
            tried.replace(secret, &STAND_IN.into());
            let is_late = started.elapsed() > renderer.environment.limits.render_time;
            if is_late || renders(&tried) {
                done = tried;
            } else if secret.is_number {
                done.replace(secret, &NUMBER_STAND_IN.into());
            } else {
                done.replace(secret, &hex_stand_in(&secret.text).into());
            }
        }
        if renders(&done) { done } else { all }
    }

    fn replace(&mut self, secret: &Leaf, stand_in: &Json) {
        let pointer = secret.path.pointer();
        let own = self.user.pointer(&pointer);
        if own.is_none_or(|own| self.defaults.pointer(&pointer) == Some(own)) {
            secret.path.replace(&mut self.defaults, stand_in.clone());
        }
        secret.path.replace(&mut self.user, stand_in.clone());
    }
}

/// What a user must supply for these secrets: each one, or the list that it is in.
pub fn paths_to_supply(secrets: &[Leaf]) -> BTreeSet<ValuePath> {
    secrets.iter().map(|it| it.path.up_to_list()).collect()
}
