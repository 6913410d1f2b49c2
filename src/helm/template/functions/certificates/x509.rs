//! Writes and reads certificates (RFC 5280).
//!
//! `rcgen` rebuilds an issuer's name and drops repeated attributes, such as `DC=example, DC=org`,
//! which breaks the chain to such an authority. Here the name is copied as it is.

use std::net::IpAddr;

use jiff::{SignedDuration, Timestamp};
use sha2::{Digest as _, Sha256};
use x509_parser::prelude::{ASN1Time, ParsedExtension, X509Certificate};
use yasna::models::ObjectIdentifier;
use yasna::tags::{TAG_GENERALIZEDTIME, TAG_PRINTABLESTRING, TAG_UTCTIME, TAG_UTF8STRING};
use yasna::{DERWriter, DERWriterSeq, Tag, construct_der};

use super::encode_pem;
use super::key::Key;
use crate::helm::template::Fault;
use crate::helm::template::functions::random;
use crate::helm::template::generated::{Digest, Facts, Role};

const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
const SERVER_AUTHENTICATION: &[u64] = &[1, 3, 6, 1, 5, 5, 7, 3, 1];
const CLIENT_AUTHENTICATION: &[u64] = &[1, 3, 6, 1, 5, 5, 7, 3, 2];

/// The last number of each extension's identifier.
#[derive(Clone, Copy)]
enum Extension {
    SubjectKeyId = 14,
    KeyUsage = 15,
    AlternativeNames = 17,
    BasicConstraints = 19,
    AuthorityKeyId = 35,
    ExtendedKeyUsage = 37,
}

impl Extension {
    fn write(self, list: &mut DERWriterSeq<'_>, critical: bool, value: impl FnOnce(DERWriter<'_>)) {
        list.next().write_sequence(|fields| {
            write_identifier(fields.next(), &[2, 5, 29, self as u64]);
            if critical {
                fields.next().write_bool(true);
            }
            fields.next().write_bytes(&construct_der(value));
        });
    }
}

/// What a certificate is to say.
pub(super) struct Request<'a> {
    pub role: Role,
    pub common_name: &'a str,
    pub addresses: Vec<IpAddr>,
    pub hosts: Vec<&'a str>,
    pub days: i64,
}

/// An issuer.
pub(super) struct Signer {
    name: Vec<u8>,
    key_id: Option<Vec<u8>>,
    key: Key,
}

impl Signer {
    pub fn load(certificate: &[u8], key: &[u8]) -> Result<Self, Fault> {
        let key = Key::from_pem(key)?;
        read(certificate, |certificate, _| {
            if *certificate.public_key().subject_public_key.data != *key.public_bytes() {
                return Err("the issuer's private key does not belong to its certificate".into());
            }
            let key_id = certificate.extensions().iter().find_map(|extension| {
                match extension.parsed_extension() {
                    ParsedExtension::SubjectKeyIdentifier(id) => Some(id.0.to_vec()),
                    _ => None,
                }
            });
            Ok(Self {
                name: certificate.subject().as_raw().to_vec(),
                key_id,
                key,
            })
        })
    }
}

