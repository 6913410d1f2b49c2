//! Certificate authorities over the years. Chains are checked by the verifier that a TLS client uses.

use std::sync::Arc;

use rustls::RootCertStore;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::ServerCertVerifier as _;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject as _;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};

use super::*;

const GENERATES: &str = r#"{{ $ca := genCA "ca" 300 }}"#;
const WITH_KEY: &str = r#"{{ $ca := genCAWithKey "ca" 300 (genPrivateKey "ecdsa") }}"#;
/// As Cilium does it.
const READS_BACK: &str = r#"{{ $ca := "" }}
    {{- if .Values.crt }}{{ $ca = buildCustomCert .Values.crt .Values.key }}{{ else }}
    {{- with lookup "v1" "Secret" "home" "ca" }}{{ $ca = buildCustomCert .data.crt .data.key }}
    {{- else }}{{ $ca = genCA "ca" 300 }}{{ end }}{{ end }}"#;

/// An authority, a leaf that outlives it, a password and a bundle.
fn chart(authority: &str) -> String {
    let leaf = r#"{{ $leaf := genSignedCert "app" nil (list "app") 3000 $ca }}"#;
    let ca = secret("ca", &[("crt", "$ca.Cert"), ("key", "$ca.Key")]);
    let tls = secret("tls", &[("crt", "$leaf.Cert"), ("password", PASSWORD)]);
    let hook = secret("hook", &[("caBundle", "$ca.Cert")]);
    format!("{authority}{leaf}\n{ca}{tls}{hook}")
}

/// As many webhooks do it: the Secret is copied if it exists. It has these of the fields.
fn copying(leaf_days: u32, fields: &[&str]) -> String {
    let data: Vec<_> = (fields.iter())
        .map(|it| (*it, format!("$data.{it}")))
        .collect();
    let data: Vec<_> = data.iter().map(|(key, it)| (*key, &**it)).collect();
    let start = format!(
        r#"{{{{ $data := dict }}}}{{{{ with lookup "v1" "Secret" "home" "tls" }}}}
        {{{{- range $key, $value := .data }}}}{{{{ $_ := set $data $key (b64dec $value) }}}}{{{{ end }}}}
        {{{{- else }}}}{GENERATES}{{{{ $leaf := genSignedCert "app" nil (list "app") {leaf_days} $ca }}}}
        {{{{- $data = dict "ca" $ca.Cert "key" $ca.Key "crt" $leaf.Cert "password" ({PASSWORD}) }}}}
        {{{{- $_ := set $data "signer" (genPrivateKey "ecdsa") }}}}{{{{ $_ := set $data "leafKey" $leaf.Key }}}}
        {{{{- $_ := set $data "url" (print "db://me:" $data.password "@db") }}}}
        {{{{- $_ := set $data "altered" (randAlphaNum 20 | sha1sum) }}}}
        {{{{- $_ := set $data "file" (print "ca: |" (nindent 2 $ca.Cert) "\nend: 1") }}}}{{{{ end }}}}"#
    );
    let hook = secret("hook", &[("caBundle", "$data.ca")]);
    format!("{start}\n{}{hook}", secret("tls", &data))
}

fn self_signed() -> String {
    let own = r#"{{ $own := genSelfSignedCert "app" nil (list "app") 300 }}"#;
    let tls = secret("tls", &[("crt", "$own.Cert")]);
    let hook = secret("hook", &[("caBundle", "$own.Cert")]);
    format!("{own}\n{tls}{hook}")
}

impl Addon {
    /// Installs the chart, and has `lookup` find its objects, as after an upgrade.
    fn upgraded(file: &str) -> Self {
        let mut addon = Self::installed(&[file, &secret("size", &[("size", ".Values.size")])]);
        addon.set(json!({"size": 1}));
        addon
    }

    /// Installs the chart, and takes it over without its ledger.
    fn adopted(file: &str) -> Self {
        let mut addon = Self::installed(&[file]);
        addon.stored = Generated::default();
        addon.apply();
        addon
    }

