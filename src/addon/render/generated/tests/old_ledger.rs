//! A bare ledger, as earlier versions stored it, does not say which render the cluster holds.

use super::*;
use crate::helm::{Generator, Ledger};

/// Applies the chart so many times with live lookups, and with values in the order of the calls.
fn applied_by_order(files: &[&str], times: usize) -> Addon {
    let mut addon = Addon {
        files: files.iter().map(|&file| file.into()).collect(),
        ..Addon::default()
    };
    let mut ledger = Ledger::default();
    for _ in 0..times {
        let mut generator = Generator::replaying(ledger, addon.now());
        let mut host = Host {
            generator: &mut generator,
            lookup: Some(&addon.live),
        };
        addon.live = Objects::of(&addon.render(&mut host).unwrap());
        ledger = generator.into_ledger();
    }
    addon.stored = serde_json::from_value(json!(ledger)).unwrap();
    addon
}

#[test]
fn the_first_render_equals_the_live_objects() {
    let db = secret("db", &[("root", PASSWORD)]);
    let once = format!("{{{{ if not (lookup `v1` `Secret` `home` `db`) }}}}\n{db}{{{{ end }}}}");
    for file in [reading_back(PASSWORD), reading_back("1"), db] {
        for times in [1, 2, 3] {
            let mut addon = applied_by_order(&[&file, POD], times);
            assert_eq!(addon.set(Json::Null), addon.live);
            assert_eq!(addon.set(json!({"unused": 1})), addon.live);
        }
    }
    let mut addon = applied_by_order(&[&once, POD], 1);
    assert_eq!(addon.set(Json::Null), addon.live);
}

#[test]
fn a_password_that_was_only_read_back_is_not_given_to_a_new_call() {
    let mut addon = applied_by_order(&[&reading_back("1"), POD], 2);
    addon.apply();
    let before = addon.upgrade(&[&reading_back(PASSWORD), POD]);
    assert_eq!(addon.live.get("db", "root"), before.get("db", "root"));
    assert_ne!(addon.live.get("db", "app"), before.get("db", "root"));
}
