//! Bounds on what one release may cost, and the error that names a bound.

use std::cell::Cell;
use std::fmt;
use std::time::Duration;

const MIB: u64 = 1 << 20;

/// How much a release may consume. Each bound has a flag that raises it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Bytes of one asset as it is downloaded.
    pub asset_bytes: u64,
    /// Bytes of one asset once unpacked, nested archives included.
    pub unpacked_bytes: u64,
    /// Files in one archive, nested archives included.
    pub archive_files: u64,
    /// Levels of subcharts.
    pub subchart_depth: u64,
    /// Bytes of a chart repository's index.
    pub index_bytes: u64,
    /// Levels of nesting in a YAML document.
    pub yaml_depth: u64,
    /// Nodes that a YAML document may grow to through aliases.
    pub yaml_nodes: u64,
    /// Bytes that one render may print.
    pub render_output_bytes: u64,
    /// Bytes that one render may allocate.
    pub render_alloc_bytes: u64,
    /// How long one render may take.
    pub render_time: Duration,
    /// Levels of `include`, `template` and `tpl`.
    pub include_depth: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            asset_bytes: 64 * MIB,
            unpacked_bytes: 256 * MIB,
            archive_files: 20_000,
            subchart_depth: 16,
            index_bytes: 128 * MIB,
            yaml_depth: 200,
            yaml_nodes: 1_000_000,
            render_output_bytes: 64 * MIB,
            render_alloc_bytes: 512 * MIB,
            render_time: Duration::from_secs(30),
            include_depth: 1_000,
        }
    }
}

/// A bound that was passed, with the value that it had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Exceeded {
    #[error("larger than the limit of {} for one asset (--max-asset-size)", Size(*.0))]
    AssetBytes(u64),
    #[error("unpacks to more than the limit of {} (--max-unpacked-size)", Size(*.0))]
    UnpackedBytes(u64),
    #[error("holds more than the limit of {0} files (--max-archive-files)")]
    ArchiveFiles(u64),
    #[error("subcharts nest deeper than the limit of {0} (--max-subchart-depth)")]
    SubchartDepth(u64),
    #[error("larger than the limit of {} for a repository index (--max-index-size)", Size(*.0))]
    IndexBytes(u64),
    #[error("YAML nests deeper than the limit of {0} (--max-yaml-depth)")]
    YamlDepth(u64),
    #[error("YAML aliases expand to more than the limit of {0} nodes (--max-yaml-nodes)")]
    YamlNodes(u64),
    #[error(
        "YAML with so many `\\'` or `{{a:}}` costs more than the limit of {0} nodes (--max-yaml-nodes)"
    )]
    YamlRereading(u64),
    #[error("the render prints more than the limit of {} (--max-render-output)", Size(*.0))]
    RenderOutput(u64),
    #[error("the render allocates more than the limit of {} (--max-render-memory)", Size(*.0))]
    RenderAlloc(u64),
    #[error("the render takes longer than the limit of {0:?} (--max-render-time)")]
    RenderTime(Duration),
    #[error("templates include each other deeper than the limit of {0} (--max-include-depth)")]
    IncludeDepth(u64),
}

impl Limits {
    /// These limits, lowered for a render that may allocate at most `bytes`. Output takes several
    /// times its size once it is parsed.
    pub(crate) fn narrowed_to(&self, bytes: u64) -> Self {
        Self {
            render_alloc_bytes: self.render_alloc_bytes.min(bytes),
            render_output_bytes: self.render_output_bytes.min(bytes / 8),
            ..*self
        }
    }
}

thread_local! {
    static HAS_OUTGROWN: Cell<bool> = const { Cell::new(false) };
}

impl Exceeded {
    /// Records that a render hit its memory or output limit, since its caller may never see the
    /// error.
    #[cold]
    pub(crate) fn outgrown(self) -> Self {
        HAS_OUTGROWN.set(true);
        self
    }
}

/// Runs `work`, and also returns whether a render in it hit its memory or output limit.
pub(crate) fn detect_outgrowing<T>(work: impl FnOnce() -> T) -> (T, bool) {
    HAS_OUTGROWN.set(false);
    (work(), HAS_OUTGROWN.get())
}

/// A number of bytes, printed in the largest binary unit that divides it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = [(30, "GiB"), (20, "MiB"), (10, "KiB")]
            .into_iter()
            .find(|&(shift, _)| self.0 != 0 && self.0.trailing_zeros() >= shift);
        match unit {
            Some((shift, name)) => write!(f, "{} {name}", self.0 >> shift),
            None => write!(f, "{} bytes", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_names_the_bound_and_its_flag() {
        assert_eq!(
            Exceeded::AssetBytes(Limits::default().asset_bytes).to_string(),
            "larger than the limit of 64 MiB for one asset (--max-asset-size)"
        );
    }

    #[test]
    fn sizes_are_never_rounded() {
        let printed = [0, 1025, 3 << 10, 1 << 30].map(|bytes| Size(bytes).to_string());
        assert_eq!(printed, ["0 bytes", "1025 bytes", "3 KiB", "1 GiB"]);
    }
}