    /// Returns the objects from before.
    #[track_caller]
    fn go_to(&mut self, day: i64) -> Objects {
        self.day = day;
        self.set(self.values.clone())
    }

    /// Whether a client with the bundle of `client` accepts the leaf of `server` today.
    fn trusts(&self, client: &Objects, server: &Objects) -> bool {
        let mut roots = RootCertStore::empty();
        for root in CertificateDer::pem_slice_iter(client.get("hook", "caBundle").as_bytes()) {
            // Go and OpenSSL check the life of a root, and this verifier does not.
            let root = root.unwrap();
            let (_, parsed) = x509_parser::parse_x509_certificate(&root).unwrap();
            let today = x509_parser::time::ASN1Time::from_timestamp(self.now().as_second());
            if parsed.validity().is_valid_at(today.unwrap()) {
                roots.add(root.clone()).unwrap();
            }
        }
        let provider = Arc::new(default_provider());
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build();
        let leaf = CertificateDer::from_pem_slice(server.get("tls", "crt").as_bytes()).unwrap();
        let name = ServerName::try_from("app").unwrap();
        let time = UnixTime::since_unix_epoch(self.now().as_duration().unsigned_abs());
        verifier.is_ok_and(|it| it.verify_server_cert(&leaf, &[], &name, &[], time).is_ok())
    }

    /// Checks that the authority is renewed on day 200 and not before, and that all copies work together.
    #[track_caller]
    fn assert_renews(&mut self) -> Objects {
        assert_eq!(self.go_to(199), self.live);
        let next = self.apply().next_renewal.unwrap();
        assert_eq!(next, self.now() + SignedDuration::from_hours(24));
        let old = self.go_to(200);
        assert_ne!(
            old.get("hook", "caBundle"),
            self.live.get("hook", "caBundle")
        );
        assert!(self.trusts(&old, &self.live) && self.trusts(&self.live, &old));

        assert_eq!(self.go_to(399), self.live);
        assert!(self.trusts(&self.live, &old) && !self.trusts(&old, &old));
        assert!(self.warnings().is_empty());
        // The operator was down for longer than the authority's life.
        self.go_to(1000);
        assert!(self.trusts(&self.live, &self.live) && self.trusts(&self.live, &old));
        old
    }

    fn warnings(&mut self) -> Vec<String> {
        let expiring = self.apply().expiring;
        expiring.iter().map(ToString::to_string).collect()
    }
}

#[test]
fn an_authority_is_renewed_with_its_key_however_the_chart_gets_it() {
    for mut addon in [
        Addon::installed(&[&chart(GENERATES)]),
        Addon::installed(&[&chart(WITH_KEY)]),
        Addon::installed(&[&chart(READS_BACK)]),
        Addon::upgraded(&chart(READS_BACK)),
        Addon::adopted(&chart(READS_BACK)),
    ] {
        let old = addon.assert_renews();
        for (name, key) in [("ca", "key"), ("tls", "password")] {
            assert_eq!(addon.live.get(name, key), old.get(name, key));
        }
        assert_eq!(
            addon.live.get("ca", "crt"),
            addon.live.get("hook", "caBundle")
        );
    }
}

#[test]
fn an_authority_that_the_chart_copies_is_renewed_in_each_copy() {
    for mut addon in [
        Addon::upgraded(&copying(3000, &["ca", "crt", "file", "password"])),
        Addon::adopted(&copying(3000, &["ca", "key", "crt", "file", "password"])),
    ] {
        let old = addon.assert_renews();
        assert_eq!(
            addon.live.get("tls", "password"),
            old.get("tls", "password")
        );
        let file: Json = serde_yaml::from_str(&addon.live.get("tls", "file")).unwrap();
        assert_eq!(file, json!({"ca": addon.live.get("tls", "ca"), "end": 1}));
    }
}

#[test]
fn a_renewal_is_no_new_value_and_pods_with_a_checksum_restart() {
    let mut addon = Addon::installed(&[&chart(GENERATES), POD]);
    let old = addon.live.clone();
    addon.day = 200;
    assert!(!addon.apply().has_new_values);
    assert_ne!(addon.live.0["pod"], old.0["pod"]);
}

