//! What `import` tells the user.

use std::path::Path;

use serde_json::json;

use crate::cli::output::{one_line, table};
use crate::import::{
    Addon, INCOMPLETE_FOLDER, ImportedStack, KeyContent, SECRET_SUFFIX, STACK_FILE, to_yaml,
};
use crate::text::enumerate;

/// With more, the rest of a chart's differences is only counted.
const MAX_DIFFERENCES: usize = 10;

/// One message for each release that the stack lacks.
pub fn errors(stack: &ImportedStack, folder: &Path) -> Vec<String> {
    let unreadable = (stack.addons.unreadable.iter())
        .map(|(release, why)| format!("the Helm release {release} is left out: {why}"));
    let incomplete = stack.addons.charts.iter().filter(|it| !it.is_complete());
    let incomplete = incomplete.map(|Addon { release, folder: name, chart }| {
        let without = if chart.left_out.is_empty() { String::new() } else { format!(", without these values, which may be secret: {}", enumerate(&chart.left_out, ", ")) };
        format!(
            "the Helm release {release} is left out: {}. What could be recovered is in {}{without}",
            chart.obstacles.join("; "),
            folder.join(INCOMPLETE_FOLDER).join(name).display()
        )
    });
    unreadable.chain(incomplete).collect()
}

/// What differs, or could not be recovered.
pub fn warnings(stack: &ImportedStack) -> Vec<String> {
    let mut warnings = [stack.notes.clone(), stack.class.notes.clone()].concat();
    for Addon { release, chart, .. } in stack.complete() {
        let more = chart.differences.len().saturating_sub(MAX_DIFFERENCES);
        let more = (more > 0).then(|| format!("{more} more objects differ"));
        let differences = chart.differences.iter().take(MAX_DIFFERENCES).chain(&more);
        let differences = differences.map(|it| format!("compared with Helm's record, {it}"));
        let messages = chart.notes.iter().cloned().chain(differences);
        warnings.extend(messages.map(|it| format!("{release}: {it}")));
    }
    warnings
}

/// What was written, and what to do next.
pub fn summary(stack: &ImportedStack, folder: &Path) -> String {
    let heading = one_line(format_args!(
        "wrote the stack {} to {}, from the ClusterClass {}",
        stack.name.release.series,
        folder.display(),
        stack.old_class
    ));
    let steps =
        (next_steps(stack, folder).into_iter().zip(1..)).map(|((sentence, lines), number)| {
            let lines = lines
                .iter()
                .map(|line| format!("     {}\n", one_line(line)));
            format!(
                "{number}. {}\n{}",
                one_line(sentence),
                lines.collect::<String>()
            )
        });
    format!(
        "{heading}\n\n{}\nNext steps:\n{}",
        charts(stack),
        steps.collect::<String>()
    )
}

fn charts(stack: &ImportedStack) -> String {
    if stack.complete().next().is_none() {
        return "The stack has no addons.\n".into();
    }
    let rows = stack.complete().map(
        |Addon {
             release,
             folder,
             chart,
         }| {
            let objects = match chart.differences.len() {
                0 => "as in Helm's record".into(),
                1 => "1 differs".into(),
                count => format!("{count} differ"),
            };
            [
                folder.clone(),
                release.to_string(),
                objects,
                chart.left_out.len().to_string(),
            ]
        },
    );
    table(
        ["CHART", "HELM RELEASE", "OBJECTS", "SECRET VALUES LEFT OUT"],
        rows,
    )
}

/// A sentence, and the lines under it.
type Step = (String, Vec<String>);

fn next_steps(stack: &ImportedStack, folder: &Path) -> Vec<Step> {
    let (tag, cluster) = (stack.name.release.object_name(), &stack.cluster);
    let [source, file] = [folder, &folder.join(STACK_FILE)].map(shell_word);
    let class = stack.name.release.class_name();
    let topology = match stack.cluster_api_version.as_str() {
        "v1beta1" => json!({"class": class}),
        _ => json!({"classRef": {"name": class}}),
    };
    let (name, namespace) = (&cluster.name, &cluster.namespace);
    let mut steps = vec![(
        "Look through the folder for secrets that were not recognized. Then build and publish the release:".into(),
        vec![
            format!("clusterstack package {source} --output out"),
            format!("clusterstack publish out/{tag} github://OWNER/REPOSITORY"),
        ],
    )];
    steps.extend(supply_addon_values(stack));
    steps.extend(supply_class_values(stack, &file));
    steps.extend([
        (
            format!("Put your source into {file}, which has this ClusterStack, and apply it:"),
            to_yaml(&stack.cluster_stack()).lines().map(String::from).collect(),
        ),
        (
            "See what the move would change, and then give the Cluster its new class:".into(),
            vec![
                format!("clusterstack diff out/{tag} --cluster {name} --namespace {namespace} --stack {file}"),
                format!(
                    "kubectl patch clusters.cluster.x-k8s.io {name} --namespace {namespace} --type merge --patch '{}'",
                    json!({"spec": {"topology": topology}})
                ),
            ],
        ),
    ]);
    steps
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
        "Set these classValues in {file}, and keep that file out of Git. Any other text than the class has now would replace Machines:"
    );
    let lines = secrets.iter().map(|(key, place)| format!("{key}: {place}"));
    (!secrets.is_empty()).then(|| (sentence, lines.collect()))
}

/// The path as one word of a shell's command line.
fn shell_word(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = |it: char| it.is_ascii_alphanumeric() || "/._-".contains(it);
    if text.chars().all(is_plain) {
        text
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