impl Request<'_> {
    /// A certificate for `key` as PEM, signed by `signer` or else by `key` itself.
    pub fn issue(
        &self,
        key: &Key,
        signer: Option<&Signer>,
        now: Timestamp,
    ) -> Result<String, Fault> {
        const DAY: i64 = 24 * 60 * 60 * 1_000_000_000;
        // More than 292 years wrap around, as in Helm.
        let end = now.checked_add(SignedDuration::from_nanos(self.days.wrapping_mul(DAY)));
        let end = end.map_err(|_| "the certificate's life ends out of range")?;
        let serial = random::bytes::<16>()?;
        let subject = self.subject();
        let signing_key = signer.map_or(key, |signer| &signer.key);
        let authority_key_id = signer
            .filter(|it| it.name != subject)
            .and_then(|it| it.key_id.as_deref());

        let content = construct_der(|writer| {
            writer.write_sequence(|fields| {
                fields
                    .next()
                    .write_tagged(Tag::context(0), |version| version.write_u8(2));
                fields.next().write_bigint_bytes(&serial, true);
                signing_key.write_signature_algorithm(fields.next());
                fields
                    .next()
                    .write_der(signer.map_or(&subject, |signer| &signer.name));
                write_validity(fields.next(), now, end);
                fields.next().write_der(&subject);
                fields.next().write_der(&key.public_key_info());
                fields.next().write_tagged(Tag::context(3), |extensions| {
                    extensions
                        .write_sequence(|list| self.write_extensions(list, key, authority_key_id));
                });
            });
        });
        sign(&content, signing_key)
    }

    /// The hosts and addresses as DER.
    pub fn alternative_names(&self) -> Vec<u8> {
        construct_der(|writer| {
            writer.write_sequence(|names| {
                for host in &self.hosts {
                    write_bytes_as(names.next(), Tag::context(2), host.as_bytes());
                }
                for address in &self.addresses {
                    match address.to_canonical() {
                        IpAddr::V4(address) => {
                            write_bytes_as(names.next(), Tag::context(7), &address.octets());
                        }
                        IpAddr::V6(address) => {
                            write_bytes_as(names.next(), Tag::context(7), &address.octets());
                        }
                    }
                }
            });
        })
    }

    fn subject(&self) -> Vec<u8> {
        let name = self.common_name.as_bytes();
        let is_printable = name
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || b" '()+,-./:=?".contains(byte));
        let write_attribute = |fields: &mut DERWriterSeq<'_>| {
            write_identifier(fields.next(), COMMON_NAME);
            write_bytes_as(
                fields.next(),
                if is_printable {
                    TAG_PRINTABLESTRING
                } else {
                    TAG_UTF8STRING
                },
                name,
            );
        };
        construct_der(|writer| {
            writer.write_sequence(|parts| {
                if !name.is_empty() {
                    parts
                        .next()
                        .write_set(|attributes| attributes.next().write_sequence(write_attribute));
                }
            });
        })
    }

    fn write_extensions(
        &self,
        list: &mut DERWriterSeq<'_>,
        key: &Key,
        authority_key_id: Option<&[u8]>,
    ) {
        let is_authority = self.role == Role::Authority;
        // Digital signature and key encipherment; for an authority, certificate signing too.
        let (usages, bits) = if is_authority {
            (0b1010_0100, 6)
        } else {
            (0b1010_0000, 3)
        };
        Extension::KeyUsage.write(list, true, |value| {
            value.write_bitvec_bytes(&[usages], bits);
        });
        Extension::ExtendedKeyUsage.write(list, false, |value| {
            value.write_sequence(|usages| {
                write_identifier(usages.next(), SERVER_AUTHENTICATION);
                write_identifier(usages.next(), CLIENT_AUTHENTICATION);
            });
        });
        Extension::BasicConstraints.write(list, true, |value| {
            value.write_sequence(|fields| {
                if is_authority {
                    fields.next().write_bool(true);
                }
            });
        });
        if is_authority {
            // RFC 7093, method 1.
            let id = Sha256::digest(key.public_bytes());
            Extension::SubjectKeyId.write(list, false, |value| value.write_bytes(&id[..20]));
        }
        if let Some(id) = authority_key_id {
            Extension::AuthorityKeyId.write(list, false, |value| {
                value.write_sequence(|fields| write_bytes_as(fields.next(), Tag::context(0), id));
            });
        }
        if !(self.hosts.is_empty() && self.addresses.is_empty()) {
            let critical = self.common_name.is_empty();
            Extension::AlternativeNames.write(list, critical, |value| {
                value.write_der(&self.alternative_names());
            });
        }
    }
}

