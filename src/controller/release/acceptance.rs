//! Checks whether Cluster API has accepted an applied class.

use crate::capi::status::unmet;
use crate::key::Key;
use crate::management::Reader;
use crate::problem::Problem;
use crate::reason::Reason;

/// Fails for as long as Cluster API would make no Cluster from the class.
pub async fn check(reader: Reader<'_>, class: Key) -> Result<(), Problem> {
    let name = class.name.clone();
    // If the class was deleted after it was applied, the deletion triggers another reconcile.
    let Some(class) = reader.class(class).await? else {
        return Ok(());
    };
    if let Some(variables) = unmet(&class, &["VariablesReady", "VariablesReconciled"]) {
        let message = format!(
            "Cluster API cannot use the variables of ClusterClass {name}: {}",
            variables.cause()
        );
        return Err(Problem::wait(Reason::VariablesNotReady, message));
    }
    let is_reconciled = class["status"]["observedGeneration"] == class["metadata"]["generation"];
    if is_reconciled || !reader.management.reconciles_classes().await? {
        return Ok(());
    }
    let message = format!(
        "Cluster API has not reconciled ClusterClass {name} yet; if that lasts, look at its controller's log"
    );
    Err(Problem::wait(Reason::ClassNotReconciled, message))
}
