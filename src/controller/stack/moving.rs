//! Pauses a stack while `clusterctl move` or a restore has transferred only some of its objects.
//!
//! A stack is among the first objects to arrive and the last to go. Without the others, it would
//! create releases with new pins, or delete releases whose Clusters have not arrived yet.

use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use tokio::time::Instant;

use crate::api::{ClusterStack, ConditionType};
use crate::cluster::Kind;
use crate::controller::runtime::Reported;
use crate::controller::{move_label, pause, provider};
use crate::key::Key;
use crate::management::Reader;
use crate::problem::Problem;
use crate::reason::Reason;

/// How long a stack that was moved waits without any sign of its classes. It may never have had one.
const PATIENCE: Duration = Duration::from_mins(5);

/// When the last sign of a move was seen.
#[derive(Default)]
pub struct MoveWatch(Option<Instant>);

impl MoveWatch {
    /// Why the stack must wait, if it must. `owned` has the class of each release that it has here,
    /// and `named` that of each version in its spec.
    pub async fn check(
        &mut self,
        reader: Reader<'_>,
        stack: &ClusterStack,
        owned: &[String],
        named: &[String],
    ) -> Result<Option<Problem>, Problem> {
        let is_waiting = is_copy(stack) || was_waiting(stack);
        let summary = stack.status.iter().flat_map(|status| &status.summary);
        let earlier = summary.filter_map(|release| release.cluster_class.as_ref());
        let mut others: Vec<_> = named.iter().chain(earlier).collect();
        others.retain(|name| !owned.contains(name));
        others.sort();
        others.dedup();

        let mut paused = None;
        for name in owned.iter().chain(others) {
            let class = reader.class(Key::new(stack.namespace_name(), name)).await?;
            match class.as_ref().map(pause::by_class) {
                Some(Some(why)) => _ = paused.get_or_insert(why),
                // A move pauses every class before it begins, and unpauses none before it has ended.
                Some(None) if !is_waiting || owned.contains(name) => {
                    self.0 = None;
                    return Ok(None);
                }
                _ => {}
            }
        }
        if paused.is_some() {
            self.0 = Some(Instant::now());
            return Ok(paused);
        }
        let is_expected =
            is_waiting && self.0.get_or_insert_with(Instant::now).elapsed() < PATIENCE;
        let message = "it is being moved or restored, and none of its releases is here with its class; it goes on when one is, or after 5 minutes";
        Ok(is_expected.then(|| Problem::wait(Reason::WaitingForMove, message)))
    }
}

/// Whether the stack was copied by a move or a restore: it has no conditions, but its
/// `managedFields` show that its status was once written.
fn is_copy(stack: &ClusterStack) -> bool {
    let mut writers = stack.metadata.managed_fields.iter().flatten();
    (stack.status.as_ref()).is_none_or(|status| status.conditions.is_empty())
        && writers.any(|writer| writer.subresource.as_deref() == Some("status"))
}

fn was_waiting(stack: &ClusterStack) -> bool {
    let conditions = stack.status.as_ref().map_or(&[][..], |it| &it.conditions);
    let reason = (ConditionType::Paused.find(conditions)).and_then(|it| it.reason.as_deref());
    matches!(
        reason.map(Reason::parse),
        Some(Reason::ClassPaused | Reason::WaitingForMove)
    )
}

/// Labels what the stack names for a move, and returns the warnings.
pub async fn label_references(reader: Reader<'_>, stack: &ClusterStack) -> Vec<String> {
    let (spec, namespace) = (&stack.spec, stack.namespace_name());
    let credentials = spec.source.as_ref().and_then(|it| it.secret_ref.as_ref());
    let keys = spec.verify.as_ref().map(|it| &it.secret_ref);
    let charts = spec.addon_overrides.iter().flat_map(|it| &it.extra_charts);
    let secrets =
        (credentials.into_iter().chain(keys)).chain(charts.filter_map(|it| it.secret_ref.as_ref()));
    let mut objects: Vec<_> = secrets
        .map(|it| (Kind::of::<Secret>(), &*it.name))
        .collect();
    // An invalid reference is reported where it is used.
    if let Some(template) = spec.provider_ref.as_ref().filter(|_| !spec.no_provider)
        && (template.kind.as_deref()).is_some_and(|kind| kind.ends_with("Template"))
        && let Ok((kind, _)) = provider::locate(reader.management, namespace, template).await
    {
        objects.extend(template.name.as_deref().map(|name| (kind, name)));
    }
    move_label::label_all(reader, namespace, objects).await
}
