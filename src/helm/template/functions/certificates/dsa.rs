//! DSA keys, which charts can generate but not sign with.

use num_bigint::BigUint;

use super::encode_pem;
use crate::helm::template::Fault;
use crate::helm::template::functions::random;

const LABEL: &str = "DSA PRIVATE KEY";

/// Domain parameters are public and may be shared by any number of keys, and finding new ones
/// takes seconds that no limit could interrupt. These come from
/// `openssl genpkey -genparam -algorithm DSA -pkeyopt pbits:2048 -pkeyopt qbits:256`.
const PARAMETERS: &str = include_str!("dsa-parameters.pem");

/// A new key in OpenSSL's traditional form.
pub(super) fn generate_pem() -> Result<String, Fault> {
    let parameters = pem::parse(PARAMETERS)
        .ok()
        .and_then(|block| integers(block.contents()));
    let [p, q, g] = parameters.ok_or("the DSA parameters are damaged")?;
    // FIPS 186-4, B.1.1: 64 extra bits make the remainder's bias negligible.
    let private = BigUint::from_bytes_be(&random::bytes::<40>()?) % (&q - 1_u8) + 1_u8;
    let public = g.modpow(&private, &p);
    let der = yasna::construct_der(|writer| {
        writer.write_sequence(|fields| {
            for number in [BigUint::ZERO, p, q, g, public, private] {
                fields
                    .next()
                    .write_bigint_bytes(&number.to_bytes_be(), true);
            }
        });
    });
    Ok(encode_pem(LABEL, der))
}

pub(super) fn is_key(text: &[u8]) -> bool {
    pem::parse(text)
        .is_ok_and(|block| block.tag() == LABEL && integers::<6>(block.contents()).is_some())
}

fn integers<const N: usize>(der: &[u8]) -> Option<[BigUint; N]> {
    let numbers = yasna::parse_der(der, |reader| {
        reader.collect_sequence_of(|item| Ok(BigUint::from_bytes_be(&item.read_bigint_bytes()?.0)))
    });
    numbers.ok()?.try_into().ok()
}
