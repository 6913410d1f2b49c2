//! The source folder of a new stack.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::release::{KubernetesVersion, NameError, Series};

macro_rules! skeleton {
    ($($path:literal $(from $source:literal)?),* $(,)?) => { &[$(($path, skeleton!(@text $path $($source)?))),*] };
    (@text $path:literal) => { include_str!(concat!("files/", $path)) };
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
    ".github/workflows/release.yaml" from "files/workflow.yaml",
    ".schemas/csctl.schema.json" from "../../../../schemas/csctl.schema.json",
    ".schemas/clusteraddon.schema.json" from "../../../../schemas/clusteraddon.schema.json",
];

/// Why no stack was written.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(transparent)]
    Name(#[from] NameError),
    #[error("{} exists, and nothing is overwritten; choose another folder", .0.display())]
    Exists(PathBuf),
    #[error("cannot write {}: {cause}", path.display())]
    Write { path: PathBuf, cause: io::Error },
}

/// Writes a new stack into `folder`. After a failure, it removes what it has written.
pub fn write(folder: &Path, provider: &str, name: &str, kubernetes: &str) -> Result<Series, Error> {
    let series = Series::new(provider, name, kubernetes)?;
    let taken = FILES
        .iter()
        .map(|(path, _)| folder.join(path))
        .find(|path| fs::symlink_metadata(path).is_ok());
    if let Some(taken) = taken {
        return Err(Error::Exists(taken));
    }
    let version = (kubernetes.parse::<KubernetesVersion>()).map_or_else(
        |_| format!("v{}.0", series.kubernetes()),
        |it| it.to_string(),
    );
    let words = [
        ("@PROVIDER@", provider.to_owned()),
        ("@KIND@", kind_prefix(provider)),
        ("@NAME@", name.to_owned()),
        ("@SERIES@", series.to_string()),
        ("@KUBERNETES@", version),
    ];
    let mut made = Vec::new();
    for (path, text) in FILES {
        let (path, text) = (
            folder.join(path),
            words.iter().fold((*text).to_owned(), |text, (mark, word)| {
                text.replace(mark, word)
            }),
        );
        if let Err(cause) = create(&path, &text, &mut made) {
            // Errors of the cleanup are ignored, so that the first failure is reported.
            for path in made.iter().rev() {
                let _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
            }
            return Err(Error::Write { path, cause });
        }
    }
    Ok(series)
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
