//! `clusterstack list`: the releases of a source.

use std::fmt;
use std::process::ExitCode;

use serde_json::json;

use crate::cli::Failure;
use crate::cli::args::address::SourceAddress;
use crate::cli::args::fetch::{FetchArgs, Fetcher};
use crate::cli::output::{self, Format};
use crate::source::Described;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = "github://owner/repository, oci://host/path, or a folder of releases")]
    source: SourceAddress,
    /// Show only the tags that start with this, such as openstack-scs-1-32
    prefix: Option<String>,
    /// The form of the output
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    fetch: FetchArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let mut fetcher = Fetcher::new(&args.fetch);
    let source = fetcher.source(&args.source)?;
    let releases = fetcher.run(source.describe(args.prefix.as_deref().unwrap_or_default()))?;
    let unread = releases.iter().filter_map(|release| {
        Some(format!(
            "{}: {}",
            release.tag,
            release.metadata.as_ref().err()?
        ))
    });
    output::report(output::warnings(&unread.collect::<Vec<_>>()));

    let rows: Vec<_> = releases.iter().map(row).collect();
    match args.output {
        Format::Text if rows.is_empty() => {
            output::report(format_args!("{} has no such releases\n", args.source))
        }
        Format::Text => output::print(table(&rows))?,
        Format::Json => {
            let entry = |[tag, kubernetes, class, channel]: &[String; 4]| json!({"tag": tag, "kubernetesVersion": kubernetes, "clusterClass": class, "channel": channel});
            output::print_json(&json!({"items": rows.iter().map(entry).collect::<Vec<_>>()}))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Without its metadata, the tag still gives the minor version.
fn row(
    Described {
        tag,
        name,
        prerelease,
        metadata,
    }: &Described,
) -> [String; 4] {
    let kubernetes = metadata.as_ref().map_or_else(
        |_| format!("v{}", name.series.kubernetes()),
        |it| it.versions.kubernetes.clone(),
    );
    let channel = if name.version.is_stable() && !prerelease {
        "stable"
    } else {
        "custom"
    };
    [tag.clone(), kubernetes, name.class_name(), channel.into()]
}

fn table(rows: &[[String; 4]]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        let head = ["TAG", "KUBERNETES", "CLASS", "CHANNEL"].map(String::from);
        let rows = || std::iter::once(&head).chain(rows);
        let [a, b, c] =
            [0, 1, 2].map(|column| rows().map(|row| row[column].len()).max().unwrap_or(0));
        rows().try_for_each(|[tag, kubernetes, class, channel]| {
            writeln!(f, "{tag:a$}   {kubernetes:b$}   {class:c$}   {channel}")
        })
    })
}