#[test]
fn a_renewal_that_was_stored_and_not_applied_outlasts_new_values() {
    let mut addon = Addon::upgraded(&chart(READS_BACK));
    let old = addon.go_to(200);
    let renewed = std::mem::replace(&mut addon.live, old);
    addon.set(json!({"size": 2}));
    assert_eq!(addon.live.0["ca"], renewed.0["ca"]);
    assert!(addon.trusts(&addon.live, &addon.live));
}

#[test]
fn a_takeover_leaves_an_expired_authority_to_the_next_render() {
    let mut addon = Addon::installed(&[&chart(READS_BACK)]);
    (addon.stored, addon.day) = (Generated::default(), 400);
    let first = addon.settle(Purpose::Apply(None)).unwrap();
    assert_eq!(Objects::of(&first.addon).0["ca"], addon.live.0["ca"]);
    assert_eq!(first.next_renewal, Some(addon.now() + AFTER_TAKEOVER));
    addon.stored = first.generated;
    let old = addon.go_to(400);
    assert!(addon.trusts(&addon.live, &old));
}

#[test]
fn an_adopted_authority_stays_when_a_leaf_in_its_secret_is_renewed() {
    let mut addon = Addon::adopted(&copying(90, &["ca", "key", "crt"]));
    // The live lookup hides a Secret whose leaf is due.
    let old = std::mem::take(&mut addon.live);
    addon.go_to(70);
    assert_ne!(addon.live.get("tls", "crt"), old.get("tls", "crt"));
    assert_eq!(addon.live.0["hook"], old.0["hook"]);
    assert!(addon.trusts(&old, &addon.live));
}

#[test]
fn an_authority_whose_key_is_lost_is_replaced_and_stays_in_the_bundle_until_its_end() {
    let mut addon = Addon::adopted(&copying(3000, &["ca", "crt"]));
    let old = addon.go_to(200);
    assert_ne!(addon.live.get("tls", "ca"), old.get("tls", "ca"));
    assert!(addon.trusts(&addon.live, &old) && addon.trusts(&addon.live, &addon.live));
    assert_eq!(addon.go_to(299), addon.live);
    addon.go_to(300);
    assert_eq!(
        addon.live.get("hook", "caBundle"),
        addon.live.get("tls", "ca")
    );
}

#[test]
fn an_authority_whose_key_is_lost_is_reported_if_replacing_it_would_cost_a_password() {
    let mut addon = Addon::adopted(&copying(3000, &["ca", "crt", "password"]));
    assert_eq!(addon.go_to(250), addon.live);
    let warning = addon.warnings().concat();
    assert!(
        warning.contains("reads it from Secret home/tls"),
        "{warning}"
    );
}

#[test]
fn a_self_signed_certificate_stays_in_the_bundle_beside_its_successor() {
    let mut addon = Addon::installed(&[&self_signed()]);
    let old = addon.go_to(200);
    assert!(!addon.trusts(&old, &addon.live));
    assert!(addon.trusts(&addon.live, &old) && addon.trusts(&addon.live, &addon.live));
    addon.go_to(300);
    assert_eq!(
        addon.live.get("hook", "caBundle"),
        addon.live.get("tls", "crt")
    );
}

