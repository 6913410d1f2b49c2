//! Hashing, deriving and encrypting passwords.
//!
//! Where Helm prints a complaint in place of the result, so do these functions.

use aws_lc_rs::cipher::{
    AES_256, DecryptingKey, DecryptionContext, EncryptionContext, PaddedBlockEncryptingKey,
    UnboundCipherKey,
};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::hmac;
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;

use super::encodings::decode_base64;
use super::{random, replay};
use crate::helm::template::{Args, Context, Fault, Function, Outcome, Param};

const TWO: &[Param] = &[Param::String, Param::String];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("bcrypt", &[Param::String], |cx, args| {
        Ok(bcrypt(cx, args.str(0))?.into())
    }),
    Function::new("htpasswd", TWO, htpasswd),
    Function::new(
        "derivePassword",
        &[
            Param::Uint32,
            Param::String,
            Param::String,
            Param::String,
            Param::String,
        ],
        derive_password,
    ),
    Function::new("encryptAES", TWO, encrypt),
    Function::new("decryptAES", TWO, decrypt),
];

fn bcrypt(cx: &mut Context<'_>, password: &[u8]) -> Result<String, Fault> {
    const COST: u32 = 10;
    if password.len() > 72 {
        return Ok(
            "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".into(),
        );
    }
    replay::text(cx, "bcrypt", &[password], || {
        let hash = bcrypt::hash_with_salt(password, COST, random::bytes()?)
            .map_err(|_| "bcrypt failed")?;
        Ok(hash.format_for_version(bcrypt::Version::TwoA))
    })
}

fn htpasswd(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let user: &[u8] = args.str(0);
    if user.contains(&b':') {
        return Ok([b"invalid username: ", user].concat().into());
    }
    Ok([user, b":", bcrypt(cx, args.str(1))?.as_bytes()]
        .concat()
        .into())
}

/// The Master Password algorithm. Its arguments are counter, kind, password, user and site.
fn derive_password(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    const SCOPE: &[u8] = b"com.lyndir.masterpassword";
    const SCRYPT_BYTES: usize = 32 << 20;
    let Some(patterns) = patterns(args.str(1)) else {
        return Ok([b"cannot find password template ", &**args.str(1)]
            .concat()
            .into());
    };
    cx.budget().reserve(SCRYPT_BYTES)?;
    cx.budget().check_clock()?;

    let low_word = |number: u64| number.to_be_bytes()[4..].to_vec();
    let scoped = |name: &[u8]| [SCOPE, &low_word(name.len() as u64), name].concat();
    let mut key = [0; 64];
    let cost = scrypt::Params::new(15, 8, 2).map_err(|error| error.to_string())?;
    scrypt::scrypt(args.str(2), &scoped(args.str(3)), &cost, &mut key)
        .map_err(|error| error.to_string())?;
    let site = [scoped(args.str(4)), low_word(args.int(0).cast_unsigned())].concat();
    let seed = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &site);

    let seed = seed.as_ref();
    let pattern = patterns[usize::from(seed[0]) % patterns.len()];
    let password = pattern.bytes().zip(&seed[1..]).map(|(class, &choice)| {
        let characters = characters(class);
        characters[usize::from(choice) % characters.len()]
    });
    Ok(password.collect::<Vec<u8>>().into())
}

/// The shapes that a password of this kind may have, one class of [`characters`] for each place.
#[rustfmt::skip]
fn patterns(kind: &[u8]) -> Option<&'static [&'static str]> {
    Some(match kind {
        b"maximum" => &["anoxxxxxxxxxxxxxxxxx", "axxxxxxxxxxxxxxxxxno"],
        b"long" => &[
            "CvcvnoCvcvCvcv", "CvcvCvcvnoCvcv", "CvcvCvcvCvcvno",
            "CvccnoCvcvCvcv", "CvccCvcvnoCvcv", "CvccCvcvCvcvno",
            "CvcvnoCvccCvcv", "CvcvCvccnoCvcv", "CvcvCvccCvcvno",
            "CvcvnoCvcvCvcc", "CvcvCvcvnoCvcc", "CvcvCvcvCvccno",
            "CvccnoCvccCvcv", "CvccCvccnoCvcv", "CvccCvccCvcvno",
            "CvcvnoCvccCvcc", "CvcvCvccnoCvcc", "CvcvCvccCvccno",
            "CvccnoCvcvCvcc", "CvccCvcvnoCvcc", "CvccCvcvCvccno",
        ],
        b"medium" => &["CvcnoCvc", "CvcCvcno"],
        b"short" => &["Cvcn"],
        b"basic" => &["aaanaaan", "aannaaan", "aaannaaa"],
        b"pin" => &["nnnn"],
        _ => return None,
    })
}

fn characters(class: u8) -> &'static [u8] {
    match class {
        b'C' => b"BCDFGHJKLMNPQRSTVWXYZ",
        b'c' => b"bcdfghjklmnpqrstvwxyz",
        b'v' => b"aeiou",
        b'a' => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz",
        b'n' => b"0123456789",
        b'o' => b"@&%?,=[]_:-+*$#!'^~;()/.",
        _ => b"AEIOUaeiouBCDFGHJKLMNPQRSTVWXYZbcdfghjklmnpqrstvwxyz0123456789!@#$%^&*()",
    }
}

/// The key is the password itself, cut or filled with zeros.
fn aes_key(password: &[u8]) -> Result<UnboundCipherKey, Unspecified> {
    let key: [u8; 32] = std::array::from_fn(|index| password.get(index).copied().unwrap_or(0));
    UnboundCipherKey::new(&AES_256, &key)
}

/// AES-256 in CBC mode. The result is the initialization vector and the blocks, in base64.
fn encrypt(cx: &mut Context<'_>, args: Args<'_>) -> Outcome {
    let (password, plain) = (args.str(0), args.str(1));
    if plain.is_empty() {
        return Ok(plain.into());
    }
    cx.budget().reserve(plain.len().saturating_mul(4))?;
    let encrypted = replay::text(cx, "encryptAES", &[password, plain], || {
        let vector = random::bytes::<16>()?;
        let mut blocks = plain.to_vec();
        aes_key(password)
            .and_then(PaddedBlockEncryptingKey::cbc_pkcs7)
            .and_then(|key| {
                key.less_safe_encrypt(&mut blocks, EncryptionContext::Iv128(vector.into()))
            })
            .map_err(|_| "encryption failed")?;
        Ok(BASE64_STANDARD.encode([&vector[..], &blocks].concat()))
    });
    Ok(encrypted?.into())
}

fn decrypt(_: &mut Context<'_>, args: Args<'_>) -> Outcome {
    const UNREADABLE: &str = "the text is not what encryptAES makes with this password";
    if args.str(1).is_empty() {
        return Ok(args.str(1).into());
    }
    let mut data = decode_base64(args.str(1))?;
    let (vector, blocks) = data.split_first_chunk_mut::<16>().ok_or(UNREADABLE)?;
    let padded = aes_key(args.str(0))
        .and_then(DecryptingKey::cbc)
        .and_then(|key| key.decrypt(blocks, DecryptionContext::Iv128((*vector).into())))
        .map_err(|_| UNREADABLE)?;
    // Helm believes the last byte, and looks at no other padding.
    let length = padded
        .last()
        .and_then(|&padding| padded.len().checked_sub(padding.into()));
    Ok(padded[..length.ok_or(UNREADABLE)?].into())
}
