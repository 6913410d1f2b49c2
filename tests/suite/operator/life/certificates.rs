//! Makes certificates older, verifies chains with OpenSSL, and tests what the state says of their end.

use std::fs;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use rcgen::{KeyPair, SigningKey as _};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject as _;
use serde_json::{Value, json};
use x509_parser::parse_x509_certificate;

use super::{Life, core, edit_state};
use crate::support::kube::text;
use crate::support::process::scratch;
use crate::support::program;
use crate::support::status::is_true;

fn days(count: i64) -> SignedDuration {
    SignedDuration::from_hours(24 * count)
}

/// The authority as if it had been issued so many days earlier. Its key must be RSA.
pub fn aged(certificate: &str, key: &str, by_days: i64) -> String {
    let key = KeyPair::try_from(&PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap()).unwrap();
    let mut der = pem::parse(certificate).unwrap().into_contents();
    let validity = parse_x509_certificate(&der).unwrap().1.validity().clone();
    for time in [validity.not_before, validity.not_after] {
        let time = Timestamp::from_second(time.timestamp()).unwrap();
        let [old, new] =
            [time, time - days(by_days)].map(|it| it.strftime("%y%m%d%H%M%SZ").to_string());
        let at = memchr::memmem::find(&der, old.as_bytes()).unwrap();
        der[at..][..new.len()].copy_from_slice(new.as_bytes());
    }
    let (_, parsed) = parse_x509_certificate(&der).unwrap();
    let signature = key.sign(parsed.tbs_certificate.as_ref()).unwrap();
    let at = der.len() - signature.len();
    der[at..].copy_from_slice(&signature);
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new("CERTIFICATE", der), config)
}

/// Ages the one authority that the chart has generated, in a stored state. Returns it.
pub fn age_stored_authority(state: &mut Value, chart: &str, by_days: i64) -> String {
    let entries = state["charts"][chart]["generated"]["entries"].as_object_mut();
    let mut entries = entries.unwrap().values_mut();
    let entry = entries.find(|it| it["certificate"]["role"] == "authority");
    let stored = &mut entry.unwrap()["certificate"];
    stored["pem"] = aged(text(&stored["pem"]), text(&stored["keyPem"]), by_days).into();
    for field in ["notBefore", "notAfter"] {
        stored[field] = json!(text(&stored[field]).parse::<Timestamp>().unwrap() - days(by_days));
    }
    text(&stored["pem"]).to_owned()
}

/// Whether a client with this bundle accepts the server's certificate, so many days from now.
pub fn trusts(bundle: &str, server: &str, in_days: i64) -> bool {
    let folder = scratch("chain");
    for (name, pem) in [("bundle.pem", bundle), ("server.pem", server)] {
        fs::write(folder.path().join(name), pem).unwrap();
    }
    let time = (Timestamp::now() + days(in_days)).as_second().to_string();
    let output = Command::new(program("openssl"))
        .args(["verify", "-check_ss_sig", "-purpose", "sslserver"])
        .args(["-attime", &time, "-trusted", "bundle.pem", "server.pem"])
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(matches!(output.status.code(), Some(0 | 2)), "{output:?}");
    output.status.success()
}

#[test]
fn an_authority_that_expires_while_its_chart_fails_makes_the_cluster_unhealthy() {
    let mut life = Life::new();
    let data = r#"data: {crt: {{ (genCA "ca" 300).Cert | b64enc }} }
{{ if .Values.broken }}{{ fail "it is broken" }}{{ end }}"#;
    let v1 = life.plain("v1", &[("cni", &[&core("Secret", "ca", data)])]);
    life.install(&v1);
    life.set(&json!({"values": {"cni": {"broken": true}}}));
    life.not_ready(&["it is broken"]);

    life.site.operator.terminate();
    edit_state(&life.site, &life.cluster, |state| {
        age_stored_authority(state, "cni", 301);
        let end = &mut state["charts"]["cni"]["generated"]["firstToEnd"]["notAfter"];
        *end = json!(text(end).parse::<Timestamp>().unwrap() - days(301));
    });
    life.site.operator.start();
    life.is_false("Healthy", &["chart cni", r#""ca" expired at"#]);

    life.set(&json!({"values": {"cni": {"broken": false}}}));
    life.wait_until(|addon| is_true(addon, "Healthy") && is_true(addon, "Ready"));
}
