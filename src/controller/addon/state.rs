//! What is known about a cluster's addons, kept in a Secret because it holds generated keys.

use std::collections::BTreeMap;
use std::io::Read;

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::{Resource, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::api::ClusterAddon;
use crate::cluster::{Inventory, Path};
use crate::controller::Operator;
use crate::controller::problem::{Context, Problem};
use crate::controller::report::{Reported, warn};
use crate::template::generated::Ledger;

const FORMAT: u32 = 1;
const SECRET_TYPE: &str = "clusterstack.x-k8s.io/addon-state";
const SECRET_KEY: &str = "state.json.gz";
const MAX_UNPACKED_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    version: u32,
    /// The UID of the workload cluster's `kube-system` Namespace.
    cluster: String,
    /// The class whose stage is being run, and how many of its steps are finished.
    release: String,
    pub steps_done: usize,
    pub charts: BTreeMap<String, ChartState>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChartState {
    pub objects: Inventory,
    pub generated: Ledger,
}

impl State {
    fn new(cluster: &str) -> Self {
        Self {
            version: FORMAT,
            cluster: cluster.into(),
            release: String::new(),
            steps_done: 0,
            charts: BTreeMap::new(),
        }
    }

    /// What a chart has generated. A chart that is new to the cluster inherits from those that are
    /// no longer `shipped`, since their subcharts may have moved into it.
    pub fn generated(&self, chart: &str, shipped: &[&str]) -> Ledger {
        if let Some(known) = self.charts.get(chart) {
            return known.generated.clone();
        }
        let dropped = (self.charts.iter()).filter(|(name, _)| !shipped.contains(&name.as_str()));
        Ledger::merged(dropped.map(|(_, known)| known.generated.clone()))
    }

    /// Starts over if the Cluster has moved to another release.
    pub fn begin(&mut self, release: String) {
        if self.release != release {
            (self.release, self.steps_done) = (release, 0);
        }
    }

    fn encode(&self) -> Vec<u8> {
        let json = json!(self).to_string();
        let mut packed = Vec::new();
        // Reading from memory into memory cannot fail.
        let _ = GzEncoder::new(json.as_bytes(), Compression::fast()).read_to_end(&mut packed);
        packed
    }

    fn decode(packed: &[u8]) -> Result<Self, Undecodable> {
        let mut json = Vec::new();
        GzDecoder::new(packed)
            .take(MAX_UNPACKED_BYTES)
            .read_to_end(&mut json)
            .map_err(|_| Undecodable::Damaged)?;
        let Versioned { version } =
            serde_json::from_slice(&json).map_err(|_| Undecodable::Damaged)?;
        if version > FORMAT {
            return Err(Undecodable::Newer(version));
        }
        serde_json::from_slice(&json).map_err(|_| Undecodable::Damaged)
    }
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Debug, PartialEq)]
enum Undecodable {
    Damaged,
    Newer(u32),
}

/// The state during a pass, and the Secret that it is saved to.
pub struct Store<'a> {
    pub state: State,
    saved: Option<State>,
    /// The Secret's version, once it exists.
    version: Option<String>,
    operator: &'a Operator,
    addon: &'a ClusterAddon,
}

impl<'a> Store<'a> {
    /// State that is lost, damaged or another cluster's gives an empty one, which removes nothing.
    pub async fn open(
        operator: &'a Operator,
        addon: &'a ClusterAddon,
        cluster: &str,
    ) -> Result<Self, Problem> {
        let name = secret_name(addon);
        let mut store = Self {
            state: State::new(cluster),
            saved: None,
            version: None,
            operator,
            addon,
        };
        let secret = operator
            .management
            .get::<Secret>(&Path::of::<Secret>(addon.home(), &name))
            .await;
        let Some(secret) = secret.doing(format!("reading Secret {name}"))? else {
            return Ok(store);
        };
        if secret.type_.as_deref() != Some(SECRET_TYPE) {
            let message = format!(
                "Secret {name} is not of type {SECRET_TYPE}, and the addons' state needs that name; rename it"
            );
            return Err(Problem::retry("StateNameTaken", message));
        }
        let packed = secret
            .data
            .as_ref()
            .and_then(|data| data.get(SECRET_KEY))
            .map_or(&[][..], |packed| &packed.0);
        match State::decode(packed) {
            Ok(state) if state.cluster == cluster => {
                let is_owned = secret
                    .owner_references()
                    .iter()
                    .any(|owner| Some(&owner.uid) == addon.metadata.uid.as_ref());
                store.saved = is_owned.then(|| state.clone());
                store.state = state;
            }
            Ok(_) => tracing::info!("the workload cluster is a new one; installing afresh"),
            Err(Undecodable::Damaged) => {
                let message = format!(
                    "Secret {name} cannot be read; the addons are applied afresh and nothing is removed"
                );
                warn(operator, addon, "StateDamaged", &message).await;
            }
            Err(Undecodable::Newer(version)) => {
                let message = format!(
                    "Secret {name} has format {version}, from a newer operator; run that one"
                );
                return Err(Problem::stall("NewerFormat", message));
            }
        }
        store.version = secret.metadata.resource_version;
        Ok(store)
    }

    /// Writes the state if it has changed, unless someone else has written the Secret since it was read.
    pub async fn save(&mut self) -> Result<(), Problem> {
        if self.saved.as_ref() == Some(&self.state) {
            return Ok(());
        }
        let (name, namespace) = (secret_name(self.addon), self.addon.home());
        let secret: Json = json!({
            "metadata": {"name": name, "resourceVersion": self.version, "ownerReferences": [self.addon.controller_owner_ref(&())]},
            "type": SECRET_TYPE,
            "data": {SECRET_KEY: ByteString(self.state.encode())},
        });
        let written = match self.version {
            Some(_) => {
                self.operator
                    .management
                    .patch(&Path::of::<Secret>(namespace, &name), &secret)
                    .await
            }
            None => {
                self.operator
                    .management
                    .create(&Path::all::<Secret>(Some(namespace)), &secret)
                    .await
            }
        };
        self.version = written
            .doing(format!("writing Secret {name}"))?
            .resource_version;
        self.saved = Some(self.state.clone());
        Ok(())
    }
}

fn secret_name(addon: &ClusterAddon) -> String {
    format!("{}-state", addon.name_any())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_chart_inherits_only_from_one_that_the_release_dropped() {
        let stored = r#"{"version": "1", "charts": {"all/charts/db": 0}, "entries": {}}"#;
        let ledger: Ledger = serde_json::from_str(stored).unwrap();
        let mut state = State::new("uid");
        state.charts.entry("all".into()).or_default().generated = ledger.clone();
        assert_eq!(state.generated("all", &["all"]), ledger);
        assert_eq!(state.generated("cni", &["cni"]), ledger);
        assert_eq!(state.generated("cni", &["all", "cni"]), Ledger::default());
    }

    #[test]
    fn a_cut_state_is_damaged_and_a_newer_one_is_not() {
        let state = State::new("uid");
        let packed = state.encode();
        assert_eq!(State::decode(&packed), Ok(state.clone()));
        assert_eq!(
            State::decode(&packed[..packed.len() - 1]),
            Err(Undecodable::Damaged)
        );
        assert_eq!(
            State::decode(
                &State {
                    version: 2,
                    ..state
                }
                .encode()
            ),
            Err(Undecodable::Newer(2))
        );
    }
}
