//! Lists of releases, shared by all stacks with the same source and credentials.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::digest::Digest;
use super::error::Auth;
use super::idle_cache::IdleCache;
use super::single_flight::SingleFlight;
use super::{Error, Listed, Nearest};

const BYTES: usize = 4 << 20;
/// Longer than stacks usually wait between two checks.
const IDLE: Duration = Duration::from_hours(3);

/// How old a list may be that only serves to suggest tags.
pub(super) const SUGGESTION_AGE: Duration = Duration::from_mins(1);

pub(super) type ReleaseList = Arc<[Listed]>;

/// The error for a tag that is missing, with the nearest ones among those that are `listed`.
pub(super) fn no_tag(
    repository: String,
    tag: String,
    auth: Auth,
    listed: Result<ReleaseList, Error>,
) -> Error {
    let nearest = match listed {
        Ok(listed) => Nearest::among(&tag, listed.iter().map(|other| other.tag.as_str())),
        Err(hidden @ Error::NoRepository { .. }) => {
            return hidden.within(format!("tag {tag} was not found"));
        }
        Err(_) => Nearest::default(),
    };
    Error::NoTag {
        repository,
        tag,
        auth,
        nearest,
    }
}

pub(super) struct ReleaseLists {
    kept: IdleCache<(Instant, ReleaseList)>,
    reading: SingleFlight<Result<ReleaseList, Error>>,
}

impl Default for ReleaseLists {
    fn default() -> Self {
        Self {
            kept: IdleCache::new(BYTES, IDLE),
            reading: SingleFlight::default(),
        }
    }
}

impl ReleaseLists {
    /// The list for `key` if it is young enough, and else what `read` gives.
    pub async fn get(
        &self,
        key: Digest,
        max_age: Duration,
        read: impl Future<Output = Result<Vec<Listed>, Error>> + Send,
    ) -> Result<ReleaseList, Error> {
        if let Some((at, list)) = self.kept.get(key)
            && at.elapsed() < max_age
        {
            return Ok(list);
        }
        let refresh = async {
            let mut listed = read.await?;
            listed.retain(|release| !release.tag.is_empty());
            // Pages shift while they are read, so a release can be on two of them.
            listed.sort();
            listed.dedup_by(|a, b| a.tag == b.tag);
            let bytes = listed
                .iter()
                .map(|release| size_of::<Listed>() + release.tag.len());
            let weight = size_of::<(Digest, Instant, ReleaseList)>() + bytes.sum::<usize>();
            let list = ReleaseList::from(listed);
            self.kept
                .insert(key, (Instant::now(), list.clone()), weight);
            Ok(list)
        };
        self.reading.run(key, refresh).await
    }
}
