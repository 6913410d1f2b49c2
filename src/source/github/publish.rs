//! Publishes through a draft, which no operator sees until it is complete.

use std::collections::BTreeMap;

use ::http::Method;
use serde_json::json;
use url::Url;

use super::release::{Release, ReleaseBody};
use super::repository::Repository;
use crate::source::digest::{Blob, Digest};
use crate::source::publish::{Published, Upload};
use crate::source::remote::RemoteRelease;
use crate::source::{Damage, Error, http};

const ANSWER_BYTES: u64 = 32 << 20;

impl Repository {
    /// A draft that an interrupted upload has left is taken up where it stopped.
    pub(super) async fn upload(&self, upload: &Upload) -> Result<Published, Error> {
        let (ours, tags) = (upload.blobs_with_signature()?, upload.name.tags());
        // Only the listing has drafts, and only the lookup by tag is sure to find what is published.
        for tag in &tags {
            let url = http::below(&self.releases_url(), &["tags", tag]);
            if let Some(found) = self
                .api
                .get::<ReleaseBody>(&url)
                .await?
                .filter(|found| !found.body.draft)
            {
                upload.check_same(&ours, &self.digests(found.body, &ours).await?)?;
                return Ok(Published::Already);
            }
        }
        let mut releases = self.read_pages::<ReleaseBody>().await?.into_iter();
        let draft = match releases.find(|release| release.draft && release.tag_name == tags[0]) {
            Some(draft) => draft,
            None => self.create_draft(upload).await?,
        };
        let url = http::below(&self.releases_url(), &[&draft.id.to_string()]);
        self.fill(&url, draft, &ours, upload).await?;

        let filled = self.api.get::<ReleaseBody>(&url).await?;
        let filled = filled.ok_or_else(|| http::bad_answer(&url, "no longer has the draft"))?;
        let theirs = self.digests(filled.body, &ours).await?;
        if let Some((name, blob)) = ours
            .iter()
            .find(|(name, blob)| theirs.get(*name) != Some(&blob.digest))
        {
            let received = theirs
                .get(name)
                .map_or_else(|| "none".into(), Digest::to_string);
            let damage = Damage::Upload {
                sent: blob.digest.to_string(),
                received,
            };
            return Err(Error::from(damage).within(format!("asset {name}")));
        }
        let body = http::Body::json(&json!({"draft": false}));
        self.api.write(Method::PATCH, url, Some(body)).await?;
        Ok(Published::Now)
    }

    async fn create_draft(&self, upload: &Upload) -> Result<ReleaseBody, Error> {
        let name = &upload.name;
        let mut draft = json!({
            "tag_name": name.object_name(),
            "name": name.object_name(),
            "body": format!("The ClusterClass `{}`, for Kubernetes {}.", name.class_name(), upload.kubernetes),
            "draft": true,
            "prerelease": !name.version.is_stable(),
        });
        if let Some(commit) = &upload.commit {
            draft["target_commitish"] = commit.as_str().into();
        }
        let created = self
            .api
            .write(
                Method::POST,
                self.releases_url(),
                Some(http::Body::json(&draft)),
            )
            .await?;
        created.json(ANSWER_BYTES).await
    }

    /// Makes the draft at `url` hold `ours`, and nothing else.
    async fn fill(
        &self,
        url: &Url,
        draft: ReleaseBody,
        ours: &BTreeMap<String, Blob>,
        upload: &Upload,
    ) -> Result<(), Error> {
        let template = draft
            .upload_url
            .as_deref()
            .and_then(|template| template.split('{').next());
        let target = template.and_then(|target| Url::parse(target).ok());
        let target = target.unwrap_or_else(|| http::below(url, &["assets"]));
        let there: Vec<_> = (draft.assets.iter())
            .map(|asset| {
                let address = asset
                    .url
                    .clone()
                    .unwrap_or_else(|| http::below(url, &["assets", &asset.id.to_string()]));
                (asset.name.clone(), address)
            })
            .collect();
        let theirs = self.digests(draft, ours).await?;
        let is_there = |name: &String| {
            ours.get(name)
                .is_some_and(|blob| theirs.get(name) == Some(&blob.digest))
        };
        for (_, address) in there.into_iter().filter(|(name, _)| !is_there(name)) {
            self.api.write(Method::DELETE, address, None).await?;
        }
        for (name, blob) in ours {
            if is_there(name) {
                (upload.progress)(blob.content.len() as u64);
                continue;
            }
            let mut target = target.clone();
            target.query_pairs_mut().append_pair("name", name);
            let body = http::Body::upload(blob.content.clone(), &upload.progress);
            let sent = self.api.write(Method::POST, target, Some(body)).await;
            sent.map_err(|error| error.within(format!("asset {name}")))?;
        }
        Ok(())
    }

    /// The digests of a release's finished assets. Where the server gives none, one that may be among `ours` is downloaded.
    async fn digests(
        &self,
        body: ReleaseBody,
        ours: &BTreeMap<String, Blob>,
    ) -> Result<BTreeMap<String, Digest>, Error> {
        let release = Release::new(self.api.clone(), body);
        let mut digests = BTreeMap::new();
        for (name, asset) in release
            .assets()
            .iter()
            .filter(|(_, asset)| !asset.uploading)
        {
            let digest = match asset.digest {
                Some(digest) => digest,
                None if ours
                    .get(name)
                    .is_some_and(|blob| blob.content.len() as u64 == asset.size) =>
                {
                    release.download(name).await?.digest
                }
                None => Digest::of(&[]),
            };
            digests.insert(name.clone(), digest);
        }
        Ok(digests)
    }
}
