//! Releases on github.com or an Enterprise Server.

mod api;
mod quota;
mod release;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use url::Url;

use self::api::Api;
use self::release::Release;
use super::backend::{Backend, Listed, Offer};
use super::digest::Digest;
use super::error::Nearest;
use super::flights::Flights;
use super::http::{self, Http};
use super::recent::Recent;
use super::{Credentials, Error};
use crate::release::ReleaseName;

const PAGE_SIZE: usize = 100;
/// GitHub itself stops at 10,000 releases or before.
const PAGES: usize = 100;
/// Git allows no longer name for a tag's file.
const TAG_BYTES: usize = 255;
const LISTINGS_BYTES: usize = 4 << 20;
/// Longer than a rate limit lasts, and than stacks usually wait between two looks.
const IDLE: Duration = Duration::from_hours(3);
/// How old a listing may be that only serves to suggest tags.
const SUGGESTION_AGE: Duration = Duration::from_mins(1);

type Listing = Arc<[Listed]>;

/// What all GitHub repositories share.
pub(super) struct Client {
    default_api: Url,
    api: Arc<api::Shared>,
    listings: Recent<(Instant, Listing)>,
    listing: Flights<Result<Listing, Error>>,
}

impl Client {
    pub fn new(http: Http, default_api: &Url) -> Result<Arc<Self>, Error> {
        let api = Arc::new(api::Shared::new(http));
        Ok(Arc::new(Self {
            default_api: api.base(default_api.as_str())?,
            api,
            listings: Recent::new(LISTINGS_BYTES, IDLE),
            listing: Flights::default(),
        }))
    }

    pub fn repository(
        self: &Arc<Self>,
        owner: &str,
        name: &str,
        api_url: Option<&str>,
        credentials: Credentials,
    ) -> Result<Repository, Error> {
        check_name("owner", owner)?;
        check_name("repository", name)?;
        let base = match api_url.filter(|url| !url.is_empty()) {
            Some(url) => self.api.base(url)?,
            None => self.default_api.clone(),
        };
        let name = format!("{owner}/{name}");
        let place = Digest::key(&[&"github", &base.as_str(), &name.to_ascii_lowercase()]);
        Ok(Repository {
            client: Arc::clone(self),
            view: Digest::key(&[&place, &credentials.key()]),
            api: Api::new(Arc::clone(&self.api), base, credentials),
            name,
            place,
        })
    }
}

fn check_name(field: &str, name: &str) -> Result<(), Error> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if name.bytes().all(allowed) && !matches!(name, "" | "." | "..") {
        return Ok(());
    }
    Err(Error::InvalidSource(format!(
        "{name:?} is no GitHub {field}: use letters, digits, '-', '_' and '.'"
    )))
}

pub(super) struct Repository {
    client: Arc<Client>,
    api: Api,
    /// `owner/repository`.
    name: String,
    place: Digest,
    view: Digest,
}

/// What we read of a release in a listing.
#[derive(Serialize, Deserialize)]
struct Entry {
    tag_name: String,
    #[serde(default)]
    draft: bool,
    #[serde(default)]
    prerelease: bool,
}

impl Repository {
    fn releases_url(&self) -> Url {
        let mut path = vec!["repos"];
        path.extend(self.name.split('/').chain(["releases"]));
        http::below(self.api.base(), &path)
    }

    async fn listing(&self, max_age: Duration) -> Result<Listing, Error> {
        let client = &self.client;
        if let Some((read, listing)) = client.listings.get(self.view)
            && read.elapsed() < max_age
        {
            return Ok(listing);
        }
        let refresh = async {
            let listing = self.read_pages().await?;
            let bytes = listing.iter().map(|l| size_of::<Listed>() + l.tag.len());
            let weight = size_of::<(Digest, Instant, Listing)>() + bytes.sum::<usize>();
            let dated = (Instant::now(), Arc::clone(&listing));
            client.listings.insert(self.view, dated, weight);
            Ok(listing)
        };
        client.listing.join(self.view, refresh).await
    }

    async fn read_pages(&self) -> Result<Listing, Error> {
        let mut url = self.releases_url();
        url.set_query(Some(&format!("per_page={PAGE_SIZE}")));
        let mut listed = Vec::new();
        for number in 1..=PAGES {
            let page = match self.api.get::<Vec<Entry>>(&url).await {
                Ok(Some(page)) => page,
                Ok(None) => return Err(self.hidden()),
                Err(Error::Status { status, .. }) if status == 422 && number > 1 => {
                    tracing::warn!(source = %self, "GitHub lists only some of the releases");
                    return Ok(sorted(listed));
                }
                Err(error) => return Err(error),
            };
            if page.body.len() > PAGE_SIZE {
                return Err(http::bad_answer(&url, "lists more than it was asked for"));
            }
            if page.body.len() == PAGE_SIZE && page.next.is_none() {
                // One more release can add a page and leave this one, and its ETag, as it is.
                self.api.forget::<Vec<Entry>>(&url);
            }
            let published = (page.body.into_iter())
                .filter(|entry| !entry.draft && entry.tag_name.len() <= TAG_BYTES);
            listed.extend(published.map(|entry| Listed {
                tag: entry.tag_name,
                prerelease: entry.prerelease,
            }));
            match page.next {
                Some(next) => url = next,
                None => return Ok(sorted(listed)),
            }
        }
        let cause = format!("leads on to more than {PAGES} pages");
        Err(http::bad_answer(&url, cause))
    }

    async fn find(&self, name: &ReleaseName) -> Result<Box<dyn Offer>, Error> {
        for tag in name.tags() {
            let url = http::below(&self.releases_url(), &["tags", &tag]);
            if let Some(page) = self.api.get::<release::Body>(&url).await?
                && !page.body.draft
            {
                return Ok(Box::new(Release::new(self.api.clone(), page.body)));
            }
        }
        let tag = name.object_name();
        let nearest = match self.listing(SUGGESTION_AGE).await {
            Ok(listed) => Nearest::among(&tag, listed.iter().map(|other| other.tag.as_str())),
            Err(hidden @ Error::NoRepository { .. }) => {
                return Err(hidden.within(format!("tag {tag} was not found")));
            }
            Err(_) => Nearest::default(),
        };
        Err(Error::NoTag {
            place: self.to_string(),
            tag,
            auth: self.api.auth(),
            nearest,
        })
    }

    fn hidden(&self) -> Error {
        Error::NoRepository {
            place: self.to_string(),
            auth: self.api.auth(),
        }
    }
}

/// Pages shift while they are read, so a release can be on two of them.
fn sorted(mut listed: Vec<Listed>) -> Listing {
    listed.sort();
    listed.dedup_by(|a, b| a.tag == b.tag);
    listed.into()
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "github://{}", self.name)?;
        match self.api.base().as_str().trim_end_matches('/') {
            "https://api.github.com" => Ok(()),
            api => write!(f, " at {api}"),
        }
    }
}

impl Backend for Repository {
    fn place(&self) -> Digest {
        self.place
    }

    fn view(&self) -> Digest {
        self.view
    }

    fn is_pinned(&self) -> bool {
        true
    }

    fn list(&self, max_age: Duration) -> BoxFuture<'_, Result<Listing, Error>> {
        self.listing(max_age).boxed()
    }

    fn offer<'a>(&'a self, name: &'a ReleaseName) -> BoxFuture<'a, Result<Box<dyn Offer>, Error>> {
        self.find(name).boxed()
    }
}
