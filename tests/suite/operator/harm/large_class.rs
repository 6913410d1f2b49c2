//! A class whose list of objects does not fit in an annotation.

use super::class_with;
use crate::operator::life::core;
use crate::operator::{NONE, assert_no_class};
use crate::support::site::{RELEASE, Site};
use crate::support::status::is_true;

#[test]
fn a_class_that_cannot_be_recorded_is_refused_before_anything_is_applied() {
    let site = Site::start();
    // The names alone fit in the 256 KiB of an object's annotations, but not with all else that is kept.
    let name = |number: u32| format!("{}-{number:04}", "a".repeat(200));
    let objects: Vec<_> = (0..900)
        .map(|number| core("ConfigMap", &name(number), ""))
        .collect();
    let stack = class_with(&site, &objects);
    site.publish(&stack);
    site.subscribe(&stack);

    assert!(is_true(
        &site.wait_not_ready(RELEASE, &stack.tag(), &["annotation"]),
        "Stalled"
    ));
    site.reconcile(RELEASE, &stack.tag());
    assert_no_class(&site, &stack);
    assert_eq!(site.kube.names("ConfigMap"), NONE);
}
