//! `rollout next`: the Clusters that await a commit, and the edit of their manifests.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;

use super::estate::{Clusters, Home};
use super::manifests::{self, Edit, Move, Topology};
use super::subject::{Subject, read};
use crate::api::ClusterWrites;
use crate::cli::Failure;
use crate::cli::args::limits::LimitArgs;
use crate::cli::output::{self, Format};
use crate::release::ReleaseName;
use crate::rollout::{self, AddonFacts, Position};

#[derive(clap::Args)]
pub struct Args {
    /// Change the class and the version in their manifests below this folder
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
    /// The form of the output
    #[arg(long, short, value_enum, default_value_t)]
    output: Format,
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    limits: LimitArgs,
}

/// A Cluster, and what to write.
#[derive(Serialize)]
struct Awaiting {
    namespace: String,
    name: String,
    wave: String,
    class: String,
    version: String,
    /// What `--write` has made of it.
    #[serde(flatten)]
    manifest: Option<Manifest>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Manifest {
    Found { file: String, changed: bool },
    Refused { error: String },
}

pub async fn run(args: &Args) -> Result<ExitCode, Failure> {
    let (management, key) = args.subject.connect().await?;
    let rollout = read(&management, &key).await?;
    if rollout.spec.cluster_writes != ClusterWrites::External {
        return Err(format!(
            "{key} writes its Clusters itself; set its spec.clusterWrites to External"
        )
        .into());
    }
    let namespace = Home::read(&management, &key.namespace)
        .await?
        .with(&rollout);
    let clusters = Clusters::read(&management, &key.namespace, AddonFacts::of).await?;
    let mut namesakes = BTreeMap::<_, usize>::new();
    for (cluster, ..) in clusters.iter() {
        *namesakes.entry(&cluster.name).or_default() += 1;
    }
    let (mut awaiting, mut moves) = (Vec::new(), Vec::new());
    for (cluster, view, addon) in clusters
        .iter()
        .filter(|(_, it, _)| namespace.has_member(&key.name, it))
    {
        let Some(update) = addon.and_then(|it| rollout::awaiting_commit(&namespace, view, it))
        else {
            continue;
        };
        let to = topology(&update.step.to)?;
        awaiting.push(Awaiting {
            namespace: cluster.namespace.clone(),
            name: cluster.name.clone(),
            wave: update.wave.clone(),
            class: to.class.clone(),
            version: to.version.clone(),
            manifest: None,
        });
        moves.push(Move {
            cluster: cluster.clone(),
            from: topology(&update.from)?,
            to,
            has_unique_name: namesakes[&cluster.name] == 1,
        });
    }
    if let Some(folder) = &args.write {
        let edits = manifests::write(folder, &moves, &args.limits.limits())?;
        for (cluster, edit) in awaiting.iter_mut().zip(edits) {
            cluster.manifest =
                Some(edit.map_or_else(|error| Manifest::Refused { error }, Manifest::from));
        }
    }
    print(&awaiting, args)?;
    let is_refused = |it: &Awaiting| matches!(it.manifest, Some(Manifest::Refused { .. }));
    Ok(ExitCode::from(u8::from(awaiting.iter().any(is_refused))))
}

fn topology(position: &Position) -> Result<Topology, Failure> {
    Ok(Topology {
        class: ReleaseName::parse(&position.release)?.class_name(),
        version: position.kubernetes.clone(),
    })
}

impl From<Edit> for Manifest {
    fn from(edit: Edit) -> Self {
        let (Edit::Written(file) | Edit::AlreadyThere(file)) = &edit;
        Self::Found {
            file: file.display().to_string(),
            changed: matches!(edit, Edit::Written(_)),
        }
    }
}

fn print(awaiting: &[Awaiting], args: &Args) -> Result<(), Failure> {
    let row = |it: &Awaiting| {
        let manifest = match &it.manifest {
            Some(Manifest::Found {
                file,
                changed: true,
            }) => format!("wrote {file}"),
            Some(Manifest::Found { file, .. }) => format!("{file} has it already"),
            Some(Manifest::Refused { .. }) => "NOT WRITTEN".into(),
            None => String::new(),
        };
        [
            format!("{}/{}", it.namespace, it.name),
            it.wave.clone(),
            it.class.clone(),
            it.version.clone(),
            manifest,
        ]
    };
    let last = if args.write.is_some() { "MANIFEST" } else { "" };
    match args.output {
        Format::Json => output::print_json(&serde_json::json!({"items": awaiting}))?,
        Format::Text if awaiting.is_empty() => output::report("no Cluster awaits a commit\n"),
        Format::Text => output::print(output::table(
            ["CLUSTER", "WAVE", "CLASS", "VERSION", last],
            awaiting.iter().map(row),
        ))?,
    }
    for it in awaiting {
        if let Some(Manifest::Refused { error }) = &it.manifest {
            let line = output::one_line(format_args!(
                "error: Cluster {}/{}: {error}",
                it.namespace, it.name
            ));
            output::report(format_args!("{line}\n"));
        }
    }
    Ok(())
}
