//! Listings, shared by all who see a source alike.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::digest::Digest;
use super::flights::Flights;
use super::recent::Recent;
use super::{Error, Listed};

const BYTES: usize = 4 << 20;
/// Longer than stacks usually wait between two looks.
const IDLE: Duration = Duration::from_hours(3);

pub(super) type Listing = Arc<[Listed]>;

pub(super) struct Listings {
    kept: Recent<(Instant, Listing)>,
    reading: Flights<Result<Listing, Error>>,
}

impl Default for Listings {
    fn default() -> Self {
        Self {
            kept: Recent::new(BYTES, IDLE),
            reading: Flights::default(),
        }
    }
}

impl Listings {
    /// The listing of this `view` if it is young enough, and else what `read` gives.
    pub async fn get(
        &self,
        view: Digest,
        max_age: Duration,
        read: impl Future<Output = Result<Vec<Listed>, Error>>,
    ) -> Result<Listing, Error> {
        if let Some((at, listing)) = self.kept.get(view)
            && at.elapsed() < max_age
        {
            return Ok(listing);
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
            let weight = size_of::<(Digest, Instant, Listing)>() + bytes.sum::<usize>();
            let listing = Listing::from(listed);
            self.kept
                .insert(view, (Instant::now(), listing.clone()), weight);
            Ok(listing)
        };
        self.reading.join(view, refresh).await
    }
}
