//! A stand-in for GitHub's releases, on loopback.
//!
//! ```ignore
//! let github = GitHub::start();
//! let stacks = github.private("acme/stacks", "token");
//! stacks.publish_folder("testdata/docker-demo-1-34-v1");
//! stacks.publish("v2", [("metadata.yaml", "...")]).prerelease();
//! stacks.release("v2").spoil("metadata.yaml", Fault::Cut);
//! ```

mod charts;
mod model;
mod routes;
mod server;
mod writes;

use std::collections::BTreeMap;
use std::fs;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use self::model::{Access, App, Asset, Limit, State};
#[allow(
    unused_imports,
    reason = "not every program that includes this uses all"
)]
pub use self::{
    charts::ChartRepository,
    model::{Fault, Origin, RateLimit, Request},
    server::Server,
};

type Shared = Arc<Mutex<State>>;

/// The API, the site and the storage host. They stop when this is dropped.
pub struct GitHub {
    state: Shared,
    _servers: Vec<Server>,
}

impl GitHub {
    /// Starts with no repository.
    pub fn start() -> Self {
        let state = Shared::default();
        let servers = [Origin::Api, Origin::Web, Origin::Storage].map(|origin| {
            let server = Server::start(routes::router(origin, Arc::clone(&state)));
            state.lock().origins.insert(origin, server.url().to_owned());
            server
        });
        Self {
            state,
            _servers: servers.into(),
        }
    }

    /// The same at an address that pods may reach.
    ///
    /// Beyond loopback the operator allows plain HTTP only to the origin of `GITHUB_API_URL`, so
    /// there the site and the storage host are paths of that origin.
    pub fn start_at(address: IpAddr) -> Self {
        if address.is_loopback() {
            return Self::start();
        }
        let state = Shared::default();
        let router = |origin| routes::router(origin, Arc::clone(&state));
        let paths = [(Origin::Web, "/web"), (Origin::Storage, "/storage")];
        let all = (paths.iter()).fold(router(Origin::Api), |all, (origin, path)| {
            all.nest_service(path, router(*origin))
        });
        let server = Server::start_at(address, all);
        for (origin, path) in paths.into_iter().chain([(Origin::Api, "")]) {
            let url = format!("{}{path}", server.url());
            state.lock().origins.insert(origin, url);
        }
        Self {
            state,
            _servers: vec![server],
        }
    }

    /// The value for `GITHUB_API_URL` or `apiUrl`.
    pub fn api_url(&self) -> String {
        self.state.lock().origins[&Origin::Api].clone()
    }

    /// The same API at the path that Enterprise Server gives it.
    pub fn enterprise_url(&self) -> String {
        format!("{}{}", self.api_url(), routes::ENTERPRISE)
    }

    /// Creates `owner/name`, which anyone can read.
    pub fn public(&self, name: &str) -> Repository {
        let mut state = self.state.lock();
        state.repositories.push(model::Repository {
            name: name.to_owned(),
            former_names: Vec::new(),
            private: false,
            tokens: BTreeMap::new(),
            releases: Vec::new(),
            digests: true,
        });
        Repository {
            state: Arc::clone(&self.state),
            id: state.repositories.len() - 1,
        }
    }

    /// Creates `owner/name`, which only `token` can read.
    pub fn private(&self, name: &str, token: &str) -> Repository {
        let repository = self.public(name);
        repository.make_private();
        repository.allow(token);
        repository
    }

    /// Refuses API requests with `token`, or anonymous ones, for `duration`.
    pub fn rate_limit(&self, token: Option<&str>, kind: RateLimit, duration: Duration) {
        self.state.lock().limits.push(Limit {
            token: token.map(str::to_owned),
            kind,
            until: SystemTime::now() + duration,
        });
    }

    /// Lets the next upload of the asset `name` be cut, or be stored altered.
    pub fn spoil_upload(&self, name: &str, fault: Fault) {
        self.state
            .lock()
            .upload_faults
            .insert(name.to_owned(), fault);
    }

    /// Answers every request with 503 from now on.
    pub fn go_down(&self) {
        self.state.lock().down = true;
    }

    /// Ends an outage and every rate limit.
    pub fn come_back(&self) {
        let mut state = self.state.lock();
        state.down = false;
        state.limits.clear();
    }

    /// Every request so far, to any of the three origins.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().requests.clone()
    }

    /// The requests so far. The log is empty afterwards.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state.lock().requests)
    }
}

/// The controls of one repository.
#[derive(Clone)]
pub struct Repository {
    state: Shared,
    id: usize,
}

impl Repository {
    fn edit<T>(&self, change: impl FnOnce(&mut model::Repository) -> T) -> T {
        change(&mut self.state.lock().repositories[self.id])
    }

    fn next_id(&self) -> u64 {
        let mut state = self.state.lock();
        state.last_id += 1;
        state.last_id
    }

    /// Lets `token` read. A token that no repository knows gets 401.
    pub fn allow(&self, token: &str) {
        self.edit(|repository| repository.tokens.insert(token.to_owned(), Access::Read));
    }

    /// Lets `token` push, and so see drafts.
    pub fn allow_push(&self, token: &str) {
        self.edit(|repository| repository.tokens.insert(token.to_owned(), Access::Push));
    }

