//! A stack's settings in the store, as JSON.

use bytes::Bytes;

use super::address::Address;
use super::store::{ContentStore, key_of};
use crate::problem::Problem;
use crate::reason::Reason;
use crate::tailor::StackSettings;

/// More than the API server lets a stack have.
const MAX_BYTES: u32 = 4 << 20;

impl Address {
    /// The address of these settings. None for empty settings, which are not stored.
    ///
    /// The address follows from their JSON form. Changing that form needs a migration.
    pub fn of_settings(settings: &StackSettings) -> Option<Self> {
        (*settings != StackSettings::default()).then(|| Self::of(&encode(settings)))
    }
}

impl ContentStore {
    /// The settings, unless they are missing or damaged.
    pub async fn read_settings(
        &self,
        namespace: &str,
        address: Address,
    ) -> Result<Option<StackSettings>, Problem> {
        if address.size > MAX_BYTES {
            return Ok(None);
        }
        let key = key_of(namespace, address);
        let read = async {
            let json = self.read(namespace, address).await?;
            Ok(json.inspect(|it| self.settings.insert(key, it.clone(), it.len())))
        };
        let json = match self.settings.get(key) {
            Some(known) => Some(known),
            None => self.reading.run(key, read).await?,
        };
        Ok(json.and_then(|it| serde_json::from_slice(&it).ok()))
    }

    /// Ensures that settings are stored before something refers to them.
    ///
    /// A damaged copy is repaired from the `known` settings with this address, or from memory.
    pub async fn keep_settings(
        &self,
        namespace: &str,
        address: Address,
        known: Option<&StackSettings>,
    ) -> Result<(), Problem> {
        let is_stored = self.is_freshly_claimed(namespace, address)
            || (address.size <= MAX_BYTES && self.claim(namespace, address).await?);
        if is_stored {
            return Ok(());
        }
        let key = key_of(namespace, address);
        let json = self.settings.get(key).or_else(|| known.map(encode));
        let json = json
            .filter(|it| Address::of(it) == address)
            .ok_or_else(|| {
                let message = format!("a stack's settings are missing or damaged in {address}");
                Problem::retry(Reason::StateDamaged, message)
            })?;
        self.write(namespace, &json, "a stack's settings").await?;
        self.settings.insert(key, json.clone(), json.len());
        Ok(())
    }
}

fn encode(settings: &StackSettings) -> Bytes {
    serde_json::to_vec(settings).unwrap_or_default().into()
}