/// A self-signed certificate again, for another time. All else but its serial number is copied,
/// so whatever one copy has signed verifies against the other.
#[expect(
    clippy::redundant_closure_for_method_calls,
    reason = "the method alone does not fit every lifetime"
)]
pub(super) fn reissue(
    text: &[u8],
    key: &Key,
    start: Timestamp,
    end: Timestamp,
) -> Result<String, Fault> {
    let fields = read(text, |certificate, _| {
        let fields = yasna::parse_der(certificate.tbs_certificate.as_ref(), |reader| {
            reader.collect_sequence_of(|field| field.read_der())
        });
        fields.map_err(|_| "error parsing certificate: it is not DER".into())
    })?;
    let [version, _serial, _algorithm, issuer, _validity, rest @ ..] = &fields[..] else {
        return Err("error parsing certificate: it lacks fields".into());
    };
    let serial = random::bytes::<16>()?;
    let content = construct_der(|writer| {
        writer.write_sequence(|fields| {
            fields.next().write_der(version);
            fields.next().write_bigint_bytes(&serial, true);
            key.write_signature_algorithm(fields.next());
            fields.next().write_der(issuer);
            write_validity(fields.next(), start, end);
            for field in rest {
                fields.next().write_der(field);
            }
        });
    });
    sign(&content, key)
}

/// The certificate with this content, as PEM.
fn sign(content: &[u8], key: &Key) -> Result<String, Fault> {
    let signature = key.sign(content)?;
    let der = construct_der(|writer| {
        writer.write_sequence(|fields| {
            fields.next().write_der(content);
            key.write_signature_algorithm(fields.next());
            fields
                .next()
                .write_bitvec_bytes(&signature, signature.len() * 8);
        });
    });
    Ok(encode_pem("CERTIFICATE", der))
}

fn write_validity(writer: DERWriter<'_>, start: Timestamp, end: Timestamp) {
    writer.write_sequence(|validity| {
        write_time(validity.next(), start);
        write_time(validity.next(), end);
    });
}

fn write_identifier(writer: DERWriter<'_>, numbers: &[u64]) {
    writer.write_oid(&ObjectIdentifier::from_slice(numbers));
}

fn write_bytes_as(writer: DERWriter<'_>, tag: Tag, bytes: &[u8]) {
    writer.write_tagged_implicit(tag, |value| value.write_bytes(bytes));
}

fn write_time(writer: DERWriter<'_>, time: Timestamp) {
    let text = time.strftime("%Y%m%d%H%M%SZ").to_string();
    if ("1950".."2050").contains(&text.as_str()) {
        write_bytes_as(writer, TAG_UTCTIME, &text.as_bytes()[2..]);
    } else {
        write_bytes_as(writer, TAG_GENERALIZEDTIME, text.as_bytes());
    }
}

/// The facts of the first certificate in `text`.
pub(super) fn facts(text: &[u8]) -> Result<Facts, Fault> {
    // "No end" is written as the last second of 9999, a day beyond the largest timestamp.
    let instant =
        |time: ASN1Time| Timestamp::from_second(time.timestamp()).unwrap_or(Timestamp::MAX);
    read(text, |certificate, der| {
        let common_name = certificate
            .subject()
            .iter_common_name()
            .find_map(|name| name.as_str().ok());
        Ok(Facts {
            role: if certificate.is_ca() {
                Role::Authority
            } else {
                Role::Leaf
            },
            common_name: common_name.unwrap_or_default().to_owned(),
            fingerprint: Digest::of([der]),
            not_before: instant(certificate.validity().not_before),
            not_after: instant(certificate.validity().not_after),
        })
    })
}

/// Shows `inspect` the first certificate in `text`, parsed and as DER.
pub(super) fn read<T>(
    text: &[u8],
    inspect: impl FnOnce(&X509Certificate<'_>, &[u8]) -> Result<T, Fault>,
) -> Result<T, Fault> {
    let block = pem::parse(text).map_err(|_| "unable to decode certificate: no PEM data")?;
    match x509_parser::parse_x509_certificate(block.contents()) {
        Ok(([], certificate)) => inspect(&certificate, block.contents()),
        _ => Err("error parsing certificate: it is not X.509".into()),
    }
}
