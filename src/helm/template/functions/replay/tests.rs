use jiff::{SignedDuration, Timestamp};
use serde_json::{Value as Json, json};

use crate::helm::template::generated::{Generator, Ledger};
use crate::helm::template::{Context, Error, Host, Template, Templates, Value};
use crate::limits::Limits;

const FILE: &str = "app/templates/secret.yaml";

pub fn day(number: i64) -> Timestamp {
    Timestamp::constant(1_800_000_000, 0) + SignedDuration::from_hours(24 * number)
}

pub fn try_render(
    source: &str,
    dot: &Json,
    generator: &mut Generator,
    limits: &Limits,
) -> Result<String, Error> {
    let template = Template::parse(FILE, source.as_bytes())?;
    let templates = Templates::new([(FILE.to_owned(), &template)]);
    let mut host = Host {
        generator,
        lookup: None,
    };
    let printed = Context::new(&templates, &mut host, limits).render(FILE, &Value::from(dot))?;
    Ok(String::from_utf8(printed).expect("the output is text"))
}

pub fn render(source: &str, dot: &Json, generator: &mut Generator) -> String {
    try_render(source, dot, generator, &Limits::default()).expect("the template renders")
}

/// The generator of a later render, with the ledger passed through its stored form.
pub fn later(generator: Generator, today: i64) -> Generator {
    let stored = serde_json::to_vec(&generator.into_ledger()).expect("a ledger serializes");
    Generator::replaying(
        serde_json::from_slice(&stored).expect("a stored ledger loads"),
        day(today),
    )
}

#[test]
fn every_source_of_change_replays_and_differs_between_clusters() {
    let expressions = [
        "randAlphaNum 20",
        "randAlpha 20",
        "randNumeric 20",
        "randAscii 20",
        "randBytes 20",
        "randInt 0 1000000000000000",
        "uuidv4",
        "shuffle `abcdefghijklmnopqrstuvwxyz`",
        "htpasswd `user` `password`",
        "encryptAES `key` `text`",
        "genPrivateKey `ecdsa`",
        "genPrivateKey `dsa`",
        "genCAWithKey `ca` 900 (genPrivateKey `ed25519`)",
        "genSelfSignedCert `leaf` nil nil 900",
        "now",
        "date `2006-01-02` `no time`",
        "ago 0",
        "durationRound (toDate `2006` `2027`)",
    ];
    for expression in expressions {
        let source = format!("{{{{ {expression} }}}}");
        let mut generator = Generator::replaying(Ledger::default(), day(0));
        let first = render(&source, &Json::Null, &mut generator);
        assert_eq!(
            render(&source, &Json::Null, &mut later(generator, 5)),
            first,
            "{expression}"
        );
        assert_ne!(
            render(&source, &Json::Null, &mut Generator::fresh(day(5))),
            first,
            "{expression}"
        );
    }
}

#[test]
fn a_changed_password_is_hashed_anew() {
    let mut generator = Generator::fresh(day(0));
    render("{{ bcrypt . }}", &json!("old"), &mut generator);
    let hash = render("{{ bcrypt . }}", &json!("new"), &mut later(generator, 1));
    assert!(bcrypt::verify("new", &hash).unwrap());
}

/// Clusters hold ledgers that earlier versions wrote. If this fails, an upgrade replaces their keys.
#[test]
fn a_ledger_of_the_first_format_still_replays() {
    let source = r#"{{ randAlphaNum 8 }} {{ now | unixEpoch }} {{ $ca := genCA "ca" 900 }}
        {{- $ca }} {{ genSignedCert "app" (list "10.0.0.1") (list "app.example") 90 $ca }}"#;
    let stored = json!({
        "version": "1",
        "charts": {"app": 0},
        "entries": {
            "2a23b749822a13e1cd4e8a4d69c0f129": {
                "made": "2027-01-15T08:00:00Z",
                "text": "password"
            },
            "47753b6cf7dff523c0a215d0b71b4fcd": {
                "made": "2027-01-15T08:00:00Z",
                "clock": {}
            },
            "287e2a472cd5b32914071ed03e90f3b3": {
                "made": "2027-01-15T08:00:00Z",
                "certificate": {
                    "recipe": "df32efe4349d4a8f8390e2a4d04e645a",
                    "pem": "leaf",
                    "keyPem": "key",
                    "role": "leaf",
                    "commonName": "app",
                    "fingerprint": "a87ae7ab9075f64a1ec0972c0e2c67be",
                    "notBefore": "2027-01-15T08:00:00Z",
                    "notAfter": "2027-04-15T08:00:00Z"
                }
            },
            "8ff56bb72f102074b9b68a8d88c57675": {
                "made": "2027-01-15T08:00:00Z",
                "certificate": {
                    "recipe": "ec7b463e800824c35d6d1244f79731bf",
                    "pem": "authority",
                    "keyPem": "key",
                    "role": "authority",
                    "commonName": "ca",
                    "fingerprint": "d221007d70ff8b94aa0fc88452791c43",
                    "notBefore": "2027-01-15T08:00:00Z",
                    "notAfter": "2029-07-03T08:00:00Z"
                }
            }
        }
    });
    let mut generator = Generator::replaying(serde_json::from_value(stored).unwrap(), day(1));
    assert_eq!(
        render(source, &Json::Null, &mut generator),
        "password 1800000000 {authority key} {leaf key}"
    );
}
