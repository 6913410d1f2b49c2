//! Checksums.

use aws_lc_rs::digest::{self, Algorithm};

use crate::helm::template::{Args, Function, Param, Value};

const TEXT: &[Param] = &[Param::String];

pub(super) const FUNCTIONS: &[Function] = &[
    Function::new("sha1sum", TEXT, |_, args| {
        Ok(sum(&digest::SHA1_FOR_LEGACY_USE_ONLY, args))
    }),
    Function::new("sha256sum", TEXT, |_, args| Ok(sum(&digest::SHA256, args))),
    Function::new("sha512sum", TEXT, |_, args| Ok(sum(&digest::SHA512, args))),
    Function::new("adler32sum", TEXT, |_, args| {
        Ok(adler2::adler32_slice(args.str(0)).to_string().into())
    }),
];

fn sum(algorithm: &'static Algorithm, args: Args<'_>) -> Value {
    hex::encode(digest::digest(algorithm, args.str(0))).into()
}
