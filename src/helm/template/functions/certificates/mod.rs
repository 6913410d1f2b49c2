//! Private keys and certificates.

mod dsa;
mod key;
mod parsed;
mod spare;
#[cfg(test)]
mod tests;
mod x509;

use std::net::IpAddr;

use self::key::Key;
pub use self::parsed::{ParsedCertificate, PrivateKeys, replace_certificates};
pub use self::spare::SpareKeys;
use self::x509::{Request, Signer};
use super::encodings::decode_base64;
use super::replay;
use crate::helm::template::generated::{Certificate, Facts, Role};
use crate::helm::template::{Args, Context, Fault, Function, Object, Outcome, Param, Str, Value};

const PAIR: &str = "sprig.certificate";
const NAME: Param = Param::String;
const ADDRESSES: Param = Param::List;
const HOSTS: Param = Param::List;
const DAYS: Param = Param::Int;
const ISSUER: Param = Param::Named(PAIR);
const KEY: Param = Param::String;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("genPrivateKey", &[Param::String], private_key),
    Function::new("buildCustomCert", &[Param::String, Param::String], custom),
    Function::new("genCA", &[NAME, DAYS], authority),
    Function::new("genCAWithKey", &[NAME, DAYS, KEY], authority),
    Function::new(
        "genSelfSignedCert",
        &[NAME, ADDRESSES, HOSTS, DAYS],
        self_signed,
    ),
    Function::new(
        "genSelfSignedCertWithKey",
        &[NAME, ADDRESSES, HOSTS, DAYS, KEY],
        self_signed,
    ),
    Function::new(
        "genSignedCert",
        &[NAME, ADDRESSES, HOSTS, DAYS, ISSUER],
        signed,
    ),
    Function::new(
        "genSignedCertWithKey",
        &[NAME, ADDRESSES, HOSTS, DAYS, ISSUER, KEY],
        signed,
    ),
];

/// A certificate and its key, both as PEM.
struct Pair {
    certificate: Str,
    key: Str,
    facts: Facts,
}

impl Object for Pair {
    fn type_name(&self) -> &'static str {
        PAIR
    }

    fn fields(&self) -> Vec<(&'static str, Value)> {
        vec![
            ("Cert", (&self.certificate).into()),
            ("Key", (&self.key).into()),
        ]
    }
}

/// Whether the text is a certificate that signs no others and is in the last third of its life.
pub fn is_due_for_renewal(pem: &[u8], now: jiff::Timestamp) -> bool {
    x509::facts(pem).is_ok_and(|facts| !facts.is_authority() && facts.is_due(now))
}

/// Whether the text is a certificate that signs no others and has ended by that time.
pub fn is_leaf_expired(pem: &[u8], at: jiff::Timestamp) -> bool {
    x509::facts(pem).is_ok_and(|facts| facts.role != Role::Authority && facts.not_after <= at)
}

fn private_key(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let generate: fn() -> Result<String, Fault> = match &**args.str(0) {
        b"" | b"rsa" => || Key::rsa(rcgen::RsaKeySize::_4096)?.to_pem(),
        b"ecdsa" => || Key::generate(&rcgen::PKCS_ECDSA_P256_SHA256)?.to_pem(),
        b"ed25519" => || Key::generate(&rcgen::PKCS_ED25519)?.to_pem(),
        b"dsa" => dsa::generate_pem,
        other => return Ok([b"Unknown type ", other].concat().into()),
    };
    Ok(replay::text(cx, "genPrivateKey", &[args.str(0)], generate)?.into())
}

fn custom(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let certificate =
        decode_base64(args.str(0)).map_err(|_| "unable to decode base64 certificate")?;
    let key = decode_base64(args.str(1)).map_err(|_| "unable to decode base64 private key")?;
    let facts = x509::facts(&certificate)?;
    if !dsa::is_key(&key) {
        Key::from_pem(&key)?;
    }
    cx.generator().rely_on(&facts);
    Ok(Value::object(Pair {
        certificate: certificate.into(),
        key: key.into(),
        facts,
    }))
}

