//! Listing the tags of a repository.

use std::collections::BTreeSet;

use http::StatusCode;
use serde::Deserialize;

use super::registry::Registry;
use crate::source::Error;
use crate::source::backend::Listed;
use crate::source::http::{bad_answer, next_page};

const PAGE_SIZE: usize = 1000;
const PAGES: usize = 1000;
const TAGS: usize = 100_000;
const PAGE_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
struct Page {
    tags: Option<Vec<String>>,
}

impl Registry {
    pub async fn tags(&self) -> Result<BTreeSet<String>, Error> {
        let mut first = self.url(&["tags", "list"]).await?;
        first.set_query(Some(&format!("n={PAGE_SIZE}")));
        let (mut url, mut tags, mut is_guess) = (first.clone(), BTreeSet::new(), false);
        for _ in 0..PAGES {
            let response = self.get(url.clone(), "application/json").await?;
            if response.status() == StatusCode::NOT_FOUND {
                return Err(Error::NoRepository {
                    repository: format!("oci://{}", self.name),
                    auth: self.auth(),
                });
            }
            // ECR takes only its own tokens for `last`, and links to any further page itself.
            if is_guess && matches!(response.status().as_u16(), 400 | 405) {
                return Ok(tags);
            }
            let linked = next_page(response.headers(), &url);
            is_guess = linked.is_none();
            let page = response
                .ok()?
                .json::<Page>(PAGE_BYTES)
                .await?
                .tags
                .unwrap_or_default();
            let (known, last) = (tags.len(), page.last().cloned());
            tags.extend(
                page.into_iter()
                    .filter(|tag| tag.len() <= Listed::LONGEST_TAG),
            );
            url = match (linked, last) {
                _ if tags.len() > TAGS => break,
                (Some(next), _) => next,
                // Without a link, only a page with nothing new is surely the last.
                (None, Some(last)) if tags.len() > known => {
                    let mut next = first.clone();
                    next.query_pairs_mut().append_pair("last", &last);
                    next
                }
                (None, _) => return Ok(tags),
            };
        }
        Err(bad_answer(
            &first,
            format!("lists more than {TAGS} tags or {PAGES} pages"),
        ))
    }
}
