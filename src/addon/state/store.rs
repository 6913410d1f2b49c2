//! The state's Secret. It is one because the state holds generated keys.

use std::io::Read;

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::name::{addon_for, secret_name};
use super::revision::History;
use super::{FORMAT, MAX_EARLIER, State, shared_text};
use crate::cluster::Path;
use crate::event::Event;
use crate::key::Key;
use crate::management::content::{Used, Uses};
use crate::management::{Context, Management};
use crate::problem::{Next, Problem};
use crate::reason::Reason;

const SECRET_TYPE: &str = "clusterstack.x-k8s.io/addon-state";
const SECRET_KEY: &str = "state.json.gz";
const MAX_UNPACKED_BYTES: u64 = 16 << 20;
const MAX_SECRET_BYTES: usize = 1 << 20;

/// Within this distance gzip finds repeated text by itself.
const GZIP_WINDOW_BYTES: usize = 32 << 10;

/// The most revisions of all of a state's histories together. Each may take a Secret.
const MAX_REVISIONS: usize = 32;
/// The most settings that are loaded for those.
const MAX_SETTINGS_BYTES: u32 = 16 << 20;

/// None if it would not fit into a Secret, or could not be read back.
fn encode(state: &State) -> Option<Vec<u8>> {
    let mut json = serde_json::to_vec(state).ok()?;
    let whole_bytes = json.len() as u64;
    // Folding takes time, and only a state that is between two revisions has much to fold.
    if json.len() > GZIP_WINDOW_BYTES
        && !state.history.is_at_target()
        && state.history.applied.is_some()
    {
        let mut folded = serde_json::to_value(state).ok()?;
        shared_text::fold(&mut folded);
        json = serde_json::to_vec(&folded).ok()?;
    }
    let mut packed = Vec::new();
    let mut encoder = GzEncoder::new(&json[..], Compression::fast());
    encoder.read_to_end(&mut packed).ok()?;
    (whole_bytes.max(json.len() as u64) <= MAX_UNPACKED_BYTES && packed.len() <= MAX_SECRET_BYTES)
        .then_some(packed)
}

/// The same, without what the state can do without where that makes it fit.
fn encode_to_fit(state: &mut State) -> Option<Vec<u8>> {
    let savings: [fn(&mut State); 4] = [
        |_| {},
        |state| state.earlier.clear(),
        |state| state.software.clear(),
        |state| state.inventory.forget_fields(),
    ];
    savings.into_iter().find_map(|save| {
        save(state);
        encode(state)
    })
}

fn decode(packed: &[u8]) -> Result<State, Undecodable> {
    let mut json = Vec::new();
    GzDecoder::new(packed)
        .take(MAX_UNPACKED_BYTES)
        .read_to_end(&mut json)
        .map_err(|_| Undecodable::Damaged)?;
    let Versioned { version, texts } =
        serde_json::from_slice(&json).map_err(|_| Undecodable::Damaged)?;
    if version > FORMAT {
        return Err(Undecodable::Newer(version));
    }
    let state: Option<State> = match texts {
        None => serde_json::from_slice(&json).ok(),
        Some(_) => (serde_json::from_slice(&json).ok())
            .and_then(|folded| shared_text::unfold(folded, MAX_UNPACKED_BYTES))
            .and_then(|whole| serde_json::from_value(whole).ok()),
    };
    let mut state = state.ok_or(Undecodable::Damaged)?;
    truncate(&mut state);
    state.migrate();
    Ok(state)
}

/// Drops what goes beyond any state of the operator's. Tenants can write states.
fn truncate(state: &mut State) {
    let mut room = MAX_REVISIONS;
    let mut truncate_history = |state: &mut State| {
        let needed = state.needed_revisions();
        (state.history).truncate(&mut room, &needed.iter().map(String::as_str).collect());
    };
    truncate_history(state);
    state.earlier.truncate(MAX_EARLIER);
    for earlier in &mut state.earlier {
        earlier.earlier.clear();
        truncate_history(earlier);
    }
}

fn histories_mut(state: &mut State) -> Vec<&mut History> {
    let mut all = vec![&mut state.history];
    all.extend(state.earlier.iter_mut().map(|it| &mut it.history));
    all
}

fn histories(state: &State) -> impl Iterator<Item = &History> {
    let states = [state].into_iter().chain(&state.earlier);
    states.map(|it| &it.history)
}

fn uses(state: &State) -> Uses {
    histories(state).flat_map(History::uses).collect()
}

#[derive(Deserialize)]
struct Versioned {
    version: u32,
    /// Present if its repeated texts are folded.
    texts: Option<IgnoredAny>,
}

#[derive(Debug, PartialEq)]
enum Undecodable {
    Damaged,
    Newer(u32),
}

/// Reads a ClusterAddon's state, unless it has none or a damaged one.
pub async fn read_state(management: &Management, addon: &Key) -> Result<Option<State>, Problem> {
    Ok(read(management, addon).await?.and_then(|(_, state)| state))
}

