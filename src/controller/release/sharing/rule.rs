//! Who may write an object that releases render differently. It does no I/O.

/// One release's claim to a shared object.
#[derive(Clone, Copy)]
pub struct Claim {
    /// Whether Clusters use its class.
    pub is_in_use: bool,
    /// Whether its inventory says that the object is as it renders it.
    pub is_applied: bool,
}

/// Why the live object is not as a release renders it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LiveState {
    Missing,
    /// Someone else has changed it.
    Edited,
    /// The operator wrote this content, for another release or from earlier inputs.
    OtherContent,
}

/// Whether the release may write the object. `rivals` are the releases that render it differently.
/// `has_new_inputs` is true until the release's content and values have been applied once. Only
/// then can it take an object from another release.
pub fn may_write(own: Claim, rivals: &[Claim], live: LiveState, has_new_inputs: bool) -> bool {
    let mut applied = rivals.iter().filter(|it| it.is_applied);
    let is_free = applied.clone().next().is_none();
    if own.is_applied && live != LiveState::OtherContent {
        // A repair. If several releases could make it, those in use come first.
        own.is_in_use || !applied.any(|it| it.is_in_use)
    } else if rivals.iter().any(|it| it.is_in_use) {
        live == LiveState::Missing && own.is_in_use && is_free
    } else {
        has_new_inputs || is_free
    }
}

#[cfg(test)]
mod tests {
    use super::LiveState::{Edited, Missing, OtherContent};
    use super::*;

    #[test]
    fn a_class_in_use_keeps_its_object_and_no_two_releases_take_turns() {
        let claim = |words: &str| Claim {
            is_in_use: words.contains("used"),
            is_applied: words.contains("applied"),
        };
        for (own, rival, live, expected) in [
            ("new", "used applied", OtherContent, false),
            ("new", "used applied", Missing, false),
            ("new used", "used applied", Edited, false),
            ("new", "used", OtherContent, false),
            ("new", "applied", OtherContent, true),
            ("new used", "applied", OtherContent, true),
            ("applied", "applied", OtherContent, false),
            ("used applied", "applied", OtherContent, false),
            ("used", "applied", Missing, false),
            ("used", "", OtherContent, true),
            ("used", "used", Missing, true),
            ("used", "used", OtherContent, false),
            ("applied", "used applied", Edited, false),
            ("applied", "used", Edited, true),
            ("applied", "used", OtherContent, false),
            ("used applied", "used applied", Missing, true),
        ] {
            let found = may_write(claim(own), &[claim(rival)], live, own.contains("new"));
            assert_eq!(found, expected, "{own:?} beside {rival:?}, {live:?}");
        }
    }
}
