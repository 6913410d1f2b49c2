//! Bytes in Secrets, under their digest.
//!
//! Every write can be repeated, and two processes that write the same content agree.

use std::time::Duration;

use bytes::Bytes;
use k8s_openapi::api::core::v1::Secret;
use tokio::time::Instant;

use super::address::{Address, PART_BYTES};
use super::part::Part;
use crate::cluster::{Connection, Path};
use crate::key::Key;
use crate::management::context::Context;
use crate::problem::Problem;
use crate::reason::Reason;
use crate::source::{Digest, IdleCache, SingleFlight};

/// How long a Secret stays after it is marked as unused, unless a flag says otherwise.
const DEFAULT_GRACE: Duration = Duration::from_mins(10);

/// How many Secrets have the result of their last check cached.
const REMEMBERED: usize = 8192;
/// Bytes of settings that stay in memory, so that no cluster costs a request for them.
const SETTINGS_BYTES: usize = 16 << 20;
/// Longer than a cluster at rest goes without a reconcile.
const IDLE: Duration = Duration::from_hours(2);

/// The stored content of all namespaces.
pub struct ContentStore {
    /// How long a Secret stays after it is marked as unused.
    pub grace: Duration,
    connection: Connection,
    /// The versions of Secrets that had the right content and no mark.
    sound: IdleCache<()>,
    /// When content was last found to be intact and unmarked.
    claimed: IdleCache<Instant>,
    pub(super) settings: IdleCache<Bytes>,
    pub(super) reading: SingleFlight<Result<Option<Bytes>, Problem>>,
    writing: SingleFlight<Result<(), Problem>>,
}

impl ContentStore {
    pub fn new(connection: Connection) -> Self {
        Self {
            grace: DEFAULT_GRACE,
            connection,
            sound: IdleCache::new(REMEMBERED, IDLE),
            claimed: IdleCache::new(REMEMBERED, IDLE),
            settings: IdleCache::new(SETTINGS_BYTES, IDLE),
            reading: SingleFlight::default(),
            writing: SingleFlight::default(),
        }
    }

    /// The content, unless it is missing or damaged. The caller has found its size acceptable.
    pub async fn read(&self, namespace: &str, address: Address) -> Result<Option<Bytes>, Problem> {
        Ok((self.read_parts(namespace, address).await?).map(|(_, content)| content))
    }

    /// Returns whether the content is stored and intact. If so, it stays for at least the grace
    /// period.
    pub async fn claim(&self, namespace: &str, address: Address) -> Result<bool, Problem> {
        let began = Instant::now();
        if !self.is_unchanged(namespace, address).await? {
            let Some((parts, _)) = self.read_parts(namespace, address).await? else {
                return Ok(false);
            };
            for mut part in parts {
                part.claim(&self.connection).await?;
                self.note_sound(&part);
            }
        }
        self.claimed.insert(key_of(namespace, address), began, 1);
        Ok(true)
    }

    /// Whether the content was claimed so recently that a new user has enough time to refer to it.
    pub(super) fn is_freshly_claimed(&self, namespace: &str, address: Address) -> bool {
        let claimed = self.claimed.get(key_of(namespace, address));
        claimed.is_some_and(|at| at.elapsed() < self.grace / 10)
    }

    /// Stores and claims content, and replaces any of its Secrets that is damaged. `holds`
    /// describes the content.
    pub async fn write(
        &self,
        namespace: &str,
        content: &[u8],
        holds: &str,
    ) -> Result<Address, Problem> {
        let (address, began) = (Address::of(content), Instant::now());
        let key = key_of(namespace, address);
        let work = async {
            for (name, share) in address.secrets().zip(content.chunks(PART_BYTES)) {
                let part = (self.write_part(&Key::new(namespace, name), share, holds)).await?;
                self.note_sound(&part);
            }
            self.claimed.insert(key, began, 1);
            Ok(())
        };
        self.writing.run(key, work).await.map(|()| address)
    }

    async fn write_part(&self, key: &Key, share: &[u8], holds: &str) -> Result<Part, Problem> {
        let connection = &self.connection;
        // The second round follows a deletion, by this write or by the collector.
        for _ in 0..2 {
            if let Some(created) = Part::create(connection, key, share, holds).await? {
                return Ok(created);
            }
            match Part::read(connection, &key.namespace, &key.name).await? {
                Some((mut part, found)) if found == share => {
                    return part.claim(connection).await.map(|()| part);
                }
                Some((damaged, _)) => {
                    tracing::warn!(secret = %key, "replacing stored content that is damaged");
                    damaged.delete(connection).await?;
                }
                None => {}
            }
        }
        let message = format!(
            "Secret {} is damaged, and stays although it is deleted; remove its finalizers",
            key.name
        );
        Err(Problem::retry(Reason::StateNameTaken, message))
    }

    async fn read_parts(
        &self,
        namespace: &str,
        address: Address,
    ) -> Result<Option<(Vec<Part>, Bytes)>, Problem> {
        let (mut parts, mut content) = (Vec::new(), Vec::new());
        for name in address.secrets() {
            let expected = (address.size as usize - content.len()).min(PART_BYTES);
            let found = Part::read(&self.connection, namespace, &name).await?;
            let Some((part, share)) = found.filter(|(_, share)| share.len() == expected) else {
                return Ok(None);
            };
            content.extend(share);
            parts.push(part);
        }
        if Address::of(&content) != address {
            return Ok(None);
        }
        for part in parts.iter().filter(|it| it.is_claimed()) {
            self.note_sound(part);
        }
        Ok(Some((parts, content.into())))
    }

    /// Whether each Secret is unchanged since it was last verified. No content is read.
    async fn is_unchanged(&self, namespace: &str, address: Address) -> Result<bool, Problem> {
        for name in address.secrets() {
            let found = (self
                .connection
                .metadata(&Path::of::<Secret>(namespace, &name)))
            .await;
            let found = found.context(format!("reading Secret {name}"))?;
            let part = found.as_ref().and_then(Part::of);
            if part
                .and_then(|it| self.sound.get(version_of(&it)))
                .is_none()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn note_sound(&self, part: &Part) {
        self.sound.insert(version_of(part), (), 1);
    }
}

pub(super) fn key_of(namespace: &str, address: Address) -> Digest {
    Digest::key(&[&namespace, &address.digest, &address.size.to_le_bytes()])
}

fn version_of(part: &Part) -> Digest {
    let [uid, version] = part.revision();
    Digest::key(&[&part.key.to_string(), &uid, &version])
}
