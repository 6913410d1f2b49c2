//! The rollout and its stack as they would be, once the files are applied.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;

use super::Args;
use crate::api::{ClusterStack, ClusterStackRollout};
use crate::class::{Chart, Classes};
use crate::cli::Failure;
use crate::cli::args::object_file;
use crate::cli::rollout::estate::Home;
use crate::cli::rollout::subject;
use crate::controller::StackProposal;
use crate::key::Key;
use crate::management::Management;
use crate::rollout::Policy;
use crate::source::Sources;

pub struct Files {
    rollout: Option<ClusterStackRollout>,
    stack: Option<ClusterStack>,
}

pub struct Proposal<'a> {
    pub rollout: ClusterStackRollout,
    /// It has the target's release, even if the stack has yet to install that.
    pub home: Home,
    pub classes: Classes<'a>,
}

impl Files {
    pub fn read(args: &Args) -> Result<Self, Failure> {
        let limits = &args.fetch.limits();
        Ok(Self {
            rollout: (args.file.as_ref().map(|it| object_file::read(it, limits))).transpose()?,
            stack: (args.stack.as_ref().map(|it| object_file::read(it, limits))).transpose()?,
        })
    }

    /// `usual` is the namespace of the kubeconfig's context.
    pub async fn propose<'a>(
        self,
        args: &Args,
        usual: String,
        management: &'a Management,
        sources: &Sources,
    ) -> Result<Proposal<'a>, Failure> {
        let named = self.rollout.as_ref().and_then(ResourceExt::namespace);
        let named = named.or_else(|| self.stack.as_ref()?.namespace());
        let namespace = args.namespace.clone().or(named).unwrap_or(usual);
        let rollout = if let Some(mut wanted) = self.rollout {
            place(&mut wanted.metadata, &namespace)?;
            as_applied(management, wanted).await?
        } else {
            let key = Key::new(&namespace, args.name.clone().unwrap_or_default());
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
                    limits: &args.fetch.limits(),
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
