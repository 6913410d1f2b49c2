//! Finding out, before a write, which values of others it will replace.

use serde_json::Value as Json;

use super::displaced::{self, Fate};
use super::refusal::is_immutable;
use crate::cluster::diff::fields::Ownership;
use crate::cluster::{
    Connection, Error, FieldPath, Target, Tenure, Undo, has_our_label, try_write,
};

/// Notes those values in the targets' entries, which must then be stored before the writes.
pub async fn note_displaced(connection: &Connection, targets: &mut [Target]) -> Result<(), Error> {
    let at_risk = targets.iter_mut().filter(|target| may_displace(target));
    let requests = at_risk.map(|target| async move {
        // Only the server knows what else a write removes, such as the node ports of a Service.
        let after = match try_write(connection, target).await {
            Ok(written) => Some(written.object),
            Err(error) if error.affects_every_request() => return Err(error),
            Err(error) if is_immutable(&error) => None,
            Err(_) => (target.request(target.live.as_ref()).merged).map(|it| it.object),
        };
        record(target, after.as_ref());
        Ok(())
    });
    let requests: Vec<_> = requests.collect();
    connection.together(requests).await.map(drop)
}

fn may_displace(target: &Target) -> bool {
    let (provenance, Some(live)) = (&target.entry.provenance, &target.live) else {
        return false;
    };
    let is_on_trial = provenance.trial.is_some() && !target.entry.is_current(&target.object);
    provenance.tenure == Tenure::Borrowed
        || (is_on_trial && (target.object.id.is("", "Service") || Ownership::of(live).is_shared()))
}

/// `after` is the object as the write would leave it, and None if it would be deleted and created.
fn record(target: &mut Target, after: Option<&Json>) {
    let Some(live) = &target.live else { return };
    let (entry, ownership) = (&mut target.entry, Ownership::of(live));
    let (last, is_borrowed) = (entry.fields(), entry.provenance.tenure == Tenure::Borrowed);
    let is_first = !has_our_label(live) && !entry.was_written();
    if is_first {
        entry.provenance.displaced.clear();
    }
    // The server picks a Service's addresses and ports, and would pick others the next time.
    let is_allocated = target.object.id.is("", "Service");
    let fate = |path: &FieldPath, manager: Option<&str>, is_known: bool| {
        let was_rendered = last.as_ref().is_some_and(|it| it.contains(path, live));
        let is_ours = !is_first && !is_known && (was_rendered || ownership.is_ours(path));
        let is_changed = after.is_none_or(|after| path.get(after) != path.get(live));
        let is_at_risk = if is_borrowed {
            !is_ours && (is_changed || path.get(&target.object.body).is_some())
        } else {
            let is_theirs = match manager {
                Some(_) => !was_rendered,
                None => is_known || (is_allocated && !is_ours),
            };
            is_theirs && is_changed && (target.undo == Undo::Nothing || after.is_none())
        };
        if is_at_risk {
            Fate::Displaced
        } else if is_first && manager.is_none() {
            Fate::Unmanaged
        } else {
            Fate::Irrelevant
        }
    };
    displaced::record(&mut entry.provenance.displaced, live, &ownership, fate);
}
