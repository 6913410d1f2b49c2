use proptest::prelude::*;

use super::*;

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

#[test]
fn any_spelling_of_the_kubernetes_version_names_one_series() {
    for spelling in ["1.30", "v1.30", "1.30.4", "v1.30.4+rke2r1", "v1.30.0-rc.1"] {
        let series = Series::new("openstack", "scs", spelling).unwrap();
        assert_eq!(series.to_string(), "openstack-scs-1-30");
    }
    for wrong in ["", "1", "1-30", "1.30.", "1.x", "1.+30", "1.030", "latest"] {
        let error = Series::new("openstack", "scs", wrong).unwrap_err();
        assert_eq!(error, NameError::Kubernetes(wrong.into()));
    }
}

#[test]
fn a_part_that_no_object_name_can_hold_is_refused_by_field() {
    for wrong in ["", "Scs", "a/b", "-a", "a-", "a..b", "a b", &"a".repeat(81)] {
        let error = Series::new("openstack", wrong, "1.30").unwrap_err();
        assert!(error.to_string().starts_with("name \""), "{error}");
    }
}

#[test]
fn provider_and_name_may_hold_dashes() {
    let name = ReleaseName::parse("openstack-hosted-control-plane-1-34-v1").unwrap();
    for (provider, stack) in [
        ("openstack", "hosted-control-plane"),
        ("openstack-hosted", "control-plane"),
    ] {
        assert_eq!(name.series, Series::new(provider, stack, "1.34").unwrap());
    }
}

#[test]
fn a_hash_version_has_two_tags_and_one_class_name() {
    let name = ReleaseName::parse("docker-scs-1-32-v0-sha-abc1234").unwrap();
    assert_eq!(name.class_name(), "docker-scs-1-32-v0-sha.abc1234");
    assert_eq!(
        name.tags(),
        [
            "docker-scs-1-32-v0-sha-abc1234",
            "docker-scs-1-32-v0-sha.abc1234"
        ]
    );
    let stable = ReleaseName::parse("docker-scs-1-32-v7").unwrap();
    assert_eq!(stable.tags(), ["docker-scs-1-32-v7"]);
}

#[test]
fn stray_tags_name_no_release() {
    let series = Series::new("openstack", "scs", "1.29").unwrap();
    for tag in [
        "openstack-scs-v5",
        "openstack-csp-helper-v0.3.0",
        "openstack-scs-1-29-v2-test",
        "openstack-scs-1-29-v2.1",
        "openstack-scs-1-29-v02",
        "openstack-scs-1-29-v99999999999999999999",
        "openstack-scs-1-29-",
        "openstack-scs2-1-29-v2",
        "openstack-scs-1-290-v2",
        "my-openstack-scs-1-29-v2",
        "",
    ] {
        assert_eq!(series.version_of(tag), None, "{tag}");
    }
    let found = series.version_of("openstack-scs-1-29-v2");
    assert_eq!(found, Some(version("v2")));
}

#[test]
fn numbers_compare_as_numbers() {
    let ascending = [
        "v1-alpha.2",
        "v1-alpha.10",
        "v1-beta.1",
        "v1",
        "v9",
        "v10-rc.1",
        "v10",
    ];
    assert!(ascending.map(version).is_sorted_by(|a, b| a < b));
}

#[test]
fn hashes_have_no_order_even_when_they_are_all_digits() {
    for hash in [
        "v0-sha.lvlvyfw",
        "v0-sha.1234567",
        "v0-git.4b2b59b",
        "v0-x.a",
    ] {
        assert!(!version(hash).is_ordered(), "{hash}");
    }
    for counted in ["v3", "v1-alpha.2", "v0-ttl.1760000000"] {
        assert!(version(counted).is_ordered(), "{counted}");
    }
    assert!(version("v3").is_stable() && !version("v3-rc.1").is_stable());
}

// Few letters, so that parts often look like numbers and versions.
const PART: &str = "[av12]{1,2}(-[av12]{1,2}){0,3}";
const VERSION: &str = "v(0|[12][0-9]?)(-(sha|rc|v1)\\.[av012]{1,3})?";

proptest! {
    #![proptest_config(crate::seeded::cases(256))]

    #[test]
    fn every_spelling_parses_back(provider in PART, stack in PART, minor in 0..40, text in VERSION) {
        let series = Series::new(&provider, &stack, &format!("1.{minor}")).unwrap();
        let name = ReleaseName { series, version: version(&text) };
        prop_assert_eq!(name.version.to_string(), text);
        for tag in name.tags() {
            prop_assert_eq!(&ReleaseName::parse(&tag).unwrap(), &name);
        }
    }

    #[test]
    fn whatever_parses_is_one_of_its_own_tags(text in "a-b-1-[0-2]{1,2}-v[-.0-2aé+]{0,7}") {
        if let Ok(name) = ReleaseName::parse(&text) {
            prop_assert!(name.tags().contains(&text));
        }
    }

    #[test]
    fn the_order_agrees_with_equality(a in VERSION, b in VERSION) {
        let (a, b) = (version(&a), version(&b));
        prop_assert_eq!(a.cmp(&b).is_eq(), a == b);
        prop_assert_eq!(a.cmp(&b), b.cmp(&a).reverse());
    }
}
