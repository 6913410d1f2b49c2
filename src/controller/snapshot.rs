//! Our objects of one namespace, as the watches have last seen them.

use std::sync::Arc;

use super::operator::Operator;
use super::runtime::Store;
use crate::api::{ClusterStack, ClusterStackRelease, ClusterStackRollout};
use crate::rollout::Namespace;

pub struct Snapshot {
    stacks: Vec<Arc<ClusterStack>>,
    releases: Vec<Arc<ClusterStackRelease>>,
    rollouts: Vec<Arc<ClusterStackRollout>>,
}

impl Snapshot {
    pub fn take(operator: &Operator, namespace: &str) -> Self {
        fn of<T>(store: &Store<T>, namespace: &str) -> Vec<Arc<T>> {
            let found = store.filter(|key, _| key.namespace == namespace);
            found.into_iter().map(|(_, it)| it).collect()
        }
        Self {
            stacks: of(&operator.stacks, namespace),
            releases: of(&operator.releases, namespace),
            rollouts: of(&operator.rollouts, namespace),
        }
    }

    /// Puts what a fresh read has found in the place of one rollout.
    pub fn correct(&mut self, name: &str, rollout: Option<ClusterStackRollout>) {
        (self.rollouts).retain(|it| it.metadata.name.as_deref() != Some(name));
        self.rollouts.extend(rollout.map(Arc::new));
    }

    pub fn view(&self) -> Namespace<'_> {
        Namespace {
            stacks: self.stacks.iter().map(|it| &**it).collect(),
            releases: self.releases.iter().map(|it| &**it).collect(),
            rollouts: self.rollouts.iter().map(|it| &**it).collect(),
        }
    }
}