    /// Lets the App `id` get tokens that read, as its installation `installation`.
    pub fn install_app(&self, id: u64, installation: u64, public_key: &[u8], token_life: Duration) {
        let (public_key, repository) = (public_key.to_vec(), self.id);
        self.state.lock().apps.push(App {
            id,
            installation,
            public_key,
            repository,
            token_life,
        });
    }

    /// The tags of its drafts.
    pub fn drafts(&self) -> Vec<String> {
        self.edit(|repository| {
            repository
                .releases
                .iter()
                .filter(|it| it.draft)
                .map(|it| it.tag.clone())
                .collect()
        })
    }

    /// Takes `token`'s access away.
    pub fn revoke(&self, token: &str) {
        self.edit(|repository| repository.tokens.remove(token));
    }

    /// Hides the repository from everyone without a token for it.
    pub fn make_private(&self) {
        self.edit(|repository| repository.private = true);
    }

    /// Lists `digest: null`, as GitHub does for older uploads.
    pub fn omit_digests(&self) {
        self.edit(|repository| repository.digests = false);
    }

    /// Moves the repository. The old name answers with 301.
    pub fn rename(&self, name: &str) {
        self.edit(|repository| {
            let former = std::mem::replace(&mut repository.name, name.to_owned());
            repository.former_names.push(former);
        });
    }

    /// Publishes a release without a title, in place of any with that tag.
    pub fn publish<N, C>(&self, tag: &str, assets: impl IntoIterator<Item = (N, C)>) -> Release
    where
        N: AsRef<str>,
        C: AsRef<[u8]>,
    {
        let release = model::Release {
            id: self.next_id(),
            tag: tag.to_owned(),
            title: None,
            draft: false,
            prerelease: false,
            assets: assets
                .into_iter()
                .map(|(name, content)| self.asset(name.as_ref(), content.as_ref()))
                .collect(),
        };
        self.edit(|repository| {
            repository.releases.retain(|other| other.tag != tag);
            repository.releases.push(release);
        });
        self.release(tag)
    }

    /// Publishes the files of a folder, with the folder's name as the tag.
    pub fn publish_folder(&self, folder: impl AsRef<Path>) -> Release {
        let folder = folder.as_ref();
        let assets = fs::read_dir(folder)
            .unwrap_or_else(|error| panic!("{}: {error}", folder.display()))
            .map(|entry| entry.expect("a folder entry").path())
            .filter(|path| path.is_file())
            .map(|path| (file_name(&path), fs::read(&path).expect("a readable file")));
        self.publish(&file_name(folder), assets)
    }

    /// The controls of a release that was published before.
    pub fn release(&self, tag: &str) -> Release {
        Release {
            repository: self.clone(),
            tag: tag.to_owned(),
        }
    }

    /// Deletes a release.
    pub fn withdraw(&self, tag: &str) {
        self.edit(|repository| repository.releases.retain(|release| release.tag != tag));
    }

    fn asset(&self, name: &str, content: &[u8]) -> Asset {
        Asset {
            id: self.next_id(),
            name: name.to_owned(),
            content: Bytes::copy_from_slice(content),
            sha256: hex::encode(Sha256::digest(content)),
            fault: None,
        }
    }
}

/// The controls of one release.
pub struct Release {
    repository: Repository,
    tag: String,
}

impl Release {
    fn edit(&self, change: impl FnOnce(&mut model::Release)) -> &Self {
        self.repository.edit(|repository| {
            let mut releases = repository.releases.iter_mut();
            change(releases.find(|r| r.tag == self.tag).expect("the release"));
        });
        self
    }

    fn set_fault(&self, name: &str, fault: Option<Fault>) -> &Self {
        self.edit(|release| {
            let mut assets = release.assets.iter_mut();
            assets.find(|a| a.name == name).expect("the asset").fault = fault;
        })
    }

    /// Turns it into a draft.
    pub fn draft(&self) -> &Self {
        self.edit(|release| release.draft = true)
    }

    /// Marks it as a prerelease.
    pub fn prerelease(&self) -> &Self {
        self.edit(|release| release.prerelease = true)
    }

    /// Gives it a title.
    pub fn title(&self, title: &str) -> &Self {
        self.edit(|release| release.title = Some(title.to_owned()))
    }

    /// Adds an asset, in place of any with that name.
    pub fn upload(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let asset = self.repository.asset(name, content.as_ref());
        self.edit(|release| {
            release.assets.retain(|other| other.name != name);
            release.assets.push(asset);
        })
    }

    /// Deletes an asset.
    pub fn remove(&self, name: &str) -> &Self {
        self.edit(|release| release.assets.retain(|asset| asset.name != name))
    }

    /// Gives an asset a fault, until [`mend`](Self::mend).
    pub fn spoil(&self, name: &str, fault: Fault) -> &Self {
        self.set_fault(name, Some(fault))
    }

    /// Ends an asset's fault.
    pub fn mend(&self, name: &str) -> &Self {
        self.set_fault(name, None)
    }
}

fn file_name(path: &Path) -> String {
    let name = path.file_name().expect("a file name");
    name.to_string_lossy().into_owned()
}
