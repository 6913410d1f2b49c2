//! The steps from the written folder to the Cluster's move.

use std::path::Path;

use serde_json::json;

use crate::import::{ImportedStack, KeyContent, SECRET_SUFFIX, STACK_FILE, to_yaml};

/// A sentence, and the lines under it.
pub type Step = (String, Vec<String>);

const STOP_OTHERS: &str = "Stop whatever else manages the Helm releases, without letting it uninstall them. \
    Suspend a Flux HelmRelease, and pause the Cluster's HelmReleaseProxies of Cluster API's Helm addon provider.";
const DELETE_OTHERS: &str = "Once the ClusterAddon is ready, delete the objects that you have suspended or paused \
    for the stack's charts. Helm's records are set aside by then, so they have nothing to uninstall.";

pub fn next_steps(stack: &ImportedStack, folder: &Path) -> Vec<Step> {
    let [source, file] =
        [folder, &folder.join(STACK_FILE)].map(|it| shell_word(&it.to_string_lossy()));
    let for_addons = |text: &str| stack.complete().next().map(|_| (text.into(), Vec::new()));
    let steps = [
        Some(publish(stack, &source)),
        supply_addon_values(stack),
        supply_class_values(stack, &file),
        Some(apply(stack, &file)),
        Some(preview(stack, &file)),
        for_addons(STOP_OTHERS),
        Some(change_class(stack)),
        for_addons(DELETE_OTHERS),
    ];
    steps.into_iter().flatten().collect()
}

fn publish(stack: &ImportedStack, source: &str) -> Step {
    let sentence = "Look through the folder for secrets that were not recognized. Then build and publish the release:";
    let tag = stack.name.release.object_name();
    let lines = vec![
        format!("clusterstack package {source} --output out"),
        format!("clusterstack publish out/{tag} github://OWNER/REPOSITORY"),
    ];
    (sentence.into(), lines)
}

fn apply(stack: &ImportedStack, file: &str) -> Step {
    let sentence =
        format!("Put your source into {file}, which has this ClusterStack, and apply it:");
    let text = to_yaml(&stack.cluster_stack());
    (sentence, text.lines().map(String::from).collect())
}

fn preview(stack: &ImportedStack, file: &str) -> Step {
    let sentence = "See what the move would do. Go on only if it says `no machine would be replaced`, and shows no change that you do not want:";
    let tag = stack.name.release.object_name();
    let (name, namespace) = (&stack.cluster.name, &stack.cluster.namespace);
    let line = format!(
        "clusterstack diff out/{tag} --cluster {name} --namespace {namespace} --stack {file}"
    );
    (sentence.into(), vec![line])
}

fn change_class(stack: &ImportedStack) -> Step {
    let class = stack.name.release.class_name();
    let topology = match stack.cluster_api_version.as_str() {
        "v1beta1" => json!({"class": class}),
        _ => json!({"classRef": {"name": class}}),
    };
    let (name, namespace) = (&stack.cluster.name, &stack.cluster.namespace);
    let patch = json!({"spec": {"topology": topology}});
    let line = format!(
        "kubectl patch clusters.cluster.x-k8s.io {name} --namespace {namespace} --type merge --patch '{patch}'"
    );
    ("Give the Cluster its new class:".into(), vec![line])
}

fn supply_addon_values(stack: &ImportedStack) -> Option<Step> {
    let keys = stack.secret_keys();
    let lines = keys.iter().map(|it| {
        let (key, release) = (&it.key, &it.addon.release);
        match it.content {
            KeyContent::Value(path) => format!("{key}: the value {path} of {release}"),
            KeyContent::File(paths) => {
                let paths: Vec<_> = paths.iter().map(ToString::to_string).collect();
                format!(
                    "{key}: a values file with {} of {release}",
                    paths.join(", ")
                )
            }
        }
    });
    let label = if stack.cluster.namespace == stack.old_class.namespace {
        ""
    } else {
        "the label clusterstack.x-k8s.io/share-with-addons=true and "
    };
    let sentence = format!(
        "Create the Secret {}{SECRET_SUFFIX} in the management cluster, with {label}these keys. `helm get values --all` shows the values:",
        stack.cluster
    );
    (!keys.is_empty()).then(|| (sentence, lines.collect()))
}

fn supply_class_values(stack: &ImportedStack, file: &str) -> Option<Step> {
    let secrets = &stack.class.secrets;
    let sentence = format!(
        "Set these classValues in {file}, and keep that file out of Git. Each must be exactly what its command prints, with any final newline, or Machines are replaced:"
    );
    let lines = secrets.iter().flat_map(|(key, secret)| {
        let words: Vec<_> = secret.query.iter().map(|it| shell_word(it)).collect();
        [
            format!("{key}: {}", secret.place),
            format!("  kubectl get {}", words.join(" ")),
        ]
    });
    (!secrets.is_empty()).then(|| (sentence, lines.collect()))
}

/// The text as one word of a shell's command line.
fn shell_word(text: &str) -> String {
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "/._-".contains(it);
    if text.chars().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
