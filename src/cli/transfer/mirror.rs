//! `clusterstack mirror`: a release with its dependencies and its images, copied to another place.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::json;

use crate::cli::args::address::{Address, SourceAddress};
use crate::cli::args::fetch::{FetchArgs, Fetcher};
use crate::cli::args::keys;
use crate::cli::inspect::images::{Names, SearchArgs};
use crate::cli::{Failure, output};
use crate::helm::yaml;
use crate::limits::Limits;
use crate::release::{SIGNATURE, disk, is_dependency_asset, publishing};
use crate::source::{Published, Reference, Upload};
use crate::tailor::Image;

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = "github://owner/repository/tag, oci://host/path:tag, or a release's folder")]
    release: Address,
    #[arg(help = "oci://host/path, github://owner/repository, or a folder of releases")]
    destination: SourceAddress,
    /// Copy the images too, each to REGISTRY/<its registry>/<its path>
    #[arg(long, value_name = "REGISTRY")]
    images: Option<String>,
    /// Leave out the images whose full name starts so (repeatable)
    #[arg(long, value_name = "PREFIX", requires = "images")]
    skip_image: Vec<String>,
    #[arg(long, value_name = "KEY", help = keys::SIGN_HELP)]
    sign: Option<String>,
    /// Take it only if this cosign public key has signed it (repeatable, for any of several)
    #[arg(long, value_name = "FILE")]
    verify: Vec<String>,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    fetch: FetchArgs,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let mut fetcher = Fetcher::new(&args.fetch);
    let limits = fetcher.limits();
    let registry =
        (args.images.as_deref()).map(|it| it.trim_start_matches("oci://").trim_end_matches('/'));
    // What is written to needs a login before what is read from.
    if let Some(written) = repository(&args.destination).or(registry) {
        fetcher.reserve_login(written);
    }
    let key = (args.sign.as_deref().map(|it| keys::signing(it, &limits))).transpose()?;
    let (name, mut assets) =
        fetcher.read_whole(&args.release, keys::public(&args.verify, &limits)?)?;
    assets.retain(|asset, _| !is_dependency_asset(asset));
    let (release, dependencies) = fetcher.complete(&name, &assets)?;
    if key.is_some() {
        publishing::check_signable(&name, &assets)?;
    }
    let kubernetes = release.metadata().versions.kubernetes.clone();

    // The release comes last, so that it is not there without its images.
    if let Some(registry) = registry {
        let mut images = (args.search).images(&Arc::new(release), Names::Original, &mut fetcher)?;
        images.retain(|image| {
            !args
                .skip_image
                .iter()
                .any(|it| image.to_string().starts_with(it))
        });
        copy_images(&images, registry, &mut fetcher)?;
    }
    let (bar, progress) = output::progress(&name, None)?;
    let dependencies = dependencies
        .into_iter()
        .map(|(chart, packed)| (chart.asset_name(), packed));
    let upload = Upload {
        name,
        kubernetes,
        assets,
        key,
        commit: None,
        dependencies: dependencies.collect(),
        progress,
    };
    let copied = copy_release(
        &upload,
        &args.release.source,
        &args.destination,
        &mut fetcher,
    );
    bar.finish_and_clear();
    let (name, destination) = (&upload.name, &args.destination);
    output::print(match copied? {
        Published::Now => format!("copied {name} to {destination}\n"),
        Published::Already => format!("{name} is at {destination} already\n"),
    })?;
    if upload.key.is_none() && leaves_signature_behind(args, &upload) {
        let warning = "a signature holds only in its own kind of source, so the copy has none; add --sign if it is to be verified";
        output::report(output::warnings(&[warning]));
    }
    Ok(ExitCode::SUCCESS)
}

fn repository(address: &SourceAddress) -> Option<&str> {
    match address {
        SourceAddress::Oci(repository) => Some(repository),
        _ => None,
    }
}

