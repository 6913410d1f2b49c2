//! Printing what the checks of a release have found.

use std::fmt::{self, Display};

use serde_json::{Value as Json, json};

use crate::cli::args::environment;
use crate::cli::{Failure, output};
use crate::release::{Fault, Findings, ReleaseName, Validation};

/// The faults and warnings, and in a GitHub Actions run an annotation for each.
pub fn lines(validation: &Validation) -> impl Display {
    let Findings { faults, warnings } = &validation.findings;
    let is_in_actions =
        environment::variable("GITHUB_ACTIONS").is_some_and(|value| value == "true");
    fmt::from_fn(move |f| {
        write!(
            f,
            "{}{}",
            output::errors(faults),
            output::warnings(warnings)
        )?;
        if is_in_actions {
            write!(f, "{}", annotations(validation))
        } else {
            Ok(())
        }
    })
}

/// Workflow commands, which GitHub shows at each file's line.
pub fn annotations(validation: &Validation) -> impl Display {
    let data = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let property = move |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    fmt::from_fn(move |f| {
        let Findings { faults, warnings } = &validation.findings;
        for (level, fault) in
            (faults.iter().map(|it| ("error", it))).chain(warnings.iter().map(|it| ("warning", it)))
        {
            write!(f, "::{level} file={}", property(&fault.file))?;
            if let Some(at) = fault.position {
                write!(f, ",line={},col={}", at.line, at.column)?;
            }
            writeln!(f, "::{}", data(&fault.message))?;
        }
        Ok(())
    })
}

/// One line that says whether the release is valid.
pub fn summary(validation: &Validation) -> String {
    let subject = validation
        .name
        .as_ref()
        .map_or_else(|| "the stack".into(), ReleaseName::to_string);
    match (validation.findings.faults.len(), &validation.name) {
        (0, Some(name)) => format!(
            "{subject} is valid; its ClusterClass is {}",
            name.class_name()
        ),
        (1, _) => format!("{subject} has 1 fault"),
        (count, _) => format!("{subject} has {count} faults"),
    }
}

/// Prints the findings to standard error, and fails if one is a fault.
pub fn require_valid(validation: &Validation, consequence: &str) -> Result<(), Failure> {
    output::report(lines(validation));
    validation
        .is_valid()
        .then_some(())
        .ok_or_else(|| format!("{}, so {consequence}", summary(validation)).into())
}

/// The report for `--output json`.
pub fn json(validation: &Validation) -> Json {
    let each = |faults: &[Fault]| -> Json {
        let entry = |Fault {
                         file,
                         position,
                         message,
                         ..
                     }: &Fault| {
            json!({"file": file, "line": position.map(|at| at.line), "column": position.map(|at| at.column), "message": message})
        };
        faults.iter().map(entry).collect()
    };
    json!({
        "release": validation.name.as_ref().map(ReleaseName::object_name),
        "clusterClass": validation.name.as_ref().map(ReleaseName::class_name),
        "valid": validation.is_valid(),
        "errors": each(&validation.findings.faults),
        "warnings": each(&validation.findings.warnings),
    })
}