/// A ClusterAddon's Secret, if it exists, and its state, unless that is damaged.
pub struct Stored(Option<(Secret, Option<State>)>);

impl Stored {
    /// The type of the Secrets.
    pub const SECRET_TYPE: &str = SECRET_TYPE;

    /// The Secret of a ClusterAddon.
    pub fn secret_of(addon: &Key) -> Key {
        Key::new(&addon.namespace, secret_name(&addon.name))
    }

    /// The stored content that the state in this Secret needs, for one whose annotation does not say.
    pub async fn read_uses(management: &Management, secret: &Key) -> Result<Option<Uses>, Problem> {
        let Some(addon) = addon_for(secret) else {
            return Ok(None);
        };
        Ok(read_state(management, &addon).await?.as_ref().map(uses))
    }

    /// Reads it.
    pub async fn read(management: &Management, addon: &Key) -> Result<Self, Problem> {
        read(management, addon).await.map(Self)
    }

    /// The state, of whichever workload cluster.
    pub fn state(&self) -> Option<&State> {
        self.0.as_ref()?.1.as_ref()
    }
}

async fn read(
    management: &Management,
    addon: &Key,
) -> Result<Option<(Secret, Option<State>)>, Problem> {
    let name = secret_name(&addon.name);
    let path = Path::of::<Secret>(&addon.namespace, &name);
    let secret = management.get::<Secret>(&path).await;
    let Some(mut secret) = secret.context(format!("reading Secret {name}"))? else {
        return Ok(None);
    };
    if secret.type_.as_deref() != Some(SECRET_TYPE) {
        let message = format!(
            "Secret {name} is not of type {SECRET_TYPE}, and the addons' state needs that name; rename it"
        );
        return Err(Problem::retry(Reason::StateNameTaken, message));
    }
    let packed = secret
        .data
        .take()
        .and_then(|mut data| data.remove(SECRET_KEY));
    match decode(&packed.unwrap_or_default().0) {
        Err(Undecodable::Newer(version)) => Err(Problem::stall(
            Reason::NewerFormat,
            format!("Secret {name} has format {version}, from a newer operator; run that one"),
        )),
        Err(Undecodable::Damaged) => Ok(Some((secret, None))),
        Ok(mut state) => {
            let mut room = MAX_SETTINGS_BYTES;
            for history in histories_mut(&mut state) {
                (history.load_settings(&management.content, &addon.namespace, &mut room)).await?;
            }
            Ok(Some((secret, Some(state))))
        }
    }
}

/// The state during a reconcile, and the Secret that it is saved to.
pub struct Store<'a> {
    pub state: State,
    /// The class whose addons the cluster has although no state says so.
    pub found: Option<&'a str>,
    /// The Secret's version, once it exists.
    pub version: Option<String>,
    /// What opening it has to tell.
    pub events: Vec<Event>,
    /// Whether the kubeconfig led to another cluster before, and never to this one.
    pub has_new_cluster: bool,
    saved: Option<State>,
    /// What the Secret says that it needs.
    saved_uses: Option<Uses>,
    /// Why settings could not be stored. One reconcile tries that only once.
    unstored: Option<Problem>,
    management: &'a Management,
    secret: Key,
    owner: OwnerReference,
}

impl<'a> Store<'a> {
    /// Opens the state of the ClusterAddon `owner` for the workload cluster with the UID `cluster`.
    /// `applied_class` is what its spec says was last applied.
    ///
    /// State that is lost or damaged gives an empty one, which removes nothing.
    pub fn open(
        management: &'a Management,
        Stored(stored): Stored,
        namespace: &str,
        owner: OwnerReference,
        applied_class: Option<&'a str>,
        cluster: &str,
    ) -> Self {
        let mut store = Self {
            state: State::new(cluster),
            found: applied_class.filter(|class| !class.is_empty()),
            version: None,
            events: Vec::new(),
            has_new_cluster: false,
            saved: None,
            saved_uses: None,
            unstored: None,
            management,
            secret: Key::new(namespace, secret_name(&owner.name)),
            owner,
        };
        let Some((secret, state)) = stored else {
            return store;
        };
        store.saved_uses = Uses::of(&secret.metadata);
        match state {
            Some(state) if state.cluster == cluster => {
                let is_owned =
                    (secret.owner_references().iter()).any(|it| it.uid == store.owner.uid);
                // One of an earlier format does not say what it needs, and is written anew.
                let is_current = store.saved_uses == Some(uses(&state));
                store.saved = (is_owned && is_current).then(|| state.clone());
                store.state = state;
            }
            Some(state) => {
                store.has_new_cluster = !state.knows(cluster);
                (store.state, store.found) = (state.switch_to(cluster), None);
            }
            None => {
                let name = secret.name_any();
                let message = format!(
                    "Secret {name} cannot be read; the live objects are adopted and nothing is removed"
                );
                store
                    .events
                    .push(Event::warning(Reason::StateDamaged, message));
            }
        }
        store.version = secret.metadata.resource_version;
        store
    }

    pub fn is_saved(&self) -> bool {
        self.saved.as_ref() == Some(&self.state)
    }

