//! The connections and caches that all GitHub repositories share.

use std::sync::Arc;

use url::Url;

use super::api;
use crate::source::Error;
use crate::source::http::Http;
use crate::source::release_lists::ReleaseLists;

pub(in crate::source) struct Client {
    pub(super) default_api: Url,
    pub(super) api: Arc<api::Shared>,
    pub(super) release_lists: ReleaseLists,
}

impl Client {
    pub fn new(http: Http, default_api: &Url) -> Result<Arc<Self>, Error> {
        let api = Arc::new(api::Shared::new(http));
        Ok(Arc::new(Self {
            default_api: api.base(default_api.as_str())?,
            api,
            release_lists: ReleaseLists::default(),
        }))
    }
}
