//! Properties. The cases that are compared with Helm are in `testdata/templates`.

use proptest::prelude::*;

use super::*;

const RELEASE: &str = r"[0-3]\.[0-3]\.[0-3]";
const VERSION: &str = r"[0-2]\.[0-2]\.[0-2](-(0|1|10|a|rc|-)(\.(0|2|b)){0,2})?";

fn matches(constraint: &str, version: &str) -> bool {
    let constraint = Constraint::parse(constraint).expect("a constraint");
    constraint.matches(&Version::parse(version).expect("a version"))
}

#[test]
fn a_prerelease_matches_only_where_one_is_named() {
    assert!(!matches(">=1.21", "v1.30.2-gke.1"));
    assert!(matches(">=1.21-0", "v1.30.2-gke.1"));
    assert!(matches(">=1.21-0 <2", "v1.30.2-gke.1"));
    assert!(!matches("<1-0 || >=1.21", "v1.30.2-gke.1"));
}

#[test]
fn errors_quote_the_text() {
    let version = Version::parse("1.2.3.4").unwrap_err();
    assert_eq!(
        version.to_string(),
        r#""1.2.3.4" is not a semantic version"#
    );
    let constraint = Constraint::parse(">=1,").unwrap_err();
    assert_eq!(
        constraint.to_string(),
        r#"">=1," is not a version constraint"#
    );
}

proptest! {
    #![proptest_config(crate::seeded::cases(256))]

    #[test]
    fn blanks_around_any_text_change_nothing(text in r"[-0-2xv*.+|,<>=~^! aé]{0,12}") {
        let verdict = |text: &str| {
            let version = Version::parse("1.1.0").unwrap();
            Constraint::parse(text).ok().map(|constraint| constraint.matches(&version))
        };
        prop_assert_eq!(verdict(&text), verdict(&format!(" {text}\t")));
    }

    #[test]
    fn a_version_prints_as_it_was_read_and_matches_itself(text in VERSION) {
        prop_assert_eq!(&Version::parse(&format!("v{text}")).unwrap().to_string(), &text);
        prop_assert!(matches(&text, &text));
    }

    #[test]
    fn order_is_that_of_the_specification(a in VERSION, b in VERSION) {
        let ours = |text| Version::parse(text).unwrap();
        let strict = |text| semver::Version::parse(text).unwrap();
        prop_assert_eq!(ours(&a).cmp(&ours(&b)), strict(&a).cmp(&strict(&b)));
    }

    #[test]
    fn releases_match_as_in_cargo_where_the_syntax_is_shared(
        constraint in r"(=|>|>=|<|<=|~|\^)[0-3](\.[1-3](\.[0-3])?)?",
        version in RELEASE,
    ) {
        let cargo = semver::VersionReq::parse(&constraint).unwrap();
        prop_assert_eq!(matches(&constraint, &version), cargo.matches(&version.parse().unwrap()));
    }

    #[test]
    fn a_range_is_its_two_bounds(low in RELEASE, high in RELEASE, version in RELEASE) {
        let (range, bounds) = (format!("{low} - {high}"), format!(">={low}, <={high}"));
        prop_assert_eq!(matches(&range, &version), matches(&bounds, &version));
    }
}
