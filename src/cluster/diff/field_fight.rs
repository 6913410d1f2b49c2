//! Detects a field that another field manager keeps changing, and stops repairing it.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::fields::{FieldPath, Ownership};
use crate::digest::digest;

/// After so many repairs of one field, the next change to it is left alone.
const ROUNDS: u8 = 3;
/// The most fields of one object that are remembered.
const MAX_CONTESTS: usize = 32;

/// A field that we have repaired, and who had changed it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FieldFight {
    pub path: FieldPath,
    /// None if the field was removed, for which the server names nobody.
    manager: Option<String>,
    /// The digests of our value and of theirs. They are stored, so changing them needs a migration.
    ours: String,
    theirs: String,
    repairs: u8,
    /// Until when another change counts toward this fight. None once the field is conceded.
    until: Option<Timestamp>,
}

/// An object as it is rendered and as it is live, at one time.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub rendered: &'a Json,
    pub live: &'a Json,
    pub ownership: &'a Ownership<'a>,
    pub now: Timestamp,
}

impl FieldFight {
    /// Whether the field is left to the other manager.
    pub fn is_conceded(&self) -> bool {
        self.until.is_none()
    }

    /// Whether the field has been changed once more. A new rendered value starts afresh.
    fn goes_on(&self, sides: Sides) -> bool {
        let [ours, theirs] = [sides.rendered, sides.live].map(|it| digest(&self.path.get(it)));
        let manager = sides.ownership.manager_of(&self.path);
        // Different edits by a person are not a fight. Different values from a controller, such as
        // an autoscaler, are.
        let is_person = manager.is_some_and(|manager| manager.starts_with("kubectl"));
        let is_same_rival =
            manager == self.manager.as_deref() && (!is_person || theirs == self.theirs);
        ours == self.ours
            && theirs != ours
            && (self.until).is_none_or(|until| sides.now < until && is_same_rival)
    }
}

impl fmt::Display for FieldFight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let manager = self.manager.as_deref().unwrap_or("someone");
        write!(f, "{manager} keeps changing {}", self.path)
    }
}

/// Drops the expired fights, and concedes a field that has changed again after `ROUNDS` repairs.
pub fn settle(contests: &[FieldFight], sides: Sides) -> Vec<FieldFight> {
    let settle = |contest: &FieldFight| {
        if contest.repairs >= ROUNDS && contest.goes_on(sides) {
            return Some(FieldFight {
                until: None,
                ..contest.clone()
            });
        }
        (contest.until.is_some_and(|until| sides.now < until)).then(|| contest.clone())
    };
    contests.iter().filter_map(settle).collect()
}

/// Counts a repair of these fields. Another change within `memory` is the next round.
pub fn count_repair(
    contests: &mut Vec<FieldFight>,
    fields: &[FieldPath],
    sides: Sides,
    memory: SignedDuration,
) {
    for path in fields.iter().take(MAX_CONTESTS) {
        let earlier = contests.extract_if(.., |it| it.path == *path).last();
        let earlier = earlier.filter(|earlier| earlier.goes_on(sides));
        contests.push(FieldFight {
            path: path.clone(),
            manager: sides.ownership.manager_of(path).map(Into::into),
            ours: digest(&path.get(sides.rendered)),
            theirs: digest(&path.get(sides.live)),
            repairs: earlier.map_or(1, |earlier| earlier.repairs.saturating_add(1)),
            until: Some(sides.now.saturating_add(memory).unwrap_or(sides.now)),
        });
    }
    contests.sort_by_key(|contest| std::cmp::Reverse((contest.is_conceded(), contest.repairs)));
    contests.truncate(MAX_CONTESTS);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// After which of the edits, each `(minute, manager, value)`, the field is left alone.
    fn conceded_after(edits: &[(i64, &str, u8)]) -> Option<usize> {
        let (rendered, mut contests) = (json!({"spec": 0}), Vec::new());
        let field = [FieldPath::from_pointer("/spec", &rendered)];
        edits.iter().position(|(minute, manager, value)| {
            let managers = json!([{"manager": manager, "fieldsV1": {"f:spec": {}}}]);
            let live = json!({"metadata": {"managedFields": managers}, "spec": value});
            let sides = Sides {
                rendered: &rendered,
                live: &live,
                ownership: &Ownership::of(&live),
                now: Timestamp::from_second(minute * 60).unwrap(),
            };
            contests = settle(&contests, sides);
            let is_conceded = contests.iter().any(FieldFight::is_conceded);
            count_repair(&mut contests, &field, sides, SignedDuration::from_hours(1));
            is_conceded
        })
    }

    #[test]
    fn only_one_managers_changes_in_close_succession_are_a_fight() {
        let four = |minutes: i64, managers: [&'static str; 2], values: [u8; 2]| {
            let edit = |round: u8| {
                let turn = usize::from(round % 2);
                (i64::from(round) * minutes, managers[turn], values[turn])
            };
            conceded_after(&[0, 1, 2, 3].map(edit))
        };
        assert_eq!(four(5, ["istiod"; 2], [1, 1]), Some(3));
        assert_eq!(four(5, ["autoscaler"; 2], [1, 2]), Some(3));
        assert_eq!(four(5, ["kubectl-edit"; 2], [1, 1]), Some(3));
        assert_eq!(four(5, ["kubectl-edit"; 2], [1, 2]), None);
        assert_eq!(four(5, ["one", "another"], [1, 1]), None);
        assert_eq!(four(61, ["istiod"; 2], [1, 1]), None);
    }
}
