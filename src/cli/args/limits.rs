//! The flags that raise the limits, and the notations for sizes and durations.

use std::time::Duration;

use clap::value_parser;

use crate::duration;
use crate::limits::{Limits, Size};

/// The `--max-*` flags, for every command that loads a release.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Limits", about = None, long_about = None)]
#[allow(clippy::struct_field_names, reason = "the fields name the flags")]
pub struct LimitArgs {
    /// Size of one asset as it is downloaded
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = Size(Limits::default().asset_bytes))]
    max_asset_size: Size,
    /// Size of one asset once unpacked, nested archives included
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = Size(Limits::default().unpacked_bytes))]
    max_unpacked_size: Size,
    /// Files in one asset, nested archives included
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), default_value_t = Limits::default().archive_files)]
    max_archive_files: u64,
    /// Levels of subcharts
    #[arg(long, value_name = "N", default_value_t = Limits::default().subchart_depth)]
    max_subchart_depth: u64,
    /// Size of a chart repository's index
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = Size(Limits::default().index_bytes))]
    max_index_size: Size,
    /// Levels of nesting in a YAML document
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), default_value_t = Limits::default().yaml_depth)]
    max_yaml_depth: u64,
    /// Nodes that a YAML document may grow to through aliases
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), default_value_t = Limits::default().yaml_nodes)]
    max_yaml_nodes: u64,
    /// Size of what one render prints
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = Size(Limits::default().render_output_bytes))]
    max_render_output: Size,
    /// Memory that one render may allocate
    #[arg(long, value_name = "SIZE", value_parser = size, default_value_t = Size(Limits::default().render_alloc_bytes))]
    max_render_memory: Size,
    /// Time that one render may take
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "30s")]
    max_render_time: Duration,
    /// Levels of `include`, `template` and `tpl`
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..), default_value_t = Limits::default().include_depth)]
    max_include_depth: u64,
}

impl LimitArgs {
    /// The limits that the flags ask for.
    pub fn limits(&self) -> Limits {
        Limits {
            asset_bytes: self.max_asset_size.0,
            unpacked_bytes: self.max_unpacked_size.0,
            archive_files: self.max_archive_files,
            subchart_depth: self.max_subchart_depth,
            index_bytes: self.max_index_size.0,
            yaml_depth: self.max_yaml_depth,
            yaml_nodes: self.max_yaml_nodes,
            render_output_bytes: self.max_render_output.0,
            render_alloc_bytes: self.max_render_memory.0,
            render_time: self.max_render_time,
            include_depth: self.max_include_depth,
        }
    }
}

/// A flag's value that is not in its notation. Clap adds the flag and the value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum NotationError {
    #[error("expected a whole number and a unit, such as 64MiB, 64Mi or 500MB")]
    Size,
    #[error("expected a duration such as 500ms, 30s or 1h30m")]
    Duration,
}

fn size(text: &str) -> Result<Size, NotationError> {
    parse_size(text).map(Size)
}

/// Reads a number of bytes: `4096`, `64MiB`, or as Kubernetes writes it, `64Mi` and `500M`.
pub fn parse_size(text: &str) -> Result<u64, NotationError> {
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let digits = &text[..text.len() - unit.len()];
    let unit = unit.trim_start();
    let factor: u64 = match unit.strip_suffix('B').unwrap_or(unit) {
        "" | "bytes" => 1,
        "k" | "K" => 1_000,
        "M" => 1_000_000,
        "G" => 1_000_000_000,
        "T" => 1_000_000_000_000,
        "Ki" => 1 << 10,
        "Mi" => 1 << 20,
        "Gi" => 1 << 30,
        "Ti" => 1 << 40,
        _ => return Err(NotationError::Size),
    };
    let count = digits.parse::<u64>().ok();
    (count.and_then(|count| count.checked_mul(factor))).ok_or(NotationError::Size)
}

/// Reads a duration as Go's flags do: `30s`, `1.5h`, `1h30m` or `0`.
pub fn parse_duration(text: &str) -> Result<Duration, NotationError> {
    // Go's own bound, some 292 years, keeps a deadline from overflowing the clock.
    duration::parse(text)
        .filter(|it| i64::try_from(it.as_nanos()).is_ok())
        .ok_or(NotationError::Duration)
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::limits::Exceeded;

    #[derive(Parser)]
    struct Flags {
        #[command(flatten)]
        limits: LimitArgs,
    }

    fn limits(flags: &[&str]) -> Limits {
        let flags = Flags::try_parse_from(["clusterstack"].iter().chain(flags));
        flags.unwrap().limits.limits()
    }

    #[test]
    fn without_flags_the_defaults_hold() {
        assert_eq!(limits(&[]), Limits::default());
    }

    #[test]
    fn the_flag_that_a_refusal_names_sets_that_limit() {
        let refusals: [fn(Limits) -> Exceeded; 11] = [
            |limits| Exceeded::AssetBytes(limits.asset_bytes),
            |limits| Exceeded::UnpackedBytes(limits.unpacked_bytes),
            |limits| Exceeded::ArchiveFiles(limits.archive_files),
            |limits| Exceeded::SubchartDepth(limits.subchart_depth),
            |limits| Exceeded::IndexBytes(limits.index_bytes),
            |limits| Exceeded::YamlDepth(limits.yaml_depth),
            |limits| Exceeded::YamlNodes(limits.yaml_nodes),
            |limits| Exceeded::RenderOutput(limits.render_output_bytes),
            |limits| Exceeded::RenderAlloc(limits.render_alloc_bytes),
            |limits| Exceeded::RenderTime(limits.render_time),
            |limits| Exceeded::IncludeDepth(limits.include_depth),
        ];
        for refusal in refusals {
            let message = refusal(Limits::default()).to_string();
            let flag = message.rsplit_once('(').unwrap().1.trim_end_matches(')');
            let value = if flag.ends_with("time") { "77s" } else { "77" };
            let changed = refusal(limits(&[flag, value])).to_string();
            assert!(changed.contains(&format!(" {value} ")), "{changed}");
        }
    }

    #[test]
    fn sizes() {
        for text in ["64MiB", "64Mi", "64 MiB", "65536Ki", "67108864"] {
            assert_eq!(parse_size(text), Ok(64 << 20), "{text}");
        }
        assert_eq!(parse_size("5MB"), Ok(5_000_000));
        for text in ["", "MiB", "-1", "1.5Gi", "64m", "99999999999Ti"] {
            assert_eq!(parse_size(text), Err(NotationError::Size), "{text}");
        }
    }

    #[test]
    fn a_duration_must_fit_the_clock() {
        assert_eq!(parse_duration("10m"), Ok(Duration::from_mins(10)));
        for text in ["soon", "9999999h"] {
            assert_eq!(parse_duration(text), Err(NotationError::Duration), "{text}");
        }
    }
}