/// In a registry the manifest is signed, and elsewhere the checksums are.
fn leaves_signature_behind(args: &Args, upload: &Upload) -> bool {
    let has_signed_checksums = upload.assets.contains_key(SIGNATURE);
    match (
        repository(&args.release.source),
        repository(&args.destination),
    ) {
        (Some(_), None) => !has_signed_checksums,
        (None, Some(_)) => has_signed_checksums,
        _ => false,
    }
}

fn copy_release(
    upload: &Upload,
    from: &SourceAddress,
    to: &SourceAddress,
    fetcher: &mut Fetcher,
) -> Result<Published, Failure> {
    match (from, to) {
        (_, SourceAddress::Folder(folder)) => write_folder(upload, folder, &fetcher.limits()),
        (SourceAddress::Oci(from), SourceAddress::Oci(to)) => {
            let (from, to) = (fetcher.copier(from)?, fetcher.copier(to)?);
            fetcher.run(to.copy_release(&from, upload))
        }
        _ => {
            let to = fetcher.source(to)?;
            fetcher.run(to.publish(upload))
        }
    }
}

/// A folder that `pull` has written gains the dependencies. Nothing that it holds changes, but for a new signature.
fn write_folder(upload: &Upload, releases: &Path, limits: &Limits) -> Result<Published, Failure> {
    let (path, files) = (releases.join(upload.name.object_name()), upload.files()?);
    if path.exists() {
        let there = disk::read_assets(&path, |_| true, limits)?;
        let is_replaced = |name: &str| name == SIGNATURE && upload.key.is_some();
        if let Some((name, _)) = (there.iter())
            .find(|(name, content)| files.get(*name) != Some(content) && !is_replaced(name))
        {
            return Err(format!(
                "{} exists, and differs in {name:?}; remove it to copy the release anew",
                path.display()
            )
            .into());
        }
        if there == files {
            return Ok(Published::Already);
        }
    }
    disk::write_folder(&path, &files, true)?;
    Ok(Published::Now)
}

/// Tries every image, and then prints the `imageMirrors` that lead to the copies.
fn copy_images(
    images: &BTreeSet<Image>,
    registry: &str,
    fetcher: &mut Fetcher,
) -> Result<(), Failure> {
    let (mut mirrors, mut failures) = (BTreeMap::new(), Vec::new());
    for image in images {
        let (host, path) = image.host_and_path();
        // A path cannot hold the colon of a port.
        let folder = format!("{registry}/{}", host.replace(':', "-"));
        match copy_image(image, &format!("{folder}/{path}"), fetcher) {
            Ok((digest, Published::Now)) => {
                output::print(format_args!("copied {image} ({digest})\n"))?
            }
            Ok((_, Published::Already)) => {
                output::print(format_args!("{image} is there already\n"))?
            }
            Err(why) => failures.push(format!("{image}: {why}")),
        }
        mirrors.insert(host, folder);
    }
    if !failures.is_empty() {
        failures.push(
            "the release is not copied while an image is missing, unless --skip-image names it"
                .into(),
        );
        return Err(failures.join("\nerror: ").into());
    }
    let mirrors: Vec<_> = mirrors
        .iter()
        .map(|(from, to)| json!({"from": from, "to": to}))
        .collect();
    if !mirrors.is_empty() {
        let spec = yaml::to_string(&json!({"addonOverrides": [{"imageMirrors": mirrors}]}));
        output::report(format_args!(
            "To use these images, add to the ClusterStack's spec:\n{spec}"
        ));
    }
    Ok(())
}

fn copy_image(
    image: &Image,
    repository: &str,
    fetcher: &mut Fetcher,
) -> Result<(String, Published), Failure> {
    let (to, from) = (
        fetcher.copier(repository)?,
        fetcher.image_source(&image.repository)?,
    );
    let reference = Reference {
        tag: image.tag.as_deref(),
        digest: image.digest.as_deref(),
    };
    let (bar, progress) = output::progress(image, None)?;
    let copied = fetcher.run(to.copy_image(&from, reference, &progress));
    bar.finish_and_clear();
    copied
}