#[test]
fn an_authority_in_the_values_is_reported_and_left_alone() {
    let values = Addon::installed(&[&chart(GENERATES)]).live.0["ca"]["data"].clone();
    let found = r#"{{ $_ := lookup "v1" "Secret" "home" "ca" }}"#;
    let mut addon = Addon::installed(&[&chart(READS_BACK), found]);
    addon.set(values.clone());
    addon.upgrade(&[
        &chart(READS_BACK),
        found,
        &secret(
            "more",
            &[("found", r#"lookup "v1" "Secret" "home" "ca" | empty"#)],
        ),
    ]);
    assert_eq!(
        addon.live.get("hook", "caBundle"),
        decoded(values["crt"].as_str().unwrap())
    );
    assert_eq!(addon.go_to(209), addon.live);
    assert!(addon.warnings().is_empty());
    for (day, verb) in [(210, "expires"), (300, "expired")] {
        assert_eq!(addon.go_to(day), addon.live);
        let expected = format!(
            r#"the certificate authority "ca" {verb} at 2027-11-11T08:00:00Z; it is given in the values, so replace it there"#
        );
        assert_eq!(addon.warnings(), [expected]);
    }
}

#[test]
fn an_authority_that_a_person_has_put_into_the_secret_is_reported_and_left_alone() {
    let (mut request, key) = (
        rcgen::CertificateParams::default(),
        rcgen::KeyPair::generate().unwrap(),
    );
    request.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    request.not_after = rcgen::date_time_ymd(2027, 11, 1);
    let mut addon = Addon::installed(&[&chart(READS_BACK)]);
    let given = request.self_signed(&key).unwrap().pem();
    addon.live.set("ca", "crt", &given);
    addon.live.set("ca", "key", &key.serialize_pem());
    addon.set(json!({"size": 1}));
    assert_eq!(addon.go_to(250), addon.live);
    assert_eq!(addon.live.get("hook", "caBundle"), given);
    let warning = addon.warnings().concat();
    assert!(
        warning.contains("reads it from Secret home/ca"),
        "{warning}"
    );
}

#[test]
fn an_authority_that_is_born_expired_is_reported_if_it_is_used() {
    let unused = format!(
        "{{{{ $_ := genCA `unused` 0 }}}}\n{}",
        secret("a", &[("a", "1")])
    );
    let mut addon = Addon::installed(&[&unused, &chart(r#"{{ $ca := genCA "ca" 0 }}"#)]);
    assert_eq!(addon.go_to(1), addon.live);
    let [warning] = &addon.warnings()[..] else {
        panic!("one authority is in use");
    };
    assert!(warning.contains(r#""ca" expired"#), "{warning}");
}

#[test]
fn damaged_pem_hides_no_certificate() {
    let ca = Addon::installed(&[&chart(WITH_KEY)]).live.get("ca", "crt");
    for damage in [
        "-----BEGIN ",
        "-----BEGIN X-----\né\n-----END ",
        "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n",
    ] {
        let text = json!(format!("{damage}{ca}{}", damage.repeat(10_000)));
        assert_eq!(pem::certificates(&text).len(), 1, "{damage}");
    }
}

#[test]
fn a_root_that_is_replaced_along_with_new_values_stays_in_the_bundle() {
    for mut addon in [
        Addon::installed(&[&self_signed()]),
        Addon::adopted(&copying(3000, &["ca", "crt", "leafKey"])),
    ] {
        addon.day = 200;
        let old = addon.set(json!({"size": 1}));
        assert_ne!(addon.live.get("tls", "crt"), old.get("tls", "crt"));
        assert!(addon.trusts(&addon.live, &old) && addon.trusts(&addon.live, &addon.live));
    }
}

#[test]
fn a_root_that_a_person_replaces_leaves_the_bundle() {
    let file = copying(3000, &["ca", "crt"]);
    let mut addon = Addon::adopted(&file);
    addon.day = 200;
    let mut other = Addon {
        day: 200,
        ..Addon::default()
    };
    other.upgrade(&[&file]);
    addon.live = other.live.clone();
    addon.set(json!({"size": 1}));
    assert_eq!(addon.live, other.live);
}

#[test]
fn an_adopted_authority_stays_when_a_leaf_is_renewed_along_with_new_values() {
    let mut addon = Addon::adopted(&copying(90, &["ca", "key", "crt"]));
    let old = std::mem::take(&mut addon.live);
    addon.day = 70;
    addon.set(json!({"size": 1}));
    assert_ne!(addon.live.get("tls", "crt"), old.get("tls", "crt"));
    assert_eq!(addon.live.get("tls", "key"), old.get("tls", "key"));
    assert!(addon.trusts(&old, &addon.live));
}

#[test]
fn an_authority_whose_key_is_lost_is_reported_if_replacing_it_would_cost_another_key() {
    let mut addon = Addon::adopted(&copying(3000, &["ca", "crt", "signer"]));
    assert_eq!(addon.go_to(250), addon.live);
    assert!(addon.warnings().concat().contains("from Secret home/tls"));
}

#[test]
fn adopted_passwords_stay_when_a_leaf_in_their_secret_is_renewed() {
    let kept = ["ca", "key", "password", "url", "signer"];
    let mut addon = Addon::adopted(&copying(90, &[&kept[..], &["crt", "leafKey"]].concat()));
    let old = std::mem::take(&mut addon.live);
    addon.go_to(70);
    assert_ne!(addon.live.get("tls", "crt"), old.get("tls", "crt"));
    for key in kept {
        assert_eq!(addon.live.get("tls", key), old.get("tls", key), "{key}");
    }
}

#[test]
fn a_leaf_is_reported_if_renewing_it_would_cost_an_adopted_password() {
    let mut addon = Addon::adopted(&copying(90, &["ca", "key", "crt", "altered"]));
    let old = std::mem::take(&mut addon.live);
    addon.go_to(70);
    assert_eq!(addon.live, old);
    let warning = addon.warnings().concat();
    assert!(
        warning.contains(r#"certificate "app" expires"#),
        "{warning}"
    );
}

#[test]
fn an_authority_in_the_values_is_needed_only_if_it_signs_or_is_in_a_bundle() {
    let values = Addon::installed(&[&chart(WITH_KEY)]).live.0["ca"]["data"].clone();
    let printing = |key| secret("trust", &[(key, ".Values.crt | b64dec")]);
    for (file, needed) in [
        (printing("trusted"), 0),
        (printing("caBundle"), 1),
        (chart(READS_BACK), 1),
    ] {
        let mut addon = Addon {
            values: values.clone(),
            day: 301,
            ..Addon::default()
        };
        addon.upgrade(&[&file]);
        assert!(addon.warnings().concat().contains(r#""ca" expired"#));
        assert_eq!(addon.apply().authorities.len(), needed, "{file}");
    }
}

#[test]
fn the_state_tells_of_an_expired_authority_whose_renewal_was_not_applied() {
    let mut addon = Addon::installed(&[&chart(WITH_KEY)]);
    addon.stored.first_to_end = addon.apply().authorities.into_values().next();
    addon.go_to(200);
    let mut state = crate::addon::State::new("uid");
    (state.rendered("cni", [ObjectId::default()].into())).generated = addon.stored.clone();
    assert!(state.expired_authorities(addon.now()).is_none());
    addon.day = 300;
    assert_eq!(
        state.expired_authorities(addon.now()).unwrap().message,
        r#"chart cni: the certificate authority "ca" expired at 2027-11-11T08:00:00Z; it is renewed once the chart can be applied"#
    );
    state.uninstall(|_| true);
    assert!(state.expired_authorities(addon.now()).is_none());
}

#[test]
fn certificates_that_live_ones_stand_in_for_are_not_renewed() {
    let mut addon = Addon::installed(&[&chart(WITH_KEY)]);
    let issued = addon.stored.issued();
    addon.unrenewed = issued.iter().map(|it| it.facts.fingerprint).collect();
    assert_eq!(addon.go_to(2500), addon.live);
    let settled = addon.apply();
    assert!(settled.expiring.is_empty() && settled.next_renewal.is_none());
    addon.unrenewed.clear();
    addon.go_to(2500);
    assert!(addon.trusts(&addon.live, &addon.live));
}

#[test]
fn a_leaf_that_the_values_template_renews_is_no_upgrade() {
    let mut addon = Addon {
        has_values_template: true,
        ..Addon::default()
    };
    addon.upgrade(&[&self_signed()]);
    assert_ne!(addon.go_to(200), addon.live);
    assert_eq!(addon.stored.upgrades(), 0);
    addon.day = 400;
    addon.set(json!({"size": 1}));
    assert_eq!(addon.stored.upgrades(), 1);
}
