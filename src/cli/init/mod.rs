//! `clusterstack init`: the source folder of a new stack.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::{Failure, output};
use crate::release::Series;

macro_rules! skeleton {
    ($($path:literal $(from $source:literal)?),* $(,)?) => { &[$(($path, skeleton!(@text $path $($source)?))),*] };
    (@text $path:literal) => { include_str!(concat!("skeleton/", $path)) };
    (@text $path:literal $source:literal) => { include_str!($source) };
}

/// Each file's path and text. `@PROVIDER@` and its like stand for the arguments.
const FILES: &[(&str, &str)] = skeleton![
    "README.md",
    "csctl.yaml",
    "clusteraddon.yaml",
    "cluster-class/Chart.yaml",
    "cluster-class/values.yaml",
    "cluster-class/templates/_helpers.tpl",
    "cluster-class/templates/cluster-class.yaml",
    "cluster-class/templates/infrastructure.yaml",
    "cluster-class/templates/kubeadm.yaml",
    "cluster-addon/cluster-info/Chart.yaml",
    "cluster-addon/cluster-info/overwrite.yaml",
    "cluster-addon/cluster-info/values.yaml",
    "cluster-addon/cluster-info/templates/config-map.yaml",
    "cluster-addon/priorities/Chart.yaml",
    "cluster-addon/priorities/values.yaml",
    "cluster-addon/priorities/templates/priority-classes.yaml",
    ".github/workflows/release.yaml" from "skeleton/workflow.yaml",
    ".schemas/csctl.schema.json" from "../../../schemas/csctl.schema.json",
    ".schemas/clusteraddon.schema.json" from "../../../schemas/clusteraddon.schema.json",
];

#[derive(clap::Args)]
pub struct Args {
    /// The folder, which may exist if it has none of the files
    dir: PathBuf,
    /// The infrastructure provider, such as docker
    #[arg(long)]
    provider: String,
    /// The stack's name
    #[arg(long)]
    name: String,
    /// Such as v1.34.1
    #[arg(long, value_name = "V")]
    kubernetes_version: String,
}

pub fn run(args: &Args) -> Result<ExitCode, Failure> {
    let series = Series::new(&args.provider, &args.name, &args.kubernetes_version)?;
    let taken = FILES
        .iter()
        .map(|(path, _)| args.dir.join(path))
        .find(|path| fs::symlink_metadata(path).is_ok());
    if let Some(taken) = taken {
        return Err(format!(
            "{} exists, and nothing is overwritten; choose another folder",
            taken.display()
        )
        .into());
    }
    let version = args.kubernetes_version.trim_start_matches('v');
    let patch = if version.matches('.').count() == 1 {
        ".0"
    } else {
        ""
    };
    let words = [
        ("@PROVIDER@", args.provider.clone()),
        ("@KIND@", kind_prefix(&args.provider)),
        ("@NAME@", args.name.clone()),
        ("@SERIES@", series.to_string()),
        ("@KUBERNETES@", format!("v{version}{patch}")),
    ];
    let mut made = Vec::new();
    for (path, text) in FILES {
        let (path, text) = (
            args.dir.join(path),
            words.iter().fold((*text).to_owned(), |text, (mark, word)| {
                text.replace(mark, word)
            }),
        );
        if let Err(error) = create(&path, &text, &mut made) {
            // What cannot be taken back either is left; the first failure is the one to tell.
            for path in made.iter().rev() {
                let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
            }
            return Err(format!("cannot write {}: {error}", path.display()).into());
        }
    }
    output::print(format_args!(
        "wrote the stack {series} to {}; its README.md says what comes next\n",
        args.dir.display()
    ))?;
    Ok(ExitCode::SUCCESS)
}

/// Notes each file and folder that it makes.
fn create(path: &Path, text: &str, made: &mut Vec<PathBuf>) -> io::Result<()> {
    let absent = path
        .ancestors()
        .skip(1)
        .take_while(|folder| !folder.as_os_str().is_empty() && !folder.exists());
    for folder in absent.collect::<Vec<_>>().into_iter().rev() {
        fs::create_dir(folder)?;
        made.push(folder.to_owned());
    }
    let mut file = File::create_new(path)?;
    made.push(path.to_owned());
    file.write_all(text.as_bytes())
}

/// A first guess at how the provider's kinds begin, for the author to correct in `values.yaml`.
fn kind_prefix(provider: &str) -> String {
    let known = ["AWS", "CloudStack", "GCP", "OpenStack", "VSphere"];
    let capitalized = provider
        .split(['-', '.'])
        .map(|word| word[..1].to_ascii_uppercase() + &word[1..]);
    (known
        .into_iter()
        .find(|kind| kind.eq_ignore_ascii_case(provider)))
    .map_or_else(|| capitalized.collect(), Into::into)
}
