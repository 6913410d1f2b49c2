//! The release of a Cluster's class, which is loaded only if a chart must be rendered.

use std::sync::Arc;

use kube::ResourceExt;
use tokio::sync::OnceCell;

use super::memory::Memory;
use crate::api::{ClusterStackRelease, ConditionType};
use crate::cluster::digest;
use crate::controller::capi::ClusterView;
use crate::controller::interests::Party;
use crate::controller::problem::Problem;
use crate::controller::queue::Key;
use crate::controller::{Operator, content};
use crate::release::{Outline, Release};
use crate::source::{Fetched, Pins};

pub struct ReleaseSource<'a> {
    pub object: Arc<ClusterStackRelease>,
    operator: &'a Operator,
    reader: &'a Party,
    /// None for a release in a local folder, which may change at any time.
    pins: Option<Pins>,
    loaded: OnceCell<Fetched>,
}

impl<'a> ReleaseSource<'a> {
    pub fn of(
        operator: &'a Operator,
        reader: &'a Party,
        cluster: &ClusterView,
    ) -> Result<Self, Problem> {
        let not_found = |message| Problem::wait("ReleaseNotFound", message);
        let key = (cluster.release.as_ref()).ok_or_else(|| {
            not_found("the Cluster's class is not that of a cluster stack release".into())
        })?;
        let object = operator.releases.get(key).ok_or_else(|| {
            not_found(format!(
                "ClusterStackRelease {key} does not exist; add its version to a ClusterStack in that namespace"
            ))
        })?;
        let pins = match content::pins_of(&object) {
            Ok(_) if !content::is_pinned(operator, &object) => Ok(None),
            Ok(None) => {
                let conditions = object
                    .status
                    .as_ref()
                    .map_or(&[][..], |status| &status.conditions);
                let why = ConditionType::Ready
                    .find(conditions)
                    .and_then(|ready| ready.message.as_deref());
                Err(Problem::wait(
                    "ReleaseNotReady",
                    why.unwrap_or("it is being downloaded"),
                ))
            }
            pins => pins,
        };
        Ok(Self {
            pins: pins.map_err(|problem| about(&object, problem))?,
            object,
            operator,
            reader,
            loaded: OnceCell::new(),
        })
    }

    /// The outline that was remembered, if that is this content's.
    pub async fn outline(&self, memory: &mut Memory) -> Result<Arc<Outline>, Problem> {
        let pins = match &self.pins {
            Some(pins) => pins,
            None => &self.fetch().await?.pins,
        };
        let content = digest(&(self.object.name_any(), pins));
        if let Some(known) = memory.outline(&content) {
            return Ok(known);
        }
        Ok(memory.follow(content, self.load().await?.outline()))
    }

    pub async fn load(&self) -> Result<Arc<Release>, Problem> {
        Ok(self.fetch().await?.release.clone())
    }

    async fn fetch(&self) -> Result<&Fetched, Problem> {
        let fetch = || content::fetch(self.operator, self.reader, &self.object, self.pins.as_ref());
        let fetched = self.loaded.get_or_try_init(fetch).await;
        fetched.map_err(|problem| about(&self.object, problem))
    }
}

fn about(release: &ClusterStackRelease, problem: Problem) -> Problem {
    problem.within(format_args!(
        "ClusterStackRelease {}",
        Key::of(&release.metadata)
    ))
}
