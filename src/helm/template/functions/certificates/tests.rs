//! Certificates are checked by the verifier that a TLS client uses.

use std::sync::Arc;

use jiff::Timestamp;
use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier as _;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject as _;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;
use serde_json::{Value as Json, json};

use crate::helm::template::functions::replay::tests::{day, later, render};
use crate::helm::template::generated::Generator;

/// As a chart does it: the authority is read back if it is there, and generated if not.
const CHART: &str = r#"
    {{- $ca := "" }}
    {{- with .ca }}{{ $ca = buildCustomCert (b64enc .Cert) (b64enc .Key) }}
    {{- else }}{{ $ca = genCA "Test CA" 1000 }}{{ end }}
    {{- $leaf := genSignedCert "*.app" (list "10.0.0.1" "::1") (list "*.app.example") 90 $ca }}
    {{- toJson (dict "ca" $ca "leaf" $leaf) }}"#;

fn json(source: &str, dot: &Json, generator: &mut Generator) -> Json {
    serde_json::from_str(&render(source, dot, generator)).expect("the template prints JSON")
}

fn certificate(pair: &Json) -> CertificateDer<'static> {
    CertificateDer::from_pem_slice(pair["Cert"].as_str().expect("text").as_bytes())
        .expect("a certificate")
}

/// Whether a client that trusts `ca` accepts `leaf` for this name at this time.
fn is_trusted(secret: &Json, name: &str, time: Timestamp) -> bool {
    let provider = Arc::new(default_provider());
    for pair in [&secret["ca"], &secret["leaf"]] {
        let key = PrivateKeyDer::from_pem_slice(pair["Key"].as_str().expect("text").as_bytes())
            .expect("a key");
        CertifiedKey::from_der(vec![certificate(pair)], key, &provider)
            .expect("the key fits the certificate");
    }
    let mut roots = RootCertStore::empty();
    roots
        .add(certificate(&secret["ca"]))
        .expect("a trust anchor");
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider)
        .build()
        .expect("a verifier");
    let name = ServerName::try_from(name).expect("a server name");
    let time = UnixTime::since_unix_epoch(time.as_duration().unsigned_abs());
    verifier
        .verify_server_cert(&certificate(&secret["leaf"]), &[], &name, &[], time)
        .is_ok()
}

#[test]
fn a_signed_certificate_holds_for_its_names_and_days() {
    let secret = json(CHART, &json!({}), &mut Generator::fresh(day(0)));
    let names = [
        "a.app.example",
        "10.0.0.1",
        "::1",
        "other.example",
        "10.0.0.2",
    ];
    assert_eq!(
        names.map(|name| is_trusted(&secret, name, day(0))),
        [true, true, true, false, false]
    );
    assert_eq!(
        [-1, 90, 91].map(|today| is_trusted(&secret, "::1", day(today))),
        [false, true, false]
    );

    for (name, is_authority) in [("ca", true), ("leaf", false)] {
        let der = certificate(&secret[name]);
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).unwrap();
        let usage = parsed.key_usage().unwrap().unwrap().value;
        let extended = parsed.extended_key_usage().unwrap().unwrap().value;
        assert_eq!(parsed.public_key().parsed().unwrap().key_size(), 2048);
        assert_eq!(
            (parsed.is_ca(), usage.key_cert_sign()),
            (is_authority, is_authority)
        );
        assert!(usage.digital_signature() && usage.key_encipherment());
        assert!(extended.server_auth && extended.client_auth);
    }
}

#[test]
fn each_kind_of_key_signs_and_is_signed() {
    let source = r#"{{ $key := genPrivateKey . }}{{ $ca := genCAWithKey "é" 36500 $key }}
        {{- toJson (dict "ca" $ca "leaf" (genSignedCertWithKey "" nil (list "app") 36500 $ca $key)) }}"#;
    for (kind, bits) in [("rsa", 4096), ("ecdsa", 256), ("ed25519", 0)] {
        let secret = json(source, &json!(kind), &mut Generator::fresh(day(0)));
        assert!(is_trusted(&secret, "app", day(36000)), "{kind}");
        let der = certificate(&secret["leaf"]);
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).unwrap();
        assert_eq!(
            parsed.public_key().parsed().unwrap().key_size(),
            bits,
            "{kind}"
        );
    }
}

#[test]
fn an_authority_from_elsewhere_signs_and_its_expiry_is_reported() {
    let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
    let mut params = rcgen::CertificateParams::default();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    params
        .distinguished_name
        .push(rcgen::DnType::OrganizationName, "Example");
    params.not_after = rcgen::date_time_ymd(2027, 2, 1);
    let given = json!({"ca": {"Cert": params.self_signed(&key).unwrap().pem(), "Key": key.serialize_pem()}});

    let mut generator = Generator::fresh(day(0));
    assert!(is_trusted(
        &json(CHART, &given, &mut generator),
        "::1",
        day(0)
    ));
    let ending = (generator.authorities()).filter(|it| it.is_about_to_expire(day(0)));
    assert_eq!(ending.count(), 1);
}

#[test]
fn certificates_replay_when_the_authority_is_read_back_and_are_renewed_under_it() {
    let mut generator = Generator::fresh(day(0));
    let first = json(CHART, &json!({}), &mut generator);

    generator = later(generator, 1);
    assert_eq!(json(CHART, &first, &mut generator), first);
    assert_eq!(generator.next_renewal(), Some(day(60)));

    generator = later(generator, 2);
    assert_eq!(
        json(CHART, &json!({}), &mut generator),
        first,
        "a deleted Secret comes back the same"
    );

    generator = later(generator, 950);
    let renewed = json(CHART, &first, &mut generator);
    assert_eq!(renewed["ca"], first["ca"]);
    assert!(is_trusted(&renewed, "::1", day(1000)));
    let expiring: Vec<_> = generator
        .authorities()
        .filter(|ca| ca.is_about_to_expire(day(950)))
        .map(|ca| (&*ca.common_name, ca.not_after))
        .collect();
    assert_eq!(expiring, [("Test CA", day(1000))]);
}

#[test]
fn another_authority_gets_another_certificate() {
    let other = json(CHART, &json!({}), &mut Generator::fresh(day(0)));
    let mut generator = Generator::fresh(day(0));
    json(CHART, &json!({}), &mut generator);
    let secret = json(CHART, &other, &mut later(generator, 1));
    assert_eq!(secret["ca"], other["ca"]);
    assert!(is_trusted(&secret, "::1", day(1)));
}
