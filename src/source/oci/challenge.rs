//! The `WWW-Authenticate` header of a registry.

use std::collections::BTreeMap;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Challenge {
    Basic,
    /// Its parameters, by their names in lower case.
    Bearer(BTreeMap<String, String>),
}

impl Challenge {
    pub fn parse(header: &str) -> Option<Self> {
        let (scheme, mut rest) = header.trim().split_once(' ').unwrap_or((header.trim(), ""));
        if scheme.eq_ignore_ascii_case("basic") {
            return Some(Self::Basic);
        }
        let mut parameters = BTreeMap::new();
        while let Some((name, after)) = rest.split_once('=') {
            let value;
            (value, rest) = take_value(after.trim_start());
            // Of two challenges in one header, the first counts.
            parameters
                .entry(name.trim_matches([',', ' ']).to_ascii_lowercase())
                .or_insert(value);
        }
        scheme
            .eq_ignore_ascii_case("bearer")
            .then_some(Self::Bearer(parameters))
    }
}

/// A value, quoted or not, and what follows it.
fn take_value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_once(',').unwrap_or((text, ""));
        return (value.trim().to_owned(), rest);
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
    while let Some(character) = characters.next().filter(|&character| character != '"') {
        value.extend(if character == '\\' {
            characters.next()
        } else {
            Some(character)
        });
    }
    (value, characters.as_str())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn quoted_values_may_hold_commas() {
        let header = r#"Bearer Realm="https://auth.example/t?a=b",service=hub, scope="repository:a:pull,push""#;
        let expected = [
            ("realm", "https://auth.example/t?a=b"),
            ("service", "hub"),
            ("scope", "repository:a:pull,push"),
        ];
        assert_eq!(
            Challenge::parse(header),
            Some(Challenge::Bearer(
                expected.map(|(k, v)| (k.into(), v.into())).into()
            ))
        );
        assert_eq!(
            Challenge::parse(r#"basic realm="x""#),
            Some(Challenge::Basic)
        );
        assert_eq!(Challenge::parse("Negotiate"), None);
    }

    proptest! {
        #![proptest_config(crate::seeded::cases(256))]

        #[test]
        fn what_is_quoted_reads_back_whatever_follows(value in r#"[a é,="\\]{0,8}"#, rest in r#"[a é,="\\]{0,8}"#) {
            let quoted = value.replace('\\', r"\\").replace('"', r#"\""#);
            let parsed = Challenge::parse(&format!(r#"Bearer realm="{quoted}"{rest}"#));
            prop_assert!(matches!(parsed, Some(Challenge::Bearer(found)) if found["realm"] == value));
        }
    }
}
