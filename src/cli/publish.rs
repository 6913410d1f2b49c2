//! `clusterstack publish`: a release folder, checked and uploaded.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressStyle};

use super::address::{Address, SourceAddress};
use super::check::CheckArgs;
use super::fetch::{FetchArgs, Fetcher};
use super::{Failure, environment, output, report};
use crate::limits::Limits;
use crate::release::{self, METADATA, ReleaseName, StackFolder, disk, publishing};
use crate::source::{Published, SigningKey, Upload};

#[derive(clap::Args)]
pub struct Args {
    /// The release, as `package` has written it
    folder: PathBuf,
    #[arg(help = "github://owner/repository or oci://host/path")]
    source: SourceAddress,
    #[arg(
        long,
        value_name = "KEY",
        help = "Sign with this cosign key: a file, or env://NAME. Its password is COSIGN_PASSWORD"
    )]
    sign: Option<String>,
    /// The release's tag [default: from the folder's name or its class asset]
    #[arg(long, value_parser = ReleaseName::parse)]
    tag: Option<ReleaseName>,
    /// The commit for a new Git tag [default: the head of the default branch]
    #[arg(long, value_name = "SHA")]
    commit: Option<String>,
    #[command(flatten)]
    check: CheckArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    if StackFolder::is_at(&args.folder) {
        return Err(format!(
            "{} is a stack's source; publish the folder that `clusterstack package` makes of it",
            args.folder.display()
        )
        .into());
    }
    let mut fetcher = Fetcher::new(&args.fetch);
    let limits = fetcher.limits();
    let address = Address {
        source: SourceAddress::Folder(args.folder.clone()),
        name: None,
    };
    let (name, assets) =
        fetcher.read(&address, args.tag.as_ref(), |asset| !asset.starts_with('.'))?;
    publishing::check_asset_names(&assets)?;
    let validation = args.check.checker(&mut fetcher).check(&name, &assets)?;
    report::require_valid(&validation, "nothing is published")?;
    let key = args
        .sign
        .as_deref()
        .map(|key| read_key(key, &limits))
        .transpose()?;
    let metadata = release::read_metadata(&name, assets.get(METADATA).map(AsRef::as_ref), &limits)?;
    if key.is_some() {
        publishing::check_signable(&name, &assets)?;
    }

    // It draws nothing unless standard error is a terminal.
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")?;
    let bar = ProgressBar::new(assets.values().map(|content| content.len() as u64).sum());
    let bar = bar.with_style(style).with_message(name.to_string());
    let advancing = bar.clone();
    let upload = Upload {
        name,
        kubernetes: metadata.versions.kubernetes,
        assets,
        key,
        commit: args.commit.clone(),
        progress: Arc::new(move |bytes| advancing.inc(bytes)),
    };
    let source = fetcher.source(&args.source)?;
    let published = fetcher.run(source.publish(&upload));
    bar.finish_and_clear();
    let (name, source) = (upload.name, &args.source);
    output::print(match published? {
        Published::Now => format!("published {name} to {source}\n"),
        Published::Already => format!("{name} is at {source} already, with the same content\n"),
    })?;
    Ok(ExitCode::SUCCESS)
}

fn read_key(reference: &str, limits: &Limits) -> Result<SigningKey, Failure> {
    // Whoever passes the key itself must not find it in a log.
    if reference.contains("-----BEGIN") {
        return Err("--sign takes a file or env://NAME, not the key itself".into());
    }
    let pem = match reference.strip_prefix("env://") {
        Some(name) => environment::variable(name)
            .ok_or_else(|| format!("the variable {name} of --sign is not set"))?
            .into_bytes(),
        None => disk::read_file(reference.as_ref(), limits)?,
    };
    Ok(SigningKey::read(
        reference,
        &pem,
        &std::env::var("COSIGN_PASSWORD").unwrap_or_default(),
    )?)
}
