//! `clusterstack mirror`: a release with its dependencies and its images, copied to another place.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::json;

use crate::cli::args::address::{Address, SourceAddress};
use crate::cli::args::fetch::{FetchArgs, Fetcher};
use crate::cli::args::keys;
use crate::cli::inspect::images::SearchArgs;
use crate::cli::{Failure, output};
use crate::helm::yaml;
use crate::release::{is_dependency_asset, publishing};
use crate::source::mirroring::{self, Destination, ImageRegistry, SignedPart};
use crate::source::{Published, Upload};
use crate::tailor::Image;
use crate::tailor::image_search::Names;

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
        copy_images(&images, ImageRegistry(registry), &mut fetcher)?;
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
    let copied = copy_release(args, &upload, &mut fetcher);
    bar.finish_and_clear();
    let (name, destination) = (&upload.name, &args.destination);
    output::print(match copied? {
        Published::Now => format!("copied {name} to {destination}\n"),
        Published::Already => format!("{name} is at {destination} already\n"),
    })?;
    let [from, to] = [&args.release.source, destination].map(signed_part);
    if mirroring::loses_signature(&upload, from, to) {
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

fn signed_part(address: &SourceAddress) -> SignedPart {
    match address {
        SourceAddress::Oci(_) => SignedPart::Manifest,
        SourceAddress::Folder(_) | SourceAddress::GitHub { .. } => SignedPart::Checksums,
    }
}

fn copy_release(args: &Args, upload: &Upload, fetcher: &mut Fetcher) -> Result<Published, Failure> {
    let destination = match (&args.release.source, &args.destination) {
        (_, SourceAddress::Folder(folder)) => Destination::Folder(folder),
        (SourceAddress::Oci(from), SourceAddress::Oci(to)) => Destination::Registry {
            from: fetcher.copier(from)?,
            to: fetcher.copier(to)?,
        },
        (_, to) => Destination::Source(Box::new(fetcher.source(to)?)),
    };
    let limits = fetcher.limits();
    fetcher.run(destination.copy(upload, &limits))
}

/// Tries every image, and then prints the `imageMirrors` that lead to the copies.
fn copy_images(
    images: &BTreeSet<Image>,
    registry: ImageRegistry,
    fetcher: &mut Fetcher,
) -> Result<(), Failure> {
    let mut failures = Vec::new();
    for image in images {
        match copy_image(image, &registry.repository_of(image), fetcher) {
            Ok((digest, Published::Now)) => {
                output::print(format_args!("copied {image} ({digest})\n"))?
            }
            Ok((_, Published::Already)) => {
                output::print(format_args!("{image} is there already\n"))?
            }
            Err(why) => failures.push(format!("{image}: {why}")),
        }
    }
    if !failures.is_empty() {
        failures.push(
            "the release is not copied while an image is missing, unless --skip-image names it"
                .into(),
        );
        return Err(failures.join("\nerror: ").into());
    }
    let mirrors: Vec<_> = (registry.mirrors(images).iter())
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

    let (bar, progress) = output::progress(image, None)?;
    let copied = fetcher.run(mirroring::copy_image(image, &from, &to, &progress));
    bar.finish_and_clear();
    copied
}
