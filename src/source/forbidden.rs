//! The rules that a URL can break.

/// The rule that a URL breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Forbidden {
    #[error("only https and http URLs are read")]
    Scheme,
    #[error(
        "plain HTTP is only for loopback, the operator's own settings, and `insecure` registries; use https"
    )]
    PlainHttp,
    #[error("an HTTPS server may not lead on to plain HTTP")]
    Downgrade,
    #[error("its address is link-local, or that of a metadata service")]
    LinkLocal,
}
