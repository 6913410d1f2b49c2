//! The rollout and its stack as they would be, once the files are applied.

use std::path::PathBuf;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;

use crate::api::{ClusterStack, ClusterStackRollout};
use crate::class::{Chart, Classes};
use crate::cli::Failure;
use crate::cli::args::object_file;
use crate::cli::rollout::estate::Home;
use crate::cli::rollout::subject;
use crate::controller::StackProposal;
use crate::key::Key;
use crate::limits::Limits;
use crate::management::Management;
use crate::rollout::Policy;
use crate::source::Sources;

#[derive(clap::Args)]
#[group(skip)]
#[command(about = None, long_about = None)]
pub struct Args {
    /// The ClusterStackRollout
    #[arg(required_unless_present = "file", conflicts_with = "file")]
    name: Option<String>,
    /// A file that holds one, as it would be applied; `-` for standard input
    #[arg(long, short, alias = "filename")]
    file: Option<PathBuf>,
    /// Its namespace [default: the file's, or that of the kubeconfig's context]
    #[arg(long, short)]
    namespace: Option<String>,
    /// A file that holds its ClusterStack, as it would be applied
    #[arg(long, value_name = "FILE")]
    stack: Option<PathBuf>,
}

/// The arguments, with what their files hold.
pub struct Files<'a> {
    args: &'a Args,
    limits: Limits,
    rollout: Option<ClusterStackRollout>,
    stack: Option<ClusterStack>,
}

pub struct Proposal<'a> {
    pub rollout: ClusterStackRollout,
    /// It has the target's release, even if the stack has yet to install that.
    pub home: Home,
    pub classes: Classes<'a>,
}

impl Args {
    pub fn read(&self, limits: Limits) -> Result<Files<'_>, Failure> {
        Ok(Files {
            rollout: (self.file.as_ref().map(|it| object_file::read(it, &limits))).transpose()?,
            stack: (self.stack.as_ref().map(|it| object_file::read(it, &limits))).transpose()?,
            args: self,
            limits,
        })
    }
}

impl Files<'_> {
    /// `usual` is the namespace of the kubeconfig's context.
    pub async fn propose<'a>(
        self,
        usual: String,
        management: &'a Management,
        sources: &Sources,
    ) -> Result<Proposal<'a>, Failure> {
        let named = self.rollout.as_ref().and_then(ResourceExt::namespace);
        let named = named.or_else(|| self.stack.as_ref()?.namespace());
        let namespace = self.args.namespace.clone().or(named).unwrap_or(usual);
        let rollout = if let Some(mut wanted) = self.rollout {
            place(&mut wanted.metadata, &namespace)?;
            as_applied(management, wanted).await?
        } else {
            let key = Key::new(&namespace, self.args.name.clone().unwrap_or_default());
            subject::read(management, &key).await?
        };
        let (mut home, followed) = (
            Home::read(management, &namespace).await?,
            &rollout.spec.stack,
        );
        let is_edited = self.stack.is_some();
        if let Some(mut stack) = self.stack {
            place(&mut stack.metadata, &namespace)?;
            if stack.name_any() != *followed {
                let name = stack.name_any();
                return Err(format!(
                    "the file has the ClusterStack {name}, and the rollout follows {followed}"
                )
                .into());
            }
            home.stacks.retain(|it| it.name_any() != *followed);
            home.stacks.push(stack);
        }
        let mut classes = Classes::new(management, &namespace);
        if let Some(stack) = home.stacks.iter().find(|it| it.name_any() == *followed) {
            let proposal = StackProposal {
                management,
                sources,
                stack,
                is_edited,
                version: Policy::read(&rollout.spec)?.version,
            };
            if let Some(release) = proposal.apply_to(&mut home.releases).await? {
                let chart = Chart {
                    release: &release,
                    values: &stack.spec.class_values,
                    limits: &self.limits,
                };
                classes.assume(chart).await?;
            }
        }
        Ok(Proposal {
            rollout,
            home,
            classes,
        })
    }
}

fn place(object: &mut ObjectMeta, namespace: &str) -> Result<(), Failure> {
    match object.namespace.get_or_insert_with(|| namespace.into()) {
        own if own == namespace => Ok(()),
        own => Err(
            format!("the file names the namespace {own}, and the plan is for {namespace}").into(),
        ),
    }
}

/// The file's rollout, with the progress and the approvals of its namesake on the server.
async fn as_applied(
    management: &Management,
    mut wanted: ClusterStackRollout,
) -> Result<ClusterStackRollout, Failure> {
    let stored = management
        .metadata(&subject::path(&Key::of(&wanted.metadata)))
        .await?;
    let stored = stored.unwrap_or_default();
    let mut annotations = stored.annotations.unwrap_or_default();
    annotations.append(wanted.annotations_mut());
    (
        wanted.metadata.annotations,
        wanted.metadata.creation_timestamp,
    ) = (Some(annotations), stored.creation_timestamp);
    Ok(wanted)
}
