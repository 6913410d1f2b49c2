//! What `import` tells the user.

use std::path::Path;

use super::steps::next_steps;
use crate::cli::output::{one_line, table};
use crate::import::{Addon, INCOMPLETE_FOLDER, ImportedStack};
use crate::text::enumerate;

/// With more, the rest of a chart's differences is only counted.
const MAX_DIFFERENCES: usize = 10;

/// One message for each release that the stack lacks.
pub fn errors(stack: &ImportedStack, folder: &Path) -> Vec<String> {
    let unreadable = (stack.addons.unreadable.iter())
        .map(|(release, why)| format!("the Helm release {release} is left out: {why}"));
    let incomplete = stack.addons.charts.iter().filter(|it| !it.is_complete());
    let incomplete = incomplete.map(|it| why_incomplete(it, folder));
    unreadable.chain(incomplete).collect()
}

fn why_incomplete(addon: &Addon, folder: &Path) -> String {
    let (release, obstacles) = (&addon.release, addon.chart.obstacles.join("; "));
    let place = folder.join(INCOMPLETE_FOLDER).join(&addon.folder);
    let mut message = format!(
        "the Helm release {release} is left out: {obstacles}. What could be recovered is in {}",
        place.display()
    );
    if !addon.chart.left_out.is_empty() {
        message.push_str(", without these values, which may be secret: ");
        message.push_str(&enumerate(&addon.chart.left_out, ", "));
    }
    message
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