    /// Saves the state, and fails unless it is still the one that is stored.
    pub async fn confirm(&mut self) -> Result<(), Problem> {
        if !self.is_saved() {
            return self.save().await;
        }
        let Key { namespace, name } = &self.secret;
        let stored = self
            .management
            .metadata(&Path::of::<Secret>(namespace, name))
            .await;
        let stored = stored.context(format!("reading Secret {name}"))?;
        let is_current = stored.is_some_and(|stored| stored.resource_version == self.version);
        is_current.then_some(()).ok_or_else(Problem::reread)
    }

    /// Writes the state if it has changed, unless someone else has written the Secret since it was read.
    pub async fn save(&mut self) -> Result<(), Problem> {
        self.keep_settings().await?;
        if self.is_saved() {
            return Ok(());
        }
        let Key { namespace, name } = &self.secret;
        let packed = encode_to_fit(&mut self.state).ok_or_else(|| {
            let message = format!(
                "the list of objects and the generated values do not fit into Secret {name}, so nothing more is applied; disable a chart"
            );
            // Without the settings in it, it may fit.
            (self.unstored.clone()).unwrap_or_else(|| Problem::stall(Reason::TooLarge, message))
        })?;
        let uses = uses(&self.state);
        let secret = json!({
            "metadata": {
                "name": name,
                "resourceVersion": self.version,
                "ownerReferences": [self.owner],
                "annotations": uses.annotations(),
            },
            "type": SECRET_TYPE,
            "data": {SECRET_KEY: ByteString(packed)},
        });
        let management = self.management;
        let written = match self.version {
            Some(_) => {
                management
                    .patch(&Path::of::<Secret>(namespace, name), &secret)
                    .await
            }
            None => {
                management
                    .create(&Path::all::<Secret>(Some(namespace)), &secret)
                    .await
            }
        };
        self.version = written
            .context(format!("writing Secret {name}"))?
            .resource_version;
        (self.saved, self.saved_uses) = (Some(self.state.clone()), Some(uses));
        Ok(())
    }

    /// Stores the settings before the state refers to them, and mends those that it refers to already.
    /// Those that cannot be stored, as under a full quota, stay in the state until they can.
    async fn keep_settings(&mut self) -> Result<(), Problem> {
        let (store, namespace) = (&self.management.content, &self.secret.namespace);
        let mut all = Vec::new();
        for history in histories_mut(&mut self.state) {
            all.extend(history.settings_mut());
        }
        for (address, settings, is_inline) in all {
            let is_new = (self.saved_uses.as_ref())
                .is_none_or(|it| !it.items.contains(&Used::Settings(address)));
            if is_new && self.unstored.is_some() {
                *is_inline = true;
                continue;
            }
            match store
                .keep_settings(namespace, address, Some(settings))
                .await
            {
                Ok(()) => *is_inline = false,
                Err(problem) if is_new && problem.next == Next::Reread => return Err(problem),
                Err(problem) if is_new => {
                    tracing::warn!(
                        error = problem.message,
                        "cannot store the stack's settings, so the state holds them"
                    );
                    *is_inline = true;
                    self.unstored = Some(problem.within("storing the stack's settings"));
                }
                // They are at hand, so the work goes on.
                Err(problem) => {
                    tracing::warn!(error = problem.message, "cannot mend stored settings")
                }
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pack(json: &str) -> Vec<u8> {
        let mut packed = Vec::new();
        GzEncoder::new(json.as_bytes(), Compression::fast())
            .read_to_end(&mut packed)
            .unwrap();
        packed
    }

    #[test]
    fn a_cut_state_is_damaged_and_a_newer_one_is_not() {
        let state = State::new("uid");
        let packed = encode(&state).unwrap();
        assert_eq!(decode(&packed), Ok(state));
        assert_eq!(
            decode(&packed[..packed.len() - 1]),
            Err(Undecodable::Damaged)
        );
        assert_eq!(
            decode(&pack(&json!({"version": FORMAT + 1}).to_string())),
            Err(Undecodable::Newer(FORMAT + 1))
        );
    }

    /// Clusters hold states that earlier versions wrote. If this fails, an upgrade loses them.
    #[test]
    fn a_state_of_the_first_format_opens_whole() {
        let stored = include_str!("../../../testdata/state/format-1.json");
        let state = decode(&pack(stored)).unwrap();
        let mut expected: serde_json::Value = stored.parse().unwrap();
        expected["version"] = FORMAT.into();
        // It does not say who has created the objects.
        for entry in expected["inventory"].as_array_mut().unwrap() {
            entry["provenance"] = json!({"tenure": {"unknown": {"since": null}}});
        }
        assert_eq!(json!(state), expected);
    }

    #[test]
    fn install_hooks_that_the_first_format_took_as_run_stay_so() {
        let stored = include_str!("../../../testdata/state/format-1.json");
        let adopted = stored.replace(r#""isAdopted": false"#, r#""isAdopted": true"#);
        assert!(decode(&pack(&adopted)).unwrap().charts["network"].is_adopted);
    }
}