fn authority(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let request = Request {
        role: Role::Authority,
        common_name: common_name(args)?,
        addresses: Vec::new(),
        hosts: Vec::new(),
        days: args.int(1),
    };
    issue(cx, "genCA", &request, None, optional_key(args, 2))
}

fn self_signed(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    issue(
        cx,
        "genSelfSignedCert",
        &leaf(cx, args)?,
        None,
        optional_key(args, 4),
    )
}

fn signed(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    issue(
        cx,
        "genSignedCert",
        &leaf(cx, args)?,
        Some(args.object(4)),
        optional_key(args, 5),
    )
}

fn common_name(args: Args<'_>) -> Result<&str, Fault> {
    str::from_utf8(args.str(0)).map_err(|_| "the common name is not UTF-8".into())
}

fn optional_key(args: Args<'_>, index: usize) -> Option<&[u8]> {
    (index < args.all().len()).then(|| &**args.str(index))
}

fn leaf<'a>(cx: &Context<'_>, args: Args<'a>) -> Result<Request<'a>, Fault> {
    // A list may name one long string many times; the certificate holds each, in several forms.
    const COPIES: usize = 8;
    let mut size = 0;
    let mut names = |index: usize, what: &str| {
        let items = args
            .list(index)
            .iter()
            .enumerate()
            .map(|(place, item)| match item {
                Value::String(text) if text.is_ascii() => {
                    size += COPIES * (text.len() + size_of::<&str>());
                    cx.budget()
                        .reserve(size)
                        .map(|()| str::from_utf8(text).unwrap_or_default())
                }
                _ => Err(format!("{what} {} is not an ASCII string", place + 1).into()),
            });
        items.collect::<Result<Vec<_>, Fault>>()
    };
    let addresses = names(1, "IP address")?
        .into_iter()
        .enumerate()
        .map(|(place, text)| {
            text.parse::<IpAddr>()
                .map_err(|_| format!("IP address {} is invalid", place + 1))
        });
    Ok(Request {
        role: Role::Leaf,
        common_name: common_name(args)?,
        addresses: addresses.collect::<Result<_, _>>()?,
        hosts: names(2, "DNS name")?,
        days: args.int(3),
    })
}

fn issue(
    cx: &mut Context<'_>,
    function: &str,
    request: &Request<'_>,
    issuer: Option<&Pair>,
    key: Option<&[u8]>,
) -> Outcome {
    let arguments = [
        request.common_name.as_bytes(),
        &request.alternative_names(),
        &request.days.to_be_bytes(),
        issuer.map_or(&[], |issuer| issuer.facts.fingerprint.as_bytes()),
        key.unwrap_or_default(),
    ];
    let is_rehearsal = cx.generator().is_rehearsal();
    let spare = cx.generator().spare_keys();
    let made = replay::certificate(cx, function, &arguments, |now| {
        let key = match key {
            Some(given) => Key::from_pem(given),
            None if is_rehearsal => Key::generate(&rcgen::PKCS_ECDSA_P256_SHA256),
            None => SpareKeys::take_or_make(spare.as_deref()),
        }?;
        let signer = issuer
            .map(|issuer| Signer::load(&issuer.certificate, &issuer.key))
            .transpose()?;
        let pem = request.issue(&key, signer.as_ref(), now)?;
        Ok(Certificate {
            facts: x509::facts(pem.as_bytes())?,
            pem,
            key_pem: key.to_pem()?,
        })
    })?;
    Ok(Value::object(Pair {
        certificate: made.pem.into(),
        key: made.key_pem.into(),
        facts: made.facts,
    }))
}

fn encode_pem(label: &str, der: Vec<u8>) -> String {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    pem::encode_config(&pem::Pem::new(label, der), config)
}
